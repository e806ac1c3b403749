"""Grids whose points lie on circles of latitude: regular, Gaussian and reduced ones."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wxlens.data.grids.axes import Axis, is_gaussian, latitude_axis, longitude_axis
from wxlens.data.grids.base import CellGrid, Floats, Grid, Indices, Reordering, latitudes, longitudes, unchanged


class RowGrid(CellGrid):
    """Its cells are boxes in latitude and longitude."""

    lat_axis: Axis

    @abstractmethod
    def row(self, number: int) -> tuple[Axis, Indices]:
        """A stored row's longitudes, and where its points lie among the grid's."""

    def _extent(self, lon_axis: Axis) -> str:
        if self.lat_axis.closed and lon_axis.closed:
            return "global"
        south, north = self.lat_axis.centres[[0, -1]]
        west, east = lon_axis.centres[[0, -1]] % 360
        return f"lat {south:.5g} to {north:.5g}, lon {west:.5g} to {east:.5g}"


class RegularGrid(RowGrid):
    """Every latitude with every longitude. The steps need not be even, so Gaussian grids belong here."""

    def __init__(self, lat: ArrayLike, lon: ArrayLike, lon_first: bool = False) -> None:
        self.lats, self.lons, self.lon_first = latitudes(lat), longitudes(lon), lon_first
        self.lat_axis, self.lon_axis = latitude_axis(self.lats), longitude_axis(self.lons)
        self.shape = (len(self.lons), len(self.lats)) if lon_first else (len(self.lats), len(self.lons))

    @classmethod
    def of_step(cls, degrees: float) -> "RegularGrid":
        """The global grid with the poles and Greenwich among its points, as WeatherBench's 1.5° grid has."""
        return cls(np.linspace(-90, 90, round(180 / degrees) + 1), np.arange(n := round(360 / degrees)) * 360 / n)

    def _spread(self, by_lat: NDArray[Any], by_lon: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return (by_lat[None, :], by_lon[:, None]) if self.lon_first else (by_lat[:, None], by_lon[None, :])

    def _flat(self, values: Floats) -> Floats:
        return np.broadcast_to(values, self.shape).ravel()

    def _point(self, row: Indices | int, column: Indices) -> Indices:
        return column * len(self.lats) + row if self.lon_first else row * len(self.lons) + column

    def coordinates(self) -> tuple[Floats, Floats]:
        return self._spread(self.lats, self.lons)

    @cached_property
    def lat(self) -> Floats:
        return self._flat(self.coordinates()[0])

    @cached_property
    def lon(self) -> Floats:
        return self._flat(self.coordinates()[1])

    @property
    @lru_cache(maxsize=4)  # noqa: B019 (equal grids share it, and each source and run has its own)
    def area(self) -> Floats:
        heights, widths = self._spread(self.lat_axis.widths(), self.lon_axis.widths())
        return self._flat(heights * widths)

    @cached_property
    def total_area(self) -> float:
        return float(self.lat_axis.widths().sum() * self.lon_axis.widths().sum())

    @property
    def spacing(self) -> float:
        steps = [np.diff(axis.centres).mean() for axis in (self.lat_axis, self.lon_axis) if len(axis.order) > 1]
        return math.sqrt(steps[0] * steps[-1]) if steps else 0.0

    @property
    def is_line(self) -> bool:
        return 1 in self.shape

    @cached_property
    def canonical(self) -> "RegularGrid":
        return RegularGrid(np.sort(self.lats), np.sort(self.lons))

    def row(self, number: int) -> tuple[Axis, Indices]:
        return self.lon_axis, self._point(number, np.arange(len(self.lons)))

    def locate(self, lat: Floats, lon: Floats) -> Indices:
        row, column = self.lat_axis.locate(lat), self.lon_axis.locate(lon)
        return np.where((row >= 0) & (column >= 0), self._point(row, column), -1)

    def inside_cells(self, along: float, across: float) -> tuple[Floats, Floats]:
        lat, lon = self._spread(self.lat_axis.inside_cells(along), self.lon_axis.inside_cells(across))
        return self._flat(lat), self._flat(lon)

    def neighbours(self, lat: Floats, lon: Floats) -> tuple[Indices, Floats]:
        (rows, by_row), (columns, by_column) = self.lat_axis.neighbours(lat), self.lon_axis.neighbours(lon)
        points = self._point(rows[:, :, None], columns[:, None, :])
        return points.reshape(-1, 4), (by_row[:, :, None] * by_column[:, None, :]).reshape(-1, 4)

    def reordering(self, target: Grid) -> Reordering | None:
        if not isinstance(target, RegularGrid):
            return None
        if self == target:
            return unchanged
        rows, columns = self.lat_axis.matching(target.lat_axis), self.lon_axis.matching(target.lon_axis)
        if rows is None or columns is None:
            return None
        moves = [
            (order, axis)
            for order, axis in zip((columns, rows) if self.lon_first else (rows, columns), (-2, -1), strict=True)
            if (np.diff(order) != 1).any()
        ]
        if not moves and self.lon_first == target.lon_first:
            return unchanged

        def reorder(values: NDArray[Any]) -> NDArray[Any]:
            fields = values.reshape(*values.shape[:-1], *self.shape)
            for order, axis in moves:
                fields = fields.take(order, axis)
            return (fields if self.lon_first == target.lon_first else fields.mT).reshape(values.shape)

        return reorder

    def __str__(self) -> str:
        kind = "Gaussian" if is_gaussian(self.lat_axis.centres) else "regular"
        return f"{kind} {len(self.lats)} × {len(self.lons)}, {self.spacing:.3g}°, {self._extent(self.lon_axis)}"


class ReducedGrid(RowGrid):
    """Rows with fewer points towards the poles, stored one after another."""

    def __init__(self, lat: ArrayLike, lons_by_row: Sequence[ArrayLike]) -> None:
        self._lats, self._lons = latitudes(lat), [longitudes(lons) for lons in lons_by_row]
        self.lat_axis, self._lon_axes = latitude_axis(self._lats), [longitude_axis(row) for row in self._lons]
        self._counts = np.array([len(row) for row in self._lons])
        self._starts = np.cumsum(self._counts) - self._counts
        self.shape = (int(self._counts.sum()),)

    @cached_property
    def lat(self) -> Floats:
        return np.repeat(self._lats, self._counts)

    @cached_property
    def lon(self) -> Floats:
        return np.concatenate(self._lons)

    @cached_property
    def area(self) -> Floats:
        widths = np.concatenate([axis.widths() for axis in self._lon_axes])
        return np.repeat(self.lat_axis.widths(), self._counts) * widths

    @property
    def spacing(self) -> float:
        return self.lat_axis.step

    @cached_property
    def canonical(self) -> "ReducedGrid":
        order = self.lat_axis.order
        return ReducedGrid(self._lats[order], [np.sort(self._lons[row]) for row in order])

    def row(self, number: int) -> tuple[Axis, Indices]:
        return self._lon_axes[number], self._starts[number] + np.arange(self._counts[number])

    def _by_row(self, rows: Indices) -> list[tuple[int, Indices]]:
        order = np.argsort(rows, kind="stable")
        numbers, firsts = np.unique(rows[order], return_index=True)
        return [(n, at) for n, at in zip(numbers.tolist(), np.split(order, firsts[1:]), strict=True) if n >= 0]

    def locate(self, lat: Floats, lon: Floats) -> Indices:
        cells = np.full(len(lat), -1)
        for row, at in self._by_row(self.lat_axis.locate(lat)):
            column = self._lon_axes[row].locate(lon[at])
            cells[at] = np.where(column >= 0, self._starts[row] + column, -1)
        return cells

    def inside_cells(self, along: float, across: float) -> tuple[Floats, Floats]:
        lon = np.concatenate([axis.inside_cells(across) for axis in self._lon_axes])
        return np.repeat(self.lat_axis.inside_cells(along), self._counts), lon

    def neighbours(self, lat: Floats, lon: Floats) -> tuple[Indices, Floats]:
        rows, by_row = self.lat_axis.neighbours(lat)
        points, weights = np.empty((len(lat), 2, 2), np.intp), np.empty((len(lat), 2, 2))
        for side in (0, 1):
            for row, at in self._by_row(rows[:, side]):
                columns, weights[at, side] = self._lon_axes[row].neighbours(lon[at])
                points[at, side] = self._starts[row] + columns
        return points.reshape(-1, 4), (weights * by_row[:, :, None]).reshape(-1, 4)

    def __str__(self) -> str:
        kind = "reduced Gaussian" if is_gaussian(self.lat_axis.centres) else "reduced"
        extent = self._extent(self._lon_axes[int(self._counts.argmax())])
        return f"{kind}, {len(self._lats)} rows, {self.size:,} points, {self.spacing:.3g}°, {extent}"
