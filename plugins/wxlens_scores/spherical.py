"""Power by spherical harmonic degree, on global grids of circles of latitude."""

import functools
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Grid, Values, parallel_map
from wxlens.plugin import NotApplicable, Zones
from wxlens_scores.circles import Circle, circles, without_mean

_MOST_DEGREES = 1800
"""Beyond it the Legendre functions' recurrence underflows."""
_CIRCLES_PER_JOB = 16
_ORDERS_PER_JOB = 24


def _off_the_poles(grid: Grid) -> int:
    return sum(abs(circle.lat) < 90 - 1e-3 for circle in circles(grid))


def highest_degree(zones: Zones) -> int:
    """The highest that the grid determines."""
    rows = circles(zones.grid)
    steps = np.diff([-90, *(circle.lat for circle in rows), 90])
    between = steps[1:-1] if len(rows) > 1 else np.zeros(1)
    if not all(circle.closed for circle in rows) or steps[[0, -1]].max() > 1.01 * between.max():
        raise NotApplicable("needs a global grid; `zonal_spectrum` does not")
    if np.ptp(between) > 0.1 * between.min():
        raise NotApplicable("needs evenly spaced or Gaussian latitudes")
    if not any(mask.all() for mask in zones.regions.values()):
        raise NotApplicable("needs the region `global`; `zonal_spectrum` does not")
    by_longitude = (max(len(circle.points) for circle in rows) - 1) // 2
    return min(len(rows) - 1, _off_the_poles(zones.grid), by_longitude, _MOST_DEGREES)


@functools.lru_cache(maxsize=4)
def _quadrature(grid: Grid, dtype: np.dtype[Any]) -> tuple[Floats, list[Values]]:
    """The sines of the Gaussian latitudes, and the matrices that interpolate even and odd orders there and weigh them.

    An order's coefficient is a series of cosines (if even) or sines (if odd) in colatitude, so that this is exact.
    Quadrature on evenly spaced latitudes themselves would be exact only up to half the highest degree.
    """
    from scipy.special import roots_legendre

    own = np.radians([90 - circle.lat for circle in circles(grid)])
    sines, weights = roots_legendre(len(own))
    matrices = []
    for wave, terms in ((np.cos, np.arange(len(own))), (np.sin, 1 + np.arange(_off_the_poles(grid)))):
        here, there = (wave(np.outer(colatitudes, terms)) for colatitudes in (own, np.arccos(sines)))
        interpolation = there @ np.linalg.solve(here.T @ here, here.T)
        matrices.append((weights[:, None] / 2 * interpolation).astype(dtype))
    return sines, matrices


def _fourier(fields: Values, grid: Grid, orders: int) -> NDArray[np.complexfloating[Any, Any]]:
    """From `[field, point]` to each circle's coefficients `[circle, order, field]`."""
    from scipy import fft

    rows = circles(grid)
    waves = np.zeros((len(rows), orders, len(fields)), np.result_type(fields, np.complex64))
    alike: dict[tuple[int, int], dict[int, Circle]] = defaultdict(dict)
    for number, circle in enumerate(rows):
        alike[len(circle.points), number // _CIRCLES_PER_JOB][number] = circle

    def transform(job: dict[int, Circle]) -> None:
        points = np.stack([circle.points for circle in job.values()])
        held = min(orders, (points.shape[1] + 1) // 2)
        with np.errstate(all="ignore"):
            anomalies, mean = without_mean(fields.take(points, axis=1))
            own = fft.rfft(anomalies, norm="forward")[..., :held]
            own[..., 0] += mean
            own *= np.exp(-1j * np.outer(np.radians([circle.west for circle in job.values()]), range(held)))
        waves[list(job), :held] = own.transpose(1, 2, 0)

    parallel_map(transform, list(alike.values()))
    return waves


def _power(fields: Values, grid: Grid, highest: int) -> Floats:
    """`[field, degree]`, NaN for a field with a gap."""
    from wxlens_scores.kernels import legendre

    waves = _fourier(fields, grid, highest + 1)
    sines, matrices = _quadrature(grid, fields.dtype)
    # The mean goes round the transform, whose rounding would spread it over all degrees.
    offset = waves[:, 0].real.mean(axis=0)
    waves[:, 0] -= offset

    def of_orders(orders: range) -> Floats:
        own = waves.take(orders, axis=1).view(fields.dtype)
        power, table = np.zeros((highest + 1, own.shape[-1])), np.empty((highest + 1, len(sines)), own.dtype)
        with np.errstate(all="ignore"):
            weighted = (matrices[orders[0] % 2] @ own.reshape(len(own), -1)).reshape(own.shape)
            for order, coefficients in zip(orders, weighted.swapaxes(0, 1), strict=True):
                legendre(order, sines, table[order:])
                harmonics = (table[order:] @ coefficients).astype(np.float64)
                if order == 0:
                    harmonics[0, ::2] += offset
                power[order:] += (2 if order else 1) * harmonics**2
        return power[:, ::2] + power[:, 1::2]

    jobs = [
        orders[first : first + _ORDERS_PER_JOB]
        for orders in (range(0, highest + 1, 2), range(1, highest + 1, 2))
        for first in range(0, len(orders), _ORDERS_PER_JOB)
    ]
    power: Floats = np.sum(parallel_map(of_orders, jobs), axis=0).T
    return power


def spherical_power(values: Values, zones: Zones, known: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """As `zonal_power`, by degree. Only global regions, and cases and members without gaps, have any weight."""
    fields = values.reshape(-1, values.shape[-1])
    power = _power(fields, zones.grid, highest_degree(zones)).reshape(*values.shape[:2], -1)
    whole = np.isfinite(power.sum(axis=-1)) & known.all(axis=1, keepdims=True)
    mean = power.sum(axis=1, where=whole[..., None]) / np.maximum(whole.sum(axis=1, keepdims=True), 1)
    weight = np.outer(whole.any(axis=1), [mask.all() for mask in zones.regions.values()]).astype(float)
    return weight[..., None] * mean[:, None], weight
