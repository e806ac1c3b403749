"""Training: batches of windows, and the weighted mean squared error of their z-scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wxlens.data import DAY, HOUR, InputError, Seconds
from wxlens.modelling import Learner, Material, Window, Windows, seconds_of, type_numbers
from wxlens_graphdop.architecture import Architecture, Box
from wxlens_graphdop.exclusions import Exclusions
from wxlens_graphdop.mesh import box_around, inside
from wxlens_graphdop.network import GraphDopNetwork, Settings
from wxlens_graphdop.reports import HEIGHT, Graph
from wxlens_graphdop.survey import check_names, data_types, names_of

WINDOW = 12 * HOUR
HIDDEN_HEIGHTS = 0.05
"""The share of reports whose height is hidden in training, since the points of a grid have none."""

Batch = dict[int, tuple[Graph, Tensor]]
"""By instrument, the graph and the values `[report, type]`."""


def new_settings(material: Material, architecture: Architecture, region: Box | None, exclude: Path | None) -> Settings:
    table, (first, last) = material.observations(), material.period
    times, lat, lon = seconds_of(table), table["lat"].to_numpy(), table["lon"].to_numpy()
    used = (times >= first) & (times <= last) & inside(region or Box(), lat, lon)
    types = data_types(table[used], material.variables)
    if exclusions := Exclusions.read(exclude, types):
        # Excluded values must shape no statistic, and a type that is never learned must not be forecast.
        numbers = type_numbers(types, table)
        used &= (numbers >= 0) & ~exclusions.matches(Window(last, table, numbers), types)
        types = data_types(table[used], None)
    return Settings(
        architecture=architecture,
        region=region or box_around(lat[used], lon[used]),
        types=types,
        time_step=material.time_step or WINDOW,
        # What less than a year teaches about the seasons would mislead in the rest of it.
        seasons=np.ptp(times[used]) >= 360 * DAY,
        exclusions=sorted(exclusions),
    )


class GraphDopLearner(Learner):
    network: GraphDopNetwork

    def __init__(self, network: GraphDopNetwork, material: Material, withhold: float) -> None:
        super().__init__()
        self.network, self._withhold = network, withhold
        self._windows = Windows(network, material.observations())
        network.review(material.observations())
        everything = self._windows.everything()
        values = network.values(everything)
        values[torch.from_numpy(network.excludes(everything))] = torch.nan
        self._data = {
            instrument: (gathered.reports, network.tabulate(instrument, gathered, values).cpu())
            for instrument, gathered in network.gather(everything).items()
        }
        times = self._windows.times
        learned = times[(times >= material.period[0]) & (times <= material.period[1])]
        years = np.unique(learned.astype("datetime64[s]").astype("datetime64[Y]")).astype(int) + 1970
        self._years = [(int(years[0]), int(years[-1]))] if len(years) else []
        check_names(material.weights, set().union(*map(names_of, network.types)), "weights")
        self._weights = torch.tensor(
            [
                np.prod([weight for name, weight in material.weights.items() if name in names_of(kind)])
                for kind in network.types
            ]
        )
        if not self._weights.any():
            raise InputError("`weights` leaves no data type to learn from.")

    def settings(self) -> Mapping[str, Any]:
        years = sorted({*self.network.training_years, *self._years})
        since = {"training_years": years, "exclusions": sorted(self.network.exclusions)}
        return self.network.settings.model_dump(mode="json") | since

    def starts(self, steps: int, period: tuple[int, int]) -> Seconds:
        """The whole hours that end an hour with observations."""
        step = self.network.time_step
        hours = np.unique(-(-self._windows.times // HOUR) * HOUR)
        hours = hours[(hours - step + 1 >= period[0]) & (hours + steps * step <= period[1])]
        return np.asarray(hours[self._windows.counts(hours[:, None] + step * np.arange(steps + 1)).all(axis=1)])

    def forward(self, starts: Seconds, steps: int, random: np.random.Generator) -> Tensor:
        network, inputs = self.network, self._batch(starts, random)
        if self.training:
            inputs = {at: (graph, self._thinned(graph, values, random)) for at, (graph, values) in inputs.items()}
        error = weight = network.nodes.new_zeros(())
        for step in range(1, steps + 1):
            latent, inputs = network.process(inputs, len(starts)), {}
            for instrument, (graph, observed) in self._batch(starts + step * network.time_step, random).items():
                predicted, absent = network.read(instrument, graph, latent), observed.isnan()
                weights = self._weights[network.instruments[instrument]].to(predicted) * ~absent
                error = error + (weights * (predicted - observed.nan_to_num()) ** 2).sum()
                weight = weight + weights.sum()
                inputs[instrument] = graph, predicted.masked_fill(absent, torch.nan)
        return error / weight.clamp(min=1e-12)

    def _batch(self, ends: Seconds, random: np.random.Generator) -> Batch:
        batch = {}
        for instrument, (reports, values) in self._data.items():
            chosen, at = reports.within(ends, self.network.time_step)
            if len(chosen):
                graph = self.network.graph(reports, ends, chosen, at)
                if self.training:
                    graph.features[torch.from_numpy(random.random(len(chosen)) < HIDDEN_HEIGHTS), HEIGHT] = 0
                batch[instrument] = graph, values[torch.from_numpy(chosen)].to(self.network.nodes)
        return batch

    def _thinned(self, graph: Graph, values: Tensor, random: np.random.Generator) -> Tensor:
        """Without some reports and, in some windows, a whole data type, so that neither loss is new to it."""
        window = graph.nodes[:, 0].numpy() // len(self.network.mesh)
        reports = random.random((len(values), 1)) < self._withhold
        types = random.random((window[-1] + 1, values.shape[1])) < self._withhold / 5
        return values.masked_fill(torch.from_numpy(reports | types[window]).to(values.device), torch.nan)
