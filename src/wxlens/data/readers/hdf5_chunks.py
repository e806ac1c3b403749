"""The chunks of a netCDF-4 variable, as pyfive finds them. Unlike HDF5's own library, it has no global lock."""

import struct
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wxlens.data.readers.chunks import ChunkedArray


class _Shuffle(NamedTuple):
    """numcodecs' own holds the interpreter's lock, and takes over twice as long."""

    size: int

    def decode(self, content: Any) -> NDArray[np.uint8]:
        stored = np.frombuffer(content, np.uint8)
        # A checksum may follow the last whole value.
        values, whole = np.empty_like(stored), len(stored) // self.size * self.size
        for byte, plane in enumerate(stored[:whole].reshape(self.size, -1)):
            values[byte : whole : self.size] = plane
        values[whole:] = stored[whole:]
        return values


class Hdf5Chunks(ChunkedArray):
    """`read` gives the file's bytes from a start to a stop. `lock` guards the stream that `array` was opened on."""

    def __init__(
        self, array: Any, read: Callable[[int, int], bytes], lock: Any, overlapped: Callable[..., Any] | None = None
    ) -> None:
        import numcodecs

        super().__init__(array.shape, array.dtype.newbyteorder("="), array.chunks, overlapped)
        self._array, self._read_range, self._lock = array, read, lock
        codecs = {1: numcodecs.Zlib(), 2: _Shuffle(array.dtype.itemsize), 3: numcodecs.Fletcher32()}
        codecs |= {32001: numcodecs.Blosc(), 32015: numcodecs.Zstd()}
        self._codecs = [codecs[each["filter_id"]] for each in array.id.filter_pipeline or ()]

    def _find(self, number: tuple[int, ...]) -> tuple[int, int, int] | None:
        """Where a chunk begins, its length and the filters that it skips. None if it was never written."""
        with self._lock:
            found = self._array.id.index.get(tuple(at * size for at, size in zip(number, self._chunk, strict=True)))
        return found and (found.byte_offset, found.size, found.filter_mask)

    def _place(self, number: tuple[int, ...], within: tuple[slice, ...], target: NDArray[Any]) -> None:
        from pyfive.core import InvalidHDF5File  # type: ignore[import-untyped]

        try:
            if (found := self._find(number)) is None:
                target[...] = self._array.fillvalue
                return
            start, length, skipped = found
            content = self._read_range(start, start + length)
            for position, codec in reversed(list(enumerate(self._codecs))):
                content = content if skipped >> position & 1 else codec.decode(content)
        except (InvalidHDF5File, AssertionError, struct.error, zlib.error) as error:
            raise OSError(f"a chunk of {self._array.name} cannot be read ({error})") from None
        target[...] = np.frombuffer(content, self._array.dtype).reshape(self._chunk)[within]
