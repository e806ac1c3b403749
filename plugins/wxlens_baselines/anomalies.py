"""Departures from the annual and daily cycles of a history."""

from dataclasses import dataclass

import numpy as np

from wxlens.data import DAY, Field, Floats, Indices, Seconds, Values

YEAR = 365.2422 * DAY


@dataclass(frozen=True)
class Cycles:
    """The harmonics that a history is long and dense enough to show."""

    periods: Floats

    @classmethod
    def for_times(cls, times: Seconds) -> "Cycles":
        annual = [YEAR, YEAR / 2] if len(np.unique(times % YEAR // (YEAR / 12))) == 12 else []
        return cls(np.array(annual + [DAY, DAY / 2] * (len(np.unique(times % DAY)) > 1)))

    def __call__(self, times: Seconds) -> Floats:
        """`[time, term]`."""
        phase = 2 * np.pi * (times[:, None] % self.periods) / self.periods
        return np.column_stack([np.ones(len(times)), np.cos(phase), np.sin(phase)])


@dataclass(frozen=True)
class Basis:
    """Takes a variable to anomalies that weigh by area and have unit variance over the whole field."""

    cycles: Cycles
    normal: Floats
    scale: Floats

    @classmethod
    def fit(cls, field: Field, times: Seconds, cycles: Cycles, anomalies: Values) -> "Basis":
        """Also fills `anomalies[time, point]`."""
        rows: Indices = np.searchsorted(field.cases.valid, times)
        for batch in np.array_split(np.arange(len(rows)), -(-len(rows) // 64)):
            anomalies[batch] = field.read(rows[batch])[:, 0]
        known = np.isfinite(anomalies)
        mean = anomalies.sum(axis=0, dtype=np.float64, where=known) / np.maximum(known.sum(axis=0), 1)
        anomalies -= mean
        anomalies[~known] = 0
        terms = cycles(times)
        normal = np.linalg.pinv(terms, rcond=1e-6).astype(np.float32) @ anomalies
        anomalies -= terms.astype(np.float32) @ normal
        share = field.grid.area / field.grid.total_area
        variance = np.einsum("tp,tp->p", anomalies, anomalies) @ share / len(times)
        scale = np.sqrt(share / (variance or 1))
        anomalies *= scale
        return cls(cycles, normal + np.eye(len(normal), 1) * np.where(known.any(axis=0), mean, np.nan), scale)

    def at(self, time: int) -> Floats:
        return self.cycles(np.array([time])) @ self.normal
