import json
from functools import cached_property

import numpy as np
import pytest
import torch
import xarray as xr

from wxlens.data import GRAVITY, HOUR, split_level
from wxlens.modelling import Layout, Moments, State
from wxlens_graphcast.model import GraphCast

THEIR_NAMES = {
    "u10": "10m_u_component_of_wind",
    "v10": "10m_v_component_of_wind",
    "t2m": "2m_temperature",
    "msl": "mean_sea_level_pressure",
    "tp6h": "total_precipitation_6hr",
    "orog": "geopotential_at_surface",
    "lsm": "land_sea_mask",
    "z": "geopotential",
    "q": "specific_humidity",
    "t": "temperature",
    "u": "u_component_of_wind",
    "v": "v_component_of_wind",
    "w": "vertical_velocity",
}


class Reference:
    """Random weights, with what DeepMind's code made of them."""

    def __init__(self, folder):
        self.folder, self.checkpoint = folder, folder / "params.npz"
        self.meta = json.loads((folder / "meta.json").read_text())
        self.time = np.array([self.meta["initial_time"]], "datetime64[s]").astype(np.int64)
        self.data = {path.stem: xr.load_dataset(path) for path in folder.rglob("*.nc")}

    @cached_property
    def network(self):
        """With the graph that wxlens builds. Tests must not change it."""
        return self.load()

    def load(self, **options):
        return GraphCast(device="cpu", **options).network(self.checkpoint)

    @staticmethod
    def theirs(variable):
        """DeepMind's name, the level, and wxlens' units in one of theirs."""
        name, level = split_level(variable)
        return THEIR_NAMES.get(name, name), level, {"tp6h": 1000, "orog": 1 / GRAVITY}.get(name, 1)

    def values(self, file, variables, power=1):
        """`[time, variable, point]` in wxlens' units. Derivatives by them take a `power` of -1."""
        data, grid, fields = self.data[file], self.data["inputs"].land_sea_mask, []
        for name, level, factor in map(self.theirs, variables):
            field = data[name].variable
            if level is not None:
                field = field.isel(level=data.indexes["level"].get_loc(level))
            field = field.set_dims({"batch": 1, "time": field.sizes.get("time", 1), **grid.sizes})
            fields.append(field.values.reshape(-1, grid.size) * factor**power)
        return torch.tensor(np.stack(fields, 1), dtype=torch.float32)

    def start(self, network):
        layout = network.layout
        frames, statics = self.values("inputs", layout.inputs), self.values("inputs", layout.statics)
        return State(frames[None], self.values("forcings", network.forcings)[None, :2], statics[0], self.time)

    def errors(self, network, state, steps=3):
        """`[step, output, point]`, each in the scale of its output."""
        layout, outputs = network.layout, []
        for _ in range(steps):
            state, output = network.step(state)
            outputs.append(output[0])
        scales = [
            self.values("diffs_stddev_by_level" if name in layout.inputs else "stddev_by_level", [name])
            for name in layout.outputs
        ]
        return (torch.stack(outputs) - self.values("rollout", layout.outputs)[:steps]) / torch.cat(scales, 1)


@pytest.fixture(scope="session")
def references(real_data):
    return {name: Reference(real_data.parent / "models/graphcast" / name) for name in ("small", "operational")}


@pytest.fixture(params=["small", "operational"])
def reference(references, request):
    return references[request.param]


@pytest.fixture
def as_if_large(monkeypatch):
    """Takes small networks along the paths of the published sizes: many blocks, convolutions and recomputation."""
    for name, value in {
        "blocks._CACHED_VALUES": 0,
        "blocks._FEWEST_ROWS": 200,
        "layers._WIDE": 8,
        "network.RECOMPUTE_BYTES": 0,
    }.items():
        monkeypatch.setattr(f"wxlens_graphcast.{name}", value)


@pytest.fixture
def untrained():
    """Makes a tiny network whose forecast depends on all its weights, and a state for it."""

    def make(members=2, lat=tuple(range(75, -90, -30)), statics=("orog",), seed=0, **options):
        names = ("msl", "t850", "tp6h", *statics)
        moments = {name: Moments(mean=number, std=2, step_std=0.5) for number, name in enumerate(names)}
        layout = Layout(
            lat=lat,
            lon=tuple(range(-180, 180, 30)),
            time_step=6 * HOUR,
            inputs=("t850", "msl"),
            outputs=names[:3],
            frames=2,
            statics=statics,
            moments=moments,
        )
        torch.manual_seed(seed)
        network = GraphCast(**{"latent_size": 8, "mesh_size": 1, "steps": 2} | options).create(layout)
        with torch.no_grad():
            for weight in network.parameters():
                weight += 0.2 * torch.randn_like(weight)
        frames, constants = torch.randn(members, 2, 2, layout.grid.size), torch.randn(len(statics), layout.grid.size)
        return network.requires_grad_(False), network.start(frames, constants, 6 * HOUR * np.arange(members))

    return make
