"""Whether a bias is more than the weather's noise: at each point, and over a region."""

import functools
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wxlens.data import DAY, Floats, Values
from wxlens.plugin import Days, SeriesMetric, SeriesSubject, Tile, member_mean
from wxlens_climate.statistics import Moments, time_mean

_FEWEST_DAYS = 10
_HARMONICS = 3


class TestedMetric(SeriesMetric):
    """Stipples its maps by a two-sided Z-test with the lag-1 effective sample size."""

    test: Literal["auto", "errors", "samples", "paper"] = "auto"
    """`errors` tests the daily errors, and `samples` two independent samples. `auto` takes the first for a forecast
    and the second for a free run. `paper` takes the truth's variance and the forecast's autocorrelation."""
    alpha: float = Field(0.1, gt=0, lt=1)
    """The level of the test."""
    false_discovery: bool = False
    """Hold the expected share of false ones among the stippled points to `alpha`, after Benjamini and Hochberg."""

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        return subject.history.on_dates_of(subject.days) & (self.test == "paper")

    def bias_and_z(self, tile: Tile) -> tuple[Floats, Floats]:
        bias, subject = tile.shared(time_mean, tile.error), tile.subject
        if self.test != "paper":
            of_errors = self.tests_errors(subject)
            return bias, bias / tile.shared(standard_error, tile.forecast, tile.truth, subject.days, of_errors)
        variance = tile.once("variance within seasons", lambda: _variance_within_seasons(tile))
        return bias, bias / paper_standard_error(tile, variance)

    def tests_errors(self, subject: SeriesSubject) -> bool:
        return self.test == "errors" or (self.test == "auto" and not subject.is_free_run)

    def significant(self, z: Values) -> NDArray[np.bool_]:
        from scipy.special import erfc

        p, tested = erfc(np.abs(z, dtype=np.float64) / np.sqrt(2)), ~np.isnan(z)
        if self.false_discovery and tested.any():
            from scipy.stats import false_discovery_control

            p[tested] = false_discovery_control(p[tested])
        return np.asarray(p < self.alpha)


def standard_error(forecast: Values, truth: Values, days: Days, of_errors: bool, pooled: bool = False) -> Floats:
    """Of the difference between the means of `forecast[member, point, day]` and `truth[point, day]`.

    With `pooled`, two samples are taken to vary alike, which steadies an estimate from few days.
    """
    if len(days) < _FEWEST_DAYS:
        return np.full(len(truth), np.nan)
    if of_errors:
        return Moments.of(member_mean(forecast - truth), days).standard_error
    members, observed = (_variance_of_mean(values, days) for values in (forecast, truth))
    count, each = np.isfinite(members).sum(axis=0), member_mean(members)
    if pooled:
        each = observed = (count * each + observed) / (count + 1)
    return np.asarray(np.sqrt(each / count + observed))


def _variance_within_seasons(tile: Tile) -> Floats:
    seasons = Moments.of(tile.history, tile.subject.history, by_season=True)
    return np.asarray(np.nansum(seasons.variance * seasons.count, axis=-1) / seasons.count.sum(axis=-1))


def paper_standard_error(tile: Tile, variance: Floats, gap: float = 1) -> Floats:
    seasons = Moments.of(tile.forecast, tile.subject.days, by_season=True)
    return np.asarray(np.sqrt(variance / seasons.effective_count(gap).sum(axis=(0, -1))))


def _variance_of_mean(values: Values, days: Days) -> Floats:
    """Without the mean seasonal cycle, which both samples share and so is no noise."""
    anomalies, cycle = values - time_mean(values)[..., None].astype(np.float32), _seasonal_cycle(days)
    anomalies -= np.where(np.isnan(anomalies), 0, anomalies) @ cycle @ cycle.T
    moments = Moments.of(anomalies, days)
    # Fitting the mean and the cycle takes some of the noise with it.
    return np.asarray(moments.variance / np.maximum(moments.effective_count() - 1 - cycle.shape[1], 1))


@functools.lru_cache(maxsize=16)
def _seasonal_cycle(days: Days) -> Values:
    """An orthonormal basis `[day, shape]`: about one shape for every two months. One year cannot show its cycle."""
    if days.season_year[0] == days.season_year[-1]:
        return np.zeros((len(days), 0), np.float32)
    angles = np.outer(days.times / (365.2422 * DAY), 2 * np.pi * np.arange(1, _HARMONICS + 1))
    waves = np.column_stack([np.cos(angles), np.sin(angles)])
    basis, sizes, _ = np.linalg.svd(waves - waves.mean(axis=0), full_matrices=False)
    return np.asarray(basis[:, sizes > 0.1 * sizes[0]], np.float32)


def margin(series: Floats, days: Days) -> Floats:
    """Half the 95% interval of the mean of `series[region, day]`.

    Lag 1 misses slow swings, so where the scatter of three or more seasons' means is larger, that decides.
    """
    daily, seasons = Moments.of(series, days), Moments.of(series, days, by_season=True)
    number = (seasons.count > 0).sum(axis=-1)
    shares = seasons.count / daily.count[:, None]
    scatter = np.nansum((shares * (seasons.mean - daily.mean[:, None])) ** 2, axis=-1) * number / (number - 1)
    error = np.fmax(daily.standard_error, np.where(number >= 3, np.sqrt(scatter), 0))
    return np.where(daily.count >= _FEWEST_DAYS, critical_t(daily.effective_count() - 1) * error, np.nan)


def critical_t(freedom: Any) -> Floats:
    """For a 95% interval. NaN with less than one degree of freedom."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.where(freedom >= 1, freedom, np.nan), 0.975))
