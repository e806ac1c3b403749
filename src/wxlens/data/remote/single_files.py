"""What a URL names: read in parts where its format and its server allow, and otherwise copied for the run."""

import contextlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from wxlens.data.errors import InputError
from wxlens.data.options import Description
from wxlens.data.paths import scratch_folder
from wxlens.data.readers.dataset import read_dataset
from wxlens.data.readers.files import NETCDF_STARTS, is_grib, naming_damage
from wxlens.data.readers.grib import read_grib
from wxlens.data.readers.pieces import Contents
from wxlens.data.readers.zarr_store import open_zarr
from wxlens.data.remote.addresses import Access, check_address, public_url
from wxlens.data.remote.grib import open_grib
from wxlens.data.remote.journal import Journal, Journals
from wxlens.data.remote.listings import matching
from wxlens.data.remote.netcdf import NotByChunkError, open_netcdf
from wxlens.data.remote.objects import RemoteFile, unknown_version, url_fingerprint
from wxlens.data.remote.transport import NoRangesError, get, overlapped_map

_PIECE_BYTES = 16 << 20

Found = tuple[Contents | Path, dict[str, Any]]
"""What was read or the copy to read, and its fingerprint."""


def open_url(url: str, access: Access, journals: Journals, description: Description, group: str | None) -> list[Found]:
    def open_one(each: str) -> Found | None:
        if ".zarr" in urlsplit(access.address(each)).path:
            return _store(each, access, journals[each, access], description, group)
        return _file(each, access, description, group)

    check_address(access.address(url))
    if found := list(filter(None, overlapped_map(open_one, matching(url, access)))):
        return found
    raise InputError(f"There is nothing at {public_url(url)}. Check the address.")


def _file(url: str, access: Access, description: Description, group: str | None) -> Found | None:
    address, name = access.address(url), public_url(url)
    try:
        file = RemoteFile.open(address)
    except NoRangesError:
        return _copy(address, None)
    if file is None:
        return None
    facts = url_fingerprint(address, size=file.size, version=file.version)
    if file.size > len(file.head):
        if file.head.startswith(NETCDF_STARTS):
            with contextlib.suppress(NotByChunkError):
                return read_dataset(open_netcdf(file, group), name, description), facts
        elif is_grib(file.head):
            return read_grib(open_grib(file), description), facts
    return _copy(address, file)


def _store(url: str, access: Access, journal: Journal, description: Description, group: str | None) -> Found | None:
    from wxlens.data.remote.zarr_objects import RemoteStore

    store = RemoteStore(url, access, journal)
    with naming_damage(str(store)):
        try:
            dataset = open_zarr(store.place, group)
        except FileNotFoundError:
            return None
    facts = {"url": journal.url, "version": store.version, "epoch": lambda: journal.epoch}
    return read_dataset(dataset, str(store), description), facts


def _copy(address: str, file: RemoteFile | None) -> Found | None:
    """It keeps the end of its path, which may name a member or a start."""
    parts = [part for part in unquote(urlsplit(address).path).split("/") if part not in ("", ".", "..")]
    path = scratch_folder().joinpath(*parts[-3:] or ["index"])
    path.parent.mkdir(parents=True, exist_ok=True)
    if file is None:
        if (answer := get(address, into=path)) is None:
            return None
        return path, url_fingerprint(address, size=answer.size, version=answer.version or unknown_version())
    with path.open("wb") as copy:
        copy.writelines(file.read(at, min(at + _PIECE_BYTES, file.size)) for at in range(0, file.size, _PIECE_BYTES))
    return path, url_fingerprint(address, size=file.size, version=file.version)
