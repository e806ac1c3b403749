"""What every kind of grid offers."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wxlens.data.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Values = NDArray[np.floating[Any]]
Reordering = Callable[[NDArray[Any]], NDArray[Any]]

EARTH_RADIUS_KM = 6371.0
ROUNDING = 1e-4
"""Degrees by which float32 can move a coordinate."""
SAME_POINT = 0.02
"""Points within this share of a grid step are the same point, written with fewer digits."""


def latitudes(values: ArrayLike) -> Floats:
    lat = np.asarray(values, dtype=np.float64)
    if not np.all(np.abs(lat) <= 90 + 10 * ROUNDING):
        raise InputError(f"latitudes run from {lat.min():g} to {lat.max():g}, but must lie from -90 to 90 degrees")
    return np.clip(lat, -90, 90)


def longitudes(values: ArrayLike) -> Floats:
    """In [0, 360), with a hair west of Greenwich taken as 0."""
    lon = np.asarray(values, dtype=np.float64)
    if not np.all(np.abs(lon) <= 720):
        raise InputError(f"longitudes run from {lon.min():g} to {lon.max():g}, which cannot be degrees")
    lon = lon % 360
    return np.where(lon > 360 - ROUNDING, 0.0, lon)


def unit_vectors(lat: Floats, lon: Floats) -> Floats:
    phi, lam = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)


def positions(vectors: Floats) -> tuple[Floats, Floats]:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x)) % 360


def unchanged(values: NDArray[Any]) -> NDArray[Any]:
    return values


class Grid(ABC):
    """Points in the order in which a source stores them, so that large ensembles are scored where they lie.

    Grids with the same points in the same order are equal.
    """

    shape: tuple[int, ...]

    @property
    @abstractmethod
    def lat(self) -> Floats: ...

    @property
    @abstractmethod
    def lon(self) -> Floats: ...

    @property
    @abstractmethod
    def area(self) -> Floats:
        """Each point's weight: its cell's area on the unit sphere, or 1 for a station."""

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def canonical(self) -> "Grid":
        """The same points with latitude, then longitude, ascending, where the grid has such an order."""
        return self

    @cached_property
    def total_area(self) -> float:
        return float(self.area.sum())

    @property
    def is_global(self) -> bool:
        return abs(self.total_area / (4 * math.pi) - 1) < 0.01

    @property
    def is_line(self) -> bool:
        """A single row, column or point, whose cells have no known width."""
        return False

    @property
    def spacing(self) -> float:
        """Degrees between neighbours, for choosing the coarser of two grids."""
        return math.degrees(math.sqrt(self.total_area / self.size))

    def coordinates(self) -> tuple[Floats, Floats]:
        """Latitudes and longitudes that broadcast to `shape`."""
        return self.lat.reshape(self.shape), self.lon.reshape(self.shape)

    def reordering(self, target: "Grid") -> Reordering | None:
        """A function that puts the last axis in `target`'s order, or None if the points differ."""
        if self == target:
            return unchanged
        if type(self) is not type(target) or self.size != target.size:
            return None
        from scipy.spatial import KDTree

        here, there = unit_vectors(self.lat, self.lon), unit_vectors(target.lat, target.lon)
        reach = math.radians(max(SAME_POINT * self.spacing, 10 * ROUNDING))
        if np.abs(here - there).max() <= reach:
            return unchanged
        own, wanted = KDTree(here).query([here, there], distance_upper_bound=reach)[1]
        if not np.array_equal(np.sort(own), np.sort(wanted)):
            return None
        # Stations that share a position are paired in the order in which they come.
        order = np.empty_like(own)
        order[np.argsort(wanted, kind="stable")] = np.argsort(own, kind="stable")
        return lambda values: values.take(order, axis=-1)

    @cached_property
    def digest(self) -> bytes:
        """The same for the same points in the same order."""
        digest = hashlib.sha1(f"{type(self)}{self.shape}".encode(), usedforsecurity=False)
        for coordinate in self.coordinates():
            digest.update(str(coordinate.shape).encode() + coordinate.tobytes())
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


class CellGrid(Grid):
    """A grid whose cells tile an area, so that values can be averaged over it and interpolated."""

    @abstractmethod
    def locate(self, lat: Floats, lon: Floats) -> Indices:
        """The cell that holds each position, or -1."""

    @abstractmethod
    def inside_cells(self, along: float, across: float) -> tuple[Floats, Floats]:
        """One position in every cell, at these shares (0 to 1) of its two sides."""

    @abstractmethod
    def neighbours(self, lat: Floats, lon: Floats) -> tuple[Indices, Floats]:
        """For each position, four points and their bilinear weights, which are 0 outside the grid."""
