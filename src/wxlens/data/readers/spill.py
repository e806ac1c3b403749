"""Whole fields from arrays that are chunked by space, where one field touches every chunk.

Slabs in memory would decode each chunk again and again. Where all cases are going to be read, the chunks are
instead decoded once, into a temporary file from which single fields can be put together.
"""

import itertools
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import cachetools
import numpy as np
from numpy.typing import NDArray

from wxlens.data.errors import InputError
from wxlens.data.grids.base import Grid, Indices, Values
from wxlens.data.parallel import awaited, parallel_map

_BOX_BYTES = 8 << 20
_PART_BYTES = 64 << 20
_PARTS_AT_ONCE = 4
_MOST_FILES = 128

Box = tuple[slice, ...]
Mask = NDArray[np.bool_]


class _Room(NamedTuple):
    folder: Path
    spills: cachetools.LRUCache[Hashable, "Spill"]
    wanted: tuple[Grid, Mask] | None


_room: ContextVar[_Room | None] = ContextVar("room", default=None)
_lock = threading.Lock()


@contextmanager
def spilling(folder: Path, room: int, wanted: tuple[Grid, Mask] | None = None) -> Iterator[Sized]:
    """Lets readers use up to `room` bytes in `folder`, which are freed at the end. Gives what they have put there.

    Of an array with the same points as the grid that is `wanted`, those outside the mask may be read as NaN.
    """
    spills = cachetools.LRUCache[Hashable, Spill](room, getsizeof=lambda spill: max(spill.size, room // _MOST_FILES))
    token = _room.set(_Room(folder, spills, wanted))
    try:
        yield spills
    finally:
        _room.reset(token)
        spills.clear()


def may_spill(size: int) -> bool:
    return (room := _room.get()) is not None and size <= room.spills.maxsize


def spill_of(key: Hashable, grid: Grid, make: Callable[[Path, Mask], "Spill"]) -> "Spill":
    room = _room.get()
    assert room is not None
    with _lock:
        if key not in room.spills:
            reorder = room.wanted and room.wanted[0].reordering(grid)
            mask = reorder(room.wanted[1]) if room.wanted and reorder else np.ones(grid.size, bool)
            room.spills[key] = make(room.folder, mask)
        return room.spills[key]


class _Part(NamedTuple):
    """Some boxes' wanted values, which lie together in the file as `[case, value]`."""

    boxes: list[Box]
    places: Indices
    """Of those values in the flattened field."""
    offset: int


class Spill:
    """Some cases of an array. `decode` gives a box of whole chunks as `[case, field's dimensions...]`."""

    def __init__(
        self,
        cases: int,
        shape: Sequence[int],
        chunk: Sequence[int],
        dtype: Any,
        decode: Callable[[Box], Values],
        folder: Path,
        wanted: Mask,
    ) -> None:
        self._cases, self._dtype, self._decode = cases, np.dtype(dtype), decode
        self._wanted = np.resize(wanted, shape)
        per_value, numbers = cases * self._dtype.itemsize, np.arange(self._wanted.size).reshape(shape)
        boxes = [box for box in _boxes(shape, chunk, _BOX_BYTES // per_value) if self._wanted[box].any()]
        places = [numbers[box][self._wanted[box]] for box in boxes]
        offsets = list(itertools.accumulate((per_value * len(own) for own in places), initial=0))
        self._parts = [
            _Part([boxes[at] for at in own], np.concatenate([places[at] for at in own]), offsets[own[0]])
            for _, group in itertools.groupby(range(len(boxes)), lambda at: offsets[at] // _PART_BYTES)
            for own in [list(group)]
        ]
        self.size = offsets[-1]
        handle, name = tempfile.mkstemp(dir=folder)
        os.close(handle)
        self._path, self._lock, self._filled = Path(name), threading.Lock(), False
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def _fill(self, part: _Part) -> None:
        columns = [
            self._decode(box).reshape(self._cases, -1).compress(self._wanted[box].ravel(), 1) for box in part.boxes
        ]
        try:
            with self._path.open("r+b") as file:
                file.seek(part.offset)
                file.write(np.concatenate(columns, axis=1, dtype=self._dtype).data)
        except OSError as error:
            raise InputError(f"Cannot keep decoded chunks: {error.strerror}. Choose another output folder.") from None

    def read(self, cases: Indices) -> Values:
        """`[case, value]`."""
        from wxlens.data.readers.spill_kernel import scatter

        with self._lock, awaited():
            if not self._filled:
                parallel_map(self._fill, self._parts, threads=_PARTS_AT_ONCE)
                self._filled = True
        out = np.full((len(cases), self._wanted.size), np.nan, self._dtype)
        runs = [0, *(np.flatnonzero(np.diff(cases) != 1) + 1).tolist(), len(cases)]
        with self._path.open("rb", buffering=0) as file:
            for _, places, offset in self._parts:
                piece = np.empty((len(cases), len(places)), self._dtype)
                for first, last in itertools.pairwise(runs):
                    file.seek(offset + int(cases[first]) * piece[0].nbytes)
                    file.readinto(piece[first:last].data)
                scatter(piece, places, out)
        return out


def _boxes(shape: Sequence[int], chunk: Sequence[int], most_values: int) -> Iterator[Box]:
    """Of whole chunks, and of as many small ones as hold `most_values`."""
    extent = list(chunk)
    for axis in reversed(range(len(shape))):
        extent[axis] = min(shape[axis], extent[axis] * max(1, most_values // math.prod(extent)))
    cuts = [[slice(at, at + step) for at in range(0, size, step)] for size, step in zip(shape, extent, strict=True)]
    return itertools.product(*cuts)
