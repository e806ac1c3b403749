"""Training a gridded network on its own rollouts."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import cachetools
import numpy as np
import torch
from torch.utils.checkpoint import checkpoint

from wxlens.data import (
    Field,
    InputError,
    RegularGrid,
    Seconds,
    Sites,
    Values,
    format_duration,
    format_time,
    split_level,
)
from wxlens.data.errors import listing, suggestion
from wxlens.data.timeline import rows_at
from wxlens.data.times import month_number, smallest_step
from wxlens.modelling.layout import Layout, Moments
from wxlens.modelling.learner import Learner
from wxlens.modelling.material import Material
from wxlens.modelling.network import Network
from wxlens.modelling.torch_models import NetworkModel

_KEPT_BYTES = 2 << 30
_STATISTICS_PAIRS = 256
_RECOMPUTED_BYTES = 256 << 20
"""Steps of networks that need more than this are computed again for the gradient, and not kept."""
_STATICS = ("orog", "lsm")


class _Archive:
    """Fields at the times that all of them have. What was read stays in memory, as far as it fits."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = fields
        self.times: Seconds = functools.reduce(np.intersect1d, (field.cases.valid for field in fields.values()))
        self.bytes_per_time = 4 * sum(field.grid.size for field in fields.values())
        self._kept = cachetools.LRUCache[int, Values](max(1, _KEPT_BYTES // self.bytes_per_time))

    def read(self, times: Seconds) -> Values:
        """`[..., variable, point]` for times of any shape."""
        wanted = times.ravel().tolist()
        found = {time: self._kept[time] for time in wanted if time in self._kept}
        if len(new := np.setdiff1d(wanted, list(found))):
            columns = [_complete(field, new) for field in self.fields.values()]
            for at, time in enumerate(new.tolist()):
                found[time] = self._kept[time] = np.array([column[at] for column in columns], np.float32)
        return np.array([found[time] for time in wanted]).reshape(*times.shape, len(self.fields), -1)

    def starts(self, offsets: Seconds, period: tuple[int, int]) -> Seconds:
        within = self.times[(self.times >= period[0]) & (self.times <= period[1])]
        return within[np.isin(within[:, None] + offsets, within).all(axis=1)]


def _complete(field: Field, times: Seconds) -> Values:
    values = field.read(rows_at(field, times))[:, 0]
    if len(gaps := times[~np.isfinite(values).all(axis=1)]):
        raise InputError(
            f"{field.origin} lacks values of {field.name} at {format_time(gaps[0])}, and a gridded network needs all. "
            "Leave it out of `variables`, or choose another `period`."
        )
    return values


class GriddedLearner(Learner):
    """The loss is the area-weighted mean square error, in units of each variable's change over one step."""

    network: Network

    def __init__(self, model: NetworkModel, material: Material, network: Any) -> None:
        super().__init__()
        if network is None:
            layout, self._archive = _new_layout(material, model.frames)
            network = model.create(layout)
        elif material.variables or material.grid or material.time_step:
            raise InputError("A checkpoint has its own `variables`, `grid` and `time_step`. Leave them out.")
        else:
            self._archive = _Archive(material.fields(network.layout.outputs, network.layout.grid))
        self.network, layout = network, network.layout
        self._architecture = network.architecture or model.architecture()
        within = self._archive.starts(np.zeros(1, int), material.period)
        self._years = [tuple((month_number(within[[0, -1]]) // 12 + 1970).tolist())] if len(within) else []
        statics = [_constant(field) for field in material.fields(layout.statics, layout.grid).values()]
        self._statics = torch.tensor(np.array(statics, np.float32).reshape(-1, layout.grid.size))
        self._inputs = [layout.outputs.index(name) for name in layout.inputs]
        scales = [
            getattr(layout.moments.get(name, Moments()), "step_std" if name in layout.inputs else "std")
            for name in layout.outputs
        ]
        shares = _shares(layout.outputs, material.weights)
        self._scales = torch.tensor(scales)[:, None]
        self._shares, self._area = (torch.tensor(each / each.sum()).float() for each in (shares, layout.grid.area))

    def settings(self) -> Mapping[str, Any]:
        layout = self.network.layout
        layout = layout.model_copy(update={"training_years": tuple(sorted({*layout.training_years, *self._years}))})
        return {"layout": layout.model_dump(mode="json"), "architecture": dict(self._architecture)}

    def _offsets(self, steps: int) -> Seconds:
        return self.network.layout.time_step * np.arange(1 - self.network.layout.frames, steps + 1)

    def starts(self, steps: int, period: tuple[int, int]) -> Seconds:
        return self._archive.starts(self._offsets(steps), period)

    def forward(self, starts: Seconds, steps: int, random: np.random.Generator) -> torch.Tensor:
        network, device = self.network, next(self.network.parameters()).device
        truth = torch.from_numpy(self._archive.read(starts[:, None] + self._offsets(steps))).to(device)
        scales, shares, area = (each.to(device) for each in (self._scales, self._shares, self._area))
        state = network.start(truth[:, :-steps, self._inputs], self._statics.to(device), starts)
        recompute = steps > 1 and network.bytes_per_member() > _RECOMPUTED_BYTES
        losses = []
        for target in truth[:, -steps:].unbind(1):
            state, outputs = checkpoint(network.step, state, use_reentrant=False) if recompute else network.step(state)
            losses.append((((outputs - target) / scales).square() @ area @ shares).mean())
        return torch.stack(losses).mean()


def _constant(field: Field) -> Values:
    values: Values = field.read(np.zeros(1, int))[0, 0]
    if not np.isfinite(values).all():
        raise InputError(
            f"{field.origin} lacks values of {field.name}, and a gridded network needs all. Fill them in, or leave it "
            "out of `variables`."
        )
    return values


def _shares(outputs: Sequence[str], weights: Mapping[str, float]) -> Values:
    known = {word for name in outputs for word in (name, split_level(name)[0])}
    if unknown := [name for name in weights if name not in known]:
        raise InputError(f"`weights` names {listing(unknown)}, which is not forecast. {suggestion(unknown[0], known)}")
    shares = np.array([weights.get(name, weights.get(split_level(name)[0], 1)) for name in outputs], float)
    if not shares.any():
        raise InputError("`weights` leaves no variable to learn from.")
    return shares


def _new_layout(material: Material, frames: int) -> tuple[Layout, _Archive]:
    chosen = material.variables or material.names()
    names, statics = [name for name in chosen if name not in _STATICS], [name for name in chosen if name in _STATICS]
    if not names:
        raise InputError(f"There is nothing to forecast among {listing(chosen)}.")
    (first,) = material.fields([min(names, key=lambda name: name == "tp")]).values()
    grid, step = material.grid or first.grid.canonical, material.time_step or smallest_step(first.cases.valid)
    if isinstance(first.grid, Sites):
        raise InputError(f"{first.origin} holds observations, but this model learns from grids. Name a gridded source.")
    if not isinstance(grid, RegularGrid):
        raise InputError(f"A network needs a regular grid, not ({grid}). Give `grid` in degrees.")
    names = [f"tp{step // 3600}h" if name == "tp" else name for name in names]
    archive = _Archive(material.fields(names, grid))
    pairs = archive.starts(np.array([0, step]), material.period)
    if not step or len(pairs) < 2:
        raise InputError(
            f"The `period` holds too few times {format_duration(step)} apart. {first.origin} has {first.coverage()}."
        )
    pairs = pairs[np.unique(np.linspace(0, len(pairs) - 1, _STATISTICS_PAIRS).astype(int))]
    area, sums = grid.area / grid.total_area, np.zeros((3, len(names)))
    centre = archive.read(pairs[:1])[0] @ area
    for some in np.array_split(pairs, min(len(pairs), math.ceil(len(pairs) * archive.bytes_per_time / 2**26))):
        before, after = archive.read(np.stack([some, some + step])) - centre[:, None]
        sums += [(each @ area).sum(axis=0) / len(pairs) for each in (before, before**2, (after - before) ** 2)]
    moments = {
        name: _moments(offset + mean, square - mean**2, change)
        for name, offset, (mean, square, change) in zip(names, centre, sums.T, strict=True)
    }
    for name, field in material.fields(statics, grid).items():
        mean = float(_constant(field) @ area)
        moments[name] = _moments(mean, float((_constant(field) - mean) ** 2 @ area), 0)
    layout = Layout(
        lat=grid.lats.tolist(), lon=grid.lons.tolist(), time_step=step, frames=frames, inputs=names, outputs=names,
        statics=statics, moments=moments, units={name: field.units for name, field in archive.fields.items()},
    )  # fmt: skip
    return layout, archive


def _moments(mean: float, variance: float, change: float) -> Moments:
    """A field that never varies gets the scale 1."""
    std = math.sqrt(max(variance, 0)) or 1
    return Moments(mean=mean, std=std, step_std=math.sqrt(change) or std)
