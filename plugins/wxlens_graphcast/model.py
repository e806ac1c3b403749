"""The plugin: its options, and the published checkpoints."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast
from urllib.parse import quote

from pydantic import Field

from wxlens.data import InputError, LocalPath
from wxlens.modelling import Layout, NetworkModel, Published

if TYPE_CHECKING:
    from wxlens_graphcast.network import GraphCastNetwork

_BUCKET = "https://storage.googleapis.com/dm_graphcast/graphcast"
STATISTICS = {"mean": "mean_by_level.nc", "std": "stddev_by_level.nc", "step_std": "diffs_stddev_by_level.nc"}
_POINTS_PER_MESH_NODE = 5


def _published(title: str, resolution: float, levels: int, mesh: int, rain: str = "input and output") -> Published:
    file = f"{title} - resolution {resolution} - pressure levels {levels} - mesh 2to{mesh} - precipitation {rain}.npz"
    paths = [f"params/{file}", *(f"stats/{name}" for name in STATISTICS.values())]
    licence = "CC BY 4.0, by Google DeepMind. The files may still quote the earlier CC BY-NC-SA 4.0."
    return Published({path: f"{_BUCKET}/{quote(path)}" for path in paths}, licence)


class GraphCast(NetworkModel):
    """GraphCast (Lam et al. 2023). The sizes are for training a new one; a checkpoint brings its own."""

    name = "graphcast"
    frames = 2
    published: ClassVar[Mapping[str, Published]] = {
        "small": _published("GraphCast_small - ERA5 1979-2015", 1.0, 13, 5),
        "operational": _published("GraphCast_operational - ERA5-HRES 1979-2021", 0.25, 13, 6, "output only"),
        "full": _published("GraphCast - ERA5 1979-2017", 0.25, 37, 6),
    }

    latent_size: int = Field(32, ge=2, le=4096)
    """The width of every layer."""
    mesh_size: int | None = Field(None, ge=0, le=7)
    """How often the icosahedron is refined. By default for about five grid points to a node, and 6 at most."""
    steps: int = Field(3, ge=1, le=64)
    """Rounds of messages on the mesh."""
    hidden_layers: int = Field(1, ge=1, le=8)
    """In each perceptron."""
    radius: float = Field(0.6, ge=0.5, le=2)
    """How far a grid point sends to the mesh, in longest edges of the finest mesh."""
    decoder_edge_scale: float | None = Field(None, gt=0)
    """What the features of edges from mesh to grid are divided by. By default the longest of them."""
    graph: LocalPath | None = None
    """An .npz file of edges, to use instead of those that wxlens builds."""

    def architecture(self) -> dict[str, Any]:
        # A path means nothing on the next machine, so checkpoints do not store it.
        return {key: value for key, value in super().architecture().items() if key != "graph"}

    def create(self, layout: Layout) -> "GraphCastNetwork":
        from wxlens_graphcast.graphs import Blueprint
        from wxlens_graphcast.network import GraphCastNetwork

        mesh_size = self.mesh_size
        if mesh_size is None:
            nodes = len(layout.lat) * len(layout.lon) / _POINTS_PER_MESH_NODE
            mesh_size = next((size for size in range(6) if nodes < 20 * 4**size), 6)
        blueprint = Blueprint(layout.lat, layout.lon, mesh_size, self.radius, self.decoder_edge_scale)
        network = GraphCastNetwork(layout, blueprint, self.latent_size, self.steps, self.hidden_layers)
        network.architecture = self.architecture() | {"mesh_size": mesh_size}
        return self._with_graph(network)

    def restore(self, settings: Mapping[str, Any]) -> "GraphCastNetwork":
        return self._with_graph(cast("GraphCastNetwork", super().restore(settings)))

    def load(self, path: Path) -> "GraphCastNetwork":
        from wxlens_graphcast.checkpoint import read_network

        network = read_network(path)
        for key, value in (network.architecture or {}).items():
            if key in self.model_fields_set and getattr(self, key) != value:
                raise InputError(f"{path} has `{key}: {value}`, not {getattr(self, key)}. Leave the option out.")
        return self._with_graph(network)

    def _with_graph(self, network: "GraphCastNetwork") -> "GraphCastNetwork":
        from wxlens_graphcast.graph_files import supplied_graph

        if self.graph is not None:
            network.graph = supplied_graph(self.graph, network.blueprint)
        return network
