"""The header of a netCDF-3 file (CDF-1, 2 or 5), which says where each value lies. No library tells that."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CLASSIC_STARTS = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_TYPES = dict(enumerate(("i1", "S1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8"), 1))


class Stored(NamedTuple):
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attrs: dict[str, Any]
    start: int
    strides: tuple[int, ...]

    @property
    def stop(self) -> int:
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return self.start + last + self.dtype.itemsize if all(self.shape) else 0


def packed_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class ClassicHeader:
    """`read` gives the next bytes of a file of this size. One that is damaged or cut short is an `OSError`."""

    def __init__(self, read: Callable[[int], bytes], size: int) -> None:
        self._read, self._left = read, size
        version = self._bytes(4)[3]
        self._count_bytes, self._offset_bytes = 8 if version == 5 else 4, 4 if version == 1 else 8
        records = self._count()
        try:
            sizes = self._listed(self._count)
            self.attrs = self._listed(self._attribute)
            self.variables: dict[str, Stored] = self._listed(lambda: self._variable(sizes))
        except LookupError:
            raise OSError("its header names a type or dimension that there is not") from None
        self._interleave(records)
        if any(variable.stop > size for variable in self.variables.values()):
            raise OSError("it is shorter than its header says")

    def _interleave(self, records: int) -> None:
        """A record holds one step of each variable along the unlimited dimension, padded unless there is only one."""
        growing = {name: each for name, each in self.variables.items() if each.shape[:1] == (0,)}
        steps = [each.strides[0] for each in growing.values()]
        record = sum(step + -step % 4 for step in steps) if steps[1:] else sum(steps)
        for name, each in growing.items():
            self.variables[name] = each._replace(shape=(records, *each.shape[1:]), strides=(record, *each.strides[1:]))

    def _bytes(self, length: int) -> bytes:
        padded = length + -length % 4
        self._left -= padded
        if self._left < 0:
            raise OSError("it ends within its header")
        return self._read(padded)[:length]

    def _count(self) -> int:
        return int.from_bytes(self._bytes(self._count_bytes))

    def _text(self) -> str:
        return self._bytes(self._count()).decode(errors="replace").replace("\0", "")

    def _type(self) -> np.dtype[Any]:
        return np.dtype(">" + _TYPES[int.from_bytes(self._bytes(4))])

    def _listed(self, item: Callable[[], Any]) -> dict[str, Any]:
        self._bytes(4)  # what kind of list it is, which its place tells too
        return {self._text(): item() for _ in range(self._count())}

    def _attribute(self) -> Any:
        if (dtype := self._type()).kind == "S":
            return self._text()
        values = np.frombuffer(self._bytes(self._count() * dtype.itemsize), dtype).astype(dtype.newbyteorder("="))
        return values[0] if len(values) == 1 else values

    def _variable(self, sizes: dict[str, int]) -> Stored:
        dims = tuple(list(sizes)[self._count()] for _ in range(self._count()))
        shape, attrs, dtype = tuple(sizes[dim] for dim in dims), self._listed(self._attribute), self._type()
        self._count()  # its size, which does not fit there for the largest
        start = int.from_bytes(self._bytes(self._offset_bytes))
        return Stored(dims, shape, dtype, attrs, start, packed_strides(shape, dtype.itemsize))
