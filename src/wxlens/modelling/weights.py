"""Reading and writing weights. No file is ever unpickled without restriction."""

import json
import pickle
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from wxlens.data import InputError, replacing
from wxlens.modelling.torch_models import TorchModel
from wxlens.modelling.training_files import OWN_SUFFIX

FORMAT_VERSION = 1


def load_tensors(path: Path, allowed: Sequence[Any] = ()) -> Any:
    """A `torch.save` file, mapped into memory. `allowed` is for `torch.serialization.safe_globals`."""
    try:
        with torch.serialization.safe_globals(list(allowed)):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        if refused := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise InputError(
                f"{path} is refused: loading it would run `{refused[1]}`, which is not weights. "
                "Of a module of your own, save only its `state_dict()`."
            ) from None
        raise InputError(f"{path} is damaged, cut short or not a PyTorch checkpoint. Fetch it again.") from None


def torch_device(choice: str) -> torch.device:
    if choice == "cuda" and not torch.cuda.is_available():
        raise InputError("`device: cuda` cannot be met: PyTorch finds no CUDA device. Leave it out to use the CPU.")
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")


def save_network(path: Path, model: str, network: torch.nn.Module, settings: Mapping[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in network.state_dict().items()}
    header = {"format_version": FORMAT_VERSION, "model": model, "settings": settings}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {"wxlens": json.dumps(header)}))


def open_network(model: TorchModel, checkpoint: Path) -> torch.nn.Module:
    device, header = torch_device(model.device), _own_header(checkpoint)
    network = model.load(checkpoint) if header is None else _restored(model, checkpoint, header)
    network.precision = getattr(torch, model.precision)
    return network.requires_grad_(False).eval().to(device)


def _own_header(path: Path) -> dict[str, Any] | None:
    if path.suffix != OWN_SUFFIX:
        return None
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = (file.metadata() or {}).get("wxlens")
    except safetensors.SafetensorError:
        raise InputError(f"{path} is damaged or cut short. Copy or train it again.") from None
    return None if header is None else dict(json.loads(header))


def _restored(model: TorchModel, path: Path, header: Mapping[str, Any]) -> torch.nn.Module:
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later wxlens. Upgrade to open it.")
    if header["model"] != model.name:
        raise InputError(f"{path} holds weights of '{header['model']}', not of '{model.name}'.")
    network = model.restore(header["settings"])
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except RuntimeError:
        raise InputError(
            f"The weights in {path} do not fit the network that '{model.name}' now builds. Use the version of the "
            "plugin that trained them, or train again."
        ) from None
    return network
