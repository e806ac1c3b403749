"""What the elements of surface and sonde reports in BUFR mean."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from wxlens.data.grids.base import Floats
from wxlens.data.observations.bufr_messages import Decoder
from wxlens.data.observations.bufr_radiances import RADIANCES, SOUNDER_COORDINATES, radiances, sounder
from wxlens.data.observations.bufr_stack import Stack
from wxlens.data.observations.form import Batch, Readings, Reports, assemble, calendar_seconds, unknown
from wxlens.data.observations.groups import Groups
from wxlens.data.observations.labels import Labels
from wxlens.data.observations.notes import Notes
from wxlens.data.times import HOUR, NONE, Seconds
from wxlens.data.units import GRAVITY

_SCREEN = {
    "t2m": ("airTemperatureAt2M", "airTemperature"),
    "d2m": ("dewpointTemperatureAt2M", "dewpointTemperature"),
    "r2": ("relativeHumidity",),
}
_SURFACE = {
    "msl": ("pressureReducedToMeanSeaLevel",),
    "sp": ("nonCoordinatePressure",),
    "sst": ("oceanographicWaterTemperature", "seaSurfaceTemperature"),
}
_SPEED, _DIRECTION = ("windSpeedAt10M", "windSpeed"), ("windDirectionAt10M", "windDirection")
_RAIN = "totalPrecipitationOrTotalWaterEquivalent"
_RAIN_HOURS = {f"totalPrecipitationPast{n}Hour{'s' * (n > 1)}": n for n in (1, 3, 6, 12, 24)}
_LEVELS = {
    "nonCoordinateGeopotential": ("z", 1),
    "nonCoordinateGeopotentialHeight": ("z", GRAVITY),
    "airTemperature": ("t", 1),
    "dewpointTemperature": ("td", 1),
    "relativeHumidity": ("r", 1),
    "windSpeed": ("ws", 1),
}
_MEASUREMENTS = (
    *(name for names in (*_SCREEN.values(), *_SURFACE.values()) for name in names),
    *(*_SPEED, _RAIN, *_RAIN_HOURS, *_LEVELS, *RADIANCES),
)

_TIME = ("year", "month", "day", "hour", "minute", "second")
_ELEVATION = ("heightOfStationGroundAboveMeanSeaLevel", "heightOfStation")
_SENSOR_HEIGHT = "heightOfSensorAboveLocalGroundOrDeckOfMarinePlatform"
_WIGOS = ("wigosIdentifierSeries", "wigosIssuerOfIdentifier", "wigosIssueNumber", "wigosLocalIdentifierCharacter")
# The first of these that a report has in full names its station.
_STATION_NAMES = {
    ("blockNumber", "stationNumber"): "{:02.0f}{:03.0f}",
    ("icaoLocationIndicator",): "{}",
    ("shipOrMobileLandStationIdentifier",): "{}",
    ("marineObservingPlatformIdentifier",): "{:.0f}",
    ("regionNumber", "wmoRegionSubArea", "buoyOrPlatformIdentifier"): "{:.0f}{:.0f}{:03.0f}",
    ("buoyOrPlatformIdentifier",): "{:.0f}",
    _WIGOS: "{:.0f}-{:.0f}-{:.0f}-{}",
    ("shortStationName",): "{}",
    ("satelliteIdentifier",): "satellite {:.0f}",
}
_TEXTS = ("icaoLocationIndicator", "shipOrMobileLandStationIdentifier", "shortStationName", _WIGOS[-1])
_COORDINATES = (
    *(*_TIME, *_ELEVATION, *_DIRECTION, *SOUNDER_COORDINATES, _SENSOR_HEIGHT, "satelliteZenithAngle"),
    *("latitude", "longitude", "pressure", "timePeriod", "timeIncrement", "timeSignificance"),
    *(name for names in _STATION_NAMES for name in names),
)

_LAND, _SEA, _SOUNDING, _OCEAN = 0, 1, 2, 31
_LAUNCH_TIME = 18


def read_bufr(name: str, content: bytes, notes: Notes) -> Batch | None:
    decoder = Decoder(_MEASUREMENTS, _COORDINATES, _TEXTS)
    decoder.decode(name, content, notes)
    reports: list[dict[str, Any]] = []
    readings: list[Readings] = []
    before = 0
    for stack in decoder.stacks.values():
        height = unknown(stack.size)
        if RADIANCES.keys() & stack.places.keys():
            instrument, first_channel = sounder(stack)
            found = radiances(stack, first_channel, notes)
        elif stack.category == _SOUNDING:
            instrument, found = "sonde", _levels(stack, notes)
        elif stack.category in (_LAND, _SEA, _OCEAN):
            instrument, height, found = _platform(stack), stack.first(*_ELEVATION), _surface(stack, notes)
        else:
            sentence = f"Left out {{}} of data category {stack.category}, which wxlens does not read."
            notes.tally(sentence, stack.size, "BUFR report")
            continue
        if stack.size:
            readings += [replace(each, report=each.report + before) for each in found]
            reports.append(_reports(stack, instrument, height, notes))
            before += stack.size
    if not reports:
        return None
    joined: dict[str, Any] = {
        column.name: np.concatenate([each[column.name] for each in reports]) for column in fields(Reports)
    }
    labels: dict[str, Any] = {column: Labels.of(joined[column]) for column in ("station", "instrument")}
    return assemble(Reports(**(joined | labels)), readings, notes)


def _reports(stack: Stack, instrument: Any, height: Floats, notes: Notes) -> dict[str, Any]:
    parts = [stack.first(name) for name in _TIME]
    time = calendar_seconds(*parts[:4], *np.nan_to_num(parts[4:]))
    if stack.category == _SOUNDING:
        launch = (stack.first("timeSignificance") == _LAUNCH_TIME) & (time != NONE)
        notes.tally("Took the nominal hour from the launch time for {}.", launch.sum(), "sounding")
        time[launch] = _nominal(time[launch])
    return {
        "time": time,
        "lat": stack.first("latitude").round(7),
        "lon": stack.first("longitude").round(7),
        "height": height,
        "station": _stations(stack),
        "instrument": np.full(stack.size, instrument, object),
        "zenith": stack.first("satelliteZenithAngle"),
    }


def _nominal(launch: Seconds) -> Seconds:
    """A sonde goes up before the main hour that it stands for. Any other takes the nearest hour."""
    main = (launch + 2 * HOUR) // (6 * HOUR) * (6 * HOUR)
    return np.where(launch < main + HOUR, main, (launch + HOUR // 2) // HOUR * HOUR)


def _stations(stack: Stack) -> Any:
    stations = np.full(stack.size, None)
    for names, pattern in _STATION_NAMES.items():
        if all(name in stack.places for name in names):
            parts = [_text(stack, name) if name in _TEXTS else stack.first(name) for name in names]
            new = pd.isna(stations) & ~np.any([pd.isna(part) for part in parts], axis=0)
            # A station reports many times, and is spelled out once.
            same = Groups.of(*(pd.factorize(part[new])[0] for part in parts))
            spelled = map(pattern.format, *(part[new][same.firsts].tolist() for part in parts))
            stations[new] = np.array(list(spelled), object)[same.labels]
    return stations


def _text(stack: Stack, name: str) -> Any:
    text = np.strings.strip(stack.first_of(name, stack.every(name), missing=""))
    return pd.Series(text, dtype=object).mask(text == "").to_numpy()


def _platform(stack: Stack) -> str:
    if "icaoLocationIndicator" in stack.places:
        return "metar"
    if {"buoyOrPlatformIdentifier", "marineObservingPlatformIdentifier"} & stack.places.keys():
        return "buoy"
    return "surface" if stack.category == _LAND else "ship"


def _surface(stack: Stack, notes: Notes) -> Iterator[Readings]:
    report = np.arange(stack.size)
    for variable, names in _SCREEN.items():
        values = stack.first(*names)
        if _platform(stack) == "surface":
            # The same element serves for the thermometer 5 cm above the grass.
            low = stack.first_of(names[-1], stack.in_force(_SENSOR_HEIGHT, names[-1])) < 1
            notes.tally("Left out {} measured below 1 m.", (low & ~np.isnan(values)).sum(), "value")
            values[low] = np.nan
        yield Readings(variable, report, values)
    for variable, names in _SURFACE.items():
        yield Readings(variable, report, stack.first(*names))
    yield Readings("ws10", report, stack.first(*_SPEED), direction=_bearing(stack.first(*_DIRECTION)))
    for name, hours in _RAIN_HOURS.items():
        if name in stack.places:
            yield Readings("tp", report, stack.first(name), interval=hours * HOUR)
    interval = np.nan_to_num(-stack.in_force("timePeriod", _RAIN)).clip(0).astype(np.int64)
    rain = Readings("tp", stack.report(_RAIN).ravel(), stack.every(_RAIN).ravel(), interval=interval.ravel())
    # After a time increment come series, such as rain minute by minute, which end at other times.
    in_series = ~np.isnan(stack.in_force("timeIncrement", _RAIN).ravel() + rain.value)
    notes.tally("Left out {} from series within a report.", in_series.sum(), "rain total")
    yield rain.only(~in_series)


def _bearing(direction: Floats) -> Floats:
    """North is 360. 0 stands for a calm or a variable wind."""
    return np.where(direction == 0, np.nan, direction)


def _levels(stack: Stack, notes: Notes) -> Iterator[Readings]:
    for name, (variable, scale) in _LEVELS.items():
        values, pressure = stack.every(name).ravel() * scale, stack.in_force("pressure", name).ravel() / 100
        readings = Readings(variable, stack.report(name).ravel(), values, pressure)
        if variable == "ws":
            readings = replace(readings, direction=stack.in_force("windDirection", name).ravel())
        notes.tally("Left out {} without a pressure.", (~(pressure > 0) & ~np.isnan(values)).sum(), "value")
        yield readings.only(pressure > 0)
