"""Damped persistence: each point forgets its anomaly at the rate that it did in the past."""

from dataclasses import dataclass

import numpy as np

from wxlens.data import Floats, Seconds, Values
from wxlens_baselines.anomalies import YEAR
from wxlens_baselines.fitted import Dynamics, FittedModel, History

_FEWEST_SHOCKS = 100


class DampedPersistence(FittedModel):
    """Each point's anomaly fades by its own autocorrelation, with the past's errors as noise for members.

    Anomalies from the annual and daily cycles step as x(t + τ) = r x(t) + noise. The noise is the whole field of
    residuals of a random past time of that season, so members vary as much as the weather. Member 0 has no noise.
    """

    name = "damped_persistence"

    def fit(self, history: History) -> Dynamics:
        before, residuals = history.anomalies[history.before], history.anomalies[history.after]
        product, first, second = (
            np.einsum("tv,tv->v", *pair, dtype=float)
            for pair in ((before, residuals), (before, before), (residuals, residuals))
        )
        # A correlation, unlike a regression, cannot exceed 1 and blow up.
        memory = product / np.maximum(np.sqrt(first * second), np.finfo(float).tiny)
        before *= memory
        residuals -= before
        return _Fading(memory, residuals, history.times[history.before])


@dataclass(frozen=True)
class _Fading:
    memory: Floats
    residuals: Values
    times: Seconds

    def encode(self, anomalies: Floats) -> Floats:
        return anomalies

    def decode(self, state: Floats, values: slice) -> Values:
        return state[:, values].astype(np.float32)

    def step(self, state: Floats) -> Floats:
        return state * self.memory

    def shocks(self, random: np.random.Generator, count: int, time: int) -> Floats:
        years_apart = (self.times - time) / YEAR
        season = np.flatnonzero(np.abs(years_apart - years_apart.round()) < 1 / 12)
        drawn = random.choice(season if season.size >= _FEWEST_SHOCKS else self.times.size, count)
        return np.asarray(self.residuals[drawn], np.float64)
