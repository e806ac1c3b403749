"""Climatologies: those that a source stores, and those built from a stretch of its history."""

import threading
from collections.abc import Callable

import numpy as np

from wxlens.data.cycles import cycle_key, places_of
from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field
from wxlens.data.grids.base import Indices, Values
from wxlens.data.source_spec import SourceSpec
from wxlens.data.times import DAY, EndTime, Seconds, Time, format_time, month_number, month_start

Statistic = Callable[[Values], Values]
"""From a sample `[time, point]`, which may hold NaN, to `[statistic, point]`."""

_SAMPLE_BYTES = 1 << 30
_VALUES_PER_READ = 1 << 22
_AXES = ("month", "hour")


class ClimatologySpec(SourceSpec):
    """A stored climatology, or a source (`truth` for the experiment's) to build one from."""

    period: tuple[Time, EndTime] | None = None
    """The first and last day to build it from. For the truth, by default all before the first start."""


def during(timeline: Field, first: int, last: int) -> Field:
    rows = np.flatnonzero((timeline.cases.valid >= first) & (timeline.cases.valid <= last))
    if not len(rows):
        raise InputError(
            f"{timeline.origin} has no {timeline.name} from {format_time(first)} to {format_time(last)}. "
            f"It has {timeline.coverage()}."
        )
    return timeline.subset(rows[np.argsort(timeline.cases.valid[rows])])


class _Samples:
    """A history's fields by calendar month and hour of the day, each group reduced when first asked for."""

    def __init__(self, history: Field, reduce: Callable[[Indices], Values]) -> None:
        self.keys = cycle_key(places_of(history.cases.valid, _AXES))
        self._reduce, self._done, self._lock = reduce, dict[int, Values](), threading.Lock()

    def __getitem__(self, key: int) -> Values:
        with self._lock:
            if key not in self._done:
                self._done[key] = self._reduce(np.flatnonzero(self.keys == key))
        return self._done[key]


def _batches(history: Field, rows: Indices) -> list[Indices]:
    return np.array_split(rows, min(len(rows), -(-len(rows) * history.grid.size // _VALUES_PER_READ)))


def _note(history: Field, what: str) -> str:
    first, last = (format_time(time)[:10] for time in (history.cases.valid.min(), history.cases.valid.max()))
    return f"{what} by month and hour of the day, from {first} to {last}"


def mean_climate(history: Field, times: Seconds) -> Field:
    """Monthly means for each hour of the day, joined linearly between the months' middles, at those `times` it can."""

    def mean(rows: Indices) -> Values:
        total, number = np.zeros(history.grid.size), np.zeros(history.grid.size)
        for batch in _batches(history, rows):
            values = history.read(batch)[:, 0]
            known = np.isfinite(values)
            total += values.sum(axis=0, dtype=np.float64, where=known)
            number += known.sum(axis=0)
        return (total / np.where(number > 0, number, np.nan)).astype(values.dtype)

    means, times = _Samples(history, mean), np.unique(times)
    times = times[np.isin(cycle_key(places_of(times, _AXES)), means.keys)]
    own, month = cycle_key(places_of(times, _AXES)), month_number(times)

    def middle(months: Seconds) -> Seconds:
        return (month_start(months) + month_start(months + 1)) // 2

    nearest = month + np.where(times < middle(month), -1, 1)
    other = cycle_key(places_of(month_start(nearest) + times % DAY, _AXES))
    joined = np.isin(other, means.keys) & (history.period != "month")
    share = np.where(joined, (times - middle(month)) / (middle(nearest) - middle(month)), 0).tolist()
    other = np.where(joined, other, own)

    def read(rows: Indices) -> Values:
        return np.stack([means[own[row]] + share[row] * (means[other[row]] - means[own[row]]) for row in rows])[:, None]

    return history.view(
        _note(history, "averaged"), cases=Cases.at(times, history.cases.span.max()), read=read, tolerance=0
    )


def climate_statistic(history: Field, times: Seconds, statistic: Statistic) -> Field:
    """`statistic` of each time's calendar month and hour of the day. Its results take the members' place."""

    def reduce(rows: Indices) -> Values:
        # A sample too large to hold is read again for each share of the points.
        width = max(1, _SAMPLE_BYTES // (8 * len(rows)))
        shares = [slice(first, first + width) for first in range(0, history.grid.size, width)]
        samples = (
            np.concatenate([history.read(batch)[:, 0, share].copy() for batch in _batches(history, rows)])
            for share in shares
        )
        return np.concatenate([statistic(sample) for sample in samples], axis=-1)

    results, times = _Samples(history, reduce), np.unique(times)
    times = times[np.isin(cycle_key(places_of(times, _AXES)), results.keys)]
    keys = cycle_key(places_of(times, _AXES))
    return history.view(
        _note(history, "sampled"),
        cases=Cases.at(times),
        read=lambda rows: np.stack([results[key] for key in keys[rows].tolist()]),
        tolerance=0,
    )
