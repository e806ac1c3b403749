"""Models. One declares its inputs, grid and time step, and advances a state; the engine scores it as it runs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import pandas as pd

from wxlens.data import Cases, ClimatologySpec, Field, Grid, SourceSpec, Values
from wxlens.plugin.base import Plugin


def earlier(variable: str, seconds: int) -> str:
    """The name of an input that is read so long before the start."""
    name, before = input_time(variable)
    return f"{name}@-{before + seconds}s" if before + seconds else name


def input_time(name: str) -> tuple[str, int]:
    """The inverse of `earlier`."""
    match = re.fullmatch(r"(.+)@-(\d+)s", name)
    return (match[1], int(match[2])) if match else (name, 0)


class Request(ABC):
    """What the experiment wants of a model."""

    variables: Sequence[str]
    time_step: int
    """The longest step, in seconds, that reaches every lead."""
    first_start: int
    cases: Cases
    """The starts and valid times that are wanted."""

    @abstractmethod
    def initial(self, variable: str) -> Field:
        """The initial states by valid time, on their own grid."""

    @abstractmethod
    def observations(self) -> pd.DataFrame:
        """The table of the initial source, which must hold observations."""

    @abstractmethod
    def truth_grid(self) -> Grid | None:
        """Where the forecasts are wanted, for a model that can forecast anywhere. Stations are `Sites`."""

    @abstractmethod
    def history(self, variable: str, source: SourceSpec | None = None, period: tuple[int, int] | None = None) -> Field:
        """Fields to learn from, in order of time. By default the truth's, and none of the forecasts' own times."""

    @abstractmethod
    def climatology(self, variable: str, spec: ClimatologySpec | None) -> Field:
        """The climatological mean at the valid times that the truth has. By default the experiment's, or its past."""


class Stepper(Protocol):
    """A model that is ready to run. Several threads use it at once, each with its own state.

    It may also have:

    - `statics`: variables without a time, which `start` gets with the inputs.
    - `diagnostics`: the outputs that it lacks at the start.
    - `can_start(times)`: a mask of the starts that it has data for, if it reads some itself.
    - `can_fail`: false if missing outputs are only gaps in its data, and never show that it has blown up.
    - `holds_state`: true if it only persists its start. Climate metrics then hold the start's whole day.
    - `advance_together(states)`: a list of the next states, where a batch is faster.
    - `snapshot(state)` and `resume(arrays, time)`: to a dict of arrays and back, so that a long run can resume.
    - `training_years`: ranges with both ends included.
    """

    @property
    def inputs(self) -> Sequence[str]:
        """The variables read at each start, or `earlier`."""

    @property
    def outputs(self) -> Mapping[str, str]:
        """The variables that it forecasts, with their units. Rain over one step is named with it, as in `tp6h`."""

    @property
    def grid(self) -> Grid: ...

    @property
    def time_step(self) -> int: ...

    @property
    def members(self) -> Sequence[str]:
        """Their labels. The first is the control if it is `0`."""

    def start(self, inputs: Mapping[str, Values], time: int) -> Any:
        """The state at a start, from arrays `[member, point]` on `grid`."""

    def advance(self, state: Any) -> Any: ...

    def output(self, state: Any, variable: str) -> Values:
        """`[member, point]`."""


class Model(Plugin):
    @abstractmethod
    def build(self, request: Request) -> Stepper | Sequence[Stepper]:
        """Several steppers are the members of an ensemble."""
