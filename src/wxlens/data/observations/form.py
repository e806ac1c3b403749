"""What every reader yields, reports and their readings, and the screening that all of them pass."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wxlens.data.grids.base import Floats
from wxlens.data.observations.labels import Labels
from wxlens.data.observations.limits import is_trace, possible
from wxlens.data.observations.notes import Notes
from wxlens.data.times import DAY, HOUR, NONE, Seconds, month_start

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Reports:
    """When, where and by what each report was made."""

    time: Seconds
    lat: Floats
    lon: Floats
    height: Floats
    station: Labels
    instrument: Labels
    zenith: Floats

    @cached_property
    def placed(self) -> NDArray[np.bool_]:
        lat, lon = self.lat, self.lon
        return np.asarray((self.time != NONE) & (lat >= -90) & (lat <= 90) & (lon >= -360) & (lon <= 360))


@dataclass(frozen=True)
class Readings:
    """Values of one variable in its canonical unit. A number in place of an array holds for all of them."""

    variable: str
    report: Integers
    value: Floats
    pressure: Floats | float = np.nan
    interval: Integers | int = 0
    channel: Integers | int = 0
    """0 where there is none."""
    direction: Floats | None = None
    """With wind speeds: where the wind comes from, in degrees."""
    rank: Integers | int = 0
    """Orders the values of one report."""

    def column(self, name: str) -> Any:
        part = getattr(self, name)
        return part if np.ndim(part) else np.full(self.value.size, part)

    def pick(self, per_report: NDArray[Any]) -> Any:
        """Each value's entry in a column of the reports."""
        one_each = len(per_report) == self.report.size and (self.report[1:] > self.report[:-1]).all()
        return per_report if one_each else per_report[self.report]

    def only(self, keep: NDArray[Any]) -> "Readings":
        """By a mask or by positions."""
        if keep.dtype == bool and keep.all():
            return self
        arrays: dict[str, Any] = {name: part[keep] for name, part in vars(self).items() if np.ndim(part)}
        return replace(self, **arrays)


class Batch(NamedTuple):
    """What one file holds."""

    reports: Reports
    readings: list[Readings]


def calendar_seconds(year: Any, month: Any, day: Any, hour: Any, minute: Any = 0, second: Any = 0) -> Seconds:
    """Seconds since 1970, and `NONE` where the parts are missing or name no real time."""
    clock = hour * HOUR + minute * 60 + np.round(second)
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    valid &= (hour >= 0) & (minute >= 0) & (minute < 60) & (second >= 0) & (second < 61) & (clock <= DAY)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    midnight = month_start(months) + np.where(valid, day - 1, 0).astype(np.int64) * DAY
    valid &= midnight < month_start(months + 1)
    return np.where(valid, midnight + np.where(valid, clock, 0).astype(np.int64), NONE)


def unknown(size: int) -> Floats:
    """A column of NaN that takes no memory."""
    return np.broadcast_to(np.nan, size)


def assemble(reports: Reports, readings: Iterable[Readings], notes: Notes) -> Batch:
    parts = (part for each in readings for part in _with_components(_screened(each, reports.placed, notes), notes))
    return Batch(reports, [part for part in parts if part.value.size])


def _screened(readings: Readings, placed: NDArray[np.bool_], notes: Notes) -> Readings:
    readings = readings.only(~np.isnan(readings.value))
    keep = readings.pick(placed)
    notes.tally("Left out {} without a valid time or position.", np.count_nonzero(~keep), "value")
    readings = readings.only(keep)
    if readings.variable == "tp":
        trace = is_trace(readings.value)
        notes.tally("Took {} of -0.1 mm, the WMO's mark for a trace of rain, as 0.", trace.sum(), "value")
        readings = replace(readings, value=np.where(trace, 0, readings.value))
    keep = possible(readings.variable, readings.value, readings.pressure, readings.interval)
    notes.tally(f"Left out {{}} of {readings.variable}.", np.count_nonzero(~keep), "impossible value")
    return readings.only(keep)


def _with_components(speed: Readings, notes: Notes) -> Iterator[Readings]:
    yield speed
    if speed.direction is None:
        return
    known = (speed.value == 0) | ((speed.direction >= 0) & (speed.direction <= 360))
    notes.tally("Turned speed and direction into u and v for {}.", known.sum(), "wind")
    notes.tally("Kept only the speed of {} without a direction.", (~known).sum(), "wind")
    angle = np.radians(np.nan_to_num(speed.direction[known], posinf=0, neginf=0))
    speed = speed.only(known)
    for name, share in (("u", np.sin(angle)), ("v", np.cos(angle))):
        yield replace(speed, variable=speed.variable.replace("ws", name), value=0 - speed.value * share)
