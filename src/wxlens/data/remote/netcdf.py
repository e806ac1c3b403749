"""Remote netCDF files, read in parts."""

import threading
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from wxlens.data.errors import InputError
from wxlens.data.readers.chunks import ChunkedArray
from wxlens.data.readers.files import naming_damage
from wxlens.data.readers.hdf5_chunks import Hdf5Chunks
from wxlens.data.readers.netcdf_classic import CLASSIC_STARTS, ClassicHeader, Stored, packed_strides
from wxlens.data.remote.objects import BLOCK, RemoteFile
from wxlens.data.remote.transport import overlapped_map

_BOOKKEEPING = (
    "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties",
)  # fmt: skip
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_CONTIGUOUS, _UNWRITTEN = 1, 2**64 - 1


class NotByChunkError(InputError):
    """Only the netCDF library could tell what is in the file."""


def open_netcdf(file: RemoteFile, group: str | None = None) -> xr.Dataset:
    """Lazily, and with nothing decoded."""
    if not file.head.startswith(CLASSIC_STARTS):
        return _open_hdf5(file, group)
    if group and group.strip("/"):
        raise InputError(f"{file} is netCDF-3, which has no groups. Leave out `group`.")
    with naming_damage(str(file)):
        header = ClassicHeader(file.stream().read, file.size)
        return xr.Dataset(
            {name: _in_one_piece(file, each) for name, each in header.variables.items()}, attrs=header.attrs
        )


def _open_hdf5(file: RemoteFile, group: str | None) -> xr.Dataset:
    import pyfive  # type: ignore[import-untyped]

    try:
        root, lock = pyfive.File(file.stream())[group or "."], threading.Lock()
        found = {name: root.get_lazy_view(name) for name in root}
        arrays = {name: each for name, each in found.items() if isinstance(each, pyfive.Dataset)}
        variables = {
            name.removeprefix("_nc4_non_coord_"): _variable(file, array, lock)
            for name, array in arrays.items()
            if not str(_plain(array.attrs.get("NAME"))).startswith(_BARE_DIMENSION)
        }
        return xr.Dataset(variables, attrs=_attributes(root))
    except InputError:
        raise
    except Exception as error:  # pyfive has no one kind for what it cannot parse
        raise NotByChunkError(f"{file} is damaged, or no netCDF-4 file that can be read by chunk: {error!r}.") from None


def _plain(value: Any) -> Any:
    value = value[0] if isinstance(value, np.ndarray) and value.shape == (1,) else value
    if type(value).__name__ == "Empty":
        return ""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _attributes(holder: Any) -> dict[str, Any]:
    return {key: _plain(value) for key, value in holder.attrs.items() if key not in _BOOKKEEPING}


def _variable(file: RemoteFile, array: Any, lock: Any) -> xr.Variable:
    scales = [array.file[references[0]] for references in array.attrs.get("DIMENSION_LIST", ())]
    dims = [scale.name.rpartition("/")[2] for scale in scales or [array] * array.ndim]
    if len(set(dims)) < array.ndim:
        raise NotImplementedError(f"the dimensions of {array.name}")
    contiguous = array.id.layout_class == _CONTIGUOUS
    if array.ndim < 2 or array.dtype.kind not in "fiu" or not (array.chunks or contiguous):
        values = np.array(array[()])
        values = np.vectorize(_plain, [object])(values) if array.dtype.kind == "O" else values
        return xr.Variable(dims, values.astype(values.dtype.newbyteorder("=")), _attributes(array))
    if contiguous and array.id.data_offset == _UNWRITTEN:
        return xr.Variable(dims, np.broadcast_to(array.fillvalue, array.shape), _attributes(array))
    if contiguous:
        start, strides = array.id.data_offset, packed_strides(array.shape, array.dtype.itemsize)
        return _in_one_piece(file, Stored(tuple(dims), array.shape, array.dtype, _attributes(array), start, strides))
    encoding = {"is_remote": True, "preferred_chunks": dict(zip(dims, array.chunks, strict=True))}
    chunks = Hdf5Chunks(array, file.read, lock, overlapped_map)
    return xr.Variable(dims, indexing.LazilyIndexedArray(chunks), _attributes(array), encoding)


def _in_one_piece(file: RemoteFile, stored: Stored) -> xr.Variable:
    if not stored.shape:
        values = np.frombuffer(file.read(stored.start, stored.stop), stored.dtype).reshape(())
        return xr.Variable((), values.astype(stored.dtype.newbyteorder("=")), stored.attrs)
    return xr.Variable(
        stored.dims, indexing.LazilyIndexedArray(_Ranges(file, stored)), stored.attrs, {"is_remote": True}
    )


class _Ranges(ChunkedArray):
    """A request takes what is wanted of one plane, or of as many as lie within a block."""

    def __init__(self, file: RemoteFile, stored: Stored) -> None:
        packed = packed_strides(stored.shape, stored.dtype.itemsize)
        chunk = [max(1, BLOCK // max(stride, 1)) for stride in stored.strides]
        for axis in range(len(chunk))[-2:]:
            if stored.strides[axis] == packed[axis]:
                chunk[axis] = max(1, stored.shape[axis])
        super().__init__(stored.shape, stored.dtype.newbyteorder("="), tuple(chunk), overlapped_map)
        self._file, self._stored = file, stored

    def _place(self, number: tuple[int, ...], within: tuple[slice, ...], target: NDArray[Any]) -> None:
        axes = list(zip(number, self._chunk, within, self._stored.strides, strict=True))
        start = self._stored.start + sum((at * size + part.start) * stride for at, size, part, stride in axes)
        strides = tuple(part.step * stride for *_, part, stride in axes)
        box = self._stored._replace(shape=target.shape, start=start, strides=strides)
        target[...] = np.ndarray(box.shape, box.dtype, self._file.read(box.start, box.stop), strides=strides)
