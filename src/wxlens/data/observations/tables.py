"""Long and wide tables, turned into reports and readings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wxlens.data.errors import InputError, listing
from wxlens.data.grids.base import Floats
from wxlens.data.observations.coordinates import channels, intervals, pressure_levels, report_numbers
from wxlens.data.observations.form import Batch, Integers, Readings, Reports, assemble, unknown
from wxlens.data.observations.groups import Groups
from wxlens.data.observations.headers import Meaning, meanings, table_units
from wxlens.data.observations.isd import unpacked
from wxlens.data.observations.labels import Labels
from wxlens.data.observations.measures import Measured, in_canonical_units
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.positions import positions
from wxlens.data.observations.sheet import TEXT, Sheet
from wxlens.data.observations.timestamps import read_times
from wxlens.data.parallel import parallel_map
from wxlens.data.quantities import near_surface_names
from wxlens.data.times import HOUR, format_duration


def read_sheet(sheet: Sheet, station_lists: Sequence[Sheet], notes: Notes) -> Batch:
    if not len(sheet):
        raise InputError(f"{sheet.name} has a header but no rows.")
    if sheet.layout.title:
        notes.add(f"Took names and units from the layout of {sheet.layout.title}.")
    sheet = unpacked(sheet, notes)
    table = _Table(sheet, station_lists, notes)
    readings = table.readings()
    if unused := [header for column, header in enumerate(sheet.headers) if header and column not in table.used]:
        notes.add(f"Left out the columns that wxlens does not use: {listing(unused)}.")
    return assemble(table.reports, readings, notes)


class _Table:
    def __init__(self, sheet: Sheet, station_lists: Sequence[Sheet], notes: Notes) -> None:
        self.sheet, self.notes = sheet, notes
        if not sheet.is_long and not sheet.having("measurement"):
            raise InputError(
                f"{sheet.name} has no variable that wxlens knows among {listing(sheet.headers, 20)}. "
                "Name one, as in `rename: {NAME: t2m}`. A long table has the columns variable and value."
            )
        self.used = {sheet.find(role) for role in ("lat", "lon", "height")}
        roles = ("station", "instrument", *(("variable", "units") if sheet.is_long else ()))
        found: list[Any] = parallel_map(
            lambda role: read_times(sheet, notes) if role == "time" else self._labels(role), ("time", *roles)
        )
        time, used = found[0]
        self.labels: dict[str, Labels] = dict(zip(roles, found[1:], strict=True))
        self.used.update(used)
        station = self.labels["station"]
        lat, lon, height = positions(sheet, station, station_lists, notes)
        zenith = self._numbers("zenith")
        self.reports = Reports(time, lat, lon, height, station, self.labels["instrument"], zenith)
        levels = self._column("level" if sheet.having("level") else "pressure")
        self.pressure = pressure_levels(sheet, levels, self.reports, notes)
        self.channel = channels(sheet, self._column("channel"))
        self.interval = intervals(sheet, self._column("interval"))

    def readings(self) -> list[Readings]:
        found: dict[tuple[Any, ...], list[Readings]] = {}
        sources: dict[tuple[Any, ...], int] = {}
        for measured, means in self._long() if self.sheet.is_long else self._wide():
            assert means.identity
            for part in self._placed(measured.readings, measured.name, means):
                key = (means.role, part.variable, means.identity.level, means.identity.interval)
                if sources.setdefault(key, measured.column) != measured.column:
                    if self.sheet.layout.title:  # Archives offer one quantity in two units.
                        continue
                    raise self.sheet.twice(sources[key], measured.column, part.variable)
                self.used.add(measured.column)
                if means.role == "measurement":
                    part = in_canonical_units(self.sheet, replace(measured, readings=part), self.notes)
                elif (measured.units or "").lower().startswith("rad"):
                    part = replace(part, value=np.degrees(part.value))
                found.setdefault((means.role, part.variable), []).append(part)
        readings: list[Readings] = []
        for (role, variable), parts in found.items():
            if role == "direction":
                continue
            has_components = ("measurement", variable.replace("ws", "u")) in found
            if (directions := found.get(("direction", variable))) and not has_components:
                parts = [self._with_direction(part, directions) for part in parts]
            readings += map(self._routine_rain, parts) if variable == "tp" else parts
        self._name_instruments(readings)
        return readings

    def _column(self, role: str) -> int | None:
        self.used.add(column := self.sheet.find(role))
        return column

    def _labels(self, role: str) -> Labels:
        if (column := self._column(role)) is None:
            return Labels.same(None, len(self.sheet))
        return self.sheet.labels(column, lower=role == "instrument")

    def _numbers(self, role: str) -> Floats:
        column = self._column(role)
        return unknown(len(self.sheet)) if column is None else self.sheet.numbers(column)

    def _wide(self) -> Iterator[tuple[Measured, Meaning]]:
        rows = np.arange(len(self.sheet))
        for column in self.sheet.having("measurement", "direction"):
            means = self.sheet.meanings[column]
            readings = Readings("", rows, self.sheet.numbers(column))
            yield Measured(readings, column, self.sheet.headers[column], means.units), means

    def _long(self) -> Iterator[tuple[Measured, Meaning]]:
        sheet, column = self.sheet, self._column("value") or 0
        names, units, values = self.labels["variable"], self.labels["units"], sheet.numbers(column)
        self.notes.tally("Left out {} without a variable.", (~np.isnan(values[names.codes < 0])).sum(), "value")
        groups = Groups.of(names.codes, units.codes)
        present = names.names.tolist()
        known = dict(zip(present, meanings(present, sheet.description, sheet.layout), strict=True))
        strange: dict[str, int] = {}
        for group, first in enumerate(groups.firsts.tolist()):
            rows = groups.rows(group).astype(np.int64) if len(groups) > 1 else np.arange(len(sheet))
            if names.codes[first] < 0:
                continue
            name, code = names.names[names.codes[first]], units.codes[first]
            means = known[name]
            if means.identity is None:
                strange[name] = strange.get(name, 0) + rows.size
                continue
            label = table_units(units.names[code]) if code >= 0 else None
            label = means.units if means.units_given else label or means.units or sheet.meanings[column].units
            if label is None and re.fullmatch(rf"{means.identity.name}|tp\d+h", name, re.IGNORECASE):
                label = means.identity.quantity.units
                self.notes.add("Took variables with wxlens's own names and no unit to be in its own units.")
            yield Measured(Readings("", rows, values[rows] if len(groups) > 1 else values), column, name, label), means
        sentence = f"Left out {{}} of variables that wxlens does not know: {listing(strange)}."
        self.notes.tally(sentence, sum(strange.values()), "row")

    def _placed(self, readings: Readings, name: str, means: Meaning) -> Iterator[Readings]:
        """With the variable's canonical name, and its pressure, interval and channel."""
        assert means.identity
        quantity, level = means.identity.quantity, means.identity.level
        readings = replace(readings, variable=quantity.name).only(~np.isnan(readings.value))
        if quantity.name == "tp":
            yield replace(readings, interval=self._rain_interval(readings, name, means.identity.interval))
        elif quantity.name in ("bt", "radiance") and self.channel is not None:
            yield replace(readings, channel=self.channel[readings.report])
        elif not quantity.on_levels or level is not None:
            yield replace(readings, pressure=np.nan if level is None else level)
        else:
            if self.pressure is not None:
                pressure = readings.pick(self.pressure)
                yield replace(readings, pressure=pressure).only(~np.isnan(pressure))
                readings = readings.only(np.isnan(pressure))
            if self.pressure is None and (near_surface := near_surface_names(quantity.name)):
                if means.role == "measurement":
                    self.notes.add(f"Took '{name}' as {near_surface[0]}: the table has no pressure levels.")
                yield replace(readings, variable=near_surface[0])
            else:
                self.notes.tally(f"Left out {{}} of '{name}' without a pressure.", readings.value.size, "value")

    def _rain_interval(self, readings: Readings, name: str, from_name: int | None) -> Integers | int:
        given = self.sheet.description.accumulation
        if given == "since_start":
            raise InputError(f"{self.sheet.name}: observed rain needs a duration, as in `accumulation: 24h`.")
        interval: Any = from_name or given or 0
        if self.interval is not None:
            interval = np.where(self.interval[readings.report] > 0, self.interval[readings.report], interval)
        if from_name and given and given != from_name:
            self.notes.add(f"Kept {format_duration(from_name)} for '{name}', as its name says.")
        if not np.all(interval):
            self.notes.add(f"'{name}' does not say over what time the rain fell. `accumulation` does.")
        return interval  # type: ignore[no-any-return]

    def _with_direction(self, speed: Readings, directions: Sequence[Readings]) -> Readings:
        # In a long table, speed and direction are in rows of their own.
        report = report_numbers(self.reports) if self.sheet.is_long else np.arange(len(self.sheet))

        def keys(readings: Readings) -> Any:
            return report[readings.report] + 1j * np.nan_to_num(readings.pressure)

        known = pd.concat([pd.Series(each.value, index=keys(each)) for each in directions])
        direction = known[~known.index.duplicated()].reindex(keys(speed)).to_numpy()
        if self.sheet.layout.zero_is_no_direction:
            direction = np.where(direction == 0, np.nan, direction)
        return replace(speed, direction=direction)

    def _routine_rain(self, rain: Readings) -> Readings:
        """A special report holds the rain since the last routine one, which is less than an hour's."""
        if not self.sheet.layout.rain_resets_hourly or np.any(rain.interval != HOUR) or not rain.value.size:
            return rain
        station, minute = self.reports.station.codes[rain.report], self.reports.time[rain.report] % HOUR
        commonest = pd.DataFrame({"station": station, "minute": minute}).value_counts().groupby("station").idxmax()
        routine = pd.MultiIndex.from_arrays([station, minute]).isin(commonest.tolist())
        self.notes.tally("Left out {} from between the routine hourly reports.", (~routine).sum(), "rain total")
        return rain.only(routine)

    def _name_instruments(self, readings: Sequence[Readings]) -> None:
        """Rows that name no instrument take one from what they hold."""
        given = self.reports.instrument
        if not (given.codes < 0).any():
            return
        names = list(dict.fromkeys([*given.names, self.sheet.layout.instrument, "sonde", "satellite"]))
        codes = np.full(len(given.codes), names.index(self.sheet.layout.instrument), np.min_scalar_type(-len(names)))
        for each in readings:
            if each.variable in ("bt", "radiance"):
                codes[each.report] = names.index("satellite")
            elif not np.isnan(each.pressure).all():
                codes[each.report] = names.index("sonde")
        np.copyto(codes, given.codes, where=given.codes >= 0)
        self.reports = replace(self.reports, instrument=Labels(codes, pd.Index(names, dtype=TEXT)))
