"""How much of today's extremes a model saw in training."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.plugin import Bars, Measured, NotApplicable, Outcome, Part, SeriesMetric, SeriesSubject, Tile
from wxlens_climate import questions
from wxlens_climate.statistics import TAILS, Percentile, percentiles_of_tails, require_tails, shares_beyond


class TrainingExposure(SeriesMetric):
    """Share of the truth's days in the training years that lie beyond the tails of the days evaluated.

    In an unchanged climate, both parts are the percentile over 100.

    Source: figure 3f of the cold-bias study.
    """

    name = "training_exposure"
    question = questions.CAUSES
    by_lead = False

    percentile: Percentile = 10
    """The share of the days evaluated in each tail, in percent."""

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        history, years = subject.history, subject.training_years
        if not years:
            raise NotApplicable("needs the training years. Give the forecast `training_years: [[FIRST, LAST]]`")
        require_tails(len(subject.days), self.percentile)
        chosen = history.in_years(years) & history.on_dates_of(subject.days)
        stated = {year for first, last in years for year in range(first, last + 1)}
        if not (held := len(np.unique(history.year[chosen]))):
            raise NotApplicable(f"needs a truth for the training years, and it runs from {history}")
        if held < len(stated):
            subject.note(f"its training exposure counts the {held} of {len(stated)} training years that the truth has")
        return chosen

    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        limits = tile.shared(percentiles_of_tails, tile.truth, self.percentile)
        return dict(zip(TAILS, tile.shared(shares_beyond, tile.history, limits), strict=True))

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        return {
            tail: Part(
                f"Share of training days beyond the {tail} tail",
                measured.means[tail],
                measured.points[tail],
                units="1",
                reading=f"In an unchanged climate it is {self.percentile / 100:g}.",
            )
            for tail in TAILS
        }

    def outcome(self, measured: Sequence[Measured]) -> Outcome:
        outcome, bars = super().outcome(measured), []
        for variable in dict.fromkeys(own.subject.variable for own in measured):
            alike = {own.subject.forecast: own for own in measured if own.subject.variable == variable}
            shares = xr.DataArray(
                [[own.means[tail] for tail in TAILS] for own in alike.values()],
                {"forecast": list(alike), "tail": list(TAILS), "region": list(measured[0].subject.places.regions)},
                attrs={"units": "1", "long_name": "Share of training days"},
            )
            title, ideal = "Training days beyond the tails of the days evaluated", self.percentile / 100
            reading = "The line is the share in an unchanged climate."
            bars.append(
                Bars(
                    "shares",
                    shares,
                    title=title,
                    reading=reading,
                    variable=variable,
                    x="forecast",
                    series=["tail"],
                    ideal=ideal,
                )
            )
        return dataclasses.replace(outcome, figures=[*bars, *outcome.figures])
