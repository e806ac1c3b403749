"""Reading the files of FourCastNet V2."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wxlens.data import HOUR, InputError, level_name
from wxlens.modelling import Layout, Moments, Network, beside, load_tensors
from wxlens_sfno.model import SMALL, Sfno

_LEVELS = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
VARIABLES = (
    *("u10", "v10", "u100", "v100", "t2m", "sp", "msl", "tcwv"),
    *(level_name(quantity, level) for quantity in "uvztr" for level in _LEVELS),
)

_UNUSED = re.compile(r"n_averaged|ged|norm\..*|.*\.activation\.bias")
_OWN_NAMES = {
    "pos_embed": "position",
    "fwd.0": "first",
    "fwd.2": "second",
    "filter_layer.filter.wout": "filter.last",
    "filter_layer.filter.w": "filter.hidden",
}


class _Number(float):
    """Stands in for the numbers that ruamel.yaml left in the optimiser's settings."""


class _Anchor:
    """Stands in for their YAML anchors."""


_STAND_INS = ((_Number, "ruamel.yaml.scalarfloat.ScalarFloat"), (_Anchor, "ruamel.yaml.anchor.Anchor"))


class FourCastNetFile:
    """The weights stay mapped from the file. All sizes come from their shapes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.is_dir():
            raise InputError(f"{path} is a folder. As `checkpoint`, give the weights.tar in it.")
        self._weights = weights = _weights(load_tensors(path, _STAND_INS))
        try:
            _, width, *self._shape = weights["position"].shape
            _, hidden, _ = weights["blocks.0.filter.hidden.0"].shape
            channels = len(weights["decoder.second.weight"])
        except (KeyError, ValueError):
            raise self._foreign("its position embedding, first filter or decoder is missing") from None
        if channels != len(VARIABLES):
            raise self._foreign(f"it forecasts {channels} fields, not {len(VARIABLES)}")
        self.architecture: dict[str, Any] = {
            "width": width,
            "hidden": hidden,
            "blocks": max(2, sum(name.endswith(".filter.last") for name in weights)),
            "spectral_layers": sum(name.startswith("blocks.0.filter.hidden.") for name in weights),
            "increment": False,
            "clock": False,
            "mode_gains": False,
        }

    def network(self, model: Sfno) -> Network:
        """`model` must have this file's `architecture`."""
        layout = self._layout()
        with torch.random.fork_rng(devices=[]):
            network = model.create(layout)
        wanted = network.state_dict()
        for name in sorted(wanted.keys() | self._weights.keys()):
            if name not in wanted or name not in self._weights or wanted[name].shape != self._weights[name].shape:
                raise self._foreign(f"the weight '{name}' is missing, unknown or of another shape")
        network.load_state_dict(self._weights, assign=True)
        return network

    def _layout(self) -> Layout:
        rows, columns = self._shape
        means, stds = self._statistics("global_means.npy"), self._statistics("global_stds.npy", above=0)
        return Layout(
            lat=np.linspace(90, -90, rows).tolist(),
            lon=np.linspace(0, 360, columns, endpoint=False).tolist(),
            time_step=6 * HOUR,
            inputs=VARIABLES,
            outputs=VARIABLES,
            # No statistics of the change are published, and the network was trained on errors in units of `std`.
            moments={
                name: Moments(mean=mean, std=std, step_std=std)
                for name, mean, std in zip(VARIABLES, means, stds, strict=True)
            },
            training_years=SMALL.training_years,
        )

    def _statistics(self, name: str, above: float = -np.inf) -> list[float]:
        path = beside(self._path, name)
        try:
            with path.open("rb") as file:
                values = np.lib.format.read_array(file).astype(np.float32).squeeze()[: len(VARIABLES)]
        except (OSError, ValueError, IndexError):
            raise InputError(f"{path} is damaged or not a NumPy array. Fetch it again.") from None
        if values.shape != (len(VARIABLES),) or not (np.isfinite(values) & (values > above)).all():
            raise InputError(
                f"{path} does not hold one usable value for each of the {len(VARIABLES)} fields. "
                "Use the file that was published with the weights."
            )
        return list(values.tolist())

    def _foreign(self, reason: str) -> InputError:
        return InputError(
            f"{self._path} is not a checkpoint of FourCastNet V2: {reason}. Give its weights.tar, or the name `small`."
        )


def _weights(saved: Any) -> dict[str, Tensor]:
    """Under the network's own names, and with pointwise convolutions as matrices."""
    state = saved.get("model_state", saved) if isinstance(saved, Mapping) else None
    weights = {}
    for key, tensor in state.items() if isinstance(state, Mapping) else ():
        name = str(key).removeprefix("module.")
        if isinstance(tensor, Tensor) and not _UNUSED.fullmatch(name):
            for theirs, ours in _OWN_NAMES.items():
                name = name.replace(theirs, ours)
            weights[name] = (tensor.flatten(1) if tensor.shape[2:] == (1, 1) else tensor).float()
    return weights
