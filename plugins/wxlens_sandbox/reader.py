"""Intake readers that show the sandbox's runs as lazy datasets in the canonical form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr
from intake.readers.readers import BaseReader
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from wxlens_sandbox import fields, runs, spectral
from wxlens_sandbox.decades import LAST_YEAR, Decades
from wxlens_sandbox.runs import Snapshots, World
from wxlens_sandbox.spectral import Array

LEVELS = (250, 500, 700, 850)
_UPPER_AIR: dict[str, Callable[[Array, float], Array]] = {
    "z": fields.geopotential,
    "t": fields.temperature,
    "u": fields.eastward_wind,
    "v": fields.northward_wind,
    "q": fields.specific_humidity,
}
_SURFACE: dict[str, Callable[[Array], Array]] = {
    "t2m": fields.temperature_2m,
    "msl": fields.sea_level_pressure,
    "u10": fields.eastward_wind_10m,
    "v10": fields.northward_wind_10m,
}
_UNITS = {
    "z": "m2 s-2",
    "t": "K",
    "u": "m s-1",
    "v": "m s-1",
    "q": "kg kg-1",
    "t2m": "K",
    "msl": "Pa",
    "u10": "m s-1",
    "v10": "m s-1",
    "tp": "mm",
}
# Only for these is the field of a mean state the mean of the fields.
_LINEAR = ("z", "t", "u", "v", "t2m", "u10", "v10")
_DAYS_AT_ONCE = 256

# Takes a variable, its level and the positions wanted along each leading dimension; gives whole fields.
FieldSource = Callable[..., Array]
Positions = NDArray[np.intp]


def diagnose_state(states: Array, name: str, level: int) -> Array:
    return _SURFACE[name](states) if name in _SURFACE else _UPPER_AIR[name](states, level)


def _diagnose(snapshots: Snapshots, name: str, level: int) -> Array:
    if name == "tp":
        return spectral.single(snapshots["rain"])
    return diagnose_state(runs.states(snapshots), name, level)


def _truth(world: World, name: str, level: int, times: Positions) -> Array:
    return _diagnose(world.truth()[times], name, level)


def _ensemble(world: World, name: str, level: int, starts: Positions, leads: Positions, members: Positions) -> Array:
    cases = np.ix_(leads, members)
    return np.stack([_diagnose(world.forecast(int(start))[cases], name, level) for start in starts])


def _daily_means(decades: Decades, name: str, level: int, days: Positions) -> Array:
    pieces = np.split(days, range(_DAYS_AT_ONCE, days.size, _DAYS_AT_ONCE))
    return np.concatenate([diagnose_state(decades.states(piece), name, level) for piece in pieces])


@cache
def _climatology(world: World, name: str, level: int) -> Array:
    pieces = np.array_split(world.truth()[: runs.HISTORY_LENGTH], 10)
    total = sum(_diagnose(piece, name, level).sum(axis=0, dtype=float) for piece in pieces)
    return spectral.single(total / runs.HISTORY_LENGTH)


@dataclass
class _DiagnosedArray(BackendArray):
    """One variable, diagnosed for just the cases and levels that are asked for."""

    source: FieldSource
    name: str
    shape: tuple[int, ...]
    dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._select)

    def _select(self, key: tuple[Any, ...]) -> Array:
        wanted = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        *cases, rows, columns = map(np.atleast_1d, wanted)
        levels = [LEVELS[position] for position in cases.pop()] if self.name in _UPPER_AIR else [0]
        values = np.empty((*map(len, cases), len(levels), rows.size, columns.size), np.float32)
        for position, level in enumerate(levels if values.size else []):
            whole = self.source(self.name, level, *cases)
            values[..., position, :, :] = whole.take(rows, axis=-2).take(columns, axis=-1)
        return values.reshape([part.size for part in wanted if part.ndim])


def _dataset(source: FieldSource, cases: dict[str, NDArray[Any]], attrs: dict[str, dict[str, str]]) -> xr.Dataset:
    """The variables that `attrs` describes."""
    dataset = xr.Dataset(
        coords={
            **cases,
            "level": ("level", list(LEVELS), {"units": "hPa"}),
            "lat": ("lat", spectral.LATITUDES, {"units": "degrees_north"}),
            "lon": ("lon", spectral.LONGITUDES, {"units": "degrees_east"}),
        },
        attrs={"simulated": "true", "source": "wxlens sandbox: a simulated atmosphere, not real weather"},
    )
    for name, own in attrs.items():
        dims = [*cases, *(["level"] if name in _UPPER_AIR else []), "lat", "lon"]
        array = _DiagnosedArray(source, name, tuple(dataset.sizes[dim] for dim in dims))
        dataset[name] = xr.Variable(dims, indexing.LazilyIndexedArray(array), {"units": _UNITS[name], **own})
    return dataset


def _snapshot_attrs(rain_hours: int) -> dict[str, dict[str, str]]:
    return {name: {} for name in _UNITS} | {"tp": {"accumulation": f"{rain_hours}h"}}


def checked_world(seed: int, perturbation: float = 1.0) -> World:
    if int(seed) < 0:
        raise ValueError(f"The sandbox's seed must be 0 or more, not {seed}.")
    if not 0 <= float(perturbation) <= 3:
        raise ValueError(f"The sandbox's perturbation must be from 0 to 3, not {perturbation}.")
    return World(int(seed), float(perturbation))


class TruthReader(BaseReader):  # type: ignore[misc]
    """The simulated atmosphere, every 12 hours."""

    output_instance = "xarray:Dataset"

    def _read(self, seed: int = 0) -> xr.Dataset:
        times = {"time": runs.TIMES.astype("datetime64[ns]")}
        return _dataset(partial(_truth, checked_world(seed)), times, _snapshot_attrs(runs.TRUTH_HOURS))


class EnsembleReader(BaseReader):  # type: ignore[misc]
    """Forecasts of the simulated atmosphere. Member 0 is the control."""

    output_instance = "xarray:Dataset"

    def _read(self, seed: int = 0, perturbation: float = 1.0) -> xr.Dataset:
        cases = {
            "init_time": runs.STARTS.astype("datetime64[ns]"),
            "lead_time": runs.LEADS.astype("timedelta64[ns]"),
            "member": np.arange(runs.MEMBERS),
        }
        return _dataset(partial(_ensemble, checked_world(seed, perturbation)), cases, _snapshot_attrs(runs.LEAD_HOURS))


class ClimatologyReader(BaseReader):  # type: ignore[misc]
    """The mean of the simulated atmosphere before the first forecast."""

    output_instance = "xarray:Dataset"

    def _read(self, seed: int = 0) -> xr.Dataset:
        return _dataset(partial(_climatology, checked_world(seed)), {}, _snapshot_attrs(runs.TRUTH_HOURS))


class DecadesReader(BaseReader):  # type: ignore[misc]
    """Daily means of the simulated atmosphere as its climate warms."""

    output_instance = "xarray:Dataset"

    def _read(self, seed: int, first_year: int, warming: float) -> xr.Dataset:
        if not 1900 <= int(first_year) <= LAST_YEAR:
            raise ValueError(f"The sandbox's first_year must be from 1900 to {LAST_YEAR}, not {first_year}.")
        if not 0 <= float(warming) <= 8:
            raise ValueError(f"The sandbox's warming must be from 0 to 8 K, not {warming}.")
        decades = Decades(checked_world(seed).seed, int(first_year), float(warming))
        attrs = {name: {"cell_methods": "time: mean"} for name in _LINEAR}
        return _dataset(partial(_daily_means, decades), {"time": decades.days.astype("datetime64[ns]")}, attrs)
