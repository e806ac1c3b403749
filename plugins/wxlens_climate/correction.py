"""How much of the error a simple correction removes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Values
from wxlens.plugin import Days, Measured, NotApplicable, Part, SeriesMetric, SeriesSubject, Tile, member_mean
from wxlens_climate import questions
from wxlens_climate.statistics import day_count, quantile_mapped, quantiles, time_mean

_LEVELS = np.arange(1, 20) / 20


def _second_half(days: Days) -> int:
    """The position of its first day. A few days beyond a year's end make no further year."""
    # Days all round the calendar may begin in any month, and both halves must have every season.
    years = days.season_year if len(days.months) < 12 else days.years_ending(int(days.month[-1]))
    distinct, counts = np.unique(years, return_counts=True)
    if len(distinct := distinct[2 * counts > counts.max()]) < 2:
        raise NotApplicable(f"needs two years, one to fit and one to score, and has {days}")
    return int(np.searchsorted(years, distinct[len(distinct) // 2]))


class BiasCorrection(SeriesMetric):
    """Share of the RMSE that removing the mean bias, or mapping the quantiles, takes away in other years.

    Each half of the years is corrected by a fit to the other half. A free run's RMSE is that of its 5th, 10th, ... 95th
    percentiles, since its days are not the truth's.

    Source: wxlens' own.
    """

    name = "bias_correction"
    question = questions.BIAS

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        _second_half(subject.days)
        return super().history_days(subject)

    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        cut = _second_half(tile.subject.days)
        first, second = _Half(tile, slice(cut)), _Half(tile, slice(cut, None))
        free = tile.subject.is_free_run
        squares = first.squares(second, free) * first.count + second.squares(first, free) * second.count
        squares /= first.count + second.count
        # A point that one half lacks has no correction, so its uncorrected error must not count either.
        return dict(zip(("uncorrected", "mean", "quantile"), squares + 0 * squares.sum(axis=0), strict=True))

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        points, means = measured.points, measured.means
        parts = {
            name: Part(
                f"Share of the RMSE that a {name} correction removes",
                1 - np.sqrt(means[name] / means["uncorrected"]),
                1 - np.sqrt(points[name] / points["uncorrected"]),
                units="1",
                signed=True,
                curve=True,
                reading="Below 0, a correction that was fitted on other years does harm.",
            )
            for name in ("mean", "quantile")
        }
        return parts | {"uncorrected": Part("RMSE before correction", np.sqrt(means["uncorrected"]))}


class _Half:
    def __init__(self, tile: Tile, days: slice) -> None:
        self.forecast, self.truth, self.error = (
            np.ascontiguousarray(values[..., days]) for values in (tile.forecast, tile.truth, tile.error)
        )
        self.count, self.bias = day_count(self.error), time_mean(self.error)
        pooled = self.forecast.transpose(1, 0, 2).reshape(len(self.truth), -1)
        self.knots, self.targets = (quantiles(values, _LEVELS) for values in (pooled, self.truth))

    def squares(self, fitted: "_Half", by_quantiles: bool) -> Floats:
        """Mean square errors `[3, point]`: as they are, less the fitted bias, and with the quantiles mapped."""
        members: Values = self.knots.T[None] if by_quantiles else self.forecast
        truth: Values = self.targets.T if by_quantiles else self.truth
        error = members[0] - truth if by_quantiles else self.error
        mapped = member_mean(np.array([quantile_mapped(own, fitted.knots, fitted.targets) - truth for own in members]))
        return np.array([time_mean(own**2) for own in (error, error - fitted.bias[:, None].astype(np.float32), mapped)])
