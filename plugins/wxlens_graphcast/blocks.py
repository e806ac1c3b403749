"""Cutting a graph into blocks that fit the processor's cache."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from wxlens.data import Indices
from wxlens_graphcast.graphs import Edges, Graph

_CACHED_VALUES = 1 << 19
_FEWEST_ROWS = 8192
"""With fewer, a matrix product spends too much of its time on arranging the weights."""
_GPU_FACTOR = 32


@dataclass(frozen=True)
class Block:
    """A run of nodes with all their edges. These are the grid points, where a graph has any, or else the receivers."""

    nodes: slice
    edges: slice
    near: Tensor
    """Each edge's end within the block, counted from the block's first node."""
    far: Tensor
    """Each edge's other end, which is always a mesh node."""


@dataclass(frozen=True)
class Blocks:
    each: list[Block]
    features: Tensor
    """`[edge, 1, feature]`, in the blocks' order."""

    def split(self, values: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
        """Each block's nodes. Unlike slices, these cost the backward pass one array for all."""
        return values.split([block.nodes.stop - block.nodes.start for block in self.each], dim)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class BlockedGraph:
    grid_features: Tensor
    """`[feature, point]`."""
    mesh_features: Tensor
    """`[node, 1, feature]`."""
    grid2mesh: Blocks
    mesh: Blocks
    mesh2grid: Blocks
    """On the same runs of points as `grid2mesh`."""


def blocked(graph: Graph, members: int, width: int, device: torch.device) -> BlockedGraph:
    rows = max(_CACHED_VALUES // width, _FEWEST_ROWS) * (1 if device.type == "cpu" else _GPU_FACTOR)
    return _blocked(graph, -(-rows // members), device)


@lru_cache(maxsize=4)
def _blocked(graph: Graph, edges_per_block: int, device: torch.device) -> BlockedGraph:
    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)

    def cuts(ends: Indices, nodes: int) -> Indices:
        """Runs of nodes with about equally many edges."""
        shares = np.array_split(np.sort(ends), -(-len(ends) // edges_per_block))
        return np.unique([0, *(share[0] for share in shares[1:]), nodes])

    def blocks(edges: Edges, near: Indices, far: Indices, cuts: Indices) -> Blocks:
        order = np.argsort(near, kind="stable")
        near, far = near[order], far[order]
        each = []
        for first, last in pairwise(cuts.tolist()):
            own = slice(*np.searchsorted(near, (first, last)).tolist())
            each.append(Block(slice(first, last), own, tensor(near[own] - first), tensor(far[own])))
        return Blocks(each, tensor(edges.features[order, None]))

    up, across, down = graph.grid2mesh, graph.mesh, graph.mesh2grid
    grid_cuts = cuts(down.receivers, len(graph.grid_node_features))
    mesh_cuts = cuts(across.receivers, len(graph.mesh_node_features))
    # What is made in inference mode could never take part in a gradient.
    with torch.inference_mode(False):
        return BlockedGraph(
            tensor(graph.grid_node_features.T),
            tensor(graph.mesh_node_features[:, None]),
            blocks(up, up.senders, up.receivers, grid_cuts),
            blocks(across, across.receivers, across.senders, mesh_cuts),
            blocks(down, down.receivers, down.senders, grid_cuts),
        )
