"""DeepMind's checkpoints: their configuration and statistics become a layout, and their weights a network's."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError

from wxlens.data import GRAVITY, HOUR, InputError, level_name
from wxlens.modelling import Layout
from wxlens_graphcast.archives import read_archive
from wxlens_graphcast.forcings import UNITS
from wxlens_graphcast.graphs import NODE_FEATURES
from wxlens_graphcast.layers import Perceptron
from wxlens_graphcast.model import GraphCast
from wxlens_graphcast.network import GraphCastNetwork, channels
from wxlens_graphcast.statistics import Origin, read_moments

_TIME_STEP = 6 * HOUR
_FINEST_DEGREES = 0.1
_ON_LEVELS = {
    "geopotential": "z",
    "specific_humidity": "q",
    "temperature": "t",
    "u_component_of_wind": "u",
    "v_component_of_wind": "v",
    "vertical_velocity": "w",
}
_SINGLE = {
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "2m_temperature": "t2m",
    "mean_sea_level_pressure": "msl",
    "total_precipitation_6hr": "tp6h",
    "geopotential_at_surface": "orog",
    "land_sea_mask": "lsm",
} | {name: name for name in UNITS}
_STATICS = ("orog", "lsm")
_TO_OWN_UNIT = {"tp6h": 1000, "orog": 1 / GRAVITY}
_OPTIONS = {
    "latent_size": "latent_size",
    "mesh_size": "mesh_size",
    "steps": "gnn_msg_steps",
    "hidden_layers": "hidden_layers",
    "radius": "radius_query_fraction_edge_length",
}
_UP, _ACROSS, _DOWN = (f"params:{name}_gnn/~_networks_builder/" for name in ("grid2mesh", "mesh", "mesh2grid"))
_YEARS = r"\b((?:19|20)\d\d)(?:-| to )((?:19|20)\d\d)\b"


def read_network(path: Path) -> GraphCastNetwork:
    file = _Checkpoint(path)
    layout, model = file.layout(), file.model()
    # Checked first, so that a wrong width is refused before a network of that width fills the memory.
    inputs = file.input_weights(f"{_UP}encoder_nodes_grid_nodes_mlp/~/linear_0:w", layout, model.latent_size)
    network = model.create(layout)
    with torch.no_grad():
        for name, perceptron in _perceptrons(network).items():
            key, shares = f"{name}_mlp/~/linear_0:w", list(perceptron.first)
            if perceptron is network.embed_grid:
                first = inputs
            elif perceptron is network.embed_mesh:
                # The mesh's other inputs are zeros.
                first = file.weights(key, (len(file.channels()) + NODE_FEATURES, network.width))[-NODE_FEATURES:]
            else:
                first = file.weights(key, (sum(share.shape[1] for share in shares), network.width))
            for share, values in zip(shares, first.chunk(len(shares)), strict=True):
                share.copy_(values.T)
            others = {f"mlp/~/linear_{number}:w": weight.T for number, weight in enumerate(perceptron.later, 1)}
            others |= {f"mlp/~/linear_{number}:b": bias for number, bias in enumerate(perceptron.biases)}
            others |= dict(zip(("layer_norm:scale", "layer_norm:offset"), perceptron.norm.parameters(), strict=False))
            for ending, weight in others.items():
                weight.copy_(file.weights(f"{name}_{ending}", weight.shape))
    return network


def _perceptrons(network: GraphCastNetwork) -> dict[str, Perceptron]:
    """By the start of their keys."""
    perceptrons = {
        f"{_UP}encoder_nodes_grid_nodes": network.embed_grid,
        f"{_UP}encoder_nodes_mesh_nodes": network.embed_mesh,
        f"{_UP}encoder_edges_grid2mesh": network.embed_grid2mesh,
        f"{_UP}processor_edges_0_grid2mesh": network.encoder.message,
        f"{_UP}processor_nodes_0_mesh_nodes": network.encoder.update,
        f"{_UP}processor_nodes_0_grid_nodes": network.update_grid,
        f"{_ACROSS}encoder_edges_mesh": network.embed_mesh_edges,
        f"{_DOWN}encoder_edges_mesh2grid": network.embed_mesh2grid,
        f"{_DOWN}processor_edges_0_mesh2grid": network.decoder.message,
        f"{_DOWN}processor_nodes_0_grid_nodes": network.decoder.update,
        f"{_DOWN}decoder_nodes_grid_nodes": network.output,
    }
    for number, exchange in enumerate(network.rounds):
        perceptrons[f"{_ACROSS}processor_edges_{number}_mesh"] = exchange.message
        perceptrons[f"{_ACROSS}processor_nodes_{number}_mesh_nodes"] = exchange.update
    return perceptrons


class _Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path, self._arrays = path, read_archive(path)
        self._levels = sorted(self._sequence("pressure_levels", int))
        self._inputs, self._targets, self._forcings = (
            sorted(self._sequence(f"{role}_variables", str)) for role in ("input", "target", "forcing")
        )

    def model(self) -> GraphCast:
        options = {own: self._scalar(f"model_config:{theirs}", float) for own, theirs in _OPTIONS.items()}
        if (key := "model_config:mesh2grid_edge_normalization_factor") in self._arrays:
            options["decoder_edge_scale"] = self._scalar(key, float)
        if any(key.startswith(f"{_ACROSS}processor_edges_{options['steps']:g}_") for key in self._arrays):
            raise self._wrong("it has weights for more rounds of messages than its configuration names")
        try:
            return GraphCast.model_validate(options)
        except ValidationError as error:
            problem = error.errors()[0]
            raise self._wrong(f"its `{problem['loc'][0]}` is {problem['input']:g}. {problem['msg']}") from None

    def layout(self) -> Layout:
        resolution = self._scalar("model_config:resolution", float)
        if not _FINEST_DEGREES <= resolution <= 90 or abs(180 / resolution - (rows := round(180 / resolution))) > 1e-3:
            raise self._wrong(
                f"its resolution of {resolution:g} degrees is under {_FINEST_DEGREES} or does not divide 180"
            )
        if (duration := self._scalar("task_config:input_duration", str)) != "12h":
            raise self._wrong(f"it reads {duration} of the past, not 12h")
        read, forecast, forced = map(self._origins, (self._inputs, self._targets, self._forcings))
        inputs = tuple(name for name in read if name not in (*UNITS, *_STATICS))
        if lacking := [name for name in inputs if name not in forecast] + [
            name for name in forced if name not in UNITS
        ]:
            raise self._wrong(f"it reads {', '.join(lacking)}, which can be neither fed back nor computed")
        return Layout(
            lat=tuple(np.linspace(-90, 90, rows + 1)),
            lon=tuple(np.linspace(0, 360, 2 * rows, endpoint=False)),
            time_step=_TIME_STEP,
            inputs=inputs,
            outputs=tuple(forecast),
            frames=GraphCast.frames,
            statics=tuple(name for name in read if name in _STATICS),
            moments=read_moments(self.path, read | forecast | forced),
            training_years=self._training_years(),
        )

    def channels(self) -> list[tuple[str, int | None]]:
        """As the file orders them: by its own names, then by frame, then by level."""
        frames = GraphCast.frames
        return [
            (name, frame)
            for variable in self._inputs
            for frame in ([None] if _SINGLE.get(variable) in _STATICS else range(frames))
            for name in self._origins([variable])
        ] + [(name, frames) for name in self._forcings]

    def weights(self, key: str, shape: Sequence[int]) -> torch.Tensor:
        array = self._array(key)
        if array.shape != tuple(shape):
            raise self._wrong(f"`{key}` has the shape {array.shape}, where its configuration needs {tuple(shape)}")
        if array.dtype.kind != "f" or not np.isfinite(array).all():
            raise self._wrong(f"`{key}` does not hold finite numbers")
        return torch.from_numpy(array.astype(np.float32, copy=False))

    def input_weights(self, key: str, layout: Layout, width: int) -> torch.Tensor:
        """With the rows in the network's order. Forcings that the file does not read get zeros."""
        stored = self.channels()
        weights = self.weights(key, (len(stored) + NODE_FEATURES, width))
        rows = dict(zip(stored, weights, strict=False))
        own = [rows.get(channel, torch.zeros(width)) for channel in channels(layout)]
        return torch.stack([*own, *weights[-NODE_FEATURES:]])

    def _origins(self, variables: Sequence[str]) -> dict[str, Origin]:
        origins: dict[str, Origin] = {}
        for variable in variables:
            if short := _ON_LEVELS.get(variable):
                origins |= {level_name(short, level): Origin(variable, level) for level in self._levels}
            elif name := _SINGLE.get(variable):
                origins[name] = Origin(variable, None, _TO_OWN_UNIT.get(name, 1))
            else:
                raise self._wrong(f"it has the variable `{variable}`, which no published GraphCast has")
        return origins

    def _training_years(self) -> tuple[tuple[int, int], ...]:
        ranges = re.findall(rf"ERA5\S* {_YEARS}", self.path.name)
        ranges = ranges or re.findall(_YEARS, str(self._arrays.get("description", "")))
        return tuple((int(first), int(last)) for first, last in ranges)

    def _sequence(self, name: str, kind: type) -> list[Any]:
        count = sum(key.startswith(f"task_config:{name}:") for key in self._arrays)
        return [self._scalar(f"task_config:{name}:{number}", kind) for number in range(count)]

    def _scalar(self, key: str, kind: type) -> Any:
        array = self._array(key)
        try:
            return kind(array.item())
        except (TypeError, ValueError, OverflowError):
            raise self._wrong(f"`{key}` is not one {kind.__name__}") from None

    def _array(self, key: str) -> np.ndarray:
        if key not in self._arrays:
            raise self._wrong(f"it lacks `{key}`")
        return self._arrays[key]

    def _wrong(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} is no GraphCast checkpoint that wxlens can run: {reason}. Give one of DeepMind's."
        )
