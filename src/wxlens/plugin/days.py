"""The calendar of a daily series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, Seconds
from wxlens.data.seasons import season_months
from wxlens.data.times import as_dates, month_number, month_start

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Days:
    times: Seconds
    """The midnight that begins each day, ascending. There may be gaps."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Days) and (self is other or np.array_equal(self.times, other.times))

    def __hash__(self) -> int:
        return hash((len(self), *self.times[:1].tolist()))

    def __len__(self) -> int:
        return len(self.times)

    def __str__(self) -> str:
        return " to ".join(np.datetime_as_string(as_dates(self.times[[0, -1]]), "D")) if len(self) else "no days"

    @cached_property
    def month_number(self) -> Integers:
        """Months since January of the year 0."""
        return month_number(self.times) + 1970 * 12

    @cached_property
    def month(self) -> Integers:
        """January is 0."""
        return self.month_number % 12

    @cached_property
    def year(self) -> Integers:
        return self.month_number // 12

    @cached_property
    def calendar_day(self) -> Integers:
        """A number that is the same for a date in every year."""
        return self.month * 31 + (self.times - month_start(month_number(self.times))) // DAY

    @cached_property
    def months(self) -> list[int]:
        """Those that occur, beginning after the longest break: 11, 0, 1 for winters."""
        present = np.unique(self.month)
        months: list[int] = np.roll(present, -int(np.argmax(np.diff(present, prepend=present[-1] - 12)))).tolist()
        return months

    @cached_property
    def season_year(self) -> Integers:
        """The year in which each day's season ends, so December belongs to the following winter."""
        return self.years_ending(self.months[-1])

    @cached_property
    def follows(self) -> NDArray[np.bool_]:
        """For each day but the first, whether it comes the usual step after the one before."""
        gaps = np.diff(self.times) // DAY
        return np.asarray(gaps == np.bincount(gaps, minlength=1).argmax())

    def years_ending(self, month: int) -> Integers:
        """Each day's year, where a year ends with this month."""
        return (self.month_number + 11 - month) // 12

    def in_season(self, season: str | None) -> NDArray[np.bool_]:
        return np.isin(self.month, season_months(season) if season else np.arange(12))

    def in_years(self, ranges: Sequence[tuple[int, int]]) -> NDArray[np.bool_]:
        """Calendar years, with both ends of each range included."""
        inside = np.zeros(len(self), bool)
        for first, last in ranges:
            inside |= (self.year >= first) & (self.year <= last)
        return inside

    def on_dates_of(self, other: "Days") -> NDArray[np.bool_]:
        """The days whose date `other` has in any year, so that both sample the seasons alike."""
        return np.isin(self.calendar_day, other.calendar_day)
