"""Graphs on disk: in the cache, or supplied by the user. Networks on the same graph share one copy."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError, cache_folder, replacing
from wxlens_graphcast.archives import Arrays, read_archive
from wxlens_graphcast.graphs import EDGE_FEATURES, NODE_FEATURES, Blueprint, Edges, Graph, build_graph
from wxlens_graphcast.mesh import Places

_VERSION = 1
"""Raise it when graphs are built differently, so that the cached ones are passed over."""


@lru_cache(maxsize=4)
def own_graph(blueprint: Blueprint) -> Graph:
    digest = hashlib.sha256(repr((_VERSION, blueprint)).encode()).hexdigest()[:24]
    path = cache_folder("graphcast") / f"{digest}.npz"
    with suppress(InputError):
        return _read(path, blueprint)
    graph = build_graph(blueprint)
    # A cache that cannot be written costs only time.
    with suppress(OSError), replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **_arrays(graph))
    return graph


def supplied_graph(path: Path, blueprint: Blueprint) -> Graph:
    return _supplied(path.absolute(), path.stat().st_mtime_ns if path.exists() else 0, blueprint)


@lru_cache(maxsize=2)
def _supplied(path: Path, changed: int, blueprint: Blueprint) -> Graph:
    return _read(path, blueprint)


def _arrays(graph: Graph) -> Arrays:
    arrays: Arrays = {}
    for name, value in vars(graph).items():
        if isinstance(value, Edges):
            arrays[f"{name}_senders"] = value.senders.astype(np.int32)
            arrays[f"{name}_receivers"] = value.receivers.astype(np.int32)
            arrays[f"{name}_edge_features"] = value.features
        else:
            arrays[name] = value
    return arrays


def _read(path: Path, blueprint: Blueprint) -> Graph:
    arrays, points, nodes = read_archive(path), blueprint.points, blueprint.mesh_nodes

    def misfit(reason: str) -> InputError:
        return InputError(
            f"{path} is no graph for this model's {len(blueprint.lat)} x {len(blueprint.lon)} grid and mesh of "
            f"{nodes} nodes: {reason}. Leave out `graph` to have one built."
        )

    def take(name: str, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
        if name not in arrays:
            raise misfit(f"it lacks `{name}`")
        array = arrays[name]
        if array.shape != shape or not np.can_cast(array.dtype, dtype, "same_kind") or not np.isfinite(array).all():
            raise misfit(f"`{name}` must be finite {dtype.__name__} of shape {shape}")
        return array.astype(dtype, copy=False)

    def edges(name: str, sources: int, targets: int) -> Edges:
        count, ends = np.size(arrays.get(f"{name}_senders", ())), []
        for key, limit in ((f"{name}_senders", sources), (f"{name}_receivers", targets)):
            ends.append(take(key, (count,), np.intp))
            if not count or ends[-1].min() < 0 or ends[-1].max() >= limit:
                raise misfit(f"`{key}` must hold numbers from 0 to {limit - 1}")
        return Edges(ends[0], ends[1], take(f"{name}_edge_features", (count, EDGE_FEATURES), np.float32))

    grid = take("grid_node_features", (points, NODE_FEATURES), np.float32)
    if not np.allclose(grid, Places.of_grid(blueprint.lat, blueprint.lon).features(), atol=1e-4):
        raise misfit("its grid points lie elsewhere, or in another order")
    return Graph(
        grid,
        take("mesh_node_features", (nodes, NODE_FEATURES), np.float32),
        edges("grid2mesh", points, nodes),
        edges("mesh", nodes, nodes),
        edges("mesh2grid", nodes, points),
    )
