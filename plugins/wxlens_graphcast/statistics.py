"""DeepMind's three files of statistics, in wxlens' names and units."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from wxlens.data import InputError
from wxlens.modelling import Moments, beside
from wxlens_graphcast.model import STATISTICS


class Origin(NamedTuple):
    """A variable as DeepMind names it."""

    name: str
    level: int | None
    factor: float = 1
    """From their unit to wxlens'."""


def read_moments(checkpoint: Path, origins: Mapping[str, Origin]) -> dict[str, Moments]:
    columns = {which: _column(beside(checkpoint, file), which, origins) for which, file in STATISTICS.items()}
    return {name: Moments(**{which: column[name] for which, column in columns.items()}) for name in origins}


def _column(path: Path, which: str, origins: Mapping[str, Origin]) -> dict[str, float]:
    try:
        data = xr.load_dataset(path, engine="netcdf4")
    except (OSError, RuntimeError, ValueError):
        raise InputError(f"{path} is damaged, cut short or not netCDF. Fetch it again.") from None
    if not any(origin.name in data for origin in origins.values()):
        raise InputError(f"{path} has none of the checkpoint's variables. Put GraphCast's own statistics there.")
    column = {}
    for name, origin in origins.items():
        # As in DeepMind's code, a variable without a statistic is not shifted, or not scaled.
        value = _value(data[origin.name], origin.level) if origin.name in data else float(which != "mean")
        if not math.isfinite(value) or (which != "mean" and value <= 0):
            where = "" if origin.level is None else f" at {origin.level} hPa"
            raise InputError(
                f"{path} has no usable value for {origin.name}{where}. Put GraphCast's own statistics there."
            )
        column[name] = value * origin.factor
    return column


def _value(values: xr.DataArray, level: int | None) -> float:
    try:
        return float(values.sel(level=level) if values.ndim else values)
    except (KeyError, TypeError, ValueError):
        return math.nan
