"""Heavy libraries are extras, and a missing one gives its install command."""

import json
import shlex
from importlib.metadata import distribution
from importlib.util import find_spec

from wxlens.data import InputError
from wxlens.plugin import ModelMetric, Plugin

EXTRAS = {
    "models": ("torch", "lightning_fabric", "safetensors", "trimesh", "rtree"),
    "pangu": ("onnxruntime",),
    "cluster": ("distributed",),
    "ace": ("torch", "fme"),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, EXTRAS[extra]))


def missing_extra(plugin: type[Plugin]) -> str | None:
    extra = getattr(plugin, "extra", "models" if issubclass(plugin, ModelMetric) else None)
    return extra if extra in EXTRAS and not is_installed(extra) else None


def how_to_install(extra: str) -> str:
    """From where this wxlens came. Its bare name would fetch whatever an index holds under it."""
    origin = json.loads(distribution("wxlens").read_text("direct_url.json") or "{}")
    if "url" not in origin or "dir_info" in origin:
        return f"In wxlens' folder, run: pip install '.[{extra}]'"
    control = origin.get("vcs_info")
    url = f"{control['vcs']}+{origin['url']}@{control['commit_id']}" if control else origin["url"]
    # pip before 24 takes `git+file:///` here for a path.
    url = url.replace("+file:///", "+file://localhost/")
    return f"Run: pip install {shlex.quote(f'wxlens[{extra}] @ {url}')}"


def require_extra(extra: str, user: str) -> None:
    if not is_installed(extra):
        raise InputError(f"{user} needs the extra '{extra}'. {how_to_install(extra)}")
