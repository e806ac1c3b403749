"""Cases by group of starts and by lead, the cells over which sums are added."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, HOUR, Cases, Floats, Indices, Seconds, format_time, month_number
from wxlens.data.fields import label_rows

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SEASONS = ("DJF", "MAM", "JJA", "SON")


def start_groups(starts: Seconds, group_by: str | None) -> tuple[Seconds, dict[int, str]]:
    """Each start's group as a number that sorts, and the numbers' names."""
    month = month_number(starts) % 12
    keys, name = {
        None: (np.zeros_like(starts), lambda key: ""),
        "start": (starts, format_time),
        "hour": (starts % DAY // HOUR, lambda key: f"{key:02} UTC"),
        "month": (month, _MONTHS.__getitem__),
        "season": ((month + 1) % 12 // 3, _SEASONS.__getitem__),
    }[group_by]
    return keys, {key: name(key) for key in np.unique(keys).tolist()}


@dataclass(frozen=True)
class Cells:
    """The cases of each pair of group and lead, in order of start."""

    groups: list[tuple[int, str]]
    leads: Seconds
    order: Indices
    starts: Indices

    @classmethod
    def of(cls, cases: Cases, group_by: str | None) -> "Cells":
        keys, names = start_groups(cases.init, group_by)
        firsts, cell = label_rows(keys, cases.lead)
        order = np.argsort(cell, kind="stable")
        groups = [(key, names[key]) for key in keys[firsts].tolist()]
        return cls(groups, cases.lead[firsts], order, np.searchsorted(cell[order], np.arange(len(firsts))))

    def total(self, values: NDArray[np.generic], kept: NDArray[np.bool_]) -> Floats:
        """`[case, ...]` to `[cell, ...]`."""
        chosen = np.where(kept.reshape(-1, *[1] * (values.ndim - 1)), values, 0.0)
        return np.add.reduceat(chosen[self.order], self.starts)

    def rows(self, kept: NDArray[np.bool_]) -> list[Indices]:
        return [rows[kept[rows]] for rows in np.split(self.order, self.starts[1:])]
