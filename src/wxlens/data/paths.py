"""Where wxlens keeps files of its own, and the ways of reading and writing files that its parts share."""

import atexit
import functools
import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from wxlens.data.errors import InputError

OWN_FOLDER = ".wxlens"
"""Within an output folder: the lock, and what lets a run resume. It can be deleted."""

_scratch_numbers = itertools.count()


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike pathlib, os.path leaves an unknown user's name for the caller to not find."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder(purpose: str) -> Path:
    """A folder in the user's cache, not yet created. Anything in it can be deleted and is made again."""
    return Path(os.environ.get("WXLENS_CACHE") or platformdirs.user_cache_dir("wxlens")) / purpose


def bundled_folder(name: str) -> Path:
    """`catalogs` or `examples`: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


@functools.cache
def _scratch(process: int) -> Path:
    folder = tempfile.mkdtemp(prefix="wxlens-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def scratch_folder() -> Path:
    """A new one, not yet created, which lasts as long as the process. A random name could pass for a member's."""
    return _scratch(os.getpid()) / str(next(_scratch_numbers))


def read_range(path: Path, start: int, stop: int) -> bytes:
    """The file is not kept open, as a source may have more than a process may hold."""
    try:
        with path.open("rb") as file:
            file.seek(start)
            content = file.read(stop - start)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) < stop - start:
        raise InputError(f"{path} is cut short, or has changed since it was opened.")
    return content


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it has been written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
