"""The operator. No field with all its channels ever exists on the full grid: there it works in strips."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from wxlens.data import InputError, Seconds
from wxlens.modelling import Layout, Network
from wxlens_sfno.clock import CLOCK, clock_fields
from wxlens_sfno.layers import Filter, Mlp, Norm, Pointwise, joined, piece_length, pointwise
from wxlens_sfno.sphere import Sphere, require_global

_LEAST_INNER_POINTS = 2


class Block(nn.Module):
    """The first block has no skips, and the last has no MLP either."""

    def __init__(self, filter: Filter, width: int, hidden: int, first: bool, last: bool) -> None:
        super().__init__()
        self.norm0, self.filter, self.norm1 = Norm(width), filter, Norm(width)
        if not (first or last):
            self.inner_skip = Pointwise(width, width)
        if not last:
            self.mlp = Mlp(width, hidden, width, last_bias=True)

    def mixed(self, filtered: Tensor) -> Tensor:
        fields = self.norm1(filtered)
        rows = piece_length(self.mlp.first.out_features * fields.shape[3], fields.device)
        return joined((self.mlp(strip).to(fields.dtype) for strip in fields.split(rows, 2)), 2, fields.shape[2])

    def forward(self, fields: Tensor, sphere: Sphere) -> Tensor:
        coefficients = self.filter(sphere.analyse(sphere.waves(self.norm0(fields))))
        return fields + self.mixed(sphere.fields(sphere.synthesise(coefficients)) + self.inner_skip(fields))


class SphericalOperator(Network):
    """The arguments are the plugin's options."""

    def __init__(
        self,
        layout: Layout,
        *,
        scale_factor: int,
        width: int,
        hidden: int,
        blocks: int,
        spectral_layers: int,
        increment: bool,
        clock: bool,
        mode_gains: bool,
    ) -> None:
        super().__init__(layout)
        lat, lon = np.array(layout.lat), np.array(layout.lon)
        require_global(lat, lon)
        degrees, columns = len(lat) // scale_factor, len(lon) // scale_factor
        if min(degrees, columns) < _LEAST_INNER_POINTS:
            raise InputError(
                f"`scale_factor: {scale_factor}` leaves too little of a grid of {len(lat)} x {len(lon)}. Lower it."
            )
        orders = min(degrees, columns // 2 + 1)
        gaussian = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(degrees)[0]))[::-1]
        self.outer, self.inner = Sphere(lat, len(lon), degrees, orders), Sphere(gaussian, columns, degrees, orders)
        self.increment = increment
        self.forcings: Mapping[str, str] = CLOCK if clock else {}

        features = layout.frames * len(layout.inputs) + len(self.forcings) + len(layout.statics)
        self.encoder = Mlp(features, width, width)
        # NumPy's zeros take no memory until they are written, and a checkpoint's gigabyte replaces these.
        self.position = nn.Parameter(torch.from_numpy(np.zeros((1, width, len(lat), len(lon)), np.float32)))
        filters = [Filter(width, hidden, spectral_layers, degrees, orders, mode_gains) for _ in range(blocks)]
        self.blocks = nn.ModuleList(
            Block(filter, width, hidden, first=at == 0, last=at == blocks - 1) for at, filter in enumerate(filters)
        )
        self.decoder = Mlp(width + features, width, len(layout.outputs))

    def forcings_at(self, times: Seconds) -> Tensor:
        if not self.forcings:
            return super().forcings_at(times)
        return torch.from_numpy(clock_fields(times, np.array(self.layout.lat), np.array(self.layout.lon)))

    def bytes_per_member(self) -> int:
        _, width, rows, columns = self.position.shape
        orders, degrees, _ = self.outer.analysis.shape
        fields = (self.layout.frames * len(self.layout.inputs) + len(self.layout.outputs)) * rows * columns
        return 4 * (fields + width * orders * (2 * rows + 24 * degrees))

    def forward(self, frames: Tensor, forcings: Tensor, statics: Tensor) -> Tensor:
        first, *middle, last = (block for block in self.blocks if isinstance(block, Block))
        inner, outer = self.inner, self.outer

        coefficients = first.norm0.of_coefficients(outer, *self._encoded(self._strips(frames, forcings, statics)))
        fields = first.mixed(inner.fields(inner.synthesise(first.filter(coefficients))))
        for block in middle:
            fields = block(fields, inner)
        coefficients = last.filter(inner.analyse(inner.waves(last.norm0(fields))))
        anomalies = outer.shifted(coefficients, -outer.mean(coefficients))
        coefficients = last.norm1.of_coefficients(outer, anomalies, outer.mean_square(anomalies))
        outputs = self._decoded(coefficients, self._strips(frames, forcings, statics))

        if not self.increment:
            return outputs
        fed_back = [self.layout.outputs.index(name) for name in self.layout.inputs]
        return outputs.index_add(1, torch.tensor(fed_back, device=frames.device), frames[:, -1])

    @property
    def _strip_rows(self) -> int:
        return piece_length(self.position[0, :, 0].numel(), self.position.device)

    def _strips(self, frames: Tensor, forcings: Tensor, statics: Tensor) -> Iterator[Tensor]:
        """The standardised inputs, as `[batch, feature, lat, lon]`."""
        layout = self.layout
        names = layout.inputs * layout.frames + layout.statics
        mean, std = (self.moments(names, which).to(frames) for which in ("mean", "std"))
        parts = (frames.flatten(1, 2), statics.expand(len(frames), -1, -1), forcings[:, -1])
        # Unlike that of each slice, the gradient of a split takes the whole array's room only once.
        strips = (part.split(self._strip_rows * len(layout.lon), 2) for part in parts)
        for *physical, clock in zip(*strips, strict=True):
            yield torch.cat([(torch.cat(physical, 1) - mean) / std, clock], 1).unflatten(2, (-1, len(layout.lon)))

    def _encoded(self, strips: Iterator[Tensor]) -> tuple[Tensor, Tensor]:
        """The coefficients of the embedded inputs less their mean, and their variance."""
        variances = []

        def embedded(strip: Tensor, position: Tensor) -> Tensor:
            fields = position + self.encoder(strip)
            variances.append((fields - fields.mean(3, keepdim=True)).square().mean(3))
            return self.outer.waves(fields)

        waves = joined(map(embedded, strips, self.position.split(self._strip_rows, 2)), 1, len(self.layout.lat))
        between_circles, mean = torch.var_mean(waves[0, :, 0], 0, correction=0)
        variance = between_circles + torch.cat(variances, 2).mean(2)
        return self.outer.shifted(self.outer.analyse(waves), -mean), variance

    def _decoded(self, coefficients: Tensor, strips: Iterator[Tensor]) -> Tensor:
        """`[batch, output, point]` in physical units. With `increment`, the inputs among them are changes."""
        layout, width, first = self.layout, coefficients.shape[-1], self.decoder.first
        mean, std, step_std = (self.moments(layout.outputs, which) for which in ("mean", "std", "step_std"))
        changes = torch.tensor([[self.increment and name in layout.inputs] for name in layout.outputs])
        offset, scale = mean.where(~changes, 0).to(coefficients), std.where(~changes, step_std).to(coefficients)
        # Mixing channels commutes with the synthesis, and there are far fewer coefficients than points.
        mixed = (coefficients @ first.weight[:, :width].T).to(coefficients.dtype)
        waves = self.outer.synthesise(self.outer.shifted(mixed, first.bias))

        def decoded(strip: Tensor, waves: Tensor) -> Tensor:
            hidden = pointwise(first.weight[:, width:], strip, self.outer.fields(waves).flatten(2))
            return torch.addcmul(offset, scale, self.decoder.second(gelu(hidden)).flatten(2).to(scale.dtype))

        return joined(map(decoded, strips, waves.split(self._strip_rows, 1)), 2, len(layout.lat) * len(layout.lon))
