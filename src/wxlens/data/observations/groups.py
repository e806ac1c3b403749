"""Grouping a table's rows by equal values, in linear time whatever their order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data.compiling import read_only

Numbers = NDArray[np.uint32]


@dataclass(frozen=True)
class Groups:
    labels: Numbers
    """Each row's group. They are numbered in order of first appearance."""
    firsts: Numbers
    """Each group's first row."""

    @classmethod
    def of(cls, leading: NDArray[Any], *columns: Any) -> "Groups":
        """A number in place of a column holds for all rows. NaN equals NaN."""
        from wxlens.data.observations.kernels import split_groups

        labels, firsts = np.zeros(len(leading), np.uint32), np.zeros(min(len(leading), 1), np.uint32)
        groups, varying = 1, [column for column in (leading, *columns) if _varies(column)]
        if len(varying) > 1 and varying[0].dtype.kind == "i" and varying[0].itemsize <= 4:
            # Categorical codes are labels already, from -1.
            codes = varying.pop(0)
            groups = int(np.add(codes, 1, out=labels, dtype=np.int32, casting="unsafe").max()) + 1
        for column in varying:
            are_floats = column.dtype.kind == "f"
            keys = column.astype(np.float64 if are_floats else np.int64, copy=False).view(np.int64)
            firsts = split_groups(labels, groups, read_only(keys), are_floats)
            groups = len(firsts)
        return cls(labels, firsts)

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def in_order(self) -> tuple[Numbers, Numbers]:
        """All rows, group by group, and where each group starts among them."""
        from wxlens.data.observations.kernels import sort_by_label

        return sort_by_label(self.labels, len(self))  # type: ignore[no-any-return]

    def rows(self, group: int) -> Numbers:
        rows, starts = self.in_order
        return rows[starts[group] : starts[group + 1]]


def _varies(column: Any) -> bool:
    if not np.ndim(column) or not len(column) or column.strides == (0,):
        return False
    return bool(column[0] != column[-1] or (column != column[0]).any())
