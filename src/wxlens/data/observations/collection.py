"""All of a source's observations, kept by variable and place. The long table is laid out only on request."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from wxlens.data.errors import InputError, listing
from wxlens.data.grids.base import Floats
from wxlens.data.observations.form import Batch, Readings, Reports
from wxlens.data.observations.groups import Groups, Numbers
from wxlens.data.observations.labels import Labels
from wxlens.data.observations.notes import Notes
from wxlens.data.parallel import parallel_map
from wxlens.data.times import HOUR, NONE, Seconds, as_dates

COLUMNS = (
    *("time", "lat", "lon", "height", "pressure", "station", "instrument"),
    *("variable", "channel", "interval", "zenith", "value"),
)


@dataclass(frozen=True)
class Places:
    """Each station at each of its positions, once."""

    station: Labels
    lat: Floats
    lon: Floats


@dataclass(frozen=True)
class Series:
    """All values of one variable, in the order of their reports."""

    readings: Readings
    place: Numbers
    moments: Groups
    """The values that share a time, pressure, interval and channel."""


@dataclass(frozen=True)
class Observations:
    reports: Reports
    places: Places
    series: dict[str, Series]
    notes: tuple[str, ...]
    """Sentences on all that was converted, assumed or left out."""

    def moments(self, variable: str) -> tuple[Seconds, Floats, Seconds]:
        """The time, pressure and interval of each of a variable's moments."""
        firsts = self.series[variable].readings.only(self.series[variable].moments.firsts)
        return self.reports.time[firsts.report], firsts.column("pressure"), firsts.column("interval")

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per value, with `COLUMNS`, in the order of the reports."""
        parts = [series.readings for series in self.series.values()]
        everything, order = _merged(parts)
        report, channel = everything.report, everything.column("channel")
        place = np.concatenate([series.place for series in self.series.values()])[order]
        variable = np.arange(len(parts), dtype=np.int8).repeat([part.value.size for part in parts])[order]
        columns = {
            "time": as_dates(self.reports.time[report]),
            "lat": self.places.lat[place],
            "lon": self.places.lon[place],
            "height": self.reports.height[report],
            "pressure": everything.column("pressure"),
            "station": self.places.station[place].categorical(),
            "instrument": self.reports.instrument[report].categorical(),
            "variable": Labels.of(list(self.series))[variable].categorical(),
            "channel": pd.arrays.IntegerArray(channel, channel == 0),
            "interval": everything.column("interval"),
            "zenith": self.reports.zenith[report],
            "value": everything.value.copy(),
        }
        return pd.DataFrame(columns, copy=False)


def collect(batches: Sequence[Batch], names: Sequence[str], time_offset: int, notes: Notes) -> Observations:
    """Join what several files hold, and count equal rows once."""
    batches = [batch for batch in batches if batch.readings]
    if not batches:
        raise InputError(" ".join([f"There are no usable values in {listing(names)}.", *notes.sentences()]))
    reports, by_variable = _joined(batches)

    def by_moment(readings: Readings) -> Groups:
        time = readings.pick(reports.time)
        moments = Groups.of(time, readings.pressure, readings.interval, readings.channel)
        moments.in_order  # noqa: B018 (sorted here, while the places are being found)
        return moments

    def gathered(parts: list[Readings]) -> tuple[Readings, Groups]:
        readings = _merged(parts)[0]
        return readings, by_moment(readings)

    jobs: list[Any] = [partial(_places, reports, notes), *(partial(gathered, parts) for parts in by_variable)]
    (places, place), *variables = parallel_map(operator.call, jobs)
    series = {}
    for readings, moments in variables:
        own = Series(readings, readings.pick(place), moments)
        if (repeated := _repeated(own, reports, len(places.lat))).size:
            notes.tally("Left out {}.", repeated.size, "duplicate row")
            readings = readings.only(np.bincount(repeated, minlength=readings.value.size) == 0)
            own = Series(readings, readings.pick(place), by_moment(readings))
        series[readings.variable] = own
    if time_offset:
        notes.add(f"Added {time_offset / HOUR:g} h to every time.")
        reports = replace(reports, time=np.where(reports.time == NONE, NONE, reports.time + time_offset))
    return Observations(reports, places, series, notes.sentences())


def _joined(batches: Sequence[Batch]) -> tuple[Reports, list[list[Readings]]]:
    """One set of reports, and each variable's readings, the variables in order of first appearance."""
    parts: list[Readings] = []
    before = 0
    for reports, readings in batches:
        for each in readings:
            report = each.report + before if before else each.report
            parts.append(replace(each, report=report, rank=len(parts), direction=None))
        before += len(reports.time)
    by_variable: dict[str, list[Readings]] = {}
    for part in sorted(parts, key=lambda part: int(part.report.min()) if len(parts) > 1 else 0):
        by_variable.setdefault(part.variable, []).append(part)

    def column(name: str) -> Any:
        pieces = [getattr(batch.reports, name) for batch in batches]
        if len(pieces) == 1:
            return pieces[0]
        return Labels.joined(pieces) if isinstance(pieces[0], Labels) else np.concatenate(pieces)

    return Reports(*(column(each.name) for each in fields(Reports))), list(by_variable.values())


def _merged(parts: Sequence[Readings]) -> tuple[Readings, Any]:
    """As one, in the order of the reports and within each of the readers, and that order."""
    first = parts[0]
    if len(parts) == 1 and (first.report[1:] >= first.report[:-1]).all():
        return first, slice(None)
    columns: dict[str, Any] = {}
    for name in ("report", "value", "pressure", "interval", "channel", "rank"):
        pieces = [getattr(part, name) for part in parts]
        if any(map(np.ndim, pieces)) or np.unique(pieces).size > 1:
            columns[name] = np.concatenate([part.column(name) for part in parts])
    rank = columns.get("rank", 0)
    order = np.argsort(columns["report"].astype(np.int64) * (np.max(rank) + 1) + rank, kind="stable")
    return replace(first, **{name: column[order] for name, column in columns.items()}), order


def _places(reports: Reports, notes: Notes) -> tuple[Places, Numbers]:
    """The places, and each report's among them."""
    written = Groups.of(reports.station.codes, reports.lat, reports.lon)
    station, lat, lon = reports.station[written.firsts], reports.lat[written.firsts], reports.lon[written.firsts]
    lon = np.where(lon < 0, lon + 360, lon)
    lon[lon == 360] = 0
    if (unnamed := station.codes < 0).any():
        count = (unnamed[written.labels] & reports.placed).sum()
        notes.tally("Named the station after its position in {}.", count, "report")
        station = _named_by_position(station, np.flatnonzero(unnamed & np.isfinite(lat) & np.isfinite(lon)), lat, lon)
    # One place may have been written in two ways, such as -10 and 350.
    same = Groups.of(station.codes, lat, lon)
    place = written.labels if len(same) == len(written) else same.labels[written.labels]
    return Places(station[same.firsts], lat[same.firsts], lon[same.firsts]), place


def _named_by_position(station: Labels, rows: Any, lat: Floats, lon: Floats) -> Labels:
    spots = zip(lat[rows].round(4).tolist(), lon[rows].round(4).tolist(), strict=True)
    both = Labels.joined([station, Labels.of([f"{north + 0:.4f},{east + 0:.4f}" for north, east in spots])])
    both.codes[rows] = both.codes[len(lat) :]
    return both[: len(lat)]


def _repeated(series: Series, reports: Reports, places: int) -> Any:
    """The rows that equal an earlier one. Only those that share a moment and a place can."""
    from wxlens.data.observations.kernels import sharing_a_place

    rows = np.flatnonzero(sharing_a_place(*series.moments.in_order, series.place, places))
    report = series.readings.report[rows]
    equal = Groups.of(
        *(column[rows] for column in (series.moments.labels, series.place, series.readings.value)),
        *(column[report] for column in (reports.height, reports.zenith, reports.instrument.codes)),
    )
    return np.delete(rows, equal.firsts)
