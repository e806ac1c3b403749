"""Arrays that are stored in chunks, each of which is decoded straight into its place in the result."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from wxlens.data.parallel import parallel_map

_BYTES_PER_JOB = 1 << 20


class ChunkedArray(xr.backends.BackendArray):
    """`overlapped` is the map for chunks that must be waited for. Those at hand are decoded in batches."""

    def __init__(
        self, shape: tuple[int, ...], dtype: Any, chunk: tuple[int, ...], overlapped: Callable[..., Any] | None = None
    ) -> None:
        self.shape, self.dtype, self._chunk, self._map = shape, dtype, chunk, overlapped or parallel_map
        self._batch = 1 if overlapped else max(1, _BYTES_PER_JOB // (math.prod(chunk) * dtype.itemsize))

    def _place(self, number: tuple[int, ...], within: tuple[slice, ...], target: NDArray[Any]) -> None:
        """Write a part of one chunk into `target`."""
        raise NotImplementedError

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        wanted = [
            range(size)[k if isinstance(k, slice) else slice(k, k + 1)] for k, size in zip(key, self.shape, strict=True)
        ]
        out = np.empty([len(positions) for positions in wanted], self.dtype)
        cuts = list(itertools.product(*map(_cuts, wanted, self._chunk)))

        def fill(first: int) -> None:
            for cut in cuts[first : first + self._batch]:
                number, within, target = zip(*cut, strict=True)
                self._place(number, within, out[target])

        self._map(fill, range(0, len(cuts), self._batch))
        return out[tuple(slice(None) if isinstance(k, slice) else 0 for k in key)]


def _cuts(wanted: range, chunk: int) -> list[tuple[int, slice, slice]]:
    """For each chunk along one axis that holds wanted positions: its number, its part, and where that goes."""
    cuts, done = [], 0
    while done < len(wanted):
        number, offset = divmod(wanted[done], chunk)
        length = min(len(range(offset, chunk, wanted.step)), len(wanted) - done)
        part = slice(offset, offset + (length - 1) * wanted.step + 1, wanted.step)
        cuts.append((number, part, slice(done, done + length)))
        done += length
    return cuts
