"""Statistics along the last axis of daily values, without the missing days."""

import functools
import math
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wxlens.data import DAY, Floats, Indices, Values
from wxlens.plugin import Days, NotApplicable, Tile, read_only

TAILS = ("cold", "hot")
Percentile = Annotated[float, Field(gt=0, le=50)]
Years = NDArray[np.int64]

_MOST_CORRELATION = 0.999
_STRETCH = 5
_WHOLE_YEAR = 0.9
"""A year with a smaller share of its days would be biased by the part of the season that it lacks."""


def _kernels() -> ModuleType:
    from wxlens_climate import kernels

    return kernels


def _rows(values: NDArray[Any]) -> Values:
    return read_only(values.reshape(-1, values.shape[-1]).astype(np.float32, copy=False))


def year_edges(years: Years) -> Indices:
    """Where each year from the first to the last begins among the days, and where the last ends."""
    return np.searchsorted(years, np.arange(years[0], years[-1] + 2))


def _sums(values: Values, edges: Indices) -> Floats:
    sums: Floats = _kernels().sums(_rows(values), edges).reshape(2, *values.shape[:-1], -1)
    return sums


def time_mean(values: Values) -> Floats:
    total, count = _sums(values, np.array([0, values.shape[-1]]))[..., 0]
    return np.asarray(total / count)


def day_count(values: Values) -> Floats:
    return np.asarray(_sums(values, np.array([0, values.shape[-1]]))[1, ..., 0])


def whole_years(years: Years) -> list[int]:
    """From each day's year."""
    counts = np.diff(year_edges(years))
    whole: list[int] = (years[0] + np.flatnonzero(counts >= _WHOLE_YEAR * counts.max())).tolist()
    return whole


def yearly_sums(values: Values, years: Years) -> tuple[Floats, Floats]:
    """Sums and counts `[..., year]`, from the first year to the last. Both are 0 in a year that is not whole."""
    edges = year_edges(years)
    sums = _sums(values, edges)
    total, count = sums * (sums[1] >= _WHOLE_YEAR * np.diff(edges).max())
    return total, count


@dataclass(frozen=True)
class Moments:
    count: Floats
    mean: Floats
    variance: Floats
    """With the divisor n."""
    correlation: Floats
    """At lag 1. It is 0 where no days follow each other."""

    @classmethod
    def of(cls, values: Values, days: Days, by_season: bool = False) -> "Moments":
        """`by_season` adds a last axis, with each year's season apart."""
        edges = year_edges(days.season_year) if by_season else np.array([0, len(days)])
        found = _kernels().moments(_rows(values), days.follows, edges).reshape(4, *values.shape[:-1], -1)
        count, mean, variance, covariance = found if by_season else found[..., 0]
        correlation = np.clip(np.nan_to_num(covariance / variance), -_MOST_CORRELATION, _MOST_CORRELATION)
        return cls(count, mean, variance, correlation)

    def effective_count(self, gap: float = 1) -> Floats:
        """As many independent values would give as certain a mean. With a `gap`, of every so many days."""
        correlation = self.correlation if gap == 1 else np.maximum(self.correlation, 0) ** gap
        return self.count / gap * (1 - correlation) / (1 + correlation)

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(self.variance * self.count / (self.count - 1) / self.effective_count())


def quantiles(values: Values, levels: Floats) -> Floats:
    """`[level, point]`."""
    return np.asarray(_kernels().quantiles(read_only(np.sort(_rows(values))), levels))


def _fewest_days(percentile: float) -> int:
    """With fewer, a tail's share of them is less than one day."""
    return math.ceil(round(100 / percentile, 9))


def require_tails(days: int, percentile: float, whose: str = "") -> None:
    if days < _fewest_days(percentile):
        raise NotApplicable(
            f"needs {_fewest_days(percentile)} days{whose} for tails of {percentile:g}%, and has {days}. "
            "Give more days, or a larger `percentile`"
        )


def percentiles_of_tails(values: Values, percentile: float) -> Floats:
    """`[tail, point]`, NaN where the days are too few."""
    limits = quantiles(values, np.array([percentile, 100 - percentile]) / 100)
    return np.where(day_count(values) >= _fewest_days(percentile), limits, np.nan)


def tails_by_season(values: Values, percentile: float, edges: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Limits and means `[tail, ..., season]`, NaN where the days are too few.

    Days count by rank, so that rounding, which ties them, thins no tail.
    """
    found = _kernels().tails(_rows(values), percentile / 100, _fewest_days(percentile), np.array(edges))
    limits, means = found.reshape(2, 2, *values.shape[:-1], -1)
    return limits, means


def tail_means(tile: Tile, values: Values, percentile: float) -> Floats:
    """`[tail, ...]`."""
    return tile.shared(tails_by_season, values, percentile, (0, values.shape[-1]))[1][..., 0]


def shares_beyond(values: Values, limits: Floats) -> Floats:
    """`[tail, point]`."""
    return np.asarray(_kernels().shares_beyond(_rows(values), limits))


@functools.lru_cache(maxsize=64)
def stretches(days: Days) -> tuple[Days, Indices]:
    """The first day of every five, and their edges among the days."""
    firsts = np.unique(days.times // (_STRETCH * DAY), return_index=True)[1]
    return Days(days.times[firsts]), np.append(firsts, len(days))


def tail_influence(values: Values, limits: Floats, edges: tuple[int, ...], percentile: float, days: Days) -> Values:
    """Series `[tail, ..., stretch]` whose means vary from sample to sample as the tails' means do.

    A day's influence is the limit, plus its excess over the tail's share. `limits[tail, ..., season]` hold between
    the `edges`. Tail days come in spells that lag 1 underrates, so the series are of five-day means.
    """
    rows = _rows(values)
    by_row = limits.reshape(2, len(rows), -1)
    series: Values = _kernels().tail_influence(rows, by_row, np.array(edges), percentile / 100, stretches(days)[1])
    return series.reshape(2, *values.shape[:-1], -1)


def quantile_mapped(values: Values, knots: Floats, targets: Floats) -> Values:
    """`[point, day]`, moved so that the `knots[level, point]` land on the `targets`."""
    mapped: Values = _kernels().quantile_mapped(_rows(values), knots, targets - knots)
    return mapped
