"""Recognising a package's code by its source, as a version number stays the same while its author works."""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from wxlens.data import fingerprints
from wxlens.data.fingerprints import fingerprint

_first_seen: dict[str, tuple[list[Path], Any, str | None]] = {}
"""By package: its files, their fingerprints and their digest."""


@functools.cache
def bundled() -> set[str]:
    return {"wxlens", *(point.module for point in distribution("wxlens").entry_points)}


def source_digest(name: str) -> str | None:
    """None once it has been edited in this process's time, as there is no telling if the old code runs or the new."""
    if name == "__main__" or not any(getattr(sys.modules.get(name), own, None) for own in ("__file__", "__path__")):
        return None
    try:
        if name not in _first_seen:
            files = _files_of(name) if name in bundled() else _with_local_imports(name)
            digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
            edited = any(file.stat().st_ctime_ns > fingerprints.IMPORTED_NS for file in files)
            edited = edited or (name not in bundled() and any(map(_is_newer_than_its_module, files)))
            _first_seen[name] = files, list(map(fingerprint, files)), None if edited else digest
        files, prints, known = _first_seen[name]
        return known if name in bundled() or prints == list(map(fingerprint, files)) else None
    except OSError:
        return None


def _files_of(name: str) -> list[Path]:
    """Found without importing it."""
    spec = None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name)
    if folders := spec and spec.submodule_search_locations:
        return [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    origin = spec.origin if spec and spec.has_location else getattr(sys.modules.get(name), "__file__", None)
    return [Path(origin)] if origin else []


def _with_local_imports(name: str) -> list[Path]:
    """A module of helpers or constants beside a plugin is part of its code."""
    files, seen = _files_of(name), {name, *bundled(), *sys.stdlib_module_names}
    for file in files:  # It grows meanwhile.
        for other in () if _is_installed(file) else sorted(set(_imports(file)) - seen):
            seen.add(other)
            files += [each for each in _files_of(other) if not _is_installed(each)]
    return files


def _imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _is_installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _is_newer_than_its_module(file: Path) -> bool:
    """A module may have been imported long before wxlens. Its bytecode tells when."""
    compiled = Path(importlib.util.cache_from_source(str(file)))
    if sys.dont_write_bytecode or _is_installed(file) or not compiled.exists():
        return False
    return compiled.stat().st_mtime_ns < file.stat().st_mtime_ns and any(
        getattr(getattr(module, "__spec__", None), "origin", None) == str(file) for module in [*sys.modules.values()]
    )
