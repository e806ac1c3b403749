"""Small models as a stranger would write them, and simulated data for them."""

import numpy as np
import pandas as pd
import torch
import xarray as xr

import wxlens
from wxlens.data import HOUR
from wxlens.modelling import DataType, Layout, Moments, Network, NetworkModel, ObservingNetwork, TorchModel
from wxlens.plugin import ModelMetric, Outcome

LAT, LON = np.array([60.0, 30, 0, -30, -60]), np.arange(8) * 45.0
MOMENTS = {"t2m": (280, 10), "z500": (54000, 2000), "z850": (14000, 1000)}
DAY_ONE = np.datetime64("2024-01-01", "s")


class Drift(Network):
    """In z-scores, each field becomes 0.8 of its western neighbour and 0.1 of its own value a step earlier.

    t2m also gains half of z500, falls by 6.5 K for each km of orography, and rises by 2 K with the new time's sun.
    """

    forcings = {"sun": "1"}  # noqa: RUF012

    def __init__(self, flaw):
        moments = {name: Moments(mean=mean, std=std) for name, (mean, std) in MOMENTS.items()}
        names = {"inputs": tuple(MOMENTS), "outputs": tuple(MOMENTS), "statics": ("orog",)}
        super().__init__(Layout(lat=LAT, lon=LON, time_step=6 * HOUR, frames=2, moments=moments, **names))
        self.flaw = flaw

    def forcings_at(self, times):
        return torch.tensor(np.cos(times / 13751.0)).float().reshape(-1, 1, 1).expand(-1, 1, LAT.size * LON.size)

    def forward(self, frames, forcings, statics):
        mean, std = (self.moments(self.layout.inputs, which) for which in ("mean", "std"))
        if self.flaw == "numpy":
            return torch.from_numpy(frames[:, 1].numpy())
        before, now = ((frames - mean) / std).unbind(1)
        before = before.detach() if self.flaw == "detached" else before
        now = _Reversed.apply(now) if self.flaw == "backward only" else now
        scores = 0.8 * now.unflatten(2, (LAT.size, -1)).roll(1, 3).flatten(2) + 0.1 * before
        warming = 5 * now[:, 1] - 0.0065 * statics[0] + 2 * forcings[:, -1, 0] + 3 * forcings[:, -2, 0]
        return mean + std * scores + torch.tensor([[1.0], [0], [0]]) * warming[:, None]


class _Reversed(torch.autograd.Function):
    """The identity, without a forward mode."""

    forward = staticmethod(lambda context, values: values.clone())
    backward = staticmethod(lambda context, gradient: gradient)


class DriftModel(NetworkModel):
    """A stranger's gridded model."""

    name = "drift"
    flaw: str = ""

    def load(self, path):
        return Drift(self.flaw)


class StartsKnown(ModelMetric):
    """How many starts the experiment has, as seen from the first."""

    name = "starts_known"

    def measure(self, probe, trial):
        return probe.scorer(np.array([trial.start]), probe.time_step)(
            variable="all", units="1", value=len(probe.starts)
        )

    def conclude(self, measured):
        return Outcome([scores[0] for scores in measured.values()])


def fields(times=6, seed=0):
    random = np.random.default_rng(seed)
    scores = {name: mean + std * random.standard_normal((times, 5, 8)) for name, (mean, std) in MOMENTS.items()}
    return xr.Dataset(
        {
            "t2m": (("time", "lat", "lon"), scores["t2m"], {"units": "K"}),
            "z": (("level", "time", "lat", "lon"), [scores["z500"], scores["z850"]], {"units": "m2 s-2"}),
            "orog": (("lat", "lon"), random.uniform(0, 2000, (5, 8)), {"units": "m"}),
        },
        {"time": DAY_ONE + np.arange(times) * 6 * HOUR, "level": [500, 850], "lat": LAT, "lon": LON},
    )


TYPES = [DataType("surface", "t2m", mean=280, std=10), DataType("sonde", "t", pressure=850, mean=270, std=5)]
STATIONS = {f"s{number}": (5 + 10.0 * (number % 3), 20.0 * number) for number in range(6)}


class Smoother(ObservingNetwork):
    """Each place takes the sum of all z-scores within `reach` degrees of longitude, weighted by their nearness."""

    def __init__(self, curvature, reach):
        super().__init__(TYPES, 12 * HOUR)
        self.gain = torch.nn.Parameter(torch.tensor([0.3, 0.15], dtype=torch.float64))
        self.curvature, self.reach = curvature, reach

    def advance(self, window, values):
        weights = np.maximum(0, 1 - np.abs(np.arange(360)[:, None] - window.rows["lon"].to_numpy()) / self.reach)
        latent = torch.from_numpy(weights) @ (values.nan_to_num() * self.gain[window.types])
        return latent + self.curvature * latent.sin()

    def decode(self, latent, targets):
        return latent[targets.rows["lon"].to_numpy().round().astype(int) % 360]


class SmootherModel(TorchModel):
    """A stranger's model of observations. Its checkpoint holds its reach."""

    name = "smoother"
    curvature: float = 0

    def load(self, path):
        return Smoother(self.curvature, float(path.read_text()))

    def restore(self, settings):
        raise NotImplementedError

    learner = stepper = restore


def reports(windows=5, seed=0, weather=0.0):
    """Both data types at each station, at the end of each window. `weather` is a lasting signal, in z-scores."""
    random = np.random.default_rng(seed)
    rows = [
        (DAY_ONE + window * 12 * HOUR, station, *place, *kind[:3], kind.mean + kind.std * score)
        for window in range(windows)
        for station, place in STATIONS.items()
        for kind, score in zip(TYPES, weather + random.standard_normal(2) / 2, strict=True)
    ]
    return pd.DataFrame(rows, columns=["time", "station", "lat", "lon", "instrument", "variable", "pressure", "value"])


def run(model, initial, *metrics, output=None, **options):
    experiment = {"forecasts": {"toy": {"model": model, "initial": initial}}, "metrics": list(metrics), "reports": []}
    return wxlens.run(experiment | options, output=output)


def parts(results, metric, **labels):
    rows = results.table[results.table.metric == metric]
    for column, label in labels.items():
        rows = rows[rows[column] == label]
    return rows.set_index("part").value
