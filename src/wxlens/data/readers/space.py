"""The grid and the pressure levels of a data set."""

import contextlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from wxlens.data.errors import InputError, listing
from wxlens.data.grids import Grid, RegularGrid, Sites, grid_from_mesh, grid_from_points
from wxlens.data.grids.base import ROUNDING, Floats
from wxlens.data.plausibility import bounds
from wxlens.data.quantities import QUANTITIES
from wxlens.data.readers.roles import units_of
from wxlens.data.units import conversion, tidy_units

_MESH_DIMENSIONS = ("values", "cell", "cells", "ncells", "ncol", "nCells")


@dataclass(frozen=True)
class Space:
    grid: Grid
    dims: tuple[str, ...]
    trim: dict[str, slice] = field(default_factory=dict)


def _degrees(variable: xr.Variable) -> Floats:
    values = variable.values
    # The shortest decimal that float32 prints is what its author meant.
    exact = values.astype(str) if values.dtype == np.float32 and values.size < 100_000 else values
    degrees = exact.astype(np.float64)
    return np.degrees(degrees) if units_of(variable).startswith("rad") else degrees


def read_space(dataset: xr.Dataset, lat_name: str, lon_name: str, order: Sequence[Hashable]) -> Space:
    """The grid's points follow `order`, the variable's own order of dimensions."""
    lat, lon = dataset.variables[lat_name], dataset.variables[lon_name]
    if "grid_latitude" in (lat.attrs.get("standard_name"), lon.attrs.get("standard_name")):
        raise InputError("its latitudes are those of a rotated pole. Add the true 2-D latitudes and longitudes")
    dims = tuple(str(dim) for dim in order if dim in lat.dims or dim in lon.dims)
    if lat.ndim == 2 and set(lat.dims) == set(lon.dims):
        return Space(grid_from_mesh(_degrees(lat.transpose(*dims)), _degrees(lon.transpose(*dims))), dims)
    if lat.ndim > 1 or lon.ndim > 1:
        raise InputError(f"its positions vary along {listing(dims)}, but must be fixed")
    lats, lons = np.atleast_1d(_degrees(lat)), np.atleast_1d(_degrees(lon))
    if lat.dims == lon.dims and dims:
        grid = None if "station" in dims[0].lower() else grid_from_points(lats, lons)
        if grid is None and dims[0] in _MESH_DIMENSIONS:
            raise InputError("it lies on an unstructured mesh, whose cells wxlens does not know. Regrid it first")
        return Space(grid or Sites(lats, lons, _elevations(dataset, dims)), dims)
    trim = {}
    if len(lons) > 2 and abs(abs(lons[-1] - lons[0]) - 360) < ROUNDING:
        lons, trim = lons[:-1], {str(lon.dims[0]): slice(-1)}
    return Space(RegularGrid(lats, lons, lon_first=len(dims) == 2 and dims[0] == lon.dims[0]), dims, trim)


def _elevations(dataset: xr.Dataset, dims: tuple[str, ...]) -> Floats | float:
    """In metres. What no station's can be, such as -999, is unknown."""
    for name in ("elevation", "altitude", "height", "alt"):
        if (found := dataset.variables.get(name)) is not None and found.dims == dims and found.dtype.kind in "fiu":
            metres = found.values.astype(np.float64)
            # Labels that are no unit, such as `masl` and `m above sea level`, mean metres.
            with contextlib.suppress(InputError):
                metres = conversion(units_of(found) or "m", "m")(metres)
            ground = bounds(QUANTITIES["orog"])
            return np.where((metres >= ground.low) & (metres <= ground.high), metres, np.nan)
    return np.nan


def read_levels(name: str, variable: xr.Variable) -> Floats:
    """In hPa."""
    units = tidy_units(units_of(variable)) or {"isobaricinhpa": "hPa", "isobaricinpa": "Pa"}.get(name.lower())
    if variable.dtype.kind not in "fiu":
        raise InputError(f"its levels '{name}' are not numbers")
    levels = np.atleast_1d(variable.values.astype(np.float64))
    if units is None:
        counts_layers = levels.max() <= 137 and (len(levels) == 1 or (np.abs(np.diff(levels)) <= 1).all())
        if counts_layers and not (len(levels) == 1 and levels[0] in (50, 70, 100)):
            raise InputError(
                f"its levels '{name}' ({listing(levels.tolist(), 4)}) have no unit and may be model levels. "
                f"If they are pressures, give the source `units: {{{name}: hPa}}`"
            )
        units = "Pa" if levels.max() > 1100 else "hPa"
    try:
        hectopascals: Floats = conversion(units, "hPa")(levels)
    except InputError:
        raise InputError(f"its levels '{name}' are in '{units}', and wxlens scores pressure levels only") from None
    if hectopascals.max() > 1100:
        raise InputError(f"its levels '{name}' reach {levels.max():g} {units}. Give the source `units: {{{name}: Pa}}`")
    return np.round(hectopascals, 3)
