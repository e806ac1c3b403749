"""What the fitted baselines share: they learn how anomalies evolve from a history, and add noise for members."""

import functools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import Field as Option

from wxlens.data import (
    Duration,
    EndTime,
    Floats,
    Grid,
    Indices,
    InputError,
    RegularGrid,
    Seconds,
    SourceSpec,
    Time,
    Values,
    format_duration,
    on_grid,
)
from wxlens.modelling import is_never_negative
from wxlens.plugin import Model, Request, Stepper
from wxlens_baselines.anomalies import Basis, Cycles
from wxlens_baselines.years import Years, years_learned

MOST_HISTORY_VALUES = 300_000_000
_FEWEST_PAIRS = 10


class History(NamedTuple):
    times: Seconds
    anomalies: Values
    """`[time, value]`: the points of each variable in turn."""
    before: Indices
    after: Indices
    """With `before`, the pairs of times that are one step apart."""


class Dynamics(Protocol):
    """States are `[member, ...]`."""

    def encode(self, anomalies: Floats) -> Floats: ...

    def decode(self, state: Floats, values: slice) -> Values: ...

    def step(self, state: Floats) -> Floats: ...

    def shocks(self, random: np.random.Generator, count: int, time: int) -> Floats:
        """Noise for the step from `time`, drawn member by member."""


class FittedModel(Model):
    period: tuple[Time, EndTime] | None = None
    """The first and last day to fit to. By default all before the first start, or a `history` of other times."""
    history: SourceSpec | None = None
    """The source to fit to; by default the truth."""
    lag: Duration | None = Option(None, gt=0)
    """The time step τ; by default the longest that reaches every lead."""
    members: int = Option(31, ge=1, le=1000)
    control: bool = True
    """Include member 0, which has no noise and so is smooth. Without it, members count from 1."""
    degrees: float | None = Option(None, ge=0.1, le=30)
    """Fit on a global grid of this step, in place of the source's."""
    seed: int = Option(0, ge=0)

    @abstractmethod
    def fit(self, history: History) -> Dynamics: ...

    def build(self, request: Request) -> Stepper:
        fields = {variable: request.history(variable, self.history, self.period) for variable in request.variables}
        first = fields[request.variables[0]]
        grid = RegularGrid.of_step(self.degrees) if self.degrees else first.grid
        times = functools.reduce(np.intersect1d, (field.cases.valid for field in fields.values()))
        lag = self.lag or request.time_step
        before, after = np.flatnonzero(np.isin(times + lag, times)), np.flatnonzero(np.isin(times - lag, times))
        if len(before) < _FEWEST_PAIRS:
            raise InputError(
                f"{self.name} needs at least {_FEWEST_PAIRS} pairs of times {format_duration(lag)} apart to learn "
                f"from, but {first.origin} has {len(before)} in its period ({first.cases}). Give it a longer `period`."
            )
        if len(times) * len(fields) * grid.size > MOST_HISTORY_VALUES:
            raise InputError(
                f"{self.name} would hold more than the limit of {MOST_HISTORY_VALUES:,} values of history. "
                "Give it a shorter `period`, or a coarser grid such as `degrees: 5`."
            )

        cycles = Cycles.for_times(times)
        anomalies = np.empty((len(times), len(fields), grid.size), np.float32)
        bases = {
            name: Basis.fit(on_grid(field, grid), times, cycles, anomalies[:, number])
            for number, (name, field) in enumerate(fields.items())
        }
        return _Stepping(
            inputs=list(fields),
            outputs={name: field.units for name, field in fields.items()},
            grid=grid,
            time_step=lag,
            members=[str(member + (not self.control)) for member in range(self.members)],
            training_years=years_learned(times, request.first_start),
            bases=bases,
            dynamics=self.fit(History(times, anomalies.reshape(len(times), -1), before, after)),
            seed=self.seed,
        )


def _rows(values: Values, numbers: Indices) -> Values:
    return values[numbers % len(values)]


@dataclass(frozen=True)
class _State:
    start: int
    time: int
    encoded: Floats
    gaps: Mapping[str, Values]
    """NaN where the initial state has no value, else 0."""


@dataclass(frozen=True)
class _Stepping:
    inputs: Sequence[str]
    outputs: Mapping[str, str]
    grid: Grid
    time_step: int
    members: Sequence[str]
    training_years: Years
    bases: Mapping[str, Basis]
    dynamics: Dynamics
    seed: int
    can_fail: bool = False

    def start(self, inputs: Mapping[str, Values], time: int) -> _State:
        """Member i takes the i-th of several initial states, and they are used again where there are too few."""
        numbers, states = np.array(self.members, int), np.arange(max(map(len, inputs.values())))
        anomalies = np.hstack(
            [(_rows(inputs[name], states) - basis.at(time)) * basis.scale for name, basis in self.bases.items()]
        )
        encoded = self.dynamics.encode(np.nan_to_num(anomalies))[numbers % len(states)]
        gaps = {name: 0 * (_rows(values, numbers) if len(values) > 1 else values) for name, values in inputs.items()}
        return _State(time, time, encoded, gaps)

    def advance(self, state: _State) -> _State:
        # Seeded by start and time, and drawn member by member: a member is the same in any run that has it.
        random = np.random.default_rng([self.seed, state.start % (1 << 64), state.time - state.start])
        shocks = self.dynamics.shocks(random, int(self.members[-1]) + 1, state.time)
        shocks[0] = 0
        encoded = self.dynamics.step(state.encoded) + shocks[-len(self.members) :]
        return replace(state, time=state.time + self.time_step, encoded=encoded)

    def output(self, state: _State, variable: str) -> Values:
        basis, first = self.bases[variable], self.inputs.index(variable) * self.grid.size
        scaled = self.dynamics.decode(state.encoded, slice(first, first + self.grid.size))
        normal = (basis.at(state.time) + state.gaps[variable]).astype(np.float32)
        values: Values = np.divide(scaled, basis.scale, dtype=np.float32) + normal
        return np.maximum(values, 0) if is_never_negative(variable) else values
