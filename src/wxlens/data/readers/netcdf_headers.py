"""A netCDF file's header and axes as JSON, from which its data set is made again without opening the file."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from wxlens.data.readers.chunks import ChunkedArray

EDITION = 2
_LONGEST_AXIS = 20_000

Read = Callable[[str, tuple[Any, ...]], Any]
"""Gives a part of a variable, as it is stored."""
ByChunk = Callable[[str], ChunkedArray | None]
"""Gives a variable that several threads can read at once, if that pays."""


def header_of(dataset: xr.Dataset) -> dict[str, Any] | None:
    """None for a file with characters, records or the like, which JSON would not give back exactly."""
    try:
        variables = {
            str(name): {
                "dims": list(variable.dims),
                "shape": variable.shape,
                "dtype": _type_of(variable.dtype),
                "attrs": _attributes(variable.attrs, _as_json),
                "chunks": {dim: int(size) for dim, size in variable.encoding.get("preferred_chunks", {}).items()},
                "deflated": bool(variable.encoding.get("zlib")),
                "values": variable.values.tolist() if variable.ndim < 2 and variable.size <= _LONGEST_AXIS else None,
            }
            for name, variable in dataset.variables.items()
        }
        return {"variables": variables, "attrs": _attributes(dataset.attrs, _as_json)}
    except TypeError:
        return None


def dataset_of(header: dict[str, Any], read: Read, by_chunk: ByChunk) -> xr.Dataset:
    variables = {}
    for name, own in header["variables"].items():
        lazy = indexing.LazilyIndexedArray(_Unopened(read, by_chunk, name, tuple(own["shape"]), np.dtype(own["dtype"])))
        values = lazy if own["values"] is None else np.array(own["values"], own["dtype"])
        attrs = _attributes(own["attrs"], _from_json)
        variables[name] = xr.Variable(own["dims"], values, attrs, {"preferred_chunks": own["chunks"]})
    axes = {name: variables.pop(name) for name, own in header["variables"].items() if own["dims"] == [name]}
    return xr.Dataset(variables, xr.Coordinates(axes, indexes={}), _attributes(header["attrs"], _from_json))


class _Unopened(xr.backends.BackendArray):
    def __init__(self, read: Read, by_chunk: ByChunk, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        self._read_stored, self._by_chunk, self._name, self.shape, self.dtype = read, by_chunk, name, shape, dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        if isinstance(key, indexing.BasicIndexer) and (chunks := self._by_chunk(self._name)) is not None:
            return np.asarray(chunks[key], self.dtype)
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        return np.asarray(self._read_stored(self._name, key), self.dtype)


def _attributes(attrs: dict[Any, Any], convert: Callable[[Any], Any]) -> dict[Any, Any]:
    return {key: value if isinstance(value, str | list) else convert(value) for key, value in attrs.items()}


def _type_of(dtype: np.dtype[Any]) -> str:
    if dtype.kind not in "fiuU":
        raise TypeError(dtype)
    return dtype.str


def _as_json(value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    return {"dtype": _type_of(array.dtype), "values": array.tolist()}


def _from_json(stored: dict[str, Any]) -> Any:
    return np.array(stored["values"], stored["dtype"])[()]
