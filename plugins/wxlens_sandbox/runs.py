"""The truth and its forecasts: simulated when first asked for, then kept on disk."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import cache_folder, replacing
from wxlens_sandbox import dynamics, fields, spectral
from wxlens_sandbox.dynamics import Atmosphere
from wxlens_sandbox.spectral import RETAINED, Array

TRUTH_HOURS = 12
LEAD_HOURS = 24
MEMBERS = 31
TIMES = np.arange("2022-01-01T00", "2024-03-01T00", TRUTH_HOURS, dtype="datetime64[h]")
STARTS = np.datetime64("2024-01-01T00") + 48 * np.arange(24)
LEADS = (LEAD_HOURS * np.arange(11)).astype("timedelta64[h]")
HISTORY_LENGTH = int(np.searchsorted(TIMES, STARTS[0]))

TRUE_ATMOSPHERE = Atmosphere()
FORECAST_ATMOSPHERE = Atmosphere(radiation_days=13.5, drag_days=2.9, evaporation_days=2.1)

_SPIN_UP_HOURS = 80 * 24
_ANALYSIS_ERROR = 0.1  # as a share of the difference between two unrelated states
_BATCH = 16  # members stepped together, which keeps the working arrays small

# A snapshot holds a state without its zeros, and the rain since the snapshot before.
Snapshots = NDArray[np.void]
_SNAPSHOT = np.dtype(
    [("state", "f4", (fields.STATE_SHAPE[0], int(RETAINED.sum()))), ("rain", "f4", spectral.GRID_SHAPE)]
)
_locks: dict[Path, threading.Lock] = {}


def states(snapshots: Snapshots) -> Array:
    unpacked = np.zeros((*snapshots.shape, *fields.STATE_SHAPE), np.float32)
    unpacked[..., RETAINED] = snapshots["state"]
    return unpacked


def check_finite(state: Array) -> None:
    if not np.isfinite(state).all():
        raise FloatingPointError("The sandbox's winds outran its time step. Use another seed.")


def record(atmosphere: Atmosphere, state: Array, count: int, hours: int) -> Snapshots:
    """`count` snapshots `hours` apart. The first is of `state`, and its rain is NaN."""
    snapshots = np.empty((count, *state.shape[:-3]), _SNAPSHOT)
    snapshots["state"][0], snapshots["rain"][0] = state[..., RETAINED], np.nan
    for index in range(1, count):
        state, rain = atmosphere.advance(state, hours)
        snapshots["state"][index], snapshots["rain"][index] = state[..., RETAINED], rain
    check_finite(state)
    return snapshots


@cache
def source_digest(*modules: str) -> str:
    sources = [Path(__file__).with_stem(name) for name in modules]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]


def stored(name: str, simulate: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    path = cache_folder("sandbox") / source_digest("spectral", "fields", "dynamics", "runs") / f"{name}.npy"
    with _locks.setdefault(path, threading.Lock()):
        if not path.exists():
            snapshots = simulate()
            with replacing(path) as partial:
                np.save(partial, snapshots, allow_pickle=False)
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


@dataclass(frozen=True)
class World:
    """One trajectory of the atmosphere, and the forecasts made of it."""

    seed: int = 0
    perturbation: float = 1.0  # the size of the members' perturbations, in analysis errors

    def truth(self) -> Snapshots:
        """Snapshots at `TIMES`."""
        return stored(f"truth-{self.seed}", self._simulate_truth)

    def forecast(self, start: int) -> Snapshots:
        """Snapshots `[lead, member]` from `STARTS[start]`."""
        truth = self.truth()
        now = states(truth[np.searchsorted(TIMES, STARTS[[start]])])
        # Another processor's rounding gives another truth, which must not meet these forecasts.
        origin = hashlib.sha256(now.tobytes()).hexdigest()[:16]
        name = f"forecast-{self.seed}-{start}-{self.perturbation}-{origin}"
        return stored(name, lambda: self._simulate_forecast(now, truth[:HISTORY_LENGTH], start))

    def _simulate_truth(self) -> Snapshots:
        state = dynamics.initial_state(np.random.default_rng(self.seed))
        state, _ = TRUE_ATMOSPHERE.advance(state, _SPIN_UP_HOURS)
        return record(TRUE_ATMOSPHERE, state, TIMES.size + 1, TRUTH_HOURS)[1:]

    def _simulate_forecast(self, now: Array, history: Snapshots, start: int) -> Snapshots:
        # Differences between past states are balanced and lie in the storm tracks, so they grow at once.
        random = np.random.default_rng([self.seed, start, 1])
        first, second = states(history[random.choice(history.size, (2, MEMBERS), replace=False)])
        errors = _ANALYSIS_ERROR * (first - second)
        members = np.repeat(now + errors[0], MEMBERS, axis=0)
        members[1:] += self.perturbation * errors[1:]
        batches = np.split(members, range(_BATCH, MEMBERS, _BATCH))
        return np.hstack([record(FORECAST_ATMOSPHERE, batch, LEADS.size, LEAD_HOURS) for batch in batches])
