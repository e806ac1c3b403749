"""The truth's change between two periods, and whether the bias has its pattern."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from wxlens.data import Floats, OneOrMore, Season, Values, season_months
from wxlens.plugin import Days, Measured, NotApplicable, Part, Places, SeriesMetric, SeriesSubject, Tile, member_mean
from wxlens_climate import questions
from wxlens_climate.statistics import Percentile, tail_means, time_mean, whole_years, yearly_sums

Period = tuple[int, int]
_YEAR = tuple(range(12))


class Warming(SeriesMetric):
    """The truth's change between two periods: by season, against the annual mean, and cold tail against hot.

    The correlations are those of the area-weighted patterns. They are negative if the forecast is coldest where the
    truth has warmed most.

    Source: figure 5 of the cold-bias study.
    """

    name = "warming"
    question = questions.CAUSES

    early: Period | None = None
    """The first and last year. By default the first half of the truth."""
    late: Period | None = None
    """By default the second half."""
    seasons: Annotated[tuple[Season, ...] | None, OneOrMore] = None
    """Those shown beside the season evaluated. If that is the whole year, by default all four."""
    percentile: Percentile = 10
    """The share of days in each tail, in percent."""

    @model_validator(mode="after")
    def _two_periods(self) -> "Warming":
        if self.early or self.late:
            if not (self.early and self.late):
                raise ValueError("give both `early` and `late`, or neither")
            if not self.early[0] <= self.early[1] < self.late[0] <= self.late[1]:
                raise ValueError("`early` and `late` are each [FIRST, LAST], and `late` begins after `early` ends")
        return self

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        history, own = subject.history, _own_months(subject)
        periods = self._periods(history, own)
        if not _covers(history, own, periods):
            raise NotApplicable(f"needs a whole season of truth in each of two periods, and it runs from {history}")
        for name, months in self._seasons(own).items():
            if not _covers(history, months, periods):
                subject.note(f"no {name} warming, as the truth lacks some of those months")
        years = np.unique(history.year)
        if self.early and self.late and (self.early[0] < years[0] or self.late[1] > years[-1]):
            subject.note(f"the periods of the warming are cut to the truth's, {history}")
        # A winter begins in the year before its own.
        return history.in_years(
            [(first - 1, last) for first, last in periods] if self.early else [(years[0], years[-1])]
        )

    def _periods(self, history: Days, months: tuple[int, ...]) -> tuple[Period, Period]:
        if self.early and self.late:
            return self.early, self.late
        years = _whole_seasons(history, months) or [0]
        return (years[0], years[len(years) // 2] - 1), (years[len(years) // 2], years[-1])

    def _seasons(self, own: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        """Their months by name, beginning with those evaluated."""
        others = self.seasons if self.seasons is not None else ("DJF", "MAM", "JJA", "SON") * (len(own) == 12)
        return {_name(months): months for months in (own, *(tuple(season_months(each)) for each in others), _YEAR)}

    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        own = _own_months(tile.subject)
        forecast, truth = (tail_means(tile, values, self.percentile) for values in (tile.forecast, tile.truth))
        cold, hot = forecast - truth[:, None]
        changes = tile.once((self.model_dump_json(), own), lambda: self._changes(tile, own))
        return changes | {"bias": tile.shared(time_mean, tile.error), "tail bias": member_mean(cold - hot)}

    def _changes(self, tile: Tile, own: tuple[int, ...]) -> dict[str, Floats]:
        history, days = tile.history, tile.subject.history
        periods, changes = self._periods(days, own), {}
        for name, months in self._seasons(own).items():
            if not _covers(days, months, periods):
                continue
            means, tails = [], []
            for period in periods:
                chosen, years = _days_of(days, months, period)
                values = (
                    history[:, chosen[0] : chosen[-1] + 1] if np.ptp(chosen) < len(chosen) else history.take(chosen, 1)
                )
                total, count = yearly_sums(values := np.ascontiguousarray(values), years)
                means.append(total.sum(axis=-1) / count.sum(axis=-1))
                tails += [tail_means(tile, values, self.percentile)] if months == own else []
            changes[name] = means[1] - means[0]
            if tails:
                cold, hot = tails[1] - tails[0]
                changes["cold_minus_hot"] = cold - hot
        return changes

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        subject, points = measured.subject, dict(measured.points)
        months = _own_months(subject)
        own, seasons = _name(months), [name for name in self._seasons(months) if name in points]
        when = " to ".join(f"{first}–{last}" for first, last in self._periods(subject.history, months))
        titles = {name: f"Change of the {name} mean" for name in seasons}
        for name in [name for name in seasons if name != "annual" and "annual" in seasons]:
            points[f"{name}_minus_annual"] = points[name] - points["annual"]
            titles[f"{name}_minus_annual"] = f"Change of the {name} mean beyond the annual mean's"
        titles["cold_minus_hot"] = f"Change of the {own} cold tail beyond the hot tail's"
        parts = {
            name: Part(f"{title}, {when}", subject.places.mean(points[name]), points[name], signed=True, of_truth=True)
            for name, title in titles.items()
        }
        for name, change, bias in (
            ("bias_correlation", own, "bias"),
            ("seasonal_correlation", f"{own}_minus_annual", "bias"),
            ("tail_correlation", "cold_minus_hot", "tail bias"),
        ):
            if change in points:
                value = _correlation(subject.places, points[change], points[bias])
                parts[name] = Part(f"Correlation of the {bias} with {change}", value, units="1", signed=True)
        return parts


def _own_months(subject: SeriesSubject) -> tuple[int, ...]:
    """The season asked for, or else the months that the forecast has."""
    if subject.season and set(season_months(subject.season)) <= set(subject.history.months):
        return tuple(season_months(subject.season))
    return tuple(subject.days.months)


def _name(months: tuple[int, ...]) -> str:
    return "annual" if len(months) == 12 else "".join("JFMAMJJASOND"[month] for month in months)


@functools.lru_cache(maxsize=256)
def _whole_seasons(days: Days, months: tuple[int, ...]) -> list[int]:
    """The years of those that have nearly all their days."""
    years = days.years_ending(months[-1])[np.isin(days.month, months)]
    return whole_years(years) if len(years) and set(months) <= set(days.months) else []


def _covers(days: Days, months: tuple[int, ...], periods: tuple[Period, Period]) -> bool:
    return all(any(first <= year <= last for year in _whole_seasons(days, months)) for first, last in periods)


@functools.lru_cache(maxsize=256)
def _days_of(days: Days, months: tuple[int, ...], period: Period) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The positions of the period's whole seasons among the days, and their years."""
    years = days.years_ending(months[-1])
    whole = [year for year in _whole_seasons(days, months) if period[0] <= year <= period[1]]
    chosen = np.flatnonzero(np.isin(days.month, months) & np.isin(years, whole))
    return chosen, years[chosen]


def _correlation(places: Places, one: Values, other: Values) -> Floats:
    x, y = (np.where(np.isfinite(one + other), own, np.nan).astype(np.float64) for own in (one, other))
    mean_x, mean_y = places.mean(x), places.mean(y)
    variances = np.array([places.mean(x * x) - mean_x**2, places.mean(y * y) - mean_y**2])
    # A pattern that is uniform but for rounding has no correlation.
    varies = (variances > 1e-10 * np.array([mean_x, mean_y]) ** 2).all(axis=0)
    return np.where(varies, (places.mean(x * y) - mean_x * mean_y) / np.sqrt(variances.prod(axis=0)), np.nan)
