"""The files of statistics that publishers put beside their checkpoints."""

import hashlib
from pathlib import Path

from wxlens.data import InputError, listing

_asked: dict[Path, set[str]] = {}


def beside(checkpoint: Path, name: str) -> Path:
    """A file of statistics: beside the checkpoint, in `stats/` beside it, or in `stats/` beside its folder."""
    _asked.setdefault(checkpoint.absolute(), set()).add(name)
    if path := _found(checkpoint, name):
        return path
    raise InputError(f"{checkpoint} needs its statistics, but {name} is in none of {listing(_places(checkpoint))}.")


def names_asked(checkpoint: Path) -> set[str]:
    """Of `beside`, by this process. Only loading tells the statistics from the folder's other files."""
    return set(_asked.get(checkpoint.absolute(), ()))


def possible_statistics(checkpoint: Path) -> set[Path]:
    """Those that were asked for, and the files of the usual formats, which a plugin may open by itself."""
    near = (file for place in _places(checkpoint) if place.is_dir() for file in place.iterdir())
    asked = filter(None, (_found(checkpoint, name) for name in names_asked(checkpoint)))
    return {*asked, *(file for file in near if file.suffix in (".nc", ".npy", ".onnx"))}


def statistics_digest(checkpoint: Path, name: str) -> str | None:
    """Of the file's content, so that fetching it again changes nothing."""
    path = _found(checkpoint, name)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else None


def _places(checkpoint: Path) -> tuple[Path, ...]:
    folder = checkpoint.absolute().parent
    return folder, folder / "stats", folder.parent / "stats"


def _found(checkpoint: Path, name: str) -> Path | None:
    return next((place / name for place in _places(checkpoint) if (place / name).is_file()), None)
