"""One variable of one source, read on demand. Conversions, totals and regridding are all views of this form."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wxlens.data.errors import InputError, count, listing
from wxlens.data.grids.base import Grid, Indices, Values
from wxlens.data.times import NONE, Seconds, format_duration, format_time

Period = Literal["instant", "mean", "day", "month"]


def label_rows(*columns: NDArray[np.int64]) -> tuple[Indices, Indices]:
    """Number the distinct rows of a table in sorted order. Gives each one's first row, and each row's number."""
    order = np.lexsort(columns[::-1])
    is_new = np.ones(len(order), bool)
    is_new[1:] = np.logical_or.reduce([(ordered := column[order])[1:] != ordered[:-1] for column in columns])
    labels = np.empty(len(order), np.intp)
    labels[order] = np.cumsum(is_new) - 1
    return order[is_new], labels


def find_rows(table: Sequence[NDArray[np.int64]], wanted: Sequence[NDArray[np.int64]]) -> Indices:
    """The first row of `table` that equals each row of `wanted`, or -1. Both are given as columns."""
    firsts, labels = label_rows(*(np.concatenate(pair) for pair in zip(table, wanted, strict=True)))
    found = firsts[labels[len(table[0]) :]]
    return np.where(found < len(table[0]), found, -1)


@dataclass(frozen=True, eq=False)
class Cases:
    """The times of a field's cases, in seconds."""

    init: Seconds
    """The start, or the valid time for data without leads."""
    lead: Seconds
    """`NONE` for data without leads. A month counts 730 h, so `valid` is not always `init + lead`."""
    valid: Seconds
    span: Seconds
    """How long a total has accumulated by the valid time. 0 for other values, or if unknown."""

    @classmethod
    def of(cls, init: ArrayLike, lead: ArrayLike, valid: ArrayLike, span: ArrayLike = 0) -> "Cases":
        columns = np.broadcast_arrays(init, lead, valid, span)
        return cls(*(np.array(column, dtype=np.int64).ravel() for column in columns))

    @classmethod
    def at(cls, valid: ArrayLike, span: ArrayLike = 0) -> "Cases":
        return cls.of(valid, NONE, valid, span)

    @classmethod
    def joined(cls, parts: Sequence["Cases"]) -> "Cases":
        return cls(*(np.concatenate(column) for column in zip(*(part.columns for part in parts), strict=True)))

    @property
    def columns(self) -> tuple[Seconds, Seconds, Seconds, Seconds]:
        return self.init, self.lead, self.valid, self.span

    @property
    def has_leads(self) -> bool:
        return bool((self.lead != NONE).any())

    def with_span(self, span: ArrayLike) -> "Cases":
        return Cases.of(self.init, self.lead, self.valid, span)

    def __len__(self) -> int:
        return len(self.valid)

    def __getitem__(self, rows: Any) -> "Cases":
        return Cases(*(column[rows] for column in self.columns))

    def __str__(self) -> str:
        if not len(self):
            return "no times"
        if not self.has_leads:
            return _extent(self.valid, "time")
        leads = listing(map(format_duration, np.unique(self.lead[self.lead != NONE]).tolist()), most=5)
        return f"{_extent(self.init, 'start')}, leads {leads}, {_extent(self.valid, 'valid time')}"


def _extent(times: Seconds, noun: str) -> str:
    distinct = np.unique(times)
    ends = dict.fromkeys(map(format_time, distinct[[0, -1]]))
    return f"{count(len(distinct), noun)} ({' to '.join(ends)})"


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    units: str
    grid: Grid
    cases: Cases
    read: Callable[[Indices], Values]
    """`values[case, member, point]` for these rows of `cases`. It may be a view of the user's array."""
    origin: str = ""
    """The source's name, for messages."""
    members: tuple[str, ...] = ("",)
    has_control: bool = False
    """The control is the first member."""
    period: Period | None = None
    """Where known: instants, means over some time, or means over the day or month that begins at the valid time."""
    may_be_instants: bool = False
    """It is taken for monthly means only because its times are the months' first instants."""
    cycle: tuple[str, ...] | None = None
    """For a climatology, its axes among `month`, `dayofyear` and `hour`; none if it is constant."""
    likely_span: int = 0
    """What totals of unstated span are known to cover in files like these."""
    tolerance: int = 0
    """Seconds by which an observation may miss a valid time."""
    inside: NDArray[np.bool_] | None = None
    """After regridding, the points within the source's own area, unless all are."""
    bytes_per_case: int = 0
    """What reading one case decodes."""
    values_per_case: int = 0
    """After regridding, how many values a case had before, which is what it takes in memory."""
    notes: tuple[str, ...] = ()
    """What was converted or assumed."""

    def view(self, *notes: str, **changes: Any) -> "Field":
        return dataclasses.replace(self, notes=(*self.notes, *notes), **changes)

    def mapped(self, function: Callable[[Values], Values], *notes: str, **changes: Any) -> "Field":
        return self.view(*notes, read=lambda rows: function(self.read(rows)), **changes)

    def subset(self, rows: Indices, *notes: str, **changes: Any) -> "Field":
        return self.view(*notes, **{"cases": self.cases[rows], "read": lambda at: self.read(rows[at])} | changes)

    def first_members(self, number: int) -> "Field":
        if number > len(self.members):
            raise InputError(
                f"{self.origin} has {count(len(self.members), 'member')} of {self.name}, "
                f"so `members: {number}` cannot be met."
            )
        note = f"only the first {number} of {len(self.members)} members are used"
        return self.mapped(lambda values: values[:, :number], note, members=self.members[:number])

    def coverage(self) -> str:
        if self.cycle is None:
            return str(self.cases)
        return f"a climatology by {' and '.join(self.cycle)}" if self.cycle else "no time axis"


def combined(fields: Sequence[Field], function: Callable[..., Values], *notes: str, **changes: Any) -> Field:
    """`function` of several fields of one source, on the cases and members that all of them have."""
    first = fields[0]
    reorderings = [field.grid.reordering(first.grid) for field in fields]
    members = [member for member in first.members if all(member in field.members for field in fields)]
    if None in reorderings or not members:
        names = listing(field.name for field in fields)
        raise InputError(f"{first.origin}: {names} must have the same grid and members to be combined.")
    found = np.array([find_rows(field.cases.columns[:3], first.cases.columns[:3]) for field in fields])
    shared = found[:, (found >= 0).all(axis=0)]

    def read(rows: Indices) -> Values:
        arrays = []
        for field, own, reorder in zip(fields, shared, filter(None, reorderings), strict=True):
            values = reorder(field.read(own[rows]))
            same = list(field.members) == members
            arrays.append(values if same else values[:, [field.members.index(member) for member in members]])
        return function(*arrays)

    return first.view(
        *(f"{field.name}: {note}" for field in fields[1:] for note in field.notes if note not in first.notes),
        *notes,
        cases=first.cases[shared[0]],
        read=read,
        members=tuple(members),
        has_control=first.has_control and members[0] == first.members[0],
        bytes_per_case=sum(field.bytes_per_case for field in fields),
        **changes,
    )
