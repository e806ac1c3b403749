"""How many years the forecast climate trails the truth's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from wxlens.data import Floats
from wxlens.plugin import Days, Measured, NotApplicable, Part, SeriesSubject, Tile
from wxlens_climate import questions
from wxlens_climate.significance import TestedMetric, critical_t, margin
from wxlens_climate.statistics import Years, time_mean, yearly_sums

_WITHOUT = "_without_analysis"


class ClimateLag(TestedMetric):
    """Years by which the forecast climate trails the truth's.

    `regional` is the regional cold bias over the regional trend, and has no value where the trend is not significant.
    `pointwise` is the age of the closest span of the truth at each point, which noise alone pushes backwards.

    Source: figures 2 and 4b of the cold-bias study. `regional` is wxlens' own.
    """

    name = "climate_lag"
    question = questions.LAG
    uses_start_error = True

    span: PositiveInt = 5
    """Years in each span. The spans do not overlap, and the last ends with the days evaluated."""
    since: int | None = None
    """The first year of the truth that is used."""

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        history, years = subject.history, _years(subject.history, subject)
        chosen = history.on_dates_of(subject.days) & (years <= _years(subject.days, subject)[-1])
        if self.since is not None:
            chosen &= years >= self.since
        if (length := len(np.unique(years[chosen]))) < max(2 * self.span, 4):
            raise NotApplicable(
                f"needs {max(2 * self.span, 4)} years of truth up to the last day evaluated, and has {length}. "
                f"Give a longer truth{', an earlier `since`' * (self.since is not None)}, or a shorter `span`"
            )
        return np.asarray(chosen)

    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        years = _years(tile.subject.history, tile.subject)
        total, count = tile.once(("yearly", years.tobytes()), lambda: yearly_sums(tile.history, years))
        bias, z = self.bias_and_z(tile)
        # Anomalies, so that a region's trend does not come from points that join or leave it.
        yearly = total / count - (total.sum(axis=-1) / count.sum(axis=-1))[:, None] + 0 * bias[:, None]
        found = {"z": z, "yearly": yearly, "trend": 10 * _fit(yearly)[0]}
        errors = {"": tile.error} | ({} if tile.start_error is None else {_WITHOUT: tile.error - tile.start_error})
        for ending, error in errors.items():
            bias = tile.shared(time_mean, error)
            found[f"pointwise{ending}"] = self._closest(tile.subject, yearly, count, bias)
            found[f"bias{ending}"], found[f"daily{ending}"] = bias[:, None], error
        return found

    def _closest(self, subject: SeriesSubject, yearly: Floats, count: Floats, bias: Floats) -> Floats:
        """Years from the middle of the closest span to the middle of the days evaluated."""
        length, years = yearly.shape[-1], _years(subject.days, subject)
        # The forecast climate is the truth's plus the bias, so that missing starts do not move it.
        evaluated = np.bincount(years[-1] - years, minlength=length)[:length][::-1] * (count > 0)
        climate = np.nansum(yearly * evaluated, axis=-1) / evaluated.sum(axis=-1) + bias
        means, counts = (own[:, length % self.span :].reshape(len(own), -1, self.span) for own in (yearly, count))
        distance = np.abs(np.nansum(means * counts, axis=-1) / counts.sum(axis=-1) - climate[:, None])
        distance[np.isnan(distance) | ((counts > 0).mean(axis=-1) <= 0.5)] = np.inf
        age = np.arange(distance.shape[-1])[::-1] * self.span + (self.span - 1) / 2
        lag = age[distance.argmin(axis=-1)] - np.round(2 * (years[-1] - years).mean()) / 2
        return np.where(np.isfinite(distance).any(axis=-1), lag, np.nan)

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        subject, points, means = measured.subject, measured.points, measured.means
        trend, trend_margin = _fit(means["yearly"])[0], _trend_margin(means["yearly"])
        # A model that starts from the truth would only repeat its map.
        is_exact = np.array_equal(means["bias"], means.get(f"bias{_WITHOUT}", []), equal_nan=True)
        parts = {}
        for ending, addition in (("", ""), (_WITHOUT, ", without the starting analysis's bias")):
            if f"bias{ending}" not in means:
                continue
            bias, bias_margin = means[f"bias{ending}"][:, 0], margin(means[f"daily{ending}"], subject.days)
            lag = _ratio(-bias, bias_margin, trend, trend_margin)
            parts[f"regional{ending}"] = Part(
                f"Lag behind the climate{addition}",
                lag[0],
                units="years",
                interval=lag[1:],
                signed=True,
                curve=not ending,
                reading="The cold bias over the truth's trend: the years of warming that the forecast lacks.",
            )
            parts[f"pointwise{ending}"] = Part(
                f"Age of the closest {self.span}-year span{addition}",
                means[f"pointwise{ending}"],
                None if ending and is_exact else points[f"pointwise{ending}"],
                units="years",
                significant=None if ending else self.significant(points["z"]),
                reading=f"0 is the days evaluated, {subject.days}. Noise alone adds years.",
            )
        for region in np.array(subject.places.regions)[~(trend_margin < np.abs(trend))]:
            subject.note(f"no regional climate lag in {region}, as the truth's trend there is not significant")
        parts["trend"] = Part(
            "Trend of the truth",
            10 * trend,
            points["trend"],
            units=f"{subject.units}/decade",
            interval=10 * (trend + np.outer([-1, 1], trend_margin)),
            signed=True,
            of_truth=True,
        )
        return parts


def _years(days: Days, subject: SeriesSubject) -> Years:
    """Years that end with the last month evaluated: winters stay whole, and so do calendar years."""
    return days.years_ending(int(subject.days.month[-1]))


def _fit(yearly: Floats) -> tuple[Floats, Floats]:
    """The least-squares slope of `yearly[row, year]`, and each row's years about their mean."""
    known = np.isfinite(yearly)
    years = np.arange(yearly.shape[-1])
    centred = known * (years - (known @ years / known.sum(axis=-1))[:, None])
    return np.nansum(centred * yearly, axis=-1) / (centred**2).sum(axis=-1), centred


def _trend_margin(yearly: Floats) -> Floats:
    """Half the slope's 95% interval, with the effective sample size of the residuals."""
    (slope, years), count = _fit(yearly), np.isfinite(yearly).sum(axis=-1)
    residuals = yearly - (np.nansum(yearly, axis=-1) / count)[:, None] - slope[:, None] * years
    squares = np.nansum(residuals**2, axis=-1)
    correlation = np.fmax(np.nansum(residuals[:, 1:] * residuals[:, :-1], axis=-1) / squares, 0)
    freedom = count * (1 - correlation) / (1 + correlation) - 2
    return np.asarray(critical_t(freedom) * np.sqrt(squares / freedom / (years**2).sum(axis=-1)))


def _ratio(top: Floats, top_margin: Floats, bottom: Floats, bottom_margin: Floats) -> Floats:
    """The ratio of two independent estimates, and Fieller's interval. It is unbounded where the bottom may be 0."""
    room = bottom**2 - bottom_margin**2
    reach = np.sqrt(top**2 * bottom_margin**2 + top_margin**2 * room)
    return np.where(room > 0, [top / bottom, (top * bottom - reach) / room, (top * bottom + reach) / room], np.nan)
