"""Making a model ready for series metrics, which need every step of the lead days that they look at."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, HOUR, Cases, Field, InputError, Seconds, rain_interval
from wxlens.engine.inputs import Inputs
from wxlens.engine.models import ModelSource
from wxlens.engine.request import MOST_CASES, needs_leads, possible_starts
from wxlens.engine.series_days import chosen_lead_days, chosen_starts, counted_at, midnight, on_the_hour, own_hours

_SAMPLING = 6 * HOUR


class DailyModel(ModelSource):
    def __init__(self, name: str, inputs: Inputs, variables: Sequence[str], cases: Cases) -> None:
        super().__init__(name, inputs, variables, cases)
        self._initial = inputs.initial_specs[name]
        self.is_free_run = inputs.experiment.forecasts[name].free_run is not None
        self.holds_state = getattr(self.rollout.stepper, "holds_state", False) and not self.is_free_run
        """It persists its start. One hour held all day would be biased, so it is given the start's whole day."""
        if self.holds_state and inputs.experiment.forecasts[name].perturbation:
            self.holds_state = False
            for state in self.rollout.inputs.values():
                initial = on_the_hour(inputs.timeline(self._initial, state.name))
                if len(own_hours(initial, initial.cases)) > 1:
                    raise InputError(
                        f"With a `perturbation`, {name} holds one hour of {state.name} all day, which climate metrics "
                        "would count as a bias. Leave it out, or start from daily means."
                    )

    def _build(self, name: str) -> Field:
        if not self.holds_state:
            return super()._build(name)
        initial, cases = on_the_hour(self._inputs.timeline(self._initial, name)), self.rollout.cases
        starts, days = np.unique(cases.init), midnight(counted_at(initial.cases))
        rows = np.flatnonzero(np.isin(days, midnight(starts)))
        # At the hours that models have, so that an hourly truth is not read in full for it alone.
        if not initial.cases.span.any() and set(range(0, DAY, _SAMPLING)) < set(own_hours(initial, initial.cases)):
            rows = rows[initial.cases.valid[rows] % _SAMPLING == 0]
        later = np.unique(midnight(cases.valid) - midnight(cases.init))[:, None]
        init, valid = starts[np.searchsorted(midnight(starts), days[rows])], initial.cases.valid[rows] + later
        return initial.subset(
            np.tile(rows, len(later)), cases=Cases.of(init, valid - init, valid, initial.cases.span[rows])
        )


def daily_model(
    name: str, inputs: Inputs, variables: Sequence[str], wanted: Callable[[Seconds], NDArray[np.bool_]]
) -> DailyModel:
    """`wanted` tells the days that any metric evaluates."""
    source = inputs.initials[name]
    variable = next((each for each in variables if inputs.supply.has(source, each)), source.names[0])
    initial = on_the_hour(inputs.timeline(inputs.initial_specs[name], variable))
    # A model that is fitted as it is built can step no finer than its data, while a trained one has its own step.
    offered = max(_SAMPLING, DAY // len(own_hours(initial, initial.cases))) if len(initial.cases) > 1 else _SAMPLING
    model = DailyModel(name, inputs, variables, _cases(name, inputs, variables, initial, wanted, offered))
    if model.rollout.stepper.time_step < offered > _SAMPLING:
        model = DailyModel(name, inputs, variables, _cases(name, inputs, variables, initial, wanted, _SAMPLING))
    return model


def _cases(
    name: str,
    inputs: Inputs,
    variables: Sequence[str],
    initial: Field,
    wanted: Callable[[Seconds], NDArray[np.bool_]],
    step: int,
) -> Cases:
    experiment = inputs.experiment
    # The next midnight ends a day's last total.
    midnight_too = any(rain_interval(each) is not None for each in variables)
    if span := experiment.forecasts[name].free_run:
        _within_limit(name, (span[1] - span[0]) // step)
        valid = np.arange(span[0], span[1] + 1 + midnight_too, step)
        return Cases.of(span[0], valid - span[0], valid)
    stored = [field.cases for each in variables for field in inputs.stored(each).forecasts.values()]
    led = [cases for cases in stored if cases.has_leads]
    if experiment.leads and (listed := experiment.leads.listed(None if led else step)) is not None:
        lead_days = np.unique(listed // DAY)
    elif led:
        lead_days = chosen_lead_days(Cases.joined(led), experiment)
    else:
        raise needs_leads(name)
    starts = chosen_starts(Cases.joined(led).init if led else possible_starts(initial), experiment)
    _within_limit(name, len(starts) * len(lead_days) * (DAY // step))
    days = midnight(starts)[:, None] + lead_days * DAY
    start, lead = np.nonzero(wanted(days.ravel()).reshape(days.shape))
    if not len(start):
        raise InputError(
            f"Nothing to compare: no start of {name} reaches the days chosen. {initial.origin} has {initial.cases}."
        )
    # Lead 0 shows the starting analysis's own error.
    start, days = np.tile(start, 2), np.concatenate([midnight(starts[start]), days[start, lead]])
    times = days[:, None] + np.arange(starts[0] % step, DAY + midnight_too, step)
    init, valid = np.unique([np.broadcast_to(starts[start, None], times.shape).ravel(), times.ravel()], axis=1)
    return Cases.of(init, valid - init, valid)[valid >= init]


def _within_limit(name: str, cases: int) -> None:
    if cases > MOST_CASES:
        raise InputError(
            f"{name} is asked for more than the limit of {MOST_CASES:,} steps. Choose fewer days or leads."
        )
