"""Events: where the truth and how many members pass a threshold, and the areas that each outcome covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, parallel_map
from wxlens.plugin import Block, Sums
from wxlens_scores.sharing import per_block
from wxlens_scores.thresholds import Limit, Thresholds

Counts = NDArray[np.unsignedinteger[Any]]

_VALUES_PER_JOB = 1 << 19


def _may_have_gaps(block: Block) -> bool:
    """The block's totals know of gaps within the regions only."""
    totals = block.totals
    return bool(totals.incomplete.any() or totals.missing.any() or not block.zones.in_any_region.all())


def _count(block: Block, limits: Sequence[Limit]) -> tuple[Counts, Counts]:
    """How many members have a value `[case, point]`, and how many of those pass each limit `[limit, case, point]`."""
    (cases, members, size), gaps = block.forecast.shape, _may_have_gaps(block)
    present = np.full((cases, size), members, np.min_scalar_type(members))
    counts = np.empty((len(limits), cases, size), np.min_scalar_type(members))
    width = max(_VALUES_PER_JOB // (cases * members), 1 << 13)

    def count_tile(first: int) -> None:
        """A tile stays in cache for all limits."""
        points = slice(first, first + width)
        values = block.forecast[..., points]
        if gaps:
            finite = np.isfinite(values)
            np.add.reduce(finite.view(np.uint8), axis=1, dtype=present.dtype, out=present[:, points])
        for limit, out in zip(limits, counts, strict=True):
            passed = limit.passed_by(values, points)
            if gaps:
                passed &= finite
            np.add.reduce(passed.view(np.uint8), axis=1, dtype=out.dtype, out=out[:, points])

    parallel_map(count_tile, range(0, size, width))
    return present, counts


@per_block
def members_present(block: Block) -> Counts:
    """`[case, point]`, wherever there is a truth."""
    return _count(block, ())[0]


@dataclass(frozen=True)
class Event:
    """Arrays `[case, point]`."""

    forecast: Counts
    """How many members have it."""
    members: Counts
    """As `members_present`."""
    observed: NDArray[np.bool_]
    undefined: NDArray[np.bool_]
    """Where the climatology gives no threshold."""


def find_events(block: Block, limits: Sequence[Limit]) -> list[Event]:
    present, counts = _count(block, limits)
    return [
        Event(count, present, limit.passed_by(block.truth[:, None])[:, 0], np.asarray(np.isnan(limit.value)))
        for limit, count in zip(limits, counts, strict=True)
    ]


@per_block
def events(block: Block, thresholds: Thresholds) -> list[Event]:
    return find_events(block, thresholds.limits(block))


@dataclass(frozen=True)
class Tally:
    """All that pointwise scores of events need. An outcome is that `count` of `members` members have the event."""

    count: Indices
    members: Indices
    area: Floats
    """`[case, region, threshold, observed, outcome]`, where `observed` is 0 or 1."""

    @property
    def probability(self) -> Floats:
        return self.count / self.members

    def with_coverage(self, **sums: Floats) -> Sums:
        """Points without any threshold are not scored."""
        return sums | {"area_kept": self.area.sum(axis=(3, 4)).max(axis=2)}

    def binned(self, bins: Indices, size: int, factor: Floats | float = 1) -> Floats:
        """The areas, times each outcome's `factor`, with the outcomes added up in their `bins`."""
        binned: Floats = (self.area * factor) @ np.eye(size)[bins]
        return binned


@per_block
def tally(block: Block, thresholds: Thresholds) -> Tally:
    found = events(block, thresholds)
    present, incomplete = found[0].members, block.totals.incomplete.any()
    sizes = np.flatnonzero(np.bincount(present.ravel())[1:]) + 1 if incomplete else np.array([block.forecast.shape[1]])
    count = np.concatenate([np.arange(size + 1) for size in sizes])
    # Each size of ensemble has its own stretch of outcomes. Narrow bins are quicker to make and to read.
    beyond = 2 * len(count)
    firsts = np.zeros(sizes[-1] + 1, np.promote_types(np.min_scalar_type(beyond), present.dtype))
    firsts[sizes] = np.flatnonzero(count == 0)
    first = firsts.take(present) if incomplete else 0

    def areas(event: Event) -> Floats:
        bins = event.observed * firsts.dtype.type(len(count))
        bins += event.forecast
        bins += first
        if event.undefined.any():
            bins[event.undefined] = beyond
        return block.histogram(bins, beyond)

    area = np.stack(parallel_map(areas, found), axis=2)
    return Tally(count, np.repeat(sizes, sizes + 1), area.reshape(*area.shape[:3], 2, -1))
