"""Where the observations are made: fixed stations, and the swaths of polar orbiters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wxlens.data import DAY, EARTH_RADIUS_KM, Floats, Seconds

_ALTITUDE_KM = 830.0
_ORBIT_SECONDS = 101.4 * 60
_INCLINATION = np.radians(98.7)
_HALF_SWATH_KM = 1100.0
# Multiples of these irrational numbers fill an interval, and the pair a square, evenly and without repeating.
_GOLDEN = (np.sqrt(5) - 1) / 2
_PLASTIC = np.array([0.7548776662, 0.5698402910])


class _Area(NamedTuple):
    lat: tuple[float, float]
    lon: tuple[float, float]
    surface: int
    sonde: int


_AREAS = {
    "europe": _Area((38, 62), (-8, 35), 26, 6),
    "america": _Area((28, 52), (236, 288), 24, 6),
    "asia": _Area((22, 48), (100, 142), 18, 5),
    "north": _Area((20, 78), (0, 360), 22, 5),
    "tropics": _Area((-20, 20), (0, 360), 10, 2),
    "australia": _Area((-38, -20), (116, 152), 6, 1),
    "south": _Area((-55, -22), (150, 420), 7, 1),
    "kerguelen": _Area((-49.35, -49.35), (70.25, 70.25), 1, 0),
    "antarctica": _Area((-72, -66), (0, 360), 6, 4),
}


class Stations(NamedTuple):
    names: list[str]
    lat: Floats
    lon: Floats


def stations(instrument: str) -> Stations:
    """The `surface` or `sonde` network. Each sonde is launched from the surface station of its name."""
    names, lats, lons = [], [], []
    for name, area in _AREAS.items():
        numbers = np.arange(getattr(area, instrument)) + 1
        north, east = (np.outer(numbers, _PLASTIC) % 1).T
        names += [f"{name}-{number:02}" for number in numbers]
        lats.append(np.degrees(np.arcsin(np.interp(north, (0, 1), np.sin(np.radians(area.lat))))))
        lons.append(np.interp(east, (0, 1), area.lon))
    return Stations(names, np.concatenate(lats).round(2), (np.concatenate(lons) % 360).round(2))


class Spots(NamedTuple):
    time: Seconds
    lat: Floats
    lon: Floats
    zenith: Floats


@dataclass(frozen=True)
class Satellite:
    """A circular, sun-synchronous orbit with a cross-track scanner, thinned to single spots."""

    name: str
    crossing_hour: float
    """The local time at which it crosses the equator northwards."""
    spot_seconds: int = 90

    def spots(self, start: int, stop: int) -> Spots:
        """From `start` up to, but without, `stop`."""
        number = np.arange(-(-start // self.spot_seconds), -(-stop // self.spot_seconds))
        time = number * self.spot_seconds
        along = 2 * np.pi * (time / _ORBIT_SECONDS % 1)
        across = (2 * (number * _GOLDEN % 1) - 1) * _HALF_SWATH_KM / EARTH_RADIUS_KM
        # x points to the ascending node and z to the North Pole.
        x, ahead, aside = np.cos(across) * np.cos(along), np.cos(across) * np.sin(along), np.sin(across)
        y = ahead * np.cos(_INCLINATION) - aside * np.sin(_INCLINATION)
        z = ahead * np.sin(_INCLINATION) + aside * np.cos(_INCLINATION)
        node = 360 * (self.crossing_hour / 24 - time % DAY / DAY)
        ground = EARTH_RADIUS_KM / (EARTH_RADIUS_KM + _ALTITUDE_KM)
        zenith = np.arctan2(np.abs(aside), np.cos(across) - ground)
        lon = (node + np.degrees(np.arctan2(y, x))).round(2) % 360
        return Spots(time, np.degrees(np.arcsin(z)).round(2), lon, np.degrees(zenith).round(2))
