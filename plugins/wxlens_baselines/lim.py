"""A linear inverse model: the simplest data-driven ensemble."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field as Option

from wxlens.data import Floats, Values
from wxlens_baselines.fitted import Dynamics, FittedModel, History

_PAIRS_PER_EOF = 5


class LinearInverseModel(FittedModel):
    """A linear inverse model on the leading EOFs of all variables together, with noise for members.

    Anomalies from the annual and daily cycles step as x(t + τ) = G x(t) + noise, where G is their lag-τ regression
    and the noise has the covariance of its residuals (Penland and Sardeshmukh 1995). Member 0 has no noise.
    What the EOFs leave out is not forecast, so the ensemble is too narrow by that much.
    """

    name = "lim"

    eofs: int = Option(100, ge=1, le=2000)
    """At most this many, and no more than a fifth of the times."""

    def fit(self, history: History) -> Dynamics:
        components, patterns = _leading(history.anomalies, min(self.eofs, len(history.before) // _PAIRS_PER_EOF))
        return _Modes(patterns, *_dynamics(components[history.before], components[history.after]))


def _leading(anomalies: Values, most: int) -> tuple[Floats, Values]:
    """Principal components `[time, eof]` and orthonormal patterns `[eof, value]`, from the smaller Gram matrix."""
    from scipy.linalg import eigh

    by_time = anomalies.shape[0] <= anomalies.shape[1]
    gram = (anomalies @ anomalies.T if by_time else anomalies.T @ anomalies).astype(np.float64)
    variances, vectors = eigh(gram, subset_by_index=(max(0, len(gram) - most), len(gram) - 1))
    real = variances > 1e-6 * variances[-1]
    vectors = vectors[:, real]
    patterns = (vectors / np.sqrt(variances[real])).T.astype(np.float32) @ anomalies if by_time else vectors.T
    # An eigenvector's sign is arbitrary, and members must not depend on it.
    patterns = (patterns * np.sign((patterns**3).sum(axis=1, keepdims=True) + 1e-30)).astype(np.float32)
    return (anomalies @ patterns.T).astype(np.float64), patterns


def _dynamics(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The matrices that act on row vectors: the regression, and the root of its residuals' covariance."""
    propagator = np.linalg.lstsq(before, after)[0].astype(np.float64)
    residuals = after - before @ propagator
    variances, vectors = np.linalg.eigh(residuals.T @ residuals / (len(before) - before.shape[1]))
    return propagator, vectors * np.sqrt(np.maximum(variances, 0)) @ vectors.T


@dataclass(frozen=True)
class _Modes:
    """Its state is the principal components."""

    patterns: Values
    propagator: Floats
    noise: Floats

    def encode(self, anomalies: Floats) -> Floats:
        return anomalies @ self.patterns.T

    def decode(self, state: Floats, values: slice) -> Values:
        return state.astype(np.float32) @ self.patterns[:, values]

    def step(self, state: Floats) -> Floats:
        return state @ self.propagator

    def shocks(self, random: np.random.Generator, count: int, time: int) -> Floats:
        return random.standard_normal((count, len(self.noise))) @ self.noise
