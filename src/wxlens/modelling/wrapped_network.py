"""A plain torch module as a gridded network."""

import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from wxlens.data import InputError, listing, suggestion
from wxlens.modelling.layout import Layout, Moments
from wxlens.modelling.network import Network
from wxlens.modelling.weights import load_tensors
from wxlens.modelling.wrapping import Contents

_WEIGHTS_UNDER = ("state_dict", "model_state_dict", "model")
_PREFIXES = ("module.", "_orig_mod.", "model.")
"""What DistributedDataParallel, torch.compile and a Lightning module put before each name."""


class WrappedNetwork(Network):
    def __init__(self, layout: Layout, module: torch.nn.Module, call: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__(layout)
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"A wrapped model needs a torch.nn.Module, not {type(module).__name__}.")
        known = [*layout.outputs, *layout.statics]
        if strange := sorted(layout.moments.keys() - known):
            raise InputError(
                f"The layout has `moments` of '{strange[0]}', but no such variable. {suggestion(strange[0], known)}"
            )
        if layout.moments and (lacking := [name for name in layout.outputs if name not in layout.moments]):
            raise InputError(f"The layout's `moments` lack {listing(lacking)}. Give (0, 1) for what is not scaled.")
        self.module, self._call = module, call
        self._dtype = next((own.dtype for own in module.parameters() if own.is_floating_point()), torch.float32)

    def forward(self, frames: Tensor, forcings: Tensor, statics: Tensor) -> Tensor:
        layout = self.layout
        shape = len(layout.lat), len(layout.lon)
        mean, std = self._scales([*layout.inputs * layout.frames, *layout.statics], frames)
        fields = (torch.cat([frames.flatten(1, 2), statics.expand(len(frames), -1, -1)], dim=1) - mean) / std
        fields = fields.unflatten(2, shape).to(self._dtype)
        try:
            outputs = self._call(self.module, fields)
        except RuntimeError as error:
            error.add_note(f"By its layout, the module was given [batch, channel, lat, lon] = {list(fields.shape)}.")
            raise
        wanted = [len(frames), len(layout.outputs), *shape]
        if (found := list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__) != wanted:
            raise InputError(
                f"The module gave {found}, but its layout asks for [batch, output, lat, lon] = {wanted}. "
                "Mend the layout, or convert in `apply`."
            )
        mean, std = self._scales(layout.outputs, frames)
        return torch.addcmul(mean, std, outputs.flatten(2).to(frames.dtype))

    def _scales(self, variables: Sequence[str], like: Tensor) -> Tensor:
        """The means and standard deviations, `[2, variable, 1]`."""
        moments = [self.layout.moments.get(name, Moments()) for name in variables]
        return like.new_tensor([[own.mean for own in moments], [own.std for own in moments]])[..., None]

    def load_weights(self, path: Path) -> None:
        weights: Any = safetensors.torch.load_file(path) if path.suffix == ".safetensors" else load_tensors(path)
        if not hasattr(weights, "keys"):
            raise InputError(f"{path} holds no state dict. Write it with torch.save(module.state_dict(), PATH).")
        weights = next((weights[key] for key in _WEIGHTS_UNDER if hasattr(weights.get(key), "keys")), weights)
        for prefix in _PREFIXES:
            if weights.keys() != self.module.state_dict().keys():
                weights = {str(name).removeprefix(prefix): own for name, own in weights.items()}
        try:
            self.module.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(f"{path} does not fit the module. {' '.join(str(error).split())[:600]}") from None


class _Reader(pickle.Pickler):
    """Walks through all that modules hold. Tensors and sets get stand-ins, as their pickles differ between runs."""

    packages: set[str]

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            content = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            return str(value.dtype), list(value.shape), hashlib.sha256(content.data).hexdigest()
        if isinstance(value, set) and all(isinstance(name, str) for name in value):
            return sorted(value)
        if inspect.isclass(value) or inspect.isfunction(value):
            self.packages.add(value.__module__.partition(".")[0])
        return None


def contents_of(networks: Sequence[Any]) -> Contents | None:
    reader = _Reader(stream := io.BytesIO())
    reader.packages = set()
    try:
        reader.dump([torch.__version__.split(), [(own.layout.model_dump_json(), own.module) for own in networks]])
    except (pickle.PicklingError, AttributeError, TypeError, RuntimeError):
        # It holds a closure, an open file or the like.
        return None
    packages = sorted(reader.packages - sys.stdlib_module_names - {torch.__name__, np.__name__})
    return Contents(hashlib.sha256(stream.getvalue()).hexdigest(), packages)
