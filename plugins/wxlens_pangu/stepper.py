"""Pangu's stepping rule: each lead is reached from the start by the longest step that fits, again and again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wxlens.data import QUANTITIES, RegularGrid, Values, split_level
from wxlens_pangu.graphs import VARIABLES, Fields, Graphs, as_fields, variable_of


@dataclass
class _Forecast:
    elapsed: int
    known: dict[int, Fields]
    """By lead, the states that this lead or a later one will be reached from."""


class PanguStepper:
    """It computes when an output is asked for, so leads that nobody reads cost nothing."""

    members = ("",)
    inputs = VARIABLES

    def __init__(
        self,
        graphs: Graphs,
        grid: RegularGrid,
        steps: Sequence[int],
        time_step: int,
        training_years: Sequence[tuple[int, int]],
    ) -> None:
        """`steps` are in seconds, the longest first. Each divides those before it."""
        self._graphs, self._steps = graphs, steps
        self.grid, self.time_step, self.training_years = grid, time_step, training_years
        self.outputs = {name: QUANTITIES[split_level(name)[0]].units for name in VARIABLES}

    def start(self, inputs: Mapping[str, Values], time: int) -> _Forecast:
        return _Forecast(0, {0: as_fields([inputs[name][0] for name in VARIABLES], self.grid.shape)})

    def advance(self, state: _Forecast) -> _Forecast:
        elapsed = state.elapsed + self.time_step
        return _Forecast(elapsed, self._still_needed(state.known, elapsed))

    def output(self, state: _Forecast, variable: str) -> Values:
        route = self._route(state.elapsed)
        reached = max(state.known)
        for lead in route[route.index(reached) + 1 :]:
            fields = self._graphs.run(lead - reached, state.known[reached])
            state.known, reached = self._still_needed(state.known | {lead: fields}, state.elapsed), lead
        return variable_of(state.known[reached], variable)

    def _route(self, elapsed: int) -> list[int]:
        """The leads on the way, with both ends."""
        route = [0]
        for step in self._steps:
            route += range(route[-1] + step, elapsed + 1, step)
        return route

    def _still_needed(self, known: Mapping[int, Fields], elapsed: int) -> dict[int, Fields]:
        """For each length of step, the latest state on the route that it can start from."""
        on_route = known.keys() & self._route(elapsed)
        latest = {max(lead for lead in on_route if lead % step == 0) for step in self._steps}
        return {lead: known[lead] for lead in latest}
