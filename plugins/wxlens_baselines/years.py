"""The training years that a baseline states."""

import numpy as np

from wxlens.data import Seconds

Years = tuple[tuple[int, int], ...]


def years_learned(times: Seconds, first_start: int) -> Years:
    """Ranges of the years of `times`. A year is no training year for forecasts that all start after its training."""
    *learned, started = np.append(times, first_start).astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    years = np.unique(learned) if times.max() >= first_start else np.setdiff1d(learned, started)
    runs = np.split(years, np.flatnonzero(np.diff(years) > 1) + 1)
    return tuple((int(run[0]), int(run[-1])) for run in runs if run.size)
