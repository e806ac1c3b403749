"""What an experiment asks of a model: its starts and leads, and the data that the model may look at."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wxlens.data import (
    Cases,
    ClimatologySpec,
    Field,
    Grid,
    InputError,
    RegularGrid,
    Sites,
    SourceSpec,
    format_time,
    rain_interval,
)
from wxlens.data.fields import label_rows
from wxlens.data.timeline import at_times
from wxlens.data.times import DAY, HOUR, MONTH, Seconds, month_number, month_start
from wxlens.engine.climates import Past
from wxlens.engine.inputs import Inputs, observation_table
from wxlens.engine.matching import selected
from wxlens.modelling import CheckpointModel
from wxlens.plugin import Request

MOST_CASES = 20_000_000
_USUAL_STEP = 6 * HOUR
"""Offered to a model if the experiment names only its last lead."""


def needs_leads(name: str) -> InputError:
    return InputError(f"The model '{name}' needs leads. Give `leads: {{to: 10d, every: 24h}}` or a list (--leads).")


def possible_starts(state: Field) -> Seconds:
    """Reports from minutes before or after the hour stand for the hour."""
    times = state.cases.valid
    hours = (times + HOUR // 2) // HOUR * HOUR
    return np.unique(np.where(np.abs(hours - times) <= state.tolerance, hours, times))


def _valid_times(starts: Seconds, leads: Seconds, state: Field) -> Seconds:
    """`[start, lead]`. From daily or monthly means, a model can only reach other days or calendar months."""
    length = {"day": DAY, "month": MONTH}.get(state.period or "", 1)
    if (leads % length).any():
        unit = {"day": "1d", "month": "1mo"}[str(state.period)]
        raise InputError(f"{state.origin} holds means over a {state.period}, so `leads` must be multiples of {unit}.")
    return month_start(month_number(starts)[:, None] + leads // MONTH) if length == MONTH else starts[:, None] + leads


class PlannedRequest(Request):
    def __init__(self, name: str, inputs: Inputs, variables: Sequence[str], cases: Cases | None = None) -> None:
        self._name, self._inputs, self._given = name, inputs, cases
        supply, initial = inputs.supply, inputs.initials[name]
        at_hand = [
            each for asked in variables if supply.has(initial, asked) for each in supply.ingredients(initial, asked)
        ]
        # A network forecasts what its weights say, whatever the initial source has.
        if not at_hand and not isinstance(inputs.experiment.forecasts[name].model, CheckpointModel):
            raise initial.lacks(variables[0])
        self.variables = list(dict.fromkeys(at_hand or variables))
        self._scored = [each for each in variables if all(supply.has(truth, each) for truth in inputs.truths.values())]
        changing = [each for each in (*at_hand, *initial.names) if each not in ("orog", "lsm")]
        self._dated = min(changing, key=lambda each: rain_interval(each) is not None, default=initial.names[0])
        self.learned_from: list[Field] = []
        last = inputs.experiment.leads and inputs.experiment.leads.to
        self.cases = self._wanted_cases(math.gcd(_USUAL_STEP, last or 0)) if cases is None else cases
        self.time_step = int(np.gcd.reduce(self.cases.valid - self.cases.init)) or _USUAL_STEP
        self.first_start = int(self.cases.init.min())

    def cases_for(self, time_step: int) -> Cases:
        """Where the experiment leaves the leads open, only those that a model with this step reaches."""
        leads = self._inputs.experiment.leads
        if self._given is None and leads and leads.listed() is not None:
            return self.cases
        cases = self._wanted_cases(time_step) if self._given is None else self._given
        reached = (cases.valid - cases.init) % time_step == 0
        return cases[reached] if cases.lead[reached].any() else cases

    def _wanted_cases(self, time_step: int) -> Cases:
        """The experiment's starts and leads, and where it names none, the stored forecasts'."""
        experiment, state = self._inputs.experiment, self.initial(self._dated)
        stored = [
            field.cases[selected(field.cases, experiment)].with_span(0)
            for variable in self._scored * bool(self._inputs.forecasts)
            for field in self._inputs.stored(variable).forecasts.values()
            if field.cycle is None
        ]
        cases = Cases.joined([Cases.at([]), *stored])
        leads = experiment.leads.listed(None if stored else time_step) if experiment.leads else None
        if leads is None and not stored:
            raise needs_leads(self._name)
        if leads is not None:
            starts = np.unique(cases.init) if len(cases) else possible_starts(state)
            if experiment.inits:
                starts = starts[experiment.inits.keeps(starts)]
            leads = np.setdiff1d(leads, cases.lead[cases.valid != cases.init + cases.lead])
            if len(starts) * len(leads) > MOST_CASES:
                raise InputError(
                    f"{self._name} is asked for more than the limit of {MOST_CASES:,} starts and leads. Narrow `inits`."
                )
            cases = Cases.joined([cases, Cases.of(starts[:, None], leads, _valid_times(starts, leads, state))])
        cases = cases[selected(cases, experiment)]
        if not len(cases):
            raise InputError(
                f"Nothing to compare: no start of {self._name} is among those chosen. "
                f"{state.origin} has {state.coverage()}."
            )
        return cases[label_rows(*cases.columns)[0]]

    def initial(self, variable: str) -> Field:
        return self._inputs.timeline(self._inputs.initial_specs[self._name], variable)

    def observations(self) -> pd.DataFrame:
        return observation_table(self._inputs.initials[self._name])

    def truth_grid(self) -> Grid | None:
        if isinstance(degrees := self._inputs.experiment.grid, float):
            return RegularGrid.of_step(degrees)
        truths = (self._inputs.stored(variable).truths.get(self._name) for variable in self._scored)
        grids = list(dict.fromkeys(truth.grid for truth in truths if truth is not None))
        sites = [grid for grid in grids if isinstance(grid, Sites)]
        if len(sites) < 2:
            return next(iter(grids), None)
        table = pd.concat(pd.DataFrame({"lat": each.lat, "lon": each.lon, "height": each.height}) for each in sites)
        return Sites(*table.groupby(["lat", "lon"], sort=False, as_index=False).first().to_numpy().T)

    def history(self, variable: str, source: SourceSpec | None = None, period: tuple[int, int] | None = None) -> Field:
        past = Past.open(self._inputs, source or SourceSpec(source="truth"), self._name, variable)
        history = past.history(period, self.first_start)
        times = history.cases.valid
        # Another source of the same weather gives away the answers, as the truth would.
        if not period and ((times >= self.first_start) & (times <= self.cases.valid.max())).any():
            history = replace(past, is_truth=True).history(None, self.first_start)
        first, last = (format_time(time)[:10] for time in history.cases.valid[[0, -1]])
        overlap = ", which includes times that are scored" * bool(np.isin(self.cases.valid, history.cases.valid).any())
        self.learned_from.append(history.view(f"learned from {first} to {last}{overlap}"))
        return self.learned_from[-1]

    def climatology(self, variable: str, spec: ClimatologySpec | None) -> Field:
        spec = spec or self._inputs.experiment.climatology or ClimatologySpec(source="truth")
        truth = self._inputs.stored(variable).truths.get(self._name)
        cases = (
            self.cases
            if truth is None
            else self.cases[np.isin(self.cases.valid, at_times(truth, self.cases.valid).cases.valid)]
        )
        past = Past.open(self._inputs, spec, self._name, variable)
        self.learned_from.append(past.climate(spec, cases if len(cases) else self.cases))
        return self.learned_from[-1]
