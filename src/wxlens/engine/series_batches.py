"""The daily means of stored data, and of a model's forecasts at fixed leads, some starts at a time."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wxlens.data import Indices, Values
from wxlens.engine.series_days import Daily, read_means
from wxlens.engine.series_kept_days import Mask, Slots
from wxlens.engine.series_store import Written
from wxlens.engine.studies import Progress
from wxlens.modelling import Rollout

BATCH_BYTES = 16 << 20
_MOST_BATCHES = 16
"""At once, and fewer if a single day is larger than a batch."""

Write = Callable[[Daily, int, Values], Written]


class Portion(NamedTuple):
    """Some days of one series."""

    days: slice
    slots: Slots | None
    """If its days are kept."""

    @property
    def unread(self) -> Mask:
        return ~self.slots.held if self.slots else np.ones(self.days.stop - self.days.start, bool)


class Batch(NamedTuple):
    steps: int
    portions: Mapping[int, Portion]
    """By the series' place in its source."""

    @property
    def reads(self) -> bool:
        return any(own.unread.any() for own in self.portions.values())


@dataclass
class Spooled:
    written: list[Written] = field(default_factory=list)
    whole: dict[int, Mask] = field(default_factory=dict)
    """By portion with slots, the days that have every member and no failure, and so will be the same next time."""
    failures: dict[int, int] = field(default_factory=dict)
    """As a rollout's."""
    remarks: list[str] = field(default_factory=list)


class Batches:
    """The series of one stored field or one model. Each start is in one batch, so it is decoded or run only once."""

    def __init__(self, name: str, series: Mapping[Daily, Indices], rollout: Rollout | None = None) -> None:
        """`series` gives the points at which each is measured."""
        self.name, self.series, self._points, self.rollout = name, list(series), series, rollout
        largest = max(daily.bytes_per_day for daily in series)
        starts = np.unique(np.concatenate([daily.start_days for daily in series]))
        edges = np.append(starts[:: max(1, BATCH_BYTES // largest)], starts[-1] + 1)
        self._cuts = np.transpose([np.searchsorted(daily.start_days, edges) for daily in series]).tolist()
        self.steps = sum(len(daily.days) for daily in series)
        self.at_once = max(1, _MOST_BATCHES * BATCH_BYTES // max(BATCH_BYTES, largest))

    def cut(self, wanted: Mapping[Daily, Slots | None]) -> Iterator[Batch]:
        for firsts, stops in itertools.pairwise(self._cuts):
            portions = {
                at: Portion(days, (slots := wanted[daily]) and slots[days])
                for at, (daily, days) in enumerate(zip(self.series, map(slice, firsts, stops), strict=True))
                if daily in wanted and days.stop > days.start
            }
            if portions:
                yield Batch(sum(len(own.unread) for own in portions.values()), portions)

    def spool(self, batch: Batch, write: Write, progress: Progress) -> Spooled:
        places, spooled = {self.series[at]: at for at in batch.portions}, Spooled()
        portions = {daily: batch.portions[at] for daily, at in places.items()}
        unread = {daily: own.days.start + np.flatnonzero(own.unread) for daily, own in portions.items()}
        nothing = {daily: np.empty((0, *daily.shape), np.float32) for daily, days in unread.items() if not len(days)}
        for daily, values in itertools.chain(read_means(unread), nothing.items()):
            days, slots = portions[daily]
            if slots:
                values = slots.completed(values[..., self._points[daily]])
                spooled.whole[places[daily]] = np.isfinite(values).any(axis=2).all(axis=1)
            # First, since it fails on a worker that has outlived its run, whose slots the next run may have taken.
            spooled.written.append(write(daily, days.start, values))
            if slots:
                slots.keep(values)
        if rollout := self.rollout:
            starts = {places[own]: own.field.cases.init[own.rows[days, 0]] for own, (days, _) in portions.items()}
            begun = set(np.concatenate([*starts.values()]).tolist())
            spooled.failures = {start: rollout.failures[start] for start in begun if start in rollout.failures}
            for at, whole in spooled.whole.items():
                whole &= ~np.isin(starts[at], [*spooled.failures])
            rollout.release(begun)
        return spooled
