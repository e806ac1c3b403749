"""The bias of the coldest and hottest days."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, Values
from wxlens.plugin import Days, Lines, Measured, Outcome, Part, SeriesSubject, Tile, member_mean
from wxlens_climate import questions
from wxlens_climate.significance import TestedMetric, margin, paper_standard_error, standard_error
from wxlens_climate.statistics import (
    TAILS,
    Moments,
    Percentile,
    percentiles_of_tails,
    require_tails,
    stretches,
    tail_influence,
    tails_by_season,
    year_edges,
)

_BINS = 24


class _Tails(NamedTuple):
    means: Floats
    """`[tail, ...]`."""
    series: Values
    """`[tail, ..., stretch]`, from which their uncertainty comes."""


class TailBias(TestedMetric):
    """Bias of the mean of the coldest and of the hottest days, each beyond its own data set's percentile.

    It is taken of each member, never of the ensemble mean. A forecast that is only too smooth has a warm cold tail and
    a cold hot tail too, which `std_ratio` below 1 shows.

    Source: figures 3 and 4 of the cold-bias study.
    """

    name = "tail_bias"
    question = questions.TAILS

    percentile: Percentile = 10
    """The share of days in each tail, in percent."""
    per_season: bool = False
    """Take the percentiles of each year's season apart, not of the whole period."""

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        require_tails(np.diff(self._edges(subject.days)).max(), self.percentile, " in a season" * self.per_season)
        return super().history_days(subject)

    def _edges(self, days: Days) -> Indices:
        """Of the stretches of days that have percentiles of their own."""
        return np.unique(year_edges(days.season_year)) if self.per_season else np.array([0, len(days)])

    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        days, starts, of_errors = tile.subject.days, stretches(tile.subject.days)[0], self.tests_errors(tile.subject)
        forecast, truth = (self._tails(tile, values) for values in (tile.forecast, tile.truth))
        observed = tile.shared(Moments.of, tile.truth, days)
        variances = member_mean(Moments.of(tile.forecast, days).variance), observed.variance
        found: dict[str, NDArray[Any]] = {
            "std_ratio": np.sqrt(variances[0] / variances[1]),
            "variances": np.column_stack(variances),
            "forecast": tile.forecast.transpose(1, 0, 2),
            "truth": tile.truth,
        }
        for at, tail in enumerate(TAILS):
            if self.test == "paper":
                variance = tile.once(("tail variance", self.percentile), lambda: self._tail_variances(tile))[at]
                error = paper_standard_error(tile, variance, gap=100 / self.percentile)
            else:
                error = standard_error(forecast.series[at], truth.series[at], starts, of_errors, pooled=True)
            found[tail] = member_mean(forecast.means[at]) - truth.means[at]
            found[f"{tail} z"] = found[tail] / error
            found[f"{tail} series"] = member_mean(forecast.series[at] - truth.series[at])
        return found

    def _tails(self, tile: Tile, values: Values) -> _Tails:
        days = tile.subject.days
        edges = self._edges(days)
        limits, means = tile.shared(tails_by_season, values, self.percentile, seasons := tuple(edges.tolist()))
        weights = np.diff(edges) * np.isfinite(means)
        series = tile.shared(tail_influence, values, limits, seasons, self.percentile, days)
        return _Tails(np.nansum(weights * means, axis=-1) / weights.sum(axis=-1), series)

    def _tail_variances(self, tile: Tile) -> list[Floats]:
        low, high = percentiles_of_tails(tile.history, self.percentile)[..., None]
        return [
            Moments.of(np.where(in_tail, tile.history, np.nan), tile.subject.history).variance
            for in_tail in (tile.history < low, tile.history > high)
        ]

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        points, means, starts = measured.points, measured.means, stretches(measured.subject.days)[0]
        parts = {
            tail: Part(
                f"Bias of the {days} {self.percentile:g}% of days",
                means[tail],
                points[tail],
                interval=means[tail] + np.outer([-1, 1], margin(means[f"{tail} series"], starts)),
                significant=self.significant(points[f"{tail} z"]),
                signed=True,
                curve=True,
                reading="Forecast minus truth, each over its own days.",
            )
            for tail, days in zip(TAILS, ("coldest", "hottest"), strict=True)
        }
        parts["std_ratio"] = Part(
            "Standard deviation over the truth's",
            np.sqrt(means["variances"][:, 0] / means["variances"][:, 1]),
            points["std_ratio"],
            units="1",
            reading="Below 1 the forecast varies too little, which weakens both tails alike.",
        )
        return parts

    def outcome(self, measured: Sequence[Measured]) -> Outcome:
        outcome, mapped, figures = super().outcome(measured), self.mapped(measured), []
        for variable in dict.fromkeys(own.subject.variable for own in mapped):
            alike = [own for own in mapped if own.subject.variable == variable]
            figures += [_distributions(alike, region) for region in range(len(alike[0].subject.places.regions))]
        return dataclasses.replace(outcome, figures=[*outcome.figures, *filter(None, figures)])


def _distributions(measured: Sequence[Measured], region: int) -> Lines | None:
    """Of the region's daily mean, with the members pooled."""
    subject = measured[0].subject
    leads = sorted({own.subject.lead_hours for own in measured if own.subject.lead_hours is not None})
    samples: dict[tuple[str, int], Floats] = {}
    for own, (at, lead) in itertools.product(measured, enumerate(leads or [None])):
        if own.subject.lead_hours in (None, lead):
            truth = "truth" if own.subject.truth == subject.truth else own.subject.truth
            samples.setdefault((truth, at), own.means["truth"][region])
            samples[own.subject.forecast, at] = own.means["forecast"][region].ravel()
    samples = {key: values[np.isfinite(values)] for key, values in samples.items() if np.isfinite(values).any()}
    if not samples:
        return None
    edges = np.histogram_bin_edges(np.concatenate(list(samples.values())), _BINS)
    names = list(dict.fromkeys(name for name, _ in samples))
    shares = np.full((len(names), len(leads) or 1, _BINS), np.nan)
    for (name, at), values in samples.items():
        shares[names.index(name), at] = np.histogram(values, edges)[0] / len(values)
    centres = ("daily_mean", (edges[1:] + edges[:-1]) / 2, {"units": subject.units, "long_name": "Regional daily mean"})
    array = xr.DataArray(
        shares,
        {"forecast": names, "daily_mean": centres} | ({"lead_hours": leads} if leads else {}),
        ("forecast", "lead_hours", "daily_mean"),
        attrs={"units": "1", "long_name": "Share of days"},
    )
    return Lines(
        "distribution",
        array if leads else array.squeeze("lead_hours"),
        title="Distribution of the regional daily mean",
        reading="A shifted curve is a bias on all days, and a narrower one is a forecast that varies too little.",
        variable=f"{subject.variable} {subject.places.regions[region]}",
        x="daily_mean",
    )
