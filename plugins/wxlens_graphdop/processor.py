"""The processor: a transformer in which each node attends to those within a window of it along the rows."""

import math
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

from wxlens.modelling import recomputed
from wxlens_graphdop.architecture import Architecture

MOST_KEPT = 2**25
"""The most numbers in one activation for which the backward pass keeps all of a stage. Past it, blocks run again."""
QUERIES = 128
"""Nodes that attend at a time. Their weights then fit in the cache, and few of them are masked."""
FALLOFF = 3.0
"""The power of the squared distance by which attention falls, far from where a head looks."""


def blockwise(size: int) -> Callable[..., Tensor]:
    """The way to call each block of a stage whose largest activation has `size` numbers."""
    return recomputed if size > MOST_KEPT else _directly


def _directly(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    return function(*arguments)


class Residual(nn.Sequential):
    """A pre-norm MLP, added to its input."""

    def __init__(self, features: int, ratio: int) -> None:
        super().__init__(
            nn.LayerNorm(features),
            nn.Linear(features, ratio * features),
            nn.GELU(),
            nn.Linear(ratio * features, features),
        )

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)  # type: ignore[no-any-return, no-untyped-call]


class Layer(nn.Module):
    """Attention is written out, because PyTorch's fused kernels have no forward-mode or second derivatives."""

    def __init__(self, sizes: Architecture, spacing: float, number: int) -> None:
        super().__init__()
        features, self.heads, self.window, self.spacing = sizes.features, sizes.heads, sizes.window, spacing
        self.norm = nn.LayerNorm(features)
        self.query, self.key_value = nn.Linear(features, features), nn.Linear(features, 2 * features)
        self.merge, self.mlp = nn.Linear(features, features), Residual(features, sizes.mlp_ratio)
        # The heads begin by looking to all sides alike, so that gradients of a field are there to be learned from.
        bearings = 2 * math.pi * (torch.arange(sizes.heads) + number / 2) / sizes.heads
        self.aim = nn.Parameter(torch.stack([bearings.cos(), bearings.sin()], dim=1) / 4)
        self.log_breadth = nn.Parameter(torch.zeros(sizes.heads))

    def forward(self, latent: Tensor, frames: Tensor) -> Tensor:
        """`[batch, node, feature]`. A block of `window` nodes needs only itself and the two beside it."""
        batch, nodes, _ = latent.shape
        size = nodes if nodes <= 2 * self.window else self.window
        call = blockwise(batch * self.heads * nodes * min(3 * size, nodes))
        blocks = latent.split(size, dim=1)
        memories = [call(self._remember, block) for block in blocks]
        updated = [
            call(self._update, block, frames, at * size, max(at - 1, 0) * size, *memories[max(at - 1, 0) : at + 2])
            for at, block in enumerate(blocks)
        ]
        return torch.cat(updated, dim=1)

    def _remember(self, block: Tensor) -> Tensor:
        """Keys and values, `[batch, 2 * head, node, feature]`."""
        return cast(Tensor, self.key_value(self.norm(block)).unflatten(2, (2 * self.heads, -1)).transpose(1, 2))

    def _update(self, block: Tensor, frames: Tensor, first: int, first_seen: int, *memories: Tensor) -> Tensor:
        keys, values = torch.cat(memories, dim=2).chunk(2, dim=1)
        queries = self.query(self.norm(block)).unflatten(2, (self.heads, -1)).transpose(1, 2)
        attended = []
        for at, some in enumerate((queries * queries.shape[-1] ** -0.5).split(QUERIES, dim=2)):
            seeing = slice(first + at * QUERIES, first + at * QUERIES + some.shape[2])
            low = max(seeing.start - self.window - first_seen, 0)
            high = min(seeing.stop + self.window - first_seen, keys.shape[2])
            bias = self._banded(frames, seeing, slice(first_seen + low, first_seen + high))
            attended.append((some @ keys[:, :, low:high].mT + bias).softmax(dim=-1) @ values[:, :, low:high])
        return cast(Tensor, self.mlp(block + self.merge(torch.cat(attended, dim=2).transpose(1, 2).flatten(2))))

    def _banded(self, frames: Tensor, seeing: slice, seen: slice) -> Tensor:
        rows, columns = (torch.arange(each.start, each.stop, device=frames.device) for each in (seeing, seen))
        outside = torch.where((rows[:, None] - columns).abs() > self.window, -torch.inf, 0.0)
        return self.bias(frames[seeing], frames[seen, 0]) + outside

    def bias(self, frames: Tensor, places: Tensor) -> Tensor:
        """`[head, seeing, seen]`: each head prefers the nodes around a point at a learned offset."""
        with torch.autocast(frames.device.type, enabled=False):
            offsets = torch.einsum("hd,ndx->hnx", 8 * self.spacing * self.aim, frames[:, 1:])
            points = nn.functional.normalize(frames[:, 0] + offsets, dim=-1)
            sharpness = 2 / (3 * self.spacing * self.log_breadth.exp()[:, None, None]) ** 2
            return -FALLOFF * (1 + sharpness - (sharpness * points) @ places.T).log()
