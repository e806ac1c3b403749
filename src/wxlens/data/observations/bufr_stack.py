"""BUFR messages of one shape, stacked so that NumPy reads them together."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data.grids.base import Floats
from wxlens.data.observations.form import Integers

_MISSING = -1e100


@dataclass
class Stack:
    """Messages with the same elements in the same order. Each subset of each is one report.

    A row is an uncompressed message with all its subsets, or one subset of a compressed message.
    """

    category: int
    subsets_per_row: int
    places: dict[str, Integers]
    """For each element, where in a row's sequence it occurs."""
    subset_starts: Integers
    period_seconds: Floats
    """The unit of each `timePeriod`: one name serves for days, hours, minutes and seconds."""
    rows: int = 0
    chunks: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    @property
    def size(self) -> int:
        return self.rows * self.subsets_per_row

    def every(self, name: str) -> NDArray[Any]:
        """`[row, occurrence]`, with NaN for missing numbers."""
        if name not in self.places:
            return np.zeros((self.rows, 0))
        values = np.concatenate(self.chunks[name]).reshape(self.rows, -1)
        if values.dtype.kind != "f":
            return values
        values[values == _MISSING] = np.nan
        return values * self.period_seconds if name == "timePeriod" else values

    def report(self, name: str) -> Integers:
        """The report to which each of `every(name)` belongs."""
        return np.arange(self.rows)[:, None] * self.subsets_per_row + self._subset(self.places_of(name))

    def first_of(self, name: str, values: NDArray[Any], missing: Any = np.nan) -> NDArray[Any]:
        """Of values shaped like `every(name)`, the first in each report."""
        subsets, first = np.unique(self._subset(self.places_of(name)), return_index=True)
        result = np.full((self.rows, self.subsets_per_row), missing, values.dtype)
        result[:, subsets] = values[:, first]
        return result.ravel()

    def first(self, *names: str) -> Floats:
        """In each report, the first occurrence of the first of these elements that has a value."""
        result = np.full(self.size, np.nan)
        for name in names:
            if name in self.places:
                result = np.where(np.isnan(result), self.first_of(name, self.every(name)), result)
        return result

    def in_force(self, coordinate: str, name: str) -> Floats:
        """The coordinate at each of `every(name)`: it holds until it is given again or the subset ends."""
        given, wanted = self.places_of(coordinate), self.places_of(name)
        if not given.size:
            return np.full((self.rows, wanted.size), np.nan)
        latest = np.searchsorted(given, wanted) - 1
        holds = (latest >= 0) & (self._subset(given[latest]) == self._subset(wanted))
        return np.where(holds, self.every(coordinate)[:, latest], np.nan)

    def places_of(self, name: str) -> Integers:
        return self.places.get(name, np.zeros(0, np.int64))

    def _subset(self, places: Integers) -> Integers:
        return np.searchsorted(self.subset_starts, places, side="right") - 1
