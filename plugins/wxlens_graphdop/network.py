"""The whole network, from one window's observations to the next one's."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wxlens.data import Floats, Indices, Options, Seconds
from wxlens.modelling import DataType, ObservingNetwork, Window
from wxlens_graphdop.architecture import Architecture, Box
from wxlens_graphdop.exclusions import Exclusions
from wxlens_graphdop.instruments import Decoder, Encoder
from wxlens_graphdop.mesh import Mesh, inside
from wxlens_graphdop.processor import Layer
from wxlens_graphdop.reports import Graph, Reports


class Settings(Options):
    """All of a checkpoint but its weights."""

    architecture: Architecture
    region: Box
    types: tuple[DataType, ...]
    """Where several instruments measure one quantity, the first makes its forecasts."""
    time_step: int
    seasons: bool
    """Whether it is told the day of the year."""
    training_years: tuple[tuple[int, int], ...] = ()
    exclusions: tuple[tuple[str, str], ...] = ()
    """What its trainings left out, and so it has not learned to read."""


class Gathered(NamedTuple):
    """One instrument's rows of a window."""

    reports: Reports
    rows: Indices
    cells: Indices
    """Each row's place in the flattened `[report, type]`."""


class GraphDopNetwork(ObservingNetwork):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.types, settings.time_step)
        sizes, self.settings, self.exclusions = settings.architecture, settings, Exclusions(settings.exclusions)
        self.training_years = settings.training_years
        self.mesh = Mesh(sizes.resolution, settings.region)
        names = np.array([kind.instrument for kind in self.types])
        self.instruments = [np.flatnonzero(names == name) for name in dict.fromkeys(names)]
        """The positions in `types` of what each measures."""
        self.encoders = nn.ModuleList(Encoder(len(kinds), sizes) for kinds in self.instruments)
        self.decoders = nn.ModuleList(Decoder(len(kinds), sizes) for kinds in self.instruments)
        self.layers = nn.ModuleList(Layer(sizes, math.radians(self.mesh.spacing), at) for at in range(sizes.layers))
        self.nodes = nn.Parameter(0.1 * torch.randn(len(self.mesh), sizes.node_features))
        self.position, self.blank = nn.Linear(3, sizes.node_features), nn.Linear(sizes.node_features, sizes.features)
        self.frames: Tensor
        self.positions: Tensor
        positions = self.mesh.position_features(self.mesh.lat, self.mesh.lon)
        self.register_buffer("frames", torch.from_numpy(self.mesh.frames).float(), persistent=False)
        self.register_buffer("positions", torch.from_numpy(positions).float(), persistent=False)

    def covers(self, lat: Floats, lon: Floats) -> NDArray[np.bool_]:
        return inside(self.settings.region, lat, lon)

    def excludes(self, window: Window) -> NDArray[np.bool_]:
        return self.exclusions.matches(window, self.types)

    def review(self, table: pd.DataFrame) -> None:
        self.exclusions.warn_of_idle(table, self.types)

    def advance(self, window: Window, values: Tensor) -> Tensor:
        if self.exclusions:
            values = values.masked_fill(torch.from_numpy(self.excludes(window)).to(values.device), torch.nan)
        inputs = {
            instrument: (graph, self.tabulate(instrument, gathered, values))
            for instrument, (gathered, graph) in self._graphs(window).items()
        }
        return self.process(inputs, 1)

    def decode(self, latent: Tensor, targets: Window) -> Tensor:
        values = latent.new_zeros(len(targets))
        for instrument, ((_, rows, cells), graph) in self._graphs(targets).items():
            decoded = self.read(instrument, graph, latent).flatten().index_select(0, self._index(cells))
            values = values.index_add(0, self._index(rows), decoded)
        return values

    def process(self, inputs: Mapping[int, tuple[Graph, Tensor]], batch: int) -> Tensor:
        """The latent state `[batch * node, feature]` from each instrument's graph and values `[report, type]`."""
        nodes = (self.nodes + 0.3 * self.position(self.positions)).repeat(batch, 1)
        with self._autocast():
            latent = self.blank(nodes).to(nodes.dtype)
            for instrument, (graph, values) in inputs.items():
                latent = latent + self.encoders[instrument](graph.to(nodes), values, nodes)
            latent = latent.unflatten(0, (batch, -1))
            for layer in self.layers:
                latent = layer(latent, self.frames)
        return cast(Tensor, latent.flatten(0, 1))

    def read(self, instrument: int, graph: Graph, latent: Tensor) -> Tensor:
        """`[report, type]`."""
        with self._autocast():
            return cast(Tensor, self.decoders[instrument](graph.to(latent), latent).to(latent.dtype))

    def gather(self, window: Window) -> dict[int, Gathered]:
        """By instrument, for those that have rows."""
        gathered = {}
        for instrument, kinds in enumerate(self.instruments):
            if (rows := np.flatnonzero(np.isin(window.types, kinds))).size:
                reports, report = Reports.of(window.rows.iloc[rows], self.mesh)
                cells = report * len(kinds) + np.searchsorted(kinds, window.types[rows])
                gathered[instrument] = Gathered(reports, rows, cells)
        return gathered

    def tabulate(self, instrument: int, gathered: Gathered, values: Tensor) -> Tensor:
        """Rows' values as `[report, type]`, with NaN where there is none and the mean where there are several."""
        own, cells = values.index_select(0, self._index(gathered.rows)), self._index(gathered.cells)
        zeros = values.new_zeros(len(gathered.reports.time) * len(self.instruments[instrument]))
        counts = zeros.index_add(0, cells, (~own.isnan()).to(own.dtype))
        means = zeros.index_add(0, cells, own.masked_fill(own.isnan(), 0)) / counts.clamp(min=1)
        return cast(Tensor, means.masked_fill(counts == 0, torch.nan).unflatten(0, (len(gathered.reports.time), -1)))

    def graph(self, reports: Reports, ends: Seconds, chosen: Indices | slice = slice(None), at: Any = 0) -> Graph:
        """Of the chosen reports, which lie in the windows that end at `ends[at]`."""
        phase = 1 + (reports.time[chosen] - ends[at]) / self.time_step
        return reports.graph(chosen, phase, at * len(self.mesh), self.settings.seasons)

    def _graphs(self, window: Window) -> dict[int, tuple[Gathered, Graph]]:
        # Snapshots of one training share their graphs.
        key = f"graphdop {hash(self.settings)}"
        if key not in window.graphs:
            window.graphs[key] = {
                instrument: (gathered, self.graph(gathered.reports, np.array([window.end])))
                for instrument, gathered in self.gather(window).items()
            }
        return dict(window.graphs[key])

    def _index(self, positions: Indices) -> Tensor:
        return torch.from_numpy(positions).to(self.frames.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.frames.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)
