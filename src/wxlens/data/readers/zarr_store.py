"""Opening Zarr stores. Plain chunks are decoded straight into the array that gets scored."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from wxlens.data.errors import InputError
from wxlens.data.readers.calendars import decode_dates
from wxlens.data.readers.chunks import ChunkedArray
from wxlens.data.times import parse_end, parse_time, to_seconds

_PLAIN_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
_METADATA_FILES = ("zarr.json", ".zgroup", ".zmetadata")


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _METADATA_FILES)


def _read_file(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib takes longer than a small chunk)
            return file.read()
    except FileNotFoundError:
        return None


@dataclass(frozen=True)
class ZarrPlace:
    name: str
    store: Any
    """For zarr to open."""
    prefix: str
    """Goes before a chunk's key to make what `load` takes."""
    load: Callable[[str], bytes | None] = _read_file
    overlapped: Callable[..., Any] | None = None

    @classmethod
    def at(cls, folder: Path) -> "ZarrPlace":
        return cls(str(folder), str(folder), f"{folder}/")


def open_zarr(place: ZarrPlace, group: str | None = None) -> xr.Dataset:
    """Lazily, and with nothing decoded."""
    import zarr

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        root = zarr.open_group(place.store, mode="r", path=group)
        arrays = dict(root.arrays())
        for name, array in arrays.items():
            if "pickle" in _codec_names(array):
                raise InputError(f"{place.name}: '{name}' is stored with pickle, and reading it could run code.")
        store = xr.backends.ZarrStore(root, mode="r", use_zarr_fill_value_as_mask=root.metadata.zarr_format == 2)
        dataset = xr.open_dataset(store, engine="store", decode_cf=False, cache=False, chunks=None)
    for variable in dataset.variables.values():
        variable.encoding["is_remote"] = place.overlapped is not None
    direct = {}
    for name, array in arrays.items():
        if array.ndim >= 2 and name in dataset.data_vars and (codec := _plain_codec(array)):
            old, chunks = dataset.variables[name], _Chunks(place, array, codec[0])
            direct[name] = xr.Variable(old.dims, indexing.LazilyIndexedArray(chunks), old.attrs, old.encoding)
    return _filled_times(dataset.assign(direct))


def _filled_times(dataset: xr.Dataset) -> xr.Dataset:
    """ARCO-ERA5's time axis runs on far beyond its data, whose ends it gives in two attributes."""
    if not {"valid_time_start", "valid_time_stop"} <= set(dataset.attrs) or "time" not in dataset.indexes:
        return dataset
    first, last = parse_time(dataset.attrs["valid_time_start"]), parse_end(dataset.attrs["valid_time_stop"])
    times = decode_dates("time", dataset.variables["time"])
    if times.dtype.kind != "M" or not dataset.indexes["time"].is_monotonic_increasing:
        return dataset
    return dataset.isel(time=slice(*np.searchsorted(to_seconds(times), [first, last + 1]).tolist()))


def _codec_names(array: Any) -> str:
    metadata = array.metadata.to_dict()
    return str([metadata.get(key) for key in ("filters", "compressor", "codecs")]).lower()


def _plain_codec(array: Any) -> tuple[Any] | None:
    """The one compressor, possibly None, of an array whose chunks are just its compressed bytes."""
    import numcodecs

    if array.filters or array.shards or len(array.compressors) > 1 or array.dtype.kind not in "fiu":
        return None
    if array.metadata.zarr_format == 2:
        plain = array.metadata.order == "C" and array.dtype.isnative
        name = array.compressors[0].codec_id if array.compressors else None
    else:
        plain = np.little_endian and array.serializer.to_dict() == _PLAIN_BYTES
        name = array.compressors[0].to_dict()["name"] if array.compressors else None
    codecs = {None: None, "blosc": numcodecs.Blosc(), "zstd": numcodecs.Zstd()}
    return (codecs[name],) if plain and name in codecs else None


class _Chunks(ChunkedArray):
    def __init__(self, place: ZarrPlace, array: Any, codec: Any) -> None:
        super().__init__(array.shape, array.dtype, array.chunks, place.overlapped)
        self._folder, self._load, self._codec = f"{place.prefix}{array.path}", place.load, codec
        self._key, self._fill = array.metadata.encode_chunk_key, array.metadata.fill_value
        if self._fill is None:
            self._fill = np.nan if self.dtype.kind == "f" else 0

    def _place(self, number: tuple[int, ...], within: tuple[slice, ...], target: NDArray[Any]) -> None:
        path = f"{self._folder}/{self._key(number)}"
        if (stored := self._load(path)) is None:
            target[...] = self._fill
            return
        direct = target.shape == self._chunk and target.flags.c_contiguous
        chunk = target if direct else np.empty(self._chunk, self.dtype)
        # Blosc trusts the sizes in its header, and would read past the end of a chunk that is cut short.
        if getattr(self._codec, "codec_id", None) == "blosc":
            unpacked, packed = (int.from_bytes(stored[at : at + 4], "little") for at in (4, 12))
            if (unpacked, packed) != (chunk.nbytes, len(stored)):
                raise OSError(f"the chunk {path} has the wrong size")
        if self._codec is None:
            chunk[...] = np.frombuffer(stored, self.dtype).reshape(self._chunk)
        else:
            self._codec.decode(stored, out=chunk)
        if not direct:
            target[...] = chunk[within]
