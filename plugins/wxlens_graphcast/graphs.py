"""The three graphs: from the grid to the mesh, within the mesh, and back to the grid."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.spatial import cKDTree

from wxlens.data import Indices
from wxlens_graphcast.mesh import Mesh, Places, Singles

EDGE_FEATURES, NODE_FEATURES = 4, 3


@dataclass(frozen=True)
class Blueprint:
    """All that decides a graph."""

    lat: tuple[float, ...]
    lon: tuple[float, ...]
    mesh_size: int
    radius: float
    decoder_edge_scale: float | None

    @property
    def points(self) -> int:
        return len(self.lat) * len(self.lon)

    @property
    def mesh_nodes(self) -> int:
        return 2 + (10 << 2 * self.mesh_size)


@dataclass(frozen=True, eq=False)
class Edges:
    senders: Indices
    receivers: Indices
    features: Singles
    """`[edge, 4]`: the length, and the way to the sender along the receiver's up, east and north."""


@dataclass(frozen=True, eq=False)
class Graph:
    grid_node_features: Singles
    mesh_node_features: Singles
    grid2mesh: Edges
    mesh: Edges
    mesh2grid: Edges


def build_graph(blueprint: Blueprint) -> Graph:
    mesh, grid = Mesh(blueprint.mesh_size), Places.of_grid(blueprint.lat, blueprint.lon)
    nodes, positions, points = mesh.places(), grid.positions(), np.arange(blueprint.points)
    near = cKDTree(mesh.vertices).query_ball_point(positions, mesh.longest_edge() * blueprint.radius)
    senders, receivers = points.repeat(list(map(len, near))), np.fromiter(chain.from_iterable(near), np.intp)
    corners = mesh.faces[mesh.nearest_faces(positions)]
    return Graph(
        grid.features(),
        nodes.features(),
        _edges(grid, nodes, senders, receivers),
        _edges(nodes, nodes, *mesh.edges()),
        _edges(nodes, grid, corners.ravel(), points.repeat(3), blueprint.decoder_edge_scale),
    )


def _edges(source: Places, target: Places, senders: Indices, receivers: Indices, scale: float | None = None) -> Edges:
    x, y, z = (source.positions()[senders] - target.positions()[receivers]).T
    colatitude, longitude = target.colatitude[receivers], target.longitude[receivers]
    outward, east = x * np.cos(longitude) + y * np.sin(longitude), y * np.cos(longitude) - x * np.sin(longitude)
    up = outward * np.sin(colatitude) + z * np.cos(colatitude)
    north = z * np.sin(colatitude) - outward * np.cos(colatitude)
    length = np.sqrt(x * x + y * y + z * z)
    return Edges(senders, receivers, np.stack([length, up, east, north], 1) / (scale or length.max()))
