"""The inputs that follow from the time: sunlight at the top of the atmosphere, and the progress of day and year."""

import numpy as np

from wxlens.data import DAY, HOUR, Floats, Seconds
from wxlens.modelling import Moments
from wxlens_graphcast.mesh import Places, Singles

_PROGRESS = ("day_progress_cos", "day_progress_sin", "year_progress_cos", "year_progress_sin")
_RADIATION = "toa_incident_solar_radiation"
UNITS = dict.fromkeys(_PROGRESS, "1") | {_RADIATION: "J/m²"}
MOMENTS = dict.fromkeys(_PROGRESS, Moments(std=0.5**0.5)) | {_RADIATION: Moments(mean=1.2e6, std=1.6e6)}
"""For networks that bring none: about those of the whole globe over a year."""

_J2000 = 946_728_000
_SAMPLES = np.linspace(-HOUR, 0, 361)
_TRAPEZOIDS = np.convolve(np.diff(_SAMPLES), [0.5, 0.5])
_POINTS_AT_ONCE = 256
_CYCLE = (0.6121, 0.7399, 1.1021, 1.3851, 1.6836, 1.6022, 1.6807, 1.2300, 1.0480, 0.8545, 0.8107, 0.7240, 0.6918)
_IRRADIANCE_FROM_1951 = 0.9965 * (1365 + np.array([
    0.7765, 0.7676, 0.6284, 0.6564, 0.7773, 1.3109, 1.6681, 1.6328, 1.3828, 1.2767, 0.9199, 0.7484, 0.6963, 0.6976,
    0.7341, 0.9178, 1.1143, 1.1644, 1.2476, 1.2426, 0.9580, 1.0525, 0.7991, 0.7271, 0.5345, 0.6453, 0.8331, 1.2747,
    1.6348, 1.6482, 1.6951, 1.2859, 1.1992, 0.8103, 0.6416, 0.6379, 0.7899, 1.0826, 1.6479, 1.5533, 1.4457, 1.3021,
    1.0286, 0.7971, 0.6996, *_CYCLE * 3,
]))  # fmt: skip
"""ERA5's total solar irradiance in W/m², at the middle of each year."""


def forcings(times: Seconds, lat: tuple[float, ...], lon: tuple[float, ...]) -> Singles:
    """`[time, forcing, point]`, in the order of `UNITS`."""
    days = times[:, None, None] / DAY
    day, year = (2 * np.pi * (turns % 1) for turns in (days + np.array(lon) / 360, days / 365.24219))
    on_grid = np.empty((len(times), len(UNITS), len(lat), len(lon)), np.float32)
    for number, wave in enumerate((np.cos(day), np.sin(day), np.cos(year), np.sin(year))):
        on_grid[:, number] = wave
    values = on_grid.reshape(len(times), len(UNITS), len(lat) * len(lon))
    zeniths = Places.of_grid(lat, lon).positions()
    for time in np.unique(times):
        values[times == time, -1] = _radiation(int(time), zeniths)
    return values


def _radiation(time: int, zeniths: Singles) -> Singles:
    """J/m² over the hour that ends at `time`."""
    directions, distances = _sun((time - _J2000 + _SAMPLES) / DAY)
    rays = (directions * (_irradiance(time) * _TRAPEZOIDS / distances**2)[:, None]).astype(np.float32)
    # Where the sun is up, or down, for the whole hour, the samples can be added before they meet the points.
    total: Singles = np.maximum(zeniths @ rays.sum(0, np.float64).astype(np.float32), 0)
    middle = directions[len(directions) // 2]
    reach = np.linalg.norm(directions - middle, axis=1).max()
    twilight = np.flatnonzero(np.abs(zeniths @ middle.astype(np.float32)) < reach)
    ones = np.ones(len(rays), np.float32)
    for first in range(0, len(twilight), _POINTS_AT_ONCE):
        points = twilight[first : first + _POINTS_AT_ONCE]
        samples = zeniths[points] @ rays.T
        total[points] = np.maximum(samples, 0, out=samples) @ ones
    return total


def _sun(days: Floats) -> tuple[Floats, Floats]:
    """Unit vectors to the sun in the Earth's frame, and its distances in AU, at days since noon on 2000-01-01."""
    years = days / 365.25
    orbit, anomaly, mean = 1.7535 + 6.283076 * years, 6.240041 + 6.283020 * years, 4.8951 + 6.283076 * years
    ecliptic = 4.8952 + 6.283320 * years - 0.0075 * np.sin(orbit) - 0.0326 * np.cos(orbit)
    ecliptic += 0.0002 * np.cos(2 * orbit) - 0.0003 * np.sin(2 * orbit)
    north = np.sin(0.409093) * np.sin(ecliptic)
    equation_of_time = 591.8 * np.sin(2 * mean) - 459.4 * np.sin(anomaly) + 39.5 * np.sin(anomaly) * np.cos(2 * mean)
    equation_of_time -= 12.7 * np.sin(4 * mean) + 4.8 * np.sin(2 * anomaly)
    west, across = 2 * np.pi * (days % 1 + equation_of_time / DAY), np.sqrt(1 - north**2)
    distances = 1.0001 - 0.0163 * np.sin(orbit) + 0.0037 * np.cos(orbit)
    return np.stack([across * np.cos(west), -across * np.sin(west), north], 1), distances


def _irradiance(time: int) -> float:
    year = np.datetime64(time, "s").astype("datetime64[Y]")
    first, following = np.array([year, year + 1]).astype("datetime64[s]").astype(np.int64)
    when = 1970 + year.astype(np.int64) + (time - first) / (following - first)
    return float(np.interp(when, 1951.5 + np.arange(len(_IRRADIANCE_FROM_1951)), _IRRADIANCE_FROM_1951))
