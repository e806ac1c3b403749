"""The size of a field's horizontal gradient on the sphere, by centred differences; one-sided at a grid's edges."""

from typing import Any

import numpy as np

from wxlens.data import EARTH_RADIUS_KM, Grid, InputError, ProjectedGrid, ReducedGrid, RegularGrid, Values, unit_vectors


def gradient_size(values: Values, grid: Grid) -> Values:
    """Per km, from `values[..., point]`."""
    if isinstance(grid, ReducedGrid):
        per_radian = _on_reduced(values, grid)
    elif isinstance(grid, RegularGrid | ProjectedGrid) and min(grid.shape) > 1:
        fields = values.reshape(*values.shape[:-1], *grid.shape)
        per_radian = _on_regular(fields, grid) if isinstance(grid, RegularGrid) else _on_projected(fields, grid)
    else:
        raise InputError(f"A horizontal gradient needs a grid with rows and columns, but the data has: {grid}.")
    size: Values = (per_radian / EARTH_RADIUS_KM).astype(values.dtype, copy=False).reshape(values.shape)
    return size


def _slope(values: Values, *positions: Any, axis: int = -1) -> Any:
    return np.gradient(values, *positions, axis=axis, edge_order=2 if values.shape[axis] > 2 else 1)


def _along(values: Values, line: Any) -> Any:
    """The derivative per radian along the last axis, which holds a line of latitudes or longitudes in any order."""
    order, degrees = line.order, line.centres
    wraps = line.closed and line.is_longitude
    if wraps:
        order, degrees = np.r_[order[-1], order, order[0]], np.r_[degrees[-1] - 360, degrees, degrees[0] + 360]
    slope = _slope(values[..., order], np.radians(degrees))
    return (slope[..., 1:-1] if wraps else slope)[..., np.argsort(line.order)]


def _on_regular(fields: Values, grid: RegularGrid) -> Any:
    fields = fields.mT if grid.lon_first else fields
    poles = np.abs(grid.lats) > 90 - 1e-3
    stretch = np.where(poles, 0, 1 / np.cos(np.radians(grid.lats))).astype(fields.dtype)
    size = np.hypot(_along(fields, grid.lon_axis) * stretch[:, None], _along(fields.mT, grid.lat_axis).mT)
    if grid.lon_axis.closed:
        # At a pole, the slope along each meridian is the gradient times the cosine of the angle between them.
        size[..., poles, :] = np.sqrt(2 * np.mean(size[..., poles, :] ** 2, axis=-1, keepdims=True))
    return size.mT if grid.lon_first else size


def _on_projected(fields: Values, grid: ProjectedGrid) -> Any:
    """Through the metric tensor, since the grid's axes need not be at right angles."""
    places = unit_vectors(*grid.coordinates())
    down, across = (_slope(places, axis=axis) for axis in (0, 1))
    by_row, by_column = (_slope(fields, axis=axis) for axis in (-2, -1))
    e, f, g = np.vecdot(down, down), np.vecdot(down, across), np.vecdot(across, across)
    return np.sqrt((g * by_row**2 - 2 * f * by_row * by_column + e * by_column**2) / (e * g - f * f))


def _on_reduced(values: Values, grid: ReducedGrid) -> Any:
    """The rows to the north and south are interpolated to each point's longitude."""
    rows = grid.lat_axis
    eastward = np.zeros_like(values)
    for number in range(len(rows.order)):
        line, points = grid.row(number)
        if len(points) > 1:
            eastward[..., points] = _along(values[..., points], line)
    sides = []
    for step in (-1, 1):
        lat = rows.centres[np.clip(np.searchsorted(rows.centres, grid.lat) + step, 0, len(rows.centres) - 1)]
        points, weights = grid.neighbours(lat, grid.lon)
        beside = np.where(weights > 0, values[..., points] * weights, 0).sum(axis=-1)
        inside = weights.any(axis=-1)
        sides.append((np.where(inside, beside, values), np.where(inside, lat, grid.lat)))
    (south, south_lat), (north, north_lat) = sides
    with np.errstate(invalid="ignore"):
        northward = (north - south) / np.radians(north_lat - south_lat)
    return np.hypot(eastward / np.cos(np.radians(grid.lat)), northward)
