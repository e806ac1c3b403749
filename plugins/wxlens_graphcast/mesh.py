"""The icosahedral mesh. Each rounding follows DeepMind's, since roundings decide which triangle some points fall in."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from wxlens.data import Indices

Singles = NDArray[np.float32]

_FACES = (
    (0, 1, 2), (0, 6, 1), (8, 0, 2), (8, 4, 0), (3, 8, 2), (3, 2, 7), (7, 2, 1), (0, 4, 6), (4, 11, 6), (6, 11, 5),
    (1, 5, 7), (4, 10, 11), (4, 8, 10), (10, 8, 3), (10, 3, 9), (11, 10, 9), (11, 9, 5), (5, 9, 7), (9, 3, 7),
    (1, 6, 5),
)  # fmt: skip
_CLEARLY_INSIDE = 2e-5
"""A distance from a triangle's sides, on the unit sphere, well beyond the reach of rounding."""
_POINTS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Places:
    """Points on the unit sphere, by their angles in radians."""

    colatitude: Singles
    longitude: Singles

    @classmethod
    def at(cls, lat: Singles, lon: Singles) -> "Places":
        return cls(np.deg2rad(90 - lat), np.deg2rad(lon))

    @classmethod
    def of_grid(cls, lat: tuple[float, ...], lon: tuple[float, ...]) -> "Places":
        rows, columns = np.array(lat, np.float32), np.array(lon, np.float32)
        return cls.at(rows.repeat(len(lon)), np.tile(columns, len(lat)))

    def positions(self) -> Singles:
        across = np.sin(self.colatitude)
        return np.stack([np.cos(self.longitude) * across, np.sin(self.longitude) * across, np.cos(self.colatitude)], 1)

    def features(self) -> Singles:
        return np.stack([np.cos(self.colatitude), np.cos(self.longitude), np.sin(self.longitude)], 1)


class Mesh:
    def __init__(self, refinements: int) -> None:
        vertices, self.levels = list(_icosahedron()), [np.array(_FACES)]
        for _ in range(refinements):
            self.levels.append(_refined(vertices, self.levels[-1]))
        self.vertices: Singles = np.array(vertices)
        self.faces: Indices = self.levels[-1]

    def places(self) -> Places:
        x, y, z = self.vertices.T
        return Places.at(90 - np.rad2deg(np.arccos(z)), np.rad2deg(np.arctan2(y, x)) % 360)

    def edges(self) -> tuple[Indices, Indices]:
        """The senders and receivers of all levels together."""
        faces = np.concatenate(self.levels)
        return faces.T.ravel(), np.roll(faces, -1, axis=1).T.ravel()

    def longest_edge(self) -> np.float32:
        """Of the finest level."""
        corners = self.vertices[self.faces]
        return np.float32(np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=-1).max())

    def nearest_faces(self, positions: Singles) -> Indices:
        """What trimesh answers. It is slow, so it is asked only about points near a triangle's side."""
        import trimesh

        corners = self.vertices[self.faces].astype(np.float64)
        sides = np.roll(corners, -1, axis=1) - corners
        inward = np.cross(np.cross(sides[:, 0], sides[:, 1])[:, None], sides)
        inward /= np.linalg.norm(inward, axis=-1, keepdims=True)
        offsets = (inward * corners).sum(-1) + _CLEARLY_INSIDE
        centres, surface = cKDTree(corners.mean(1)), trimesh.Trimesh(self.vertices, self.faces)

        def nearest(points: Singles) -> Indices:
            # The mesh is convex, so a point that lies squarely above a triangle is nearest to that one.
            near = centres.query(points, k=2)[1]
            above = (np.einsum("pfsx,px->pfs", inward[near], points) > offsets[near]).all(-1)
            faces: Indices = np.where(above[:, 0], near[:, 0], near[:, 1])
            if (unsure := ~above.any(1)).any():
                faces[unsure] = trimesh.proximity.closest_point(surface, points[unsure])[2]
            return faces

        shares = np.array_split(positions, math.ceil(len(positions) / _POINTS_AT_ONCE))
        return np.concatenate([nearest(points) for points in shares])


def _icosahedron() -> Singles:
    """Tilted so that the poles lie at the centres of faces."""
    golden = (1 + math.sqrt(5)) / 2
    corners = [corner for a, b in product((1, -1), (golden, -golden)) for corner in ((a, b, 0), (0, a, b), (b, 0, a))]
    unit = (np.array(corners, np.float32).astype(np.float64) / math.hypot(1, golden)).astype(np.float32)
    x, y, z = unit.astype(np.float64).T
    tilt = math.pi / 2 - math.asin(golden / math.sqrt(3))
    cos, sin = math.cos(tilt), math.sin(tilt)
    return np.stack([x * cos - z * sin, y, x * sin + z * cos], 1).astype(np.float32)


def _refined(vertices: list[Singles], faces: Indices) -> Indices:
    """Four faces for each one. The midpoints are appended to `vertices`."""
    midpoints: dict[frozenset[int], int] = {}

    def between(*ends: int) -> int:
        if (side := frozenset(ends)) not in midpoints:
            middle = (vertices[ends[0]] + vertices[ends[1]]) / 2
            midpoints[side] = len(vertices)
            # One vector at a time: numpy rounds the norms of a whole array differently.
            vertices.append(middle / np.linalg.norm(middle))
        return midpoints[side]

    finer = []
    for a, b, c in faces.tolist():
        ab, bc, ca = between(a, b), between(b, c), between(c, a)
        finer += [(a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca)]
    return np.array(finer)
