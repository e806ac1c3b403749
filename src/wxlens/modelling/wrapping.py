"""The plugin classes around a torch module that was trained elsewhere. Importing them imports no torch."""

import copy
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import PrivateAttr

from wxlens.data import InputError
from wxlens.modelling.extras import require_extra
from wxlens.modelling.layout import Layout
from wxlens.modelling.material import Material
from wxlens.modelling.torch_models import NetworkModel

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

    from wxlens.modelling.learner import Learner
    from wxlens.modelling.wrapped_network import WrappedNetwork


class Contents(NamedTuple):
    digest: str
    """Of the weights and all other attributes."""
    packages: list[str]
    """Those whose code the module runs."""


class ModuleModel(NetworkModel):
    """A torch module whose `checkpoint` is its state dict. Subclasses state `layout` and write `module`."""

    layout: ClassVar[Layout]

    @abstractmethod
    def module(self) -> "Module":
        """A new module, into which the weights are then loaded."""

    def apply(self, module: "Module", fields: "Tensor") -> "Tensor":
        """One step, from `[batch, channel, lat, lon]` to `[batch, output, lat, lon]`.

        The channels are each frame's inputs, the oldest frame first, and then the statics. Variables with
        `moments` come and go as z-scores.
        """
        outputs: Tensor = module(fields)
        return outputs

    def create(self, layout: Layout) -> "WrappedNetwork":
        from wxlens.modelling.wrapped_network import WrappedNetwork

        return WrappedNetwork(layout, self.module(), self.apply)

    def load(self, path: Path) -> "WrappedNetwork":
        if not isinstance(getattr(self, "layout", None), Layout):
            raise InputError(f"The class of the model '{self.name}' needs `layout = Layout(...)`.")
        network = self.create(self.layout)
        network.load_weights(path)
        return network

    def learner(self, material: Material, network: "Module | None") -> "Learner":
        if network is None:
            raise InputError(f"The model '{self.name}' can only be fine-tuned, and that needs a `checkpoint`.")
        return super().learner(material, network)

    def contents(self) -> Contents | None:
        """What its forecasts depend on, or None if that cannot be recognised again."""
        from wxlens.modelling.wrapped_network import contents_of

        return contents_of([self.network(file) for file in self.checkpoints()])


class _InMemory(ModuleModel):
    """A torch module in memory."""

    name = "module"

    _module: Any = PrivateAttr()
    _layout: Layout = PrivateAttr()

    def __init__(self, module: "Module", layout: Layout, **options: Any) -> None:
        super().__init__(**options)
        self._module, self._layout = module, layout

    def module(self) -> "Module":
        """A copy, as it is then frozen and moved to the device."""
        import torch

        # Or the copy of a TorchScript module would hang on the original's gradients.
        with torch.no_grad():
            module: Module = copy.deepcopy(self._module)
        return module

    def checkpoints(self) -> list[Path]:
        """One name, which stands for the weights that it holds."""
        return [Path(self.name)]

    def files(self) -> list[Path]:
        return []

    def load(self, path: Path) -> "WrappedNetwork":
        return self.create(self._layout)


def wrap(module: "Module", layout: Layout, **options: Any) -> ModuleModel:
    """A model of a module in memory, which is called as `ModuleModel.apply` says. The module is never changed.

    `options` are `device`, `precision` and `batch`.
    """
    require_extra("models", "A wrapped module")
    if "checkpoint" in options or "control_checkpoint" in options:
        raise InputError("A module in memory brings its own weights. For checkpoints, subclass `ModuleModel`.")
    return _InMemory(module, layout, **options)
