"""The latent nodes, an octahedral Gaussian grid, and the edges that join places to them."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from wxlens.data import Floats, Indices, InputError, unit_vectors
from wxlens_graphdop.architecture import Box

LINKS = 3
"""A target reads so many nodes. An input writes to the first of them, the nearest."""
EDGE_FEATURES = 3


def octahedral(resolution: int) -> tuple[Floats, Floats]:
    """Latitudes and longitudes of the grid O`resolution`, from north to south and eastward from Greenwich."""
    rows = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(2 * resolution)[0][::-1]))
    northern = 20 + 4 * np.arange(resolution)
    counts = np.concatenate([northern, northern[::-1]])
    return rows.repeat(counts), np.concatenate([np.arange(count) * 360 / count for count in counts])


def frames(lat: Floats, lon: Floats) -> Floats:
    """`[place, 3, 3]`: the unit vectors up, east and north."""
    up, east = unit_vectors(lat, lon), unit_vectors(np.zeros_like(lat), lon + 90)
    return np.stack([up, east, np.cross(up, east)], axis=1)


def inside(box: Box, lat: Floats, lon: Floats, margin: float = 0.0) -> NDArray[np.bool_]:
    west, east = box.lon
    span = 360 if abs(east - west) >= 360 else (east - west) % 360
    within = (lat >= min(box.lat) - margin) & (lat <= max(box.lat) + margin)
    return np.asarray(within & ((lon - west + margin) % 360 <= span + 2 * margin))


def box_around(lat: Floats, lon: Floats) -> Box:
    """In whole degrees, with at least half of one to spare. The globe, if they span more than half of it."""
    south, north = max(np.floor(lat.min() - 0.5), -90), min(np.ceil(lat.max() + 0.5), 90)
    taken = np.unique(np.round(lon) % 360)
    gaps = np.diff(taken, append=taken[0] + 360)
    widest = gaps.argmax()
    west, east = (0, 360) if gaps[widest] <= 30 else (taken[(widest + 1) % len(taken)] - 1, taken[widest] + 1)
    share = np.diff(np.sin(np.radians([south, north])))[0] / 2 * ((east - west) % 360 or 360) / 360
    return Box() if share > 0.5 else Box(lat=(south, north), lon=(west, east))


class Mesh:
    def __init__(self, resolution: int, box: Box) -> None:
        self.spacing = 90 / resolution
        """Degrees between rows, roughly."""
        lat, lon = octahedral(resolution)
        kept = np.flatnonzero(inside(box, lat, lon, self.spacing / 2))
        if len(kept) < LINKS:
            raise InputError(
                f"The grid o{resolution} has fewer than {LINKS} nodes within {box}. "
                "Raise `resolution`, or widen `region`."
            )
        # Rows of a region across Greenwich must still run from west to east.
        eastward = lon[kept] if len(kept) == len(lat) else (lon[kept] - box.lon[0] + self.spacing / 2) % 360
        kept = kept[np.lexsort((eastward, -lat[kept]))]
        self.lat, self.lon = lat[kept], lon[kept]
        self.frames = frames(self.lat, self.lon)
        self._tree = KDTree(self.frames[:, 0])

    def __len__(self) -> int:
        return len(self.lat)

    def position_features(self, lat: Floats, lon: Floats) -> Floats:
        """Unit vectors, centred and scaled so that they vary as much in a region as on the globe."""
        nodes = self._tree.data
        return np.asarray((unit_vectors(lat, lon) - nodes.mean(axis=0)) / np.sqrt(nodes.var(axis=0).mean()))

    def links(self, lat: Floats, lon: Floats) -> tuple[Indices, Floats]:
        """The nearest nodes `[place, link]`, and the place's way east, north and in all from each, in spacings."""
        places = unit_vectors(lat, lon)
        chords, nodes = self._tree.query(places, LINKS)
        sideways = np.einsum("plij,pj->pli", self.frames[nodes, 1:], places)
        edges = np.concatenate([sideways, 2 * np.arcsin(np.minimum(chords / 2, 1))[..., None]], axis=-1)
        return nodes, edges / np.radians(self.spacing)
