"""Rows gathered into reports, and reports joined to the mesh. Nothing here depends on an observed value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wxlens.data import DAY, Floats, Indices, Seconds, Values
from wxlens.modelling import seconds_of
from wxlens_graphdop.mesh import Mesh

HEIGHT, VIEW, FEATURES = slice(0, 2), slice(2, 3), 15
"""The columns of a graph's features that an instrument may lack, and the number of all."""
YEAR = 365.2425 * DAY
TILT = np.radians(23.44)
SOLSTICE = -10 * DAY
"""That of December 1969, in seconds since 1970."""


class Graph(NamedTuple):
    """One instrument's reports in a batch of windows."""

    features: Tensor
    """`[report, FEATURES]`."""
    phase: Tensor
    """`[report, 1]`, from 0 at the window's beginning to 1 at its end."""
    nodes: Tensor
    """`[report, link]`, counted through the whole batch."""
    edges: Tensor
    """`[report, link, EDGE_FEATURES]`."""

    def to(self, like: Tensor) -> "Graph":
        return Graph(*(part.to(like) if part.is_floating_point() else part.to(like.device) for part in self))

    def blocks(self, size: int) -> list["Graph"]:
        return [Graph(*parts) for parts in zip(*(part.split(size) for part in self), strict=True)]


@dataclass(frozen=True)
class Reports:
    """What one instrument measured at one time and place is a report. They are in order of time."""

    time: Seconds
    lat: Floats
    lon: Floats
    fixed: Values
    """The features that do not depend on the time."""
    nodes: Indices
    edges: Values

    @classmethod
    def of(cls, rows: pd.DataFrame, mesh: Mesh) -> tuple["Reports", Indices]:
        """With each row's report."""
        metadata = [rows[name].to_numpy(np.float64) for name in ("zenith", "height", "lon", "lat")]
        keys = np.stack([*metadata, seconds_of(rows)])
        comparable = np.where(np.isnan(keys), np.inf, keys)
        order = np.lexsort(comparable)
        comparable = comparable[:, order]
        first = np.concatenate([[True], (comparable[:, 1:] != comparable[:, :-1]).any(axis=0)])[: len(order)]
        report = np.empty_like(order)
        report[order] = first.cumsum() - 1
        zenith, height, lon, lat, time = keys[:, order[first]]
        slant = np.nan_to_num(1 - np.cos(np.radians(zenith)))
        fixed = [np.nan_to_num(height / 1000), np.isfinite(height), 3 * slant, mesh.position_features(lat, lon)]
        nodes, edges = mesh.links(lat, lon)
        return cls(
            time.astype(np.int64), lat, lon, np.column_stack(fixed).astype("f4"), nodes, edges.astype("f4")
        ), report

    def within(self, ends: Seconds, length: int) -> tuple[Indices, Indices]:
        """The reports in the windows that end at `ends`, and the window of each."""
        firsts, lasts = np.searchsorted(self.time, [ends - length, ends], "right")
        chosen = np.concatenate([np.arange(first, last) for first, last in zip(firsts, lasts, strict=True)])
        return chosen, np.arange(len(ends)).repeat(lasts - firsts)

    def graph(self, chosen: Indices | slice, phase: Floats, offsets: Indices | int, seasons: bool) -> Graph:
        """`offsets` are the numbers of the first nodes of the reports' windows."""
        clock = _time_features(self.time[chosen], self.lat[chosen], self.lon[chosen], seasons)
        features = np.column_stack([self.fixed[chosen], *clock, 3 * (phase - 0.5)]).astype("f4")
        nodes = self.nodes[chosen] + np.reshape(offsets, (-1, 1))
        return Graph(*map(torch.from_numpy, (features, phase.astype("f4")[:, None], nodes, self.edges[chosen])))


def _time_features(time: Seconds, lat: Floats, lon: Floats, seasons: bool) -> list[Floats]:
    """The local solar time, the season, and the cosine of the solar zenith angle."""
    hour = (2 * np.pi * (time % DAY / DAY + lon / 360 - 0.5)).astype("f4")
    year = (2 * np.pi * ((time - SOLSTICE) / YEAR % 1)).astype("f4")
    declination, phi = -np.float32(TILT) * np.cos(year), np.radians(lat, dtype="f4")
    sun = np.sin(phi) * np.sin(declination) + np.cos(phi) * np.cos(declination) * np.cos(hour)
    daily = [np.cos(hour), np.sin(hour), np.cos(2 * hour), np.sin(2 * hour)]
    return [*daily, seasons * np.cos(year), seasons * np.sin(year), 2 * sun, 2 * np.maximum(sun, 0)]
