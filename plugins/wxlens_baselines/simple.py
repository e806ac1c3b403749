"""Forecasts that take no skill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wxlens.data import DAY, ClimatologySpec, Field, Grid, Values, on_grid
from wxlens.plugin import Model, Request, Stepper
from wxlens_baselines.years import Years, years_learned


@dataclass(frozen=True)
class _Persisting:
    inputs: Sequence[str]
    outputs: Mapping[str, str]
    grid: Grid
    time_step: int
    members: Sequence[str]
    holds_state: bool = True

    def start(self, inputs: Mapping[str, Values], time: int) -> Mapping[str, Values]:
        return inputs

    def advance(self, state: Mapping[str, Values]) -> Mapping[str, Values]:
        return state

    def output(self, state: Mapping[str, Values], variable: str) -> Values:
        return state[variable]


class Persistence(Model):
    """The state at the start, at every lead."""

    name = "persistence"

    def build(self, request: Request) -> Stepper:
        fields = {variable: request.initial(variable) for variable in request.variables}
        first = fields[request.variables[0]]
        units = {variable: field.units for variable, field in fields.items()}
        return _Persisting(request.variables, units, first.grid, request.time_step, first.members)


@dataclass(frozen=True)
class _Normal:
    """Its state is the valid time."""

    fields: Mapping[str, Field]
    outputs: Mapping[str, str]
    grid: Grid
    time_step: int
    training_years: Years
    inputs: Sequence[str] = ()
    members: Sequence[str] = ("",)
    can_fail: bool = False

    def start(self, inputs: Mapping[str, Values], time: int) -> int:
        return time

    def advance(self, state: int) -> int:
        return state + self.time_step

    def output(self, state: int, variable: str) -> Values:
        field = self.fields[variable]
        rows = np.searchsorted(field.cases.valid, [state])
        # A `store` also asks for the times that the truth lacks.
        if state not in field.cases.valid[rows[0] : rows[0] + 1]:
            return np.full((1, self.grid.size), np.nan, np.float32)
        values: Values = field.read(rows)[0]
        return values


class Climatology(Model):
    """The climatological mean at each valid time."""

    name = "climatology"

    source: ClimatologySpec | None = None
    """By default the experiment's `climatology`, or else one built from the truth before the first start.
    The years of a `period` given here are its training years."""

    def build(self, request: Request) -> Stepper:
        fields = {variable: request.climatology(variable, self.source) for variable in request.variables}
        grid = fields[request.variables[0]].grid
        units = {variable: field.units for variable, field in fields.items()}
        period = self.source and self.source.period
        years = years_learned(np.arange(period[0], period[1] + 1, DAY), request.first_start) if period else ()
        placed = {name: on_grid(field, grid) for name, field in fields.items()}
        return _Normal(placed, units, grid, request.time_step, years)
