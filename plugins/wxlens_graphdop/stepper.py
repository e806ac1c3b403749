"""Running the network from a table of observations, and reading its forecasts anywhere."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wxlens.data import QUANTITIES, Grid, InputError, RegularGrid, Seconds, Sites, Values
from wxlens.modelling import Window, Windows
from wxlens.plugin import Request
from wxlens_graphdop.mesh import inside
from wxlens_graphdop.network import GraphDopNetwork
from wxlens_graphdop.reports import Reports


@dataclass(frozen=True)
class State:
    time: int
    window: Window
    """The last one that was read. The time lies in the next."""
    latent: Tensor
    decoded: dict[int, Values] = field(default_factory=dict)
    """By instrument, `[place, type]` at the time."""


class GraphDopStepper:
    inputs = ()
    members = ("0",)

    def __init__(self, network: GraphDopNetwork, request: Request) -> None:
        self._network, self._windows = network, Windows(network, request.observations())
        network.review(request.observations())
        region = network.settings.region
        if not len(self._windows.times):
            instruments = ", ".join(dict.fromkeys(kind.instrument for kind in network.types))
            raise InputError(
                f"The observations hold nothing that this checkpoint reads: {instruments} within {region}."
            )
        self.time_step = math.gcd(request.time_step, network.time_step)
        self.grid = request.truth_grid() or _own_grid(network)
        self._columns: dict[str, tuple[int, int]] = {}
        self.outputs: dict[str, str] = {}
        for instrument, kinds in enumerate(network.instruments):
            for column, kind in enumerate(network.types[at] for at in kinds):
                if kind.channel is None and kind.variable in QUANTITIES:
                    self._columns.setdefault(kind.quantity, (instrument, column))
                    self.outputs[kind.quantity] = QUANTITIES[kind.variable].units
        self.diagnostics = tuple(self.outputs)
        self.training_years = network.training_years
        self._covered = network.covers(self.grid.lat, self.grid.lon)
        if not self._covered.any():
            raise InputError(f"This checkpoint forecasts within {region}, and the truth has no point there.")
        height = self.grid.height[self._covered] if isinstance(self.grid, Sites) else np.nan
        places = network.targets(0, self.grid.lat[self._covered], self.grid.lon[self._covered], 0, height)
        self._places, self._place_of_point = Reports.of(places.rows, network.mesh)

    def can_start(self, times: Seconds) -> NDArray[np.bool_]:
        return self._windows.counts(times) > 0

    @torch.no_grad()
    def start(self, inputs: Mapping[str, Values], time: int) -> State:
        window = self._windows.ending(time)
        return State(time, window, self._network.advance(window, self._network.values(window)))

    @torch.no_grad()
    def advance(self, state: State) -> State:
        """Past a window's end, the start's reports are forecast as if they were made again, and read."""
        network, time = self._network, state.time + self.time_step
        if time <= state.window.end + network.time_step:
            return State(time, state.window, state.latent)
        window = state.window.later(network.time_step)
        return State(time, window, network.advance(window, network.decode(state.latent, window)))

    @torch.no_grad()
    def output(self, state: State, variable: str) -> Values:
        network, (instrument, column) = self._network, self._columns[variable]
        if instrument not in state.decoded:
            places = replace(self._places, time=np.full_like(self._places.time, state.time))
            graph = network.graph(places, np.array([state.window.end + network.time_step]))
            state.decoded[instrument] = network.read(instrument, graph, state.latent).cpu().numpy()
        kind = network.types[network.instruments[instrument][column]]
        values = np.full((1, self.grid.size), np.nan, np.float32)
        values[0, self._covered] = state.decoded[instrument][self._place_of_point, column] * kind.std + kind.mean
        return values


def _own_grid(network: GraphDopNetwork) -> Grid:
    """A regular grid over the region, twice as fine as the mesh."""
    region, globe = network.settings.region, RegularGrid.of_step(network.mesh.spacing / 2)
    within = inside(region, globe.lat, globe.lon).reshape(globe.shape)
    return RegularGrid(globe.lats[within.any(axis=1)], globe.lons[within.any(axis=0)])
