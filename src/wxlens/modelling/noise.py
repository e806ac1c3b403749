"""Smooth random fields on the sphere."""

import functools
import math
from typing import Any

import numpy as np

from wxlens.data import EARTH_RADIUS_KM, Grid, Values, unit_vectors

_SPACING, _NEIGHBOURS = 1.3, 19
"""Of the bumps, in their widths. So many neighbours reach three widths out."""


def correlated_noise(grid: Grid, length_km: float, random: np.random.Generator) -> Values:
    """Unit variance at every point, and a correlation of exp(-d² / 2 length²). It does not depend on the grid."""
    bumps = _bumps(grid, length_km)
    noise: Values = bumps @ random.standard_normal(bumps.shape[1], np.float32)
    return noise


@functools.lru_cache(maxsize=2)
def _bumps(grid: Grid, length_km: float) -> Any:
    """`[point, bump]`: Gaussians about the nodes of a Fibonacci lattice."""
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    width = length_km / EARTH_RADIUS_KM / math.sqrt(2)
    nodes = np.arange(max(_NEIGHBOURS, round(4 * math.pi / (_SPACING * width) ** 2))) + 0.5
    lattice = unit_vectors(np.degrees(np.arcsin(1 - 2 * nodes / len(nodes))), 180 * (1 + math.sqrt(5)) * nodes)
    distances, nearest = KDTree(lattice).query(unit_vectors(grid.lat, grid.lon), _NEIGHBOURS)
    heights = np.exp(-0.5 * (distances / width) ** 2).astype(np.float32)
    heights /= np.linalg.norm(heights, axis=1, keepdims=True)
    rows = np.arange(grid.size + 1) * _NEIGHBOURS
    return csr_array((heights.ravel(), nearest.ravel(), rows), shape=(grid.size, len(nodes)))
