"""Brightness temperatures of four isothermal layers above a black surface."""

from dataclasses import dataclass

import numpy as np

from wxlens.data import GRAVITY, Floats

LAYER_EDGES = np.array([0.0, 375, 600, 775, 1000])
"""In hPa, around the levels of 250, 500, 700 and 850 hPa."""


@dataclass(frozen=True)
class Channel:
    noise: float
    """Standard deviation in K."""
    dry_peak: float = np.inf
    """Dry air's optical depth is (p / dry_peak)², so that a view straight down weights this pressure most."""
    vapour: float = 0.0
    """Optical depth for each kg/m² of water."""

    def brightness(self, temperature: Floats, humidity: Floats, surface: Floats, zenith: Floats) -> Floats:
        """From layers `[spot, layer]`, the highest first, seen at `zenith` degrees."""
        water = np.cumsum(humidity * np.diff(LAYER_EDGES) * 100 / GRAVITY, axis=1)
        depth = (LAYER_EDGES[1:] / self.dry_peak) ** 2 + self.vapour * water
        seen = np.exp(-depth / np.cos(np.radians(zenith))[:, None])
        weights = -np.diff(seen, axis=1, prepend=1)
        total: Floats = (weights * temperature).sum(axis=1) + seen[:, -1] * surface
        return total
