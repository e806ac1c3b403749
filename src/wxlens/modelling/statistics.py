"""The files of statistics that publishers put beside their checkpoints."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from wxlens.data import InputError, listing

_asked: ContextVar[set[str]] = ContextVar("asked")


def places_beside(checkpoint: Path) -> tuple[Path, ...]:
    folder = checkpoint.absolute().parent
    return folder, folder / "stats", folder.parent / "stats"


def beside(checkpoint: Path, name: str) -> Path:
    """A file of statistics: beside the checkpoint, in `stats/` beside it, or in `stats/` beside its folder."""
    _asked.get(set()).add(name)
    if path := _found(checkpoint, name):
        return path
    raise InputError(
        f"{checkpoint} needs its statistics, but {name} is in none of {listing(places_beside(checkpoint))}."
    )


@contextmanager
def noting_statistics(names: set[str]) -> Iterator[None]:
    """Adds to `names` those that `beside` is asked for. Only loading tells them from the folder's other files."""
    token = _asked.set(names)
    try:
        yield
    finally:
        _asked.reset(token)


def statistics_digest(checkpoint: Path, name: str) -> str | None:
    """Of the file's content, so that fetching it again changes nothing."""
    path = _found(checkpoint, name)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else None


def _found(checkpoint: Path, name: str) -> Path | None:
    return next((place / name for place in places_beside(checkpoint) if (place / name).is_file()), None)
