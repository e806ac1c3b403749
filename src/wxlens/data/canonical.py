"""A source as a lazy xarray data set in canonical form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from wxlens.data.accumulation import natural_interval, totals
from wxlens.data.cycles import cycle_places
from wxlens.data.errors import InputError, listing
from wxlens.data.fields import Field, find_rows
from wxlens.data.grids import Grid, ProjectedGrid, RegularGrid
from wxlens.data.quantities import QUANTITIES, split_level
from wxlens.data.regridding import on_grid
from wxlens.data.source import Source
from wxlens.data.spans import with_known_spans
from wxlens.data.times import as_dates, format_duration

Axes = dict[str, NDArray[Any]]


def to_dataset(source: Source, variables: Sequence[str] | None = None) -> xr.Dataset:
    """Times, members and levels that a variable lacks are NaN."""
    names = [name for name in source.names if variables is None or {name, split_level(name)[0]} & set(variables)]
    for asked in variables or ():
        if not any(asked in (name, split_level(name)[0]) for name in names):
            raise source.lacks(asked)
    fields = [_with_one_interval(source.field(name)) for name in names]
    grid = fields[0].grid.canonical
    alike = {own for own in {field.grid for field in fields} if own.reordering(grid)}
    if others := [field.name for field in fields if field.grid not in alike]:
        raise InputError(
            f"{source.label} has {listing(others)} on another grid than {names[0]}. Choose among its variables."
        )

    layers: dict[str, dict[float | None, Field]] = {}
    for field in fields:
        name, level = split_level(field.name)
        stacked = level is not None and name in QUANTITIES and name not in names
        layers.setdefault(name if stacked else field.name, {})[level if stacked else None] = on_grid(field, grid)
    places = [_places(field) for field in fields]
    axes = {
        dim: np.unique(np.concatenate([own[dim] for own in places if dim in own]))
        for dim in dict.fromkeys(dim for own in places for dim in own)
    }
    members = list(dict.fromkeys(member for field in fields if len(field.members) > 1 for member in field.members))
    levels = sorted({level for own in layers.values() for level in own if level is not None})

    arrays, coordinates = {}, _coordinates(axes, members, levels, grid)
    for name, by_level in layers.items():
        first = next(iter(by_level.values()))
        own_axes = {dim: axes[dim] for dim in _places(first)}
        is_ensemble, has_levels = len(first.members) > 1, None not in by_level
        stack = [by_level.get(level) for level in levels] if has_levels else [first]
        array = _Lazy(stack, own_axes, members if is_ensemble else [], has_levels, grid)
        dims = [*own_axes, *["member"] * is_ensemble, *["level"] * has_levels, *grid_dims(grid)]
        attrs = {"units": first.units} if first.units else {}
        if first.cases.span.any() and first.period != "month":
            attrs["accumulation"] = format_duration(int(first.cases.span[0]))
        if first.period in ("day", "month"):
            attrs["cell_methods"] = "time: mean"
        arrays[name] = xr.Variable(dims, indexing.LazilyIndexedArray(array), attrs)
        if first.period == "month" and first.cases.has_leads:
            rows = array.rows[0]
            valid = np.where(rows >= 0, as_dates(first.cases.valid[rows]), np.datetime64("NaT"))
            coordinates["valid_time"] = (tuple(own_axes), valid)
    return xr.Dataset(arrays, coordinates, {"simulated": "true"} if source.provenance.simulated else {})


def _with_one_interval(field: Field) -> Field:
    if field.name != "tp":
        return field
    field = with_known_spans(field)
    return totals(field, interval) if (interval := natural_interval(field)) else field


def _places(field: Field) -> Axes:
    """Each case's value on each of the field's time axes."""
    if field.cycle is not None:
        return cycle_places(field.cases.valid, field.cycle)
    cases = field.cases
    return {"init_time": cases.init, "lead_time": cases.lead} if cases.has_leads else {"time": cases.valid}


def grid_dims(grid: Grid) -> tuple[str, ...]:
    if isinstance(grid, RegularGrid):
        return ("lat", "lon")
    return ("y", "x") if isinstance(grid, ProjectedGrid) else ("point",)


def grid_coordinates(grid: Grid) -> dict[str, Any]:
    """`lat` and `lon` for xarray, of a grid in canonical order."""
    regular = isinstance(grid, RegularGrid)
    labels = {"lat": {"units": "degrees_north"}, "lon": {"units": "degrees_east"}}
    return {
        name: ((name,), values.ravel(), attrs) if regular else (grid_dims(grid), values, attrs)
        for (name, attrs), values in zip(labels.items(), grid.coordinates(), strict=True)
    }


def _coordinates(axes: Axes, members: list[str], levels: list[float], grid: Grid) -> dict[str, Any]:
    kinds = {"init_time": "datetime64[s]", "time": "datetime64[s]", "lead_time": "timedelta64[s]"}
    coordinates: dict[str, Any] = {dim: values.astype(kinds.get(dim, int)) for dim, values in axes.items()}
    if members:
        coordinates["member"] = list(map(int, members)) if all(map(str.isdecimal, members)) else members
    if levels:
        coordinates["level"] = ("level", levels, {"units": "hPa"})
    return coordinates | grid_coordinates(grid)


class _Lazy(xr.backends.BackendArray):
    def __init__(
        self, layers: Sequence[Field | None], axes: Axes, members: list[str], has_levels: bool, grid: Grid
    ) -> None:
        self._layers, self._members, self._grid = layers, members, grid
        times = tuple(len(values) for values in axes.values())
        wanted = [mesh.ravel() for mesh in np.meshgrid(*axes.values(), indexing="ij")]
        self.rows = [
            np.full(times, -1)
            if field is None
            else (find_rows(list(_places(field).values()), wanted) if axes else np.array(0)).reshape(times)
            for field in layers
        ]
        self._present = [*[True] * len(times), bool(members), has_levels, *[True] * len(grid.shape)]
        self.shape = (*times, *[len(members)] * bool(members), *[len(layers)] * has_levels, *grid.shape)
        self.dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        slices = (k if isinstance(k, slice) else slice(k, k + 1) for k in key)
        full = [next(slices) if present else slice(None) for present in self._present]
        *times, member, level = full[: -len(self._grid.shape)]
        space = full[-len(self._grid.shape) :]
        labels: Sequence[str | None] = self._members[member] if self._members else [None]
        planes, area = [], np.broadcast_to(0, self._grid.shape)[*space].shape
        for field, table in zip(self._layers[level], self.rows[level], strict=True):
            rows = table[tuple(times)]
            plane = np.full((*rows.shape, len(labels), *area), np.nan, self.dtype)
            if field is not None:
                slots = [slot for slot, label in enumerate(labels) if label is None or label in field.members]
                own = [field.members.index(labels[slot] or field.members[0]) for slot in slots]
                for at in map(tuple, np.argwhere(np.asarray(rows) >= 0)):
                    values = field.read(np.array([rows[at]])).reshape(-1, *self._grid.shape)
                    plane[at][slots] = values[:, *space][own]
            planes.append(plane)
        shape = np.broadcast_to(0, self.shape)[key].shape
        if not (planes and all(shape)):
            return np.empty(shape, self.dtype)
        return np.stack(planes, axis=len(times) + 1).reshape(shape)
