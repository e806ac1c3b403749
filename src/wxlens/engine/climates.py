"""Finding the history or the climatology that a metric or a model names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wxlens.data import Cases, ClimatologySpec, Field, Grid, InputError, SourceSpec, Statistic
from wxlens.data.climatology import climate_statistic, during, mean_climate
from wxlens.data.timeline import at_times
from wxlens.data.times import DAY, NONE
from wxlens.engine.inputs import Inputs, one_member


@dataclass(frozen=True)
class Past:
    """One variable of a named source, by valid time."""

    timeline: Field
    is_truth: bool

    @classmethod
    def open(cls, inputs: Inputs, spec: SourceSpec, forecast: str, variable: str, grid: Grid | None = None) -> "Past":
        """The name `truth` stands for the forecast's or, where a model has none, for its initial source."""
        own = inputs.initial_specs | inputs.truth_specs
        if isinstance(spec.source, str) and spec.source == "truth":
            if forecast not in own:
                raise InputError("The climatology is to be built from the truth, but there is none.")
            spec = own[forecast]
        timeline = one_member(inputs.timeline(spec, variable, grid, "the climatology"), "a climatology")
        return cls(timeline, inputs.library.open(spec) is (inputs.initials | inputs.truths).get(forecast))

    def history(self, period: tuple[int, int] | None, first_start: int) -> Field:
        field = self.timeline
        if field.cycle is not None:
            raise InputError(
                f"{field.origin} is a finished climatology, but a history of {field.name} is needed. "
                "Name a source with a time axis."
            )
        if period:
            return during(field, *period)
        # What a forecast is verified on must not leak into what it is judged against.
        if self.is_truth and field.cases.valid.min() >= first_start:
            raise InputError(
                f"{field.origin} has no {field.name} before the first start to learn the climate from. Name another "
                "source, or give this one a `period: [FIRST, LAST]`."
            )
        return during(field, NONE + 1, first_start - 1 if self.is_truth else int(field.cases.valid.max()))

    def climate(
        self,
        spec: ClimatologySpec,
        cases: Cases,
        statistic: Statistic | None = None,
        place: Callable[[Field], Field] = lambda field: field,
    ) -> Field:
        """The mean or a statistic at every valid time. `place` is applied before the statistic is taken."""
        field, times = self.timeline, np.unique(cases.valid)
        # A year or less that covers the valid times is a climatology laid out on them.
        covers = np.ptp(field.cases.valid) <= 366 * DAY and np.isin(times, field.cases.valid).all()
        if statistic is None and (field.cycle is not None or (covers and not self.is_truth and not spec.period)):
            climate = at_times(place(field), times)
        else:
            history = place(self.history(spec.period, int(cases.init.min())))
            climate = climate_statistic(history, times, statistic) if statistic else mean_climate(history, times)
        if len(lacking := np.setdiff1d(times, climate.cases.valid)):
            raise InputError(
                f"The climatology ({field.origin}) has no {field.name} for the season or hour of "
                f"{Cases.at(lacking)}. It has {field.coverage()}."
            )
        return climate
