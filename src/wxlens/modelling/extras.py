"""Heavy libraries are extras, and a missing one gives its install command."""

from importlib.util import find_spec

from wxlens.data import InputError

EXTRAS = {
    "models": ("torch", "lightning_fabric", "safetensors", "trimesh", "rtree"),
    "pangu": ("onnxruntime",),
    "cluster": ("distributed",),
    "ace": ("torch", "fme"),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, EXTRAS[extra]))


def require_extra(extra: str, user: str) -> None:
    if not is_installed(extra):
        raise InputError(f"{user} needs the extra '{extra}'. In wxlens' folder, run: pip install '.[{extra}]'")
