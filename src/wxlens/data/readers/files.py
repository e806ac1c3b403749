"""From a path, folder or glob to the contents of its files."""

import functools
import glob
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wxlens.data.errors import InputError, near_miss
from wxlens.data.fingerprints import digest, fingerprint
from wxlens.data.options import Description
from wxlens.data.paths import scratch_folder
from wxlens.data.readers.dataset import read_dataset
from wxlens.data.readers.grib import GribFile, read_grib
from wxlens.data.readers.netcdf_classic import CLASSIC_STARTS
from wxlens.data.readers.netcdf_file import open_netcdf_file
from wxlens.data.readers.pieces import Contents
from wxlens.data.readers.zarr_store import ZarrPlace, is_zarr, open_zarr

MOST_UNPACKED_BYTES = 50 << 30
NETCDF_STARTS = (*CLASSIC_STARTS, b"\x89HDF")
_GRIDDED_SUFFIXES = (".nc", ".nc4", ".grib", ".grib1", ".grib2", ".grb", ".grb2")
_SIDE_FILES = (".idx", ".index", ".md", ".json", ".yaml", ".yml", ".html", ".png", ".pdf", ".svg", ".py", ".log")


def find_files(location: str) -> list[Path]:
    """The files and Zarr stores that a path, folder or glob names."""
    path = Path(location.removeprefix("file://"))
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        siblings = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = "" if glob.has_magic(str(path)) else near_miss(path.name, siblings)
        raise InputError(f"No file, folder or catalog entry matches '{location}'. {hint}".strip())
    if matches == [path] and path.is_file():
        return matches
    found = list(dict.fromkeys(file for match in matches for file in _data_files(match)))
    if not found:
        raise InputError(f"{location} holds no data files.")
    return found


def _data_files(path: Path) -> Iterator[Path]:
    if path.is_dir() and not is_zarr(path):
        # Results that were written among the data are no data.
        results = ("results.nc", "scores.csv") if (path / "run.json").is_file() else ()
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and entry.name not in results:
                yield from _data_files(entry)
    elif path.suffix.lower() not in _SIDE_FILES and not path.name.upper().startswith(("README", "LICEN")):
        yield path


def is_grib(head: bytes) -> bool:
    """A bulletin's header may come first."""
    return (start := head.find(b"GRIB", 0, 256)) >= 0 and head[start + 7 : start + 8] in (b"\x01", b"\x02")


def format_of(path: Path) -> str:
    """`zarr`, `netcdf`, `grib`, `zip` (of those, as the Climate Data Store sends) or `table`."""
    if path.is_dir():
        return "zarr"
    try:
        with path.open("rb") as file:
            head = file.read(256)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if head.startswith(NETCDF_STARTS):
        return "netcdf"
    if is_grib(head):
        return "grib"
    if head.startswith(b"PK") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.lower().endswith(_GRIDDED_SUFFIXES) for name in archive.namelist()):
                return "zip"
    if path.suffix.lower() in _GRIDDED_SUFFIXES:
        what = f"begins with {head[:24]!r}" if head else "is empty"
        raise InputError(f"{path} is neither netCDF nor GRIB: it {what}. Fetch it again.")
    return "table"


def read_gridded(path: Path, description: Description, group: str | None = None) -> list[Contents]:
    """Of the file, or of each file in it."""
    kind = format_of(path)
    if kind == "grib":
        return [read_grib(GribFile.at(path), description)]
    with naming_damage(str(path)):
        if kind == "zip":
            members = _unpacked(path, digest(fingerprint(path)))
            return [each for member in members for each in read_gridded(member, description, group)]
        dataset = open_zarr(ZarrPlace.at(path), group) if kind == "zarr" else open_netcdf_file(path, group)
    return [read_dataset(dataset, str(path), description)]


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{name} is damaged, cut short or not a data set: {reason}. Fetch or write it again."
        ) from None


@functools.cache
def _unpacked(path: Path, version: str) -> list[Path]:
    folder = scratch_folder() / path.name
    with zipfile.ZipFile(path) as archive:
        members = [info for info in archive.infolist() if info.filename.lower().endswith(_GRIDDED_SUFFIXES)]
        if sum(info.file_size for info in members) > MOST_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GB. Unpack it yourself."
            )
        return [Path(archive.extract(info, folder)) for info in members if "__MACOSX" not in info.filename]
