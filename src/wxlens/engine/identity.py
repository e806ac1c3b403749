"""What makes a plugin's results the same from one run to the next: its options, their files, and the code."""

import functools
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wxlens.data.fingerprints import fingerprint
from wxlens.modelling import CheckpointModel, ModuleModel, TorchModel
from wxlens.modelling.wrapping import Contents
from wxlens.plugin import Catalog, Plugin, Variable
from wxlens.plugin.registry import installed


def digest(*parts: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def identity_of(plugin: Plugin, without: Iterable[str] = ()) -> str | None:
    """None if it cannot be recognised again, as a class from a notebook or a script cannot."""
    parts = list(_within(plugin))
    code = code_version(part for part in parts if isinstance(part, Plugin))
    paths = [part for part in parts if isinstance(part, Path)]
    paths += [file for part in parts if isinstance(part, CheckpointModel) for file in part.files()]
    files = [
        file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()
    ]
    options = plugin.model_dump(mode="json", exclude=set(without), fallback=lambda other: "")
    known = code and all(isinstance(part, (BaseModel, Path, str, int, float, type(None))) for part in parts)
    modules = [_network(part) for part in parts if known and isinstance(part, TorchModel)]
    known = known and None not in modules
    return digest(type(plugin).__qualname__, options, code, list(map(fingerprint, files)), *modules) if known else None


def _network(model: TorchModel) -> str | None:
    """A stranger's network, and a wrapped module's statistics, may lie outside the plugin's package and checkpoint."""
    if isinstance(model, ModuleModel):
        contents = model.contents()
    elif _top(type(model)) in _bundled():
        return ""
    else:
        layers = model.network(model.checkpoints()[0]).modules()
        contents = Contents("", sorted({_top(type(layer)) for layer in layers} - {"torch"}))
    if contents is None:
        return None
    packages = [_package(name) for name in contents.packages]
    return None if None in packages else digest(contents.digest, packages)


def _top(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def code_version(plugins: Iterable[Plugin]) -> str | None:
    """Of wxlens, these plugins' packages, and those that supply variables and data."""
    classes = [*map(type, plugins), *installed().all(Variable).values(), *installed().all(Catalog).values()]
    if any("<locals>" in each.__qualname__ for each in classes):
        return None
    packages = [_package(name) for name in sorted({"wxlens", *map(_top, classes)})]
    return None if None in packages else digest(packages, _libraries())


def _within(value: Any) -> Iterator[Any]:
    """Every model and plain value among a plugin's options."""
    if isinstance(value, BaseModel):
        yield value
        value = dict(value)
    if isinstance(value, dict | list | tuple | set | frozenset):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _within(each)
    else:
        yield value


_first_seen: dict[str, tuple[Any, str]] = {}
"""By package, its files' fingerprints and its source's digest."""


def _package(name: str) -> str | None:
    """Its source, as a version number stays the same while its author works."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None or name == "__main__":
        return None
    if name in _first_seen and name in _bundled():
        return _first_seen[name][1]
    files = sorted(Path(file).parent.rglob("*.py")) if Path(file).stem == "__init__" else [Path(file)]
    prints = list(map(fingerprint, files))
    if name not in _first_seen:
        _first_seen[name] = prints, hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()
    # Once it has been edited, there is no telling whether a notebook runs the old code or the new.
    return _first_seen[name][1] if prints == _first_seen[name][0] else None


@functools.cache
def _bundled() -> set[str]:
    return {"wxlens", *(point.module for point in distribution("wxlens").entry_points)}


@functools.cache
def _libraries() -> list[str]:
    return [version(library) for library in ("numpy", "numba", "xarray")]
