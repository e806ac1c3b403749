"""What makes a plugin's results the same from one run to the next: its options, their files, and the code."""

import functools
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from wxlens.data import cache_folder
from wxlens.data.fingerprints import fingerprint
from wxlens.engine.code import bundled, source_digest
from wxlens.modelling import CheckpointModel, ModuleModel, TorchModel
from wxlens.modelling.wrapping import Contents
from wxlens.plugin import Catalog, Plugin, Variable
from wxlens.plugin.registry import installed

Marks = NDArray[np.uint64]


def digest(*parts: Any) -> str:
    """Of anything that JSON can hold. It also names the folders of users' trained weights, so it must not change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def mark(*parts: Any) -> np.uint64:
    return np.uint64(int(digest(*parts)[:16], 16))


def mixed(*columns: Any) -> Marks:
    """A 64-bit hash of each row, by SplitMix64's finaliser."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = state + np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


def identity_of(plugin: Plugin, began_ns: int, without: Iterable[str] = ()) -> str | None:
    """None if it cannot be recognised again, as a class from a notebook or a script cannot.

    Nor can one with a file that has changed since the run began, which it may have loaded before or after.
    """
    parts = list(within(plugin))
    code = code_version(part for part in parts if isinstance(part, Plugin))
    paths = [part for part in parts if isinstance(part, Path)]
    paths += [Path(part) for part in parts if isinstance(part, str) and os.path.isfile(part)]  # noqa: PTH113
    paths += [file for part in parts if isinstance(part, CheckpointModel) for file in part.files()]
    files = [
        file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]) if file.is_file()
    ]
    options = plugin.model_dump(mode="json", exclude=set(without), fallback=lambda other: "")
    known = code and all(isinstance(part, (BaseModel, Path, str, int, float, type(None))) for part in parts)
    known = known and all(_is_settled(file, began_ns) for file in files)
    modules = [_network(part) for part in parts if known and isinstance(part, TorchModel)]
    known = known and None not in modules
    kinds = [[type(part).__module__, type(part).__qualname__] for part in parts if isinstance(part, Plugin)]
    return digest(kinds, options, code, list(map(fingerprint, files)), *modules) if known else None


def _is_settled(file: Path, began_ns: int) -> bool:
    """What the run itself has downloaded is."""
    return file.stat().st_ctime_ns <= began_ns or file.is_relative_to(cache_folder("checkpoints"))


def _network(model: TorchModel) -> str | None:
    """A stranger's network, and a wrapped module's statistics, may lie outside the plugin's package and checkpoint."""
    if isinstance(model, ModuleModel):
        contents = model.contents()
    elif _top(type(model)) in bundled():
        return ""
    else:
        layers = model.network(model.checkpoints()[0]).modules()
        contents = Contents("", sorted({_top(type(layer)) for layer in layers} - {"torch"}))
    if contents is None:
        return None
    packages = [source_digest(name) for name in contents.packages]
    return None if None in packages else digest(contents.digest, packages)


def _top(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def code_version(plugins: Iterable[Plugin]) -> str | None:
    """Of wxlens, these plugins' packages, and those that supply variables and data."""
    classes = [*map(type, plugins), *installed().all(Variable).values(), *installed().all(Catalog).values()]
    if any("<locals>" in each.__qualname__ for each in classes):
        return None
    packages = [source_digest(name) for name in sorted({"wxlens", *map(_top, classes)})]
    return None if None in packages else digest(packages, _libraries())


def within(value: Any) -> Iterator[Any]:
    """Every model and plain value among a plugin's options."""
    if isinstance(value, BaseModel):
        yield value
        value = dict(value)
    if isinstance(value, dict | list | tuple | set | frozenset):
        for each in value.values() if isinstance(value, dict) else value:
            yield from within(each)
    else:
        yield value


@functools.cache
def _libraries() -> list[str]:
    return [version(library) for library in ("numpy", "numba", "pandas", "xarray")]
