"""An instrument's encoder and decoder: graph attention between its reports and the latent nodes."""

from typing import cast

import torch
from torch import Tensor, nn

from wxlens_graphdop.architecture import Architecture
from wxlens_graphdop.mesh import EDGE_FEATURES, LINKS
from wxlens_graphdop.processor import Residual, blockwise
from wxlens_graphdop.reports import FEATURES, HEIGHT, VIEW, Graph

BLOCK = 2**14
"""Reports at a time."""
LOGIT_LIMIT = 15.0


class Metadata(nn.Linear):
    """Embeds what is known of a report beside its values."""

    def __init__(self, width: int) -> None:
        super().__init__(FEATURES + EDGE_FEATURES, width)
        # So a feature that the training data lacked has no effect when later data has it.
        with torch.no_grad():
            self.weight[:, HEIGHT] = self.weight[:, VIEW] = 0

    def embed(self, graph: Graph) -> Tensor:
        return self.forward(torch.cat([graph.features, 4 * graph.edges[:, 0]], dim=1))


class Encoder(nn.Module):
    """Each node attends to the reports that are nearest to it."""

    def __init__(self, types: int, sizes: Architecture) -> None:
        super().__init__()
        width, self.heads = sizes.width, sizes.heads
        self.metadata, self.values = Metadata(width), nn.Linear(types, width, bias=False)
        self.absent = nn.Parameter(torch.zeros(types, width))
        self.node, self.mlp = nn.Linear(sizes.node_features, 2 * width), Residual(width, 2)
        self.key, self.merge = nn.Linear(width, width), nn.Linear(width, sizes.features, bias=False)
        # The heads begin on different parts of the window, so that tendencies survive the averaging.
        self.moment = nn.Parameter(torch.arange(1, self.heads + 1) / self.heads)

    def forward(self, graph: Graph, values: Tensor, nodes: Tensor) -> Tensor:
        """What the values `[report, type]` add to the latent state of `nodes`, which are `[node, node_features]`."""
        call, of_nodes = blockwise(2 * len(values) * self.key.in_features), self.node(nodes)
        blocks = zip(graph.blocks(BLOCK), values.split(BLOCK), strict=True)
        sums = call(self._sums, *next(blocks), of_nodes)
        for block in blocks:
            sums = sums + call(self._sums, *block, of_nodes)
        messages, weights = sums[..., :-1], sums[..., -1:]
        return cast(Tensor, self.merge((messages / torch.where(weights > 0, weights, 1)).flatten(1)))

    def _sums(self, graph: Graph, values: Tensor, of_nodes: Tensor) -> Tensor:
        """`[node, head, feature + 1]`: the softmax's numerator and denominator. Bounded logits let blocks add up."""
        absent, nearest = values.isnan(), graph.nodes[:, 0]
        place, queries = of_nodes.index_select(0, nearest).chunk(2, dim=1)
        embedded = self.values(values.masked_fill(absent, 0)) + absent.to(values.dtype) @ self.absent
        messages = self.mlp(embedded + self.metadata.embed(graph) + place)
        logits = (queries * self.key(messages)).unflatten(1, (self.heads, -1)).mean(dim=2)
        logits = logits - 48 * (graph.phase - self.moment) ** 2
        weights = (LOGIT_LIMIT * (logits / LOGIT_LIMIT).tanh()).exp() * ~absent.all(dim=1, keepdim=True)
        weighted = torch.cat([messages.unflatten(1, (self.heads, -1)) * weights[..., None], weights[..., None]], dim=2)
        return weighted.new_zeros(len(of_nodes), *weighted.shape[1:]).index_add(0, nearest, weighted)


class Decoder(nn.Module):
    """Each target, described by its metadata alone, attends to its nearest nodes."""

    def __init__(self, types: int, sizes: Architecture) -> None:
        super().__init__()
        width, self.heads = sizes.width, sizes.heads
        self.metadata, self.query = Metadata(width), nn.Linear(width, width)
        self.key_value, self.edge = nn.Linear(sizes.features, 2 * width), nn.Linear(EDGE_FEATURES, width)
        self.log_nearness = nn.Parameter(torch.linspace(2, 0, self.heads))
        self.mlp = nn.Sequential(Residual(width, 2), Residual(width, 2))
        self.output = nn.Linear(width, 2 * types)

    def forward(self, graph: Graph, latent: Tensor) -> Tensor:
        """`[report, type]` from `[node, feature]`. Only the nodes that are read cost anything."""
        read, renumbered = graph.nodes.unique(return_inverse=True)
        memory = self.key_value(latent.index_select(0, read))
        call = blockwise(len(renumbered) * LINKS * memory.shape[1])
        return torch.cat([call(self._read, block, memory) for block in graph._replace(nodes=renumbered).blocks(BLOCK)])

    def _read(self, graph: Graph, memory: Tensor) -> Tensor:
        target, by_head = self.metadata.embed(graph), (self.heads, -1)
        keys, values = memory.index_select(0, graph.nodes.flatten()).unflatten(0, graph.nodes.shape).chunk(2, dim=2)
        logits = (self.query(target)[:, None] * keys).unflatten(2, by_head).mean(dim=3)
        weights = (logits - self.log_nearness.exp() * graph.edges[..., 2:]).softmax(dim=1)
        attended = (weights[..., None] * (values + self.edge(graph.edges)).unflatten(2, by_head)).sum(dim=1)
        level, trend = self.output(self.mlp(target + attended.flatten(1))).chunk(2, dim=1)
        return cast(Tensor, level + (graph.phase - 0.5) * trend)
