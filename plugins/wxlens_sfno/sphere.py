"""Spherical harmonic transforms, in two stages so that a large grid can pass through in strips of latitude.

Fields are `[batch, channel, lat, lon]`. Their waves along the circles of latitude are `[order, lat, part, batch,
channel]` and their coefficients `[order, degree, part, batch, channel]`, where the parts are real and imaginary.
"""

import numpy as np
import torch
from torch import Tensor

from wxlens.data import Floats, InputError

_NEGLIGIBLE = 1e-20
"""Smaller entries of a table would make subnormal products, which are slow."""
_CONSTANT_HARMONIC = 1 / np.sqrt(4 * np.pi)


def legendre(sines: Floats, degrees: int, orders: int) -> Floats:
    """`[order, degree, lat]`, for orthonormal harmonics with the Condon-Shortley phase."""
    table = np.zeros((orders, degrees, len(sines)))
    table[0, 0] = _CONSTANT_HARMONIC
    for n in range(1, degrees):
        m = np.arange(min(n, orders))[:, None]
        rising = np.sqrt((4 * n**2 - 1) / (n**2 - m**2))
        falling = np.sqrt(((n - 1) ** 2 - m**2) / (4 * (n - 1) ** 2 - 1))
        table[: len(m), n] = rising * (sines * table[: len(m), n - 1] - falling * table[: len(m), n - 2])
        if n < orders:
            table[n, n] = -np.sqrt((1 + 0.5 / n) * (1 - sines**2)) * table[n - 1, n - 1]
    table[np.abs(table) < _NEGLIGIBLE] = 0
    return table


def quadrature(lat: Floats) -> Floats:
    """The weights that integrate polynomials in sin(lat) exactly: Clenshaw-Curtis', Fejér's or Gauss', by the grid."""
    integrals = np.zeros(len(lat))
    integrals[::2] = 2 / (1 - np.arange(0, len(lat), 2) ** 2)
    return np.linalg.solve(np.cos(np.outer(np.arange(len(lat)), np.radians(90 - lat))), integrals).astype(np.float64)


def require_global(lat: Floats, lon: Floats) -> None:
    steps = np.diff(np.sort(lat))
    closed = np.allclose(np.diff(lon) % 360, 360 / len(lon), rtol=0.01)
    if not (
        closed
        and len(steps)
        and np.ptp(steps) < 0.1 * steps.min()
        and max(90 - lat.max(), 90 + lat.min()) < 1.01 * steps.max()
    ):
        raise InputError(
            "The model 'sfno' needs a global grid with evenly spaced or Gaussian latitudes, but this one has "
            f"{len(lat)} x {len(lon)} points over latitudes {lat.min():g} to {lat.max():g} and longitudes "
            f"{lon[0]:g} to {lon[-1]:g}. Train it on global data, with `grid` set to a step in degrees if need be."
        )


class Sphere(torch.nn.Module):
    """The transforms on one grid. They keep their tables' precision under autocast."""

    analysis: Tensor
    synthesis: Tensor
    shares: Tensor

    def __init__(self, lat: Floats, columns: int, degrees: int, orders: int) -> None:
        super().__init__()
        self.columns, self.orders = columns, orders
        table = legendre(np.sin(np.radians(lat)), degrees, orders)
        # How often each wave counts in a real field. The constant wave and the shortest have no imaginary part.
        shares = np.full((orders, 1, 2, 1, 1), 2.0)
        shares[2 * np.arange(orders) % columns == 0, 0, :, 0, 0] = 1, 0
        tables = {"analysis": 2 * np.pi * quadrature(lat) * table, "synthesis": table.swapaxes(1, 2), "shares": shares}
        for name, values in tables.items():
            self.register_buffer(name, torch.from_numpy(np.ascontiguousarray(values, np.float32)), persistent=False)

    def waves(self, fields: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(fields.to(self.analysis.dtype))[..., : self.orders]
        return (torch.view_as_real(spectrum) / self.columns).permute(3, 2, 4, 0, 1).contiguous()

    def fields(self, waves: Tensor) -> Tensor:
        spectrum = torch.view_as_complex(waves.permute(3, 4, 1, 0, 2).contiguous())
        fields: Tensor = torch.fft.irfft(spectrum, self.columns, norm="forward")
        return fields

    def analyse(self, waves: Tensor) -> Tensor:
        return _by_order(self.analysis, waves)

    def synthesise(self, coefficients: Tensor) -> Tensor:
        # Not every library's inverse FFT ignores the imaginary parts that a real field cannot have.
        return _by_order(self.synthesis, coefficients * self.shares.sign())

    def shifted(self, coefficients: Tensor, offset: Tensor) -> Tensor:
        """Those of the fields plus `offset[batch, channel]`."""
        shifted = coefficients.clone()
        shifted[0, 0, 0] += offset / _CONSTANT_HARMONIC
        return shifted

    def mean(self, coefficients: Tensor) -> Tensor:
        """`[batch, channel]`, over the grid's points without area weights."""
        return (self.synthesis[0].mean(0)[:, None, None] * coefficients[0, :, 0]).sum(0)

    def mean_square(self, coefficients: Tensor) -> Tensor:
        """Likewise, by Parseval's identity along the circles, so that no field is made."""
        overlaps = _by_order(self.synthesis.mT, self.synthesis) / self.synthesis.shape[1]
        return (coefficients * _by_order(overlaps, coefficients) * self.shares).sum((0, 1, 2))


def _by_order(matrices: Tensor, values: Tensor) -> Tensor:
    with torch.autocast(values.device.type, enabled=False):
        return torch.bmm(matrices, values.flatten(2)).view(*matrices.shape[:2], *values.shape[2:])
