"""GraphCast's building block. Values are `[node or edge, batch, channel]`, so that a gather moves whole rows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDE = 128


class Perceptron(nn.Module):
    """Linear layers with SiLU between them, then a layer norm unless it has `outputs`.

    The first layer has a matrix for each of the inputs that the paper concatenates. So a node's share of a message is
    worked out once, instead of once for each of its edges.
    """

    def __init__(self, inputs: Sequence[int], width: int, hidden_layers: int, outputs: int | None = None) -> None:
        super().__init__()
        sizes = [width] * hidden_layers + [outputs or width]
        self.first = nn.ParameterList(_random(width, size, sum(inputs)) for size in inputs)
        self.later = nn.ParameterList(_random(size, width, width) for size in sizes[1:])
        self.biases = nn.ParameterList(torch.zeros(size) for size in sizes)
        self.norm = nn.Identity() if outputs else nn.LayerNorm(width)

    def forward(self, *inputs: Tensor) -> Tensor:
        hidden = self.share(len(inputs) - 1, inputs[-1])
        for number, values in enumerate(inputs[:-1]):
            hidden = plus(hidden, self.share(number, values))
        return self.finish(hidden)

    def share(self, number: int, values: Tensor) -> Tensor:
        """What one input adds to the first layer. The last input's includes the bias."""
        return _linear(values, self.first[number], self.biases[0] if number == len(self.first) - 1 else None)

    def finish(self, hidden: Tensor) -> Tensor:
        """From the sum of the shares, which it overwrites. The result has the weights' precision, even in autocast."""
        for number, weight in enumerate(self.later, 1):
            hidden = _linear(functional.silu(hidden, inplace=not hidden.requires_grad), weight, self.biases[number])
        result: Tensor = self.norm(hidden.to(self.biases[0].dtype))
        return result


def plus(fresh: Tensor, other: Tensor) -> Tensor:
    """Written over `fresh`, which is still in the cache, unless a gradient may need it."""
    alike = fresh.shape == other.shape and fresh.dtype == other.dtype
    return fresh.add_(other) if alike and not (fresh.requires_grad or other.requires_grad) else fresh + other


def _linear(values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not values.is_cpu or min(weight.shape) < _WIDE or not values.numel():
        return functional.linear(values, weight, bias)
    # As a 1 x 1 convolution the product goes to oneDNN, which on AMD processors is a fifth faster than MKL. The
    # dilation changes no value, but without it PyTorch passes oneDNN over when it has a single thread.
    image = values.reshape(1, 1, -1, values.shape[-1]).permute(0, 3, 1, 2)
    product = functional.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return product.permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


def _random(rows: int, columns: int, fan_in: int) -> Tensor:
    """Weights that keep the variance of their inputs."""
    limit = (3 / fan_in) ** 0.5
    return torch.empty(rows, columns).uniform_(-limit, limit)
