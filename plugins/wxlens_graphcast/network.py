"""GraphCast's encoder, processor and decoder, a block of the graph at a time, for forecasts and gradients alike."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from wxlens.data import Seconds
from wxlens.modelling import Layout, Network
from wxlens_graphcast.blocks import Block, BlockedGraph, Blocks, blocked
from wxlens_graphcast.forcings import MOMENTS, UNITS, forcings
from wxlens_graphcast.graph_files import own_graph
from wxlens_graphcast.graphs import EDGE_FEATURES, NODE_FEATURES, Blueprint, Graph
from wxlens_graphcast.layers import Perceptron, plus
from wxlens_graphcast.tables import Rows, Tables

RECOMPUTE_BYTES = 2 << 30
"""If a step's activations would take more, the backward pass computes each block's again."""

_EDGE, _SENDER, _RECEIVER = range(3)
_Runner = Callable[..., Any]


class Exchange(nn.Module):
    """One round of messages, each from an edge and its two nodes. A node is updated with the sum of those it gets."""

    def __init__(self, width: int, hidden_layers: int) -> None:
        super().__init__()
        self.message = Perceptron([width] * 3, width, hidden_layers)
        self.update = Perceptron([width] * 2, width, hidden_layers)

    def messages(self, block: Block, edges: Tensor, near: Tensor, far: Tensor) -> Tensor:
        """From the first layer's shares of the block's edges, of its nodes and of the whole mesh."""
        hidden = near.index_select(0, block.near)
        hidden += far.index_select(0, block.far)
        hidden += edges
        return self.message.finish(hidden)

    def receive(self, block: Block, edges: Tensor, nodes: Tensor, sent: Tensor) -> tuple[Tensor, Tensor]:
        """The block's nodes after the round, and the messages to them."""
        messages = self.messages(block, edges, self.message.share(_RECEIVER, nodes), sent)
        return plus(self.update(nodes, _add_at(torch.zeros_like(nodes), block.near, messages)), nodes), messages


class GraphCastNetwork(Network):
    forcings = UNITS
    mean: Tensor
    std: Tensor
    output_mean: Tensor
    output_std: Tensor

    def __init__(self, layout: Layout, blueprint: Blueprint, width: int, steps: int, hidden_layers: int) -> None:
        super().__init__(layout)
        self.blueprint, self.width = blueprint, width
        names = [name for name, _ in channels(layout)]
        moments = MOMENTS | layout.moments
        # A variable that is also read is forecast as its change.
        changes = [(moments[name], name in layout.inputs) for name in layout.outputs]
        for name, values in {
            "mean": [moments[name].mean for name in names],
            "std": [moments[name].std for name in names],
            "output_mean": [0.0 if change else own.mean for own, change in changes],
            "output_std": [own.step_std if change else own.std for own, change in changes],
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32)[:, None], persistent=False)

        perceptron = partial(Perceptron, width=width, hidden_layers=hidden_layers)
        self.embed_grid = perceptron([len(names) + NODE_FEATURES])
        self.embed_mesh = perceptron([NODE_FEATURES])
        self.embed_grid2mesh = perceptron([EDGE_FEATURES])
        self.embed_mesh_edges = perceptron([EDGE_FEATURES])
        self.embed_mesh2grid = perceptron([EDGE_FEATURES])
        self.encoder = Exchange(width, hidden_layers)
        self.update_grid = perceptron([width])
        self.processor = nn.ModuleList(Exchange(width, hidden_layers) for _ in range(steps))
        self.decoder = Exchange(width, hidden_layers)
        self.output = perceptron([width], outputs=len(layout.outputs))
        self._prime()

    @torch.no_grad()
    def _prime(self) -> None:
        """Starts near persistence, and sees the last step's changes, which are faint beside the fields themselves."""
        self.output.later[-1].mul_(0.01)
        inputs, frames = self.layout.inputs, self.layout.frames
        if frames > 1:
            *_, older, newest = self.embed_grid.first[0][:, : frames * len(inputs)].split(len(inputs), 1)
            level, change = torch.randn(2, *newest.shape) / (2 * len(inputs) ** 0.5)
            change *= (self.moments(inputs, "std") / self.moments(inputs, "step_std")).T
            newest += level + change
            older -= change

    @property
    def rounds(self) -> list[Exchange]:
        return cast(list[Exchange], list(self.processor))

    @cached_property
    def graph(self) -> Graph:
        return own_graph(self.blueprint)

    def forcings_at(self, times: Seconds) -> Tensor:
        return torch.from_numpy(forcings(times, self.layout.lat, self.layout.lon))

    def bytes_per_member(self) -> int:
        layout, points = self.layout, self.blueprint.points
        fields = 2 * layout.frames * len(layout.inputs) + 4 * len(layout.outputs)
        return 4 * (points * (fields + self.width) + 14 * self.blueprint.mesh_nodes * self.width)

    def forward(self, frames: Tensor, forcings: Tensor, statics: Tensor) -> Tensor:
        members, device = len(frames), frames.device
        graph = blocked(self.graph, members, self.width, device)
        tables = Tables(self, self._edge_weights(), self.graph)
        run = self._runner(graph, members)
        fields = [frames.flatten(1, 2), forcings.flatten(1, 2), statics.expand(members, -1, -1)]
        grid, mesh = self._encode(fields, graph, tables, run)
        mesh = self._process(mesh, graph.mesh, tables, run)
        outputs = self._decode(grid, mesh, graph.mesh2grid, tables, run)
        read = torch.tensor([self.layout.outputs.index(name) for name in self.layout.inputs], device=device)
        return outputs.index_add_(1, read, frames[:, -1])

    def _encode(
        self, fields: Sequence[Tensor], graph: BlockedGraph, tables: Tables, run: _Runner
    ) -> tuple[list[Tensor], Tensor]:
        """Each block's grid points, and the mesh."""
        blocks, message = graph.grid2mesh, self.encoder.message
        edges = tables.keep("grid2mesh", blocks, _edge_shares(self._embedding(self.embed_grid2mesh, blocks), message))
        mesh = self.embed_mesh(graph.mesh_features.to(self.mean.dtype))
        receivers = message.share(_RECEIVER, mesh)

        def send(block: Block, *own: Tensor) -> tuple[Tensor, Tensor]:
            where = graph.grid_features[:, block.nodes].expand(len(own[0]), -1, -1)
            inputs = torch.cat([(torch.cat(own, 1) - self.mean) / self.std, where], 1)
            points = self.embed_grid(inputs.permute(2, 0, 1).contiguous())
            messages = self.encoder.messages(block, edges(block.edges), message.share(_SENDER, points), receivers)
            return plus(self.update_grid(points), points), messages

        grid, total = [], fields[0].new_zeros(len(mesh), len(fields[0]), self.width)
        for block, *own in zip(blocks.each, *(blocks.split(field, 2) for field in fields), strict=True):
            points, messages = run(send, block, *own)
            grid.append(points)
            total = _add_at(total, block.far, messages)
        return grid, mesh + self.encoder.update(mesh, total)

    def _process(self, mesh: Tensor, blocks: Blocks, tables: Tables, run: _Runner) -> Tensor:
        first, last = self.rounds[0], self.rounds[-1]
        embedded = tables.keep("mesh", blocks, self._embedding(self.embed_mesh_edges, blocks))
        first_shares = tables.keep("first round", blocks, _edge_shares(embedded, first.message))

        def advance(exchange: Exchange, block: Block, nodes: Tensor, edges: Tensor | None, sent: Tensor) -> Any:
            shares = first_shares(block.edges) if edges is None else exchange.message.share(_EDGE, edges)
            nodes, messages = exchange.receive(block, shares, nodes, sent)
            if exchange is last:
                return nodes, None
            return nodes, plus(messages, embedded(block.edges) if edges is None else edges)

        edges: list[Tensor | None] = [None] * len(blocks.each)
        for exchange in self.rounds:
            sent, nodes = exchange.message.share(_SENDER, mesh), list(blocks.split(mesh))
            for at, block in enumerate(blocks.each):
                nodes[at], edges[at] = run(advance, exchange, block, nodes[at], edges[at], sent)
            mesh = torch.cat(nodes)
        return mesh

    def _decode(self, grid: Sequence[Tensor], mesh: Tensor, blocks: Blocks, tables: Tables, run: _Runner) -> Tensor:
        """`[batch, output, point]` in physical units, as changes where the variable is also read."""
        message = self.decoder.message
        edges = tables.keep("mesh2grid", blocks, _edge_shares(self._embedding(self.embed_mesh2grid, blocks), message))
        sent = message.share(_SENDER, mesh)

        def forecast(block: Block, points: Tensor) -> Tensor:
            points, _ = self.decoder.receive(block, edges(block.edges), points, sent)
            return torch.addcmul(self.output_mean, self.output(points).permute(1, 2, 0).contiguous(), self.output_std)

        return torch.cat([run(forecast, *pair) for pair in zip(blocks.each, grid, strict=True)], 2)

    def _embedding(self, embed: Perceptron, blocks: Blocks) -> Rows:
        return lambda edges: embed(blocks.features[edges].to(self.mean.dtype))

    def _edge_weights(self) -> list[Tensor]:
        """All that the tables are computed from."""
        embeddings = (self.embed_grid2mesh, self.embed_mesh_edges, self.embed_mesh2grid)
        shares = [exchange.message.first[_EDGE] for exchange in (self.encoder, self.rounds[0], self.decoder)]
        return shares + [weight for embed in embeddings for weight in embed.parameters()]

    def _runner(self, graph: BlockedGraph, members: int) -> _Runner:
        passes = (graph.grid2mesh, *[graph.mesh] * len(self.processor), graph.mesh2grid)
        edges = sum(len(blocks.features) for blocks in passes)
        # Each edge leaves about seven rows of four-byte values for the backward pass, with those of its nodes.
        if torch.is_grad_enabled() and 28 * edges * members * self.width > RECOMPUTE_BYTES:
            return partial(checkpoint, use_reentrant=False, preserve_rng_state=False)
        return lambda function, *arguments: function(*arguments)


def channels(layout: Layout) -> list[tuple[str, int | None]]:
    """The variable and frame of each input channel. The frame after the last is the forecast's; statics have none."""
    return [
        *((name, frame) for frame in range(layout.frames) for name in layout.inputs),
        *((name, frame) for frame in range(layout.frames + 1) for name in UNITS),
        *((name, None) for name in layout.statics),
    ]


def _edge_shares(embedded: Rows, message: Perceptron) -> Rows:
    return lambda edges: message.share(_EDGE, embedded(edges))


def _add_at(total: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """In place. `index_add_` would hold on to `values` for the backward pass."""
    return total.scatter_add_(0, rows[:, None, None].expand_as(values), values)
