"""The numbers that are differentiated: a mean of forecast values, or their squared error."""

from typing import NamedTuple

import numpy as np

from wxlens.data import Floats, Values
from wxlens.plugin import Targets


class Goal(NamedTuple):
    """Σ weight × forecast or, with a truth, Σ weight × (forecast − truth)²."""

    targets: Targets
    weights: Values
    truth: Values | None = None

    def with_slope(self, forecast: Values) -> tuple[float, Floats]:
        """Its value, and its derivative by each forecast value."""
        forecast = forecast.astype(np.float64)
        if self.truth is None:
            return float(self.weights @ forecast), self.weights.astype(np.float64)
        weighted = self.weights * (forecast - self.truth)
        return float(weighted @ (forecast - self.truth)), 2 * weighted
