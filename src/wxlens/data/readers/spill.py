"""Whole fields from arrays that are chunked by space, where one field touches every chunk.

Slabs in memory would decode each chunk again and again. Where all cases are going to be read, the chunks are
instead decoded once, into a temporary file from which single fields can be put together.
"""

import itertools
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cachetools
import numpy as np

from wxlens.data.errors import InputError
from wxlens.data.grids.base import Indices, Values

_BOX_BYTES = 64 << 20
_MOST_FILES = 128

Box = tuple[slice, ...]
_places: list[tuple[Path, cachetools.LRUCache[Hashable, "Spill"]]] = []
_lock = threading.Lock()


@contextmanager
def spilling(folder: Path, room: int) -> Iterator[None]:
    """Lets readers use up to `room` bytes in `folder`, which are freed at the end."""
    cache = cachetools.LRUCache[Hashable, Spill](room, getsizeof=lambda spill: max(spill.size, room // _MOST_FILES))
    with _lock:
        _places.append((folder, cache))
    try:
        yield
    finally:
        with _lock:
            _places[:] = [place for place in _places if place[1] is not cache]
            cache.clear()


def may_spill(size: int) -> bool:
    with _lock:
        return bool(_places) and size <= _places[-1][1].maxsize


def spill_of(key: Hashable, make: Callable[[Path | None], "Spill"]) -> "Spill":
    with _lock:
        if not _places:
            return make(None)
        folder, cache = _places[-1]
        if key not in cache:
            cache[key] = make(folder)
        return cache[key]


class Spill:
    """Some cases of an array, in boxes of whole chunks. `decode` gives a box as `[case, field's dimensions...]`."""

    def __init__(
        self,
        cases: int,
        shape: Sequence[int],
        chunk: Sequence[int],
        dtype: Any,
        decode: Callable[[Box], Values],
        folder: Path | None,
    ) -> None:
        self._cases, self._shape, self._dtype, self._decode = cases, tuple(shape), np.dtype(dtype), decode
        self.size = cases * math.prod(shape) * self._dtype.itemsize
        extent = list(chunk)
        for axis in reversed(range(len(shape))):
            fitting = _BOX_BYTES // (cases * math.prod(extent) * self._dtype.itemsize)
            extent[axis] = min(shape[axis], extent[axis] * max(1, fitting))
        cuts = [[slice(at, at + step) for at in range(0, size, step)] for size, step in zip(shape, extent, strict=True)]
        self._boxes: list[Box] = list(itertools.product(*cuts))
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (it lives as long as any reader holds this)
        weakref.finalize(self, self._file.close)
        self._lock, self._filled = threading.Lock(), False

    def _fill(self) -> None:
        self._file.seek(0)
        for box in self._boxes:
            values = np.ascontiguousarray(self._decode(box), self._dtype)
            try:
                self._file.write(values.data)
            except OSError as error:
                raise InputError(
                    f"Cannot keep decoded chunks: {error.strerror}. Choose another output folder."
                ) from None
        self._filled = True

    def read(self, cases: Indices) -> Values:
        out, offset = np.empty((len(cases), *self._shape), self._dtype), 0
        runs = [0, *(np.flatnonzero(np.diff(cases) != 1) + 1).tolist(), len(cases)]
        for box in self._boxes:
            piece = np.empty_like(out[:, *box], order="C")
            with self._lock:
                if not self._filled:
                    self._fill()
                for first, last in itertools.pairwise(runs):
                    self._file.seek(offset + int(cases[first]) * piece[0].nbytes)
                    self._file.readinto(piece[first:last].data)
            out[:, *box], offset = piece, offset + self._cases * piece[0].nbytes
        return out
