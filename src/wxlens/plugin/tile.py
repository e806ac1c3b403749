"""What a series metric sees: daily means at a tile of points. The days are the last axis of every array."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Grid, Indices, Values
from wxlens.plugin.days import Days

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Places:
    """The points that lie in any region. Only those are measured."""

    grid: Grid
    points: Indices
    regions: tuple[str, ...]
    weights: Floats
    """`[region, point]`: the area, or 0 outside the region."""
    boxes: tuple[tuple[float, float, float, float], ...] = ()
    """South, north, west and east of the regions that have them."""

    def mean(self, values: NDArray[Any]) -> Floats:
        """From `[point]` to each region's area-weighted mean, without missing points."""
        known = np.isfinite(values)
        means: Floats = (self.weights @ np.where(known, values, 0)) / (self.weights @ known)
        return means


@dataclass(frozen=True, eq=False)
class SeriesSubject:
    """One variable of one forecast at one lead day, with its truth."""

    forecast: str
    truth: str
    variable: str
    units: str
    lead_hours: float | None
    """24 times the lead day. None for a free run, whose weather is not the truth's."""
    members: tuple[str, ...]
    places: Places
    season: str | None
    days: Days
    """Those evaluated."""
    history: Days
    """Those of the truth's history that the metric asked for."""
    training_years: Sequence[tuple[int, int]]
    has_start_error: bool
    note: Callable[[str], None]
    """Adds a remark to the run's notes."""

    @property
    def is_free_run(self) -> bool:
        return self.lead_hours is None


@dataclass(frozen=True, eq=False)
class Tile:
    """Values are float32, and NaN where they are missing. Do not write to them: other metrics share them."""

    subject: SeriesSubject
    forecast: Values
    """`[member, point, day]`."""
    truth: Values
    """`[point, day]`. It is missing wherever the forecast is."""
    history: Values
    """`[point, day]`: the truth on the days of `subject.history`."""
    start_error: Values | None
    """`[point, day]`: the ensemble mean's error at lead 0 of each day's start, if the metric asked for it."""
    _of_tile: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def error(self) -> Values:
        """`[point, day]`: the ensemble mean minus the truth."""
        return self.shared(_error, self.forecast, self.truth)

    def shared(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """A call that is made once for all metrics, forecasts and leads that pass the very same arrays."""
        key = (function, *(id(each) if isinstance(each, np.ndarray) else each for each in arguments))
        return self._kept(key, lambda: function(*arguments), arguments)

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """For work on `history` alone, which is then shared by all the forecasts and leads with the same history."""
        return self._kept((id(self.history), key), compute, self.history)

    def _kept(self, key: Hashable, compute: Callable[[], Result], arrays: object) -> Result:
        if key not in self._of_tile:
            # Holding the arrays keeps their ids from being used again.
            self._of_tile[key] = compute(), arrays
        result: Result = self._of_tile[key][0]
        return result


def _error(forecast: Values, truth: Values) -> Values:
    return member_mean(forecast - truth)


def member_mean(values: NDArray[Any]) -> Values:
    """Over the first axis, of the members that have a value."""
    if len(values) == 1:
        only: Values = values[0]
        return only
    mean: Values = values.mean(axis=0)
    if np.isnan(mean).any():
        mean = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0, dtype=values.dtype)
    return mean


@dataclass(frozen=True, eq=False)
class Measured:
    """What `measure` gave, over all tiles."""

    subject: SeriesSubject
    points: Mapping[str, Values]
    """Each array `[point]`, at `subject.places`."""
    means: Mapping[str, Floats]
    """Each array's area-weighted mean `[region, ...]`. Of those with more axes, only this is kept."""
    coverage: Floats
    """`[region]`: the share of the area and days with a value."""
