"""Any grid as an even image in longitude and latitude, or as dots. Each pixel shows its nearest point."""

import math
from dataclasses import dataclass

import numpy as np

from wxlens.data import Floats, Indices, unit_vectors

_MOST_DOTS = 4000


@dataclass(frozen=True)
class Raster:
    points: Indices
    """`[row, column]`: positions in the flattened field, and -1 where it has none."""
    lon: tuple[float, float]
    lat: tuple[float, float]
    dots: tuple[Floats, Floats] | None = None
    thinned: bool = False


def regular_raster(lat: Floats, lon: Floats, pixels: int) -> Raster:
    lon = _unwrapped(lon)
    lat_step, lon_step = _step(lat, _step(lon, 1)), _step(lon, _step(lat, 1))
    size = (np.ptp(lat) / lat_step + 1) * (np.ptp(lon) / lon_step + 1)
    stride = math.ceil(math.sqrt(size / pixels))
    (rows, lat_limits), (columns, lon_limits) = _even(lat, lat_step, stride), _even(lon, lon_step, stride)
    points = np.where((rows[:, None] < 0) | (columns < 0), -1, rows[:, None] * len(lon) + columns)
    return Raster(points, lon_limits, lat_limits, thinned=stride > 1)


def scattered_raster(lat: Floats, lon: Floats, pixels: int) -> Raster:
    """Of a projected grid, whose coordinates have two axes, or of points."""
    if lat.ndim == 1 and lat.size <= _MOST_DOTS:
        return dot_raster(lat, lon)
    lat, lon = lat.ravel(), _unwrapped(lon.ravel())
    (west, east), (south, north) = _extent(lat, lon, 0.01 * np.ptp(lat) + 0.01)

    from scipy.spatial import KDTree

    tree = KDTree(unit_vectors(lat, lon), balanced_tree=False)
    spacing = np.median(tree.query(tree.data[:: 1 + lat.size // 500], 2)[0][:, 1])
    allowed = math.sqrt((east - west) * (north - south) / pixels)
    # Pixels finer than the grid keep the shape of its cells.
    step = max(allowed, math.degrees(spacing) / 2)
    centres = (
        low + (high - low) * (np.arange(count) + 0.5) / count
        for low, high in ((south, north), (west, east))
        for count in [math.ceil((high - low) / step)]
    )
    pixel_lat, pixel_lon = np.meshgrid(*centres, indexing="ij")
    reach = 0.8 * max(spacing, math.radians(step))
    distance, nearest = tree.query(unit_vectors(pixel_lat.ravel(), pixel_lon.ravel()), distance_upper_bound=reach)
    points = np.where(np.isfinite(distance), nearest, -1).reshape(pixel_lat.shape)
    return Raster(points, (west, east), (south, north), thinned=step > math.degrees(spacing))


def dot_raster(lat: Floats, lon: Floats) -> Raster:
    lon = _unwrapped(lon)
    margin = 2 if np.ptp(lon) > 320 else max(0.04 * max(np.ptp(lat), np.ptp(lon)), 0.5)
    return Raster(np.arange(lat.size)[None], *_extent(lat, lon, margin), (lon, lat))


def _extent(lat: Floats, lon: Floats, margin: float) -> tuple[tuple[float, float], tuple[float, float]]:
    west, east = float(lon.min() - margin), float(lon.max() + margin)
    return (west, east), (max(float(lat.min() - margin), -90), min(float(lat.max() + margin), 90))


def _unwrapped(lon: Floats) -> Floats:
    """Longitudes that run on without a jump: cut at their widest gap, or round the globe at the date line."""
    distinct = np.unique(lon % 360)
    gaps = np.diff(distinct, append=distinct[0] + 360)
    is_global = len(gaps) > 2 and gaps.max() < max(1.5 * np.median(gaps), 40)
    west = -180 if is_global else (distinct[(gaps.argmax() + 1) % len(gaps)] + 180) % 360 - 180 - 1e-6
    unwrapped: Floats = (lon - west) % 360 + west
    return unwrapped


def _step(axis: Floats, otherwise: float) -> float:
    gaps = np.sort(np.diff(np.sort(axis)))
    return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else otherwise


def _even(axis: Floats, step: float, stride: int) -> tuple[Indices, tuple[float, float]]:
    """The nearest point to each of evenly spaced places, none in the gap between two regions; and their edges."""
    count = round(np.ptp(axis) / step) + 1
    places = np.linspace(axis.min(), axis.max(), count)[::stride]
    distances = np.abs(places[:, None] - axis)
    half = (places[1] - places[0] if len(places) > 1 else step) / 2
    nearest = np.where(distances.min(axis=1) < 0.9 * step, distances.argmin(axis=1), -1)
    return nearest, (float(places[0] - half), float(places[-1] + half))
