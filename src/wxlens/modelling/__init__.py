"""What model plugins share. These names are public. Those that need torch import it when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wxlens.modelling.bounds import is_never_negative
from wxlens.modelling.checkpoints import CheckpointModel
from wxlens.modelling.extras import require_extra
from wxlens.modelling.layout import Layout, Moments
from wxlens.modelling.loading import load_once
from wxlens.modelling.material import Material
from wxlens.modelling.published import Published
from wxlens.modelling.rollout import Rollout
from wxlens.modelling.statistics import beside
from wxlens.modelling.torch_models import NetworkModel, TorchModel
from wxlens.modelling.wrapping import ModuleModel, wrap

if TYPE_CHECKING:
    from wxlens.modelling.learner import Learner
    from wxlens.modelling.network import Network, State
    from wxlens.modelling.observing import (
        DataType,
        ObservingNetwork,
        Window,
        Windows,
        recomputed,
        seconds_of,
        type_numbers,
    )
    from wxlens.modelling.weights import load_tensors, torch_device

__all__ = [
    "CheckpointModel", "DataType", "Layout", "Learner", "Material", "ModuleModel", "Moments", "Network", "NetworkModel",
    "ObservingNetwork", "Published", "Rollout", "State", "TorchModel", "Window", "Windows", "beside",
    "is_never_negative", "load_once", "load_tensors", "recomputed", "require_extra", "seconds_of", "torch_device",
    "type_numbers", "wrap",
]  # fmt: skip

_WITH_TORCH = {
    "Learner": "learner",
    "Network": "network",
    "State": "network",
    "load_tensors": "weights",
    **dict.fromkeys(("DataType", "ObservingNetwork", "Window", "Windows"), "observing"),
    **dict.fromkeys(("recomputed", "seconds_of", "type_numbers"), "observing"),
    "torch_device": "weights",
}


def __getattr__(name: str) -> Any:
    if name in _WITH_TORCH:
        return getattr(import_module(f"wxlens.modelling.{_WITH_TORCH[name]}"), name)
    raise AttributeError(f"module 'wxlens.modelling' has no attribute '{name}'")
