"""Reading chosen cases from an array of any dimension order and chunking, with as few copies as it allows."""

import functools
import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import xarray as xr

from wxlens.data.cache import Recent
from wxlens.data.errors import InputError
from wxlens.data.fields import label_rows
from wxlens.data.grids.base import Indices, Values
from wxlens.data.parallel import awaited
from wxlens.data.readers.space import Space
from wxlens.data.readers.spill import Box, Spill, may_spill, spill_of

SLAB_BYTES = 512 << 20
"""The most that is kept of chunks which hold several cases, so that each is not decoded once per case."""

_slabs = Recent[Values](SLAB_BYTES, lambda slab: slab.nbytes)
_recent_readers: deque[object] = deque(maxlen=64)
_readers_lock = threading.Lock()


def forget_slabs() -> None:
    _slabs.clear()
    with _readers_lock:
        _recent_readers.clear()


def _slab_allowance(reader: object) -> int:
    """Bytes that let each array in use keep two slabs. It moves in halvings, so that slabs keep their shape."""
    with _readers_lock:
        _recent_readers.append(reader)
        return SLAB_BYTES >> (1 + (len(set(_recent_readers)) - 1).bit_length())


class FieldArray:
    """A variable seen as `[outer dimensions..., member, point]`, where the outer ones are times and levels."""

    def __init__(self, variable: xr.Variable, member: str | None, where: Space, path: str) -> None:
        self._variable, self._path, self._grid, space = variable, path, where.grid, where.dims
        self._inner = (*([member] if member else []), *space)
        self.outer = tuple(str(dim) for dim in variable.dims if dim not in self._inner)
        self._field_shape = (variable.sizes[member] if member else 1, math.prod(variable.sizes[dim] for dim in space))
        self.dtype = np.dtype(np.float32 if np.can_cast(variable.dtype, np.float32) else np.float64)
        self.bytes_per_case = math.prod(self._field_shape) * self.dtype.itemsize
        # `_data` is the only place where xarray tells an array in memory from a lazy one without loading it.
        self._in_memory = isinstance(variable._data, np.ndarray)
        self._key = object()

        chunks = {dim: max(sizes) for dim, sizes in variable.chunksizes.items()}
        chunks = chunks or variable.encoding.get("preferred_chunks", {})
        self._chunk = np.array([min(np.max(chunks.get(dim, 1)), variable.sizes[dim]) for dim in self.outer], np.intp)
        self._inner_chunk = [int(np.max(chunks.get(dim, variable.sizes[dim]))) for dim in self._inner]
        # Chunks that must be waited for are fetched side by side, as far as there is room to keep them.
        room = SLAB_BYTES // 2 // (int(self._chunk.prod()) * self.bytes_per_case)
        self._filling = threading.Semaphore(max(room, 1) if variable.encoding.get("is_remote") else 1)

    def _slab_shape(self) -> Indices:
        """A chunk's extent along the outer dimensions, or an even share of it if that is too large to keep."""
        shape = self._chunk.copy()
        if shape.prod() > 1:
            most = max(1, _slab_allowance(self._key) // self.bytes_per_case)
            while shape.prod() > most:
                shape[shape.argmax()] = (shape.max() + 1) // 2
        return shape

    def read(self, places: Mapping[str, Indices | int], cases: int) -> Values:
        """`places` gives each case's position along the outer dimensions; 0 where it names none."""
        index = np.zeros((len(self.outer), cases), np.intp)
        for axis, dim in enumerate(self.outer):
            index[axis] = places.get(dim, 0)
        if self._is_worth_spilling():
            values = self._by_corner(index, self._chunk, self._from_spill)
        elif not self._in_memory and (slab := self._slab_shape()).prod() > 1:
            values = self._by_corner(index, slab, lambda corner, within: self._slab_at(corner, slab)[tuple(within)])
        elif cases == 1 or self._is_line(index):
            values = self._line(index)
        elif self._in_memory:
            values = self._box([slice(None)] * len(index))[tuple(index)] if len(index) else self._line(index)
        else:
            values = self._from_boxes(index)
        return values.reshape(cases, *self._field_shape).astype(self.dtype, copy=False)

    def _box(self, box: Sequence[slice]) -> Values:
        """`box` cuts the outer dimensions, and may go on to the inner ones."""
        dims, cuts = self._variable.dims, dict(zip((*self.outer, *self._inner), box, strict=False))
        key = tuple(cuts.get(str(dim), slice(None)) for dim in dims)
        if self._in_memory:
            values = self._variable.data[key]
        else:
            try:
                values = self._variable[key].values
            except InputError:
                raise
            except (OSError, RuntimeError, ValueError) as error:
                raise InputError(f"{self._path} is damaged or cut short: {error}. Fetch or write it again.") from error
        view: Values = values.transpose([dims.index(dim) for dim in (*self.outer, *self._inner)])
        # It may be the user's own memory, or a cached slab.
        view.flags.writeable = False
        return view

    def _is_line(self, index: Indices) -> bool:
        """The cases are evenly spaced along one dimension."""
        steps = np.diff(index)
        return bool(np.count_nonzero(steps[:, 0]) == 1 and steps[:, 0].sum() > 0 and (steps == steps[:, :1]).all())

    def _line(self, index: Indices) -> Values:
        box = [slice(at[0], at[-1] + 1, max(1, at[-1] - at[-2]) if len(at) > 1 else 1) for at in index.tolist()]
        values = self._box(box)
        return values if len(index) else np.broadcast_to(values, (index.shape[1], *values.shape))

    def _from_boxes(self, index: Indices) -> Values:
        """One read for cases that lie close together, else one for each half."""
        if index.shape[1] == 1 or not len(index) or self._is_line(index):
            return self._line(index).reshape(index.shape[1], *self._field_shape)
        first, last = index.min(axis=1), index.max(axis=1)
        wanted, size = index.shape[1], np.prod(last - first + 1)
        if size <= 1.5 * len(label_rows(*index)[0]):
            box = self._box(list(map(slice, first, last + 1)))
            chosen: Values = box[tuple(index - first[:, None])]
            return chosen.reshape(wanted, *self._field_shape)
        order = np.lexsort(index[::-1])
        out = np.empty((wanted, *self._field_shape), self.dtype)
        for half in np.array_split(order, 2):
            out[half] = self._from_boxes(index[:, half])
        return out

    def _by_corner(self, index: Indices, shape: Indices, read: Callable[[Indices, Indices], Values]) -> Values:
        """`read` takes the corner of a block of this shape, and the places of the cases within it."""
        corners = index - index % shape[:, None]
        firsts, labels = label_rows(*corners)
        order = np.argsort(labels, kind="stable")
        edges = np.searchsorted(labels[order], np.arange(len(firsts) + 1))
        out = np.empty((index.shape[1], *self._field_shape), self.dtype)
        for corner, (start, stop) in zip(corners.T[firsts], itertools.pairwise(edges), strict=True):
            at = order[start:stop]
            values = read(corner, index[:, at] - corner[:, None]).reshape(len(at), *self._field_shape)
            if len(firsts) == 1:
                return values
            out[at] = values
        return out

    def _is_worth_spilling(self) -> bool:
        """A chunk holds too many cases for one slab."""
        size = int(self._chunk.prod()) * self.bytes_per_case
        return not self._in_memory and self._chunk.prod() > 1 and size > SLAB_BYTES // 2 and may_spill(size)

    def _from_spill(self, corner: Indices, within: Indices) -> Values:
        extent = np.minimum(self._chunk, [self._variable.sizes[dim] for dim in self.outer] - corner)
        shape = [self._variable.sizes[dim] for dim in self._inner]

        def decode(box: Box) -> Values:
            return self._box([*map(slice, corner, corner + extent), *box])

        spill = spill_of(
            (self._key, *corner.tolist()),
            self._grid,
            functools.partial(Spill, int(extent.prod()), shape, self._inner_chunk, self.dtype, decode),
        )
        return spill.read(np.ravel_multi_index(tuple(within), tuple(extent)))

    def _slab_at(self, corner: Indices, shape: Indices) -> Values:
        def fill() -> Values:
            with self._filling, awaited():
                return self._box(list(map(slice, corner, corner + shape)))

        return _slabs.get((self._key, *corner.tolist(), *shape.tolist()), fill)
