"""The truth at any place and time."""

from collections.abc import Sequence

import numpy as np

from wxlens.data import HOUR, Floats, Seconds
from wxlens_sandbox import runs, spectral
from wxlens_sandbox.dynamics import STEP_HOURS
from wxlens_sandbox.reader import diagnose_state
from wxlens_sandbox.spectral import Array

TRUTH_TIMES: Seconds = runs.TIMES.astype("datetime64[s]").astype(np.int64)
_STEP = STEP_HOURS * HOUR
_ROWS = np.r_[-90, spectral.LATITUDES, 90]


def interpolate(grids: Array, frame: Floats, lat: Floats, lon: Floats) -> Floats:
    """Linear in `grids[frame, lat, lon]`. A pole has the mean of the row around it."""
    from scipy.ndimage import map_coordinates

    padded = np.pad(grids, [(0, 0), (1, 1), (0, 0)])
    padded[:, [0, -1]] = grids[:, [0, -1]].mean(axis=-1, keepdims=True)
    row, column = np.interp(lat, _ROWS, np.arange(_ROWS.size)), lon * spectral.LONGITUDES.size / 360
    values: Floats = map_coordinates(padded, [frame, row, column], float, order=1, mode="grid-wrap")
    return values


class Episode:
    """A stretch of the truth at each of the model's steps, which are taken again from the stored states."""

    def __init__(self, world: runs.World, stored: slice) -> None:
        first = runs.states(world.truth()[stored])
        steps = [first]
        for _ in range(runs.TRUTH_HOURS // STEP_HOURS - 1):
            steps.append(runs.TRUE_ATMOSPHERE.step(steps[-1][: len(first) - 1])[0])
        between = np.stack([step[: len(first) - 1] for step in steps], axis=1)
        self._states = np.concatenate([between.reshape(-1, *first.shape[1:]), first[-1:]])
        self._start = int(TRUTH_TIMES[stored][0])

    def sample(self, variables: Sequence[tuple[str, int]], time: Seconds, lat: Floats, lon: Floats) -> Floats:
        """`[place, variable]`, for variables with their levels."""
        step = (time - self._start) / _STEP
        needed = np.union1d(np.floor(step), np.ceil(step)).astype(int)
        states, frame = self._states[needed], np.interp(step, needed, np.arange(needed.size))
        return np.column_stack([interpolate(diagnose_state(states, *each), frame, lat, lon) for each in variables])
