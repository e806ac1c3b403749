"""The operator's layers. Those on a grid take `[batch, channel, ...]`; `sphere` describes the coefficients."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, group_norm

from wxlens_sfno.sphere import Sphere

_EPSILON = 1e-6
_GAIN_TERMS = 6
_CPU_PIECE, _GPU_PIECE = 1 << 20, 1 << 26


def piece_length(values_each: int, device: torch.device) -> int:
    """How many rows to take at once. On a CPU, pieces that stay in its cache are much faster than whole arrays."""
    return max(1, (_CPU_PIECE if device.type == "cpu" else _GPU_PIECE) // values_each)


def joined(pieces: Iterator[Tensor], dim: int, length: int) -> Tensor:
    """As `torch.cat`, but without gradients the pieces are never all in memory beside the whole."""
    first = next(pieces)
    if first.requires_grad:
        return torch.cat([first, *pieces], dim)
    whole, filled = first.new_empty(*first.shape[:dim], length, *first.shape[dim + 1 :]), 0
    for piece in chain([first], pieces):
        whole.narrow(dim, filled, piece.shape[dim]).copy_(piece)
        filled += piece.shape[dim]
    return whole


def pointwise(weight: Tensor, fields: Tensor, offset: Tensor | None = None) -> Tensor:
    """`offset + weight @ fields` at every point."""
    weights, columns = weight.expand(len(fields), -1, -1), fields.flatten(2)
    product = torch.bmm(weights, columns) if offset is None else torch.baddbmm(offset, weights, columns)
    return product.view(*product.shape[:2], *fields.shape[2:])


class Pointwise(nn.Linear):
    def forward(self, fields: Tensor) -> Tensor:
        return pointwise(self.weight, fields, None if self.bias is None else self.bias[:, None])


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, last_bias: bool = False) -> None:
        super().__init__()
        self.first, self.second = Pointwise(inputs, hidden), Pointwise(hidden, outputs, last_bias)

    def forward(self, fields: Tensor) -> Tensor:
        return self.second.forward(gelu(self.first(fields)))


class Norm(nn.Module):
    """Standardises each sample and channel over its points, without area weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, fields: Tensor) -> Tensor:
        return group_norm(fields.to(self.weight.dtype), len(self.weight), self.weight, self.bias, _EPSILON)

    def of_coefficients(self, sphere: Sphere, anomalies: Tensor, variance: Tensor) -> Tensor:
        """The same on the coefficients of fields whose mean is zero."""
        return sphere.shifted(anomalies * (self.weight * torch.rsqrt(variance + _EPSILON)), self.bias)


class Filter(nn.Module):
    """One complex network that every coefficient's channels pass through. Weights are `[in, out, part]`."""

    modes: Tensor
    terms: Tensor

    def __init__(self, width: int, hidden: int, layers: int, degrees: int, orders: int, gains: bool) -> None:
        super().__init__()
        sizes = [width, *[hidden] * layers, width]
        *inner, self.last = (
            nn.Parameter(torch.randn(inputs, outputs, 2) / math.sqrt(2 * inputs)) for inputs, outputs in pairwise(sizes)
        )
        self.hidden = nn.ParameterList(inner)
        # Nearly half the table has an order above its degree, and so no harmonic.
        order, degree = np.triu_indices(orders, m=degrees)
        self.register_buffer("modes", torch.from_numpy(order * degrees + degree), persistent=False)
        self.gains = nn.Parameter(torch.randn(2 * _GAIN_TERMS, width, 2) / _GAIN_TERMS) if gains else None
        if gains:
            # Smooth in the degree, and linear in the order, as a derivative along the longitudes is.
            by_degree = np.sin(np.outer(degree / degrees, np.pi * (np.arange(_GAIN_TERMS) + 0.5)))
            terms = np.hstack([by_degree, by_degree * (order / np.maximum(degree, 1))[:, None]])
            self.register_buffer("terms", torch.from_numpy(terms.astype(np.float32)), persistent=False)

    def forward(self, coefficients: Tensor) -> Tensor:
        table = coefficients.flatten(0, 1)
        modes = table.index_select(0, self.modes)
        if self.gains is not None:
            modes = self._amplified(modes, self.gains)
        *hidden, last = (_factors(weight) for weight in (*self.hidden, self.last))

        def filtered(piece: Tensor) -> Tensor:
            real, imaginary = (part.flatten(0, 1) for part in piece.unbind(1))
            for factors in hidden:
                real, imaginary = _product(real, imaginary, *factors)
                real = real.relu()
            parts = _product(real, imaginary, *last)
            return torch.stack([part.unflatten(0, (len(piece), -1)) for part in parts], 1).to(table.dtype)

        pieces = map(filtered, modes.split(piece_length(4 * len(self.last), modes.device)))
        return torch.zeros_like(table).index_copy_(0, self.modes, joined(pieces, 0, len(modes))).view_as(coefficients)

    def _amplified(self, modes: Tensor, gains: Tensor) -> Tensor:
        real, imaginary = modes.unbind(1)
        along, across = ((self.terms @ part)[:, None] for part in gains.unbind(2))
        return torch.stack([real * along - imaginary * across, real * across + imaginary * along], 1)


def _factors(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    real, imaginary = weight.unbind(2)
    return real.contiguous(), -real - imaginary, imaginary - real


def _product(
    real: Tensor, imaginary: Tensor, shared: Tensor, for_real: Tensor, for_imaginary: Tensor
) -> tuple[Tensor, Tensor]:
    """A complex matrix product from three real ones, as Gauss found."""
    both = (real + imaginary) @ shared
    return torch.addmm(both, imaginary, for_real), torch.addmm(both, real, for_imaginary)
