"""Small simulated data sets. They are only plausible in size, and say nothing about real weather."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from wxlens.data import QUANTITIES, rain_interval, split_level

LAT, LON = np.arange(-78.75, 90, 22.5), np.arange(0.0, 360, 30)
STATICS = ("orog", "lsm")
_MEANS_AND_SPREADS = {
    "K": (275, 4), "Pa": (100_000, 600), "m/s": (2, 5), "%": (60, 8), "kg/kg": (0.004, 0.0005), "kg/m²": (25, 4),
    "m": (600, 100), "1": (0.5, 0.08), "Pa/s": (0, 0.1),
}  # fmt: skip
_MEMORY = 0.8
"""The correlation of one time with the next."""


def weather(
    variables: Sequence[str] = ("t2m",), start: str = "2024-01-01", end: str = "2024-01-31", every: str = "24h"
) -> xr.Dataset:
    """A simulated truth on a global grid of 8 × 12 points: seeded red noise that slowly warms."""
    times, fields = pd.date_range(start, end, freq=every), {}
    for name in variables:
        scores = _random(name).standard_normal((len(times), len(LAT), len(LON)))
        for at in range(1, len(times)):
            scores[at] = _MEMORY * scores[at - 1] + np.sqrt(1 - _MEMORY**2) * scores[at]
        field = _physical(name, scores + np.linspace(0, 0.5, len(times))[:, None, None], ("time", "lat", "lon"), every)
        fields[name] = field[0] if name in STATICS else field
    return xr.Dataset(fields, {"time": times, "lat": LAT, "lon": LON})


def ensemble(truth: xr.Dataset, starts: Any, members: int, error: float) -> xr.Dataset:
    """Forecasts of a daily truth at 24 and 48 hours, with noise of `error` standard deviations."""
    coords = xr.Coordinates({"init_time": starts, "lead_time": pd.to_timedelta([1, 2], "D")}).to_dataset()
    perfect = truth.sel(time=coords.init_time + coords.lead_time).drop_vars("time")
    made = perfect.expand_dims(member=np.arange(members), axis=2).copy(deep=True)
    for name, field in made.items():
        noise = error * float(field.std()) * _random(f"{name} {members}").standard_normal(field.shape)
        values = field.to_numpy() + noise.astype(np.float32)
        field.data[...] = np.maximum(values, 0) if name == "tp" else values
    return made


def with_gaps(data: xr.Dataset, gaps: xr.DataArray) -> xr.Dataset:
    return data.map(lambda field: field if field.name in STATICS else field.where(~gaps), keep_attrs=True)


def scattered(data: xr.Dataset, share: float, without: Sequence[str] = ()) -> xr.DataArray:
    """A seeded mask over the data's dimensions."""
    sizes = {dim: size for dim, size in data.sizes.items() if dim not in without}
    return xr.DataArray(_random(str(len(sizes))).random(tuple(sizes.values())) < share, dims=tuple(sizes))


def _random(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def _physical(name: str, scores: NDArray[Any], dims: tuple[str, ...], every: str) -> xr.Variable:
    if rain_interval(name) is not None:
        return xr.Variable(dims, (6 * np.maximum(scores, 0)).astype("f4"), {"units": "mm", "accumulation": every})
    quantity, level = split_level(name)
    units = QUANTITIES[quantity].units if quantity in QUANTITIES else ""
    mean, spread = _MEANS_AND_SPREADS.get(units, (0, 1))
    if quantity == "z":
        mean, spread = 75_000 * np.log(1013 / (level or 500)), 400
    return xr.Variable(dims, (mean + spread * scores).astype("f4"), {"units": units} if units else {})
