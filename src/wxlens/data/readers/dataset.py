"""The pieces of an xarray data set."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from wxlens.data.errors import InputError
from wxlens.data.fields import Field
from wxlens.data.grids import Sites
from wxlens.data.grids.base import Indices, Values
from wxlens.data.options import Description
from wxlens.data.readers.arrays import FieldArray
from wxlens.data.readers.attributes import with_stated_span
from wxlens.data.readers.layers import Layers
from wxlens.data.readers.packing import unpacked_gaps
from wxlens.data.readers.path_patterns import path_facts
from wxlens.data.readers.periods import as_means, as_totals
from wxlens.data.readers.pieces import Contents, Piece, member_label, stated_units
from wxlens.data.readers.roles import Roles, units_of
from wxlens.data.readers.space import Space, read_space
from wxlens.data.readers.timing import Timing, read_timing
from wxlens.data.units import tidy_units

_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}
_TIME_ROLES = ("time", "init_time", "lead_time", "valid_time", "month", "dayofyear", "hour")


def read_dataset(
    data: xr.Dataset | xr.DataArray, path: str, description: Description, among: Contents | None = None
) -> Contents:
    dataset = data if isinstance(data, xr.Dataset) else data.to_dataset(name="value" if data.name is None else None)
    contents = Contents(names={str(name) for name in (*dataset.variables, *dataset.dims)})
    contents.simulated = str(dataset.attrs.get("simulated")).lower() in ("true", "1")
    roles = Roles(_described(dataset, description, path), path)
    layers = Layers(roles, description.rename, among)
    reader = _Reader(roles, layers, description)
    contents.field_names, contents.on_pressures = layers.names, layers.on_pressures
    contents.read_among = functools.partial(read_dataset, data, path, description)
    for name in roles.fields:
        try:
            contents.pieces += reader.pieces(name)
        except InputError as error:
            contents.left_out[name] = f"{path}, '{name}': {error}."
            contents.unreadable.add(name)
    contents.left_out |= layers.in_doubt
    contents.unreadable |= set(layers.in_doubt)
    contents.names |= {piece.stored_name for piece in contents.pieces}
    return contents


def _is_encoded(variable: xr.Variable) -> bool:
    """NaN as a mark of missing values, which xarray writes on every float, needs no decoding."""
    marks = [variable.attrs[key] for key in _PACKING & set(variable.attrs)]
    only_nan = all(isinstance(mark, float | np.floating) and np.isnan(mark) for mark in marks)
    return variable.dtype.kind == "S" or not only_nan


def _described(dataset: xr.Dataset, description: Description, path: str) -> xr.Dataset:
    """With the description's names and units in place of the file's, and packed values unpacked."""
    numbered = {name: str(name) for name in (*dataset.variables, *dataset.dims) if not isinstance(name, str)}
    dataset = (dataset.rename(numbered) if numbered else dataset).copy()
    for name, variable in dataset.variables.items():
        if units := stated_units(description, str(name), description.rename.get(str(name), "")):
            variable.attrs["units"] = units
    if any(map(_is_encoded, dataset.variables.values())):
        dataset = xr.decode_cf(dataset, decode_times=False, decode_timedelta=False)
    listed = {name for each in dataset.variables.values() for name in str(each.attrs.get("coordinates", "")).split()}
    dataset = dataset.set_coords(listed & set(dataset.data_vars)) if listed else dataset
    present = {old: new for old, new in description.rename.items() if old in dataset.variables or old in dataset.dims}
    try:
        dataset = dataset.rename(present) if present else dataset
    except ValueError as error:
        raise InputError(f"{path}: `rename` cannot be applied: {error}.") from None
    for new in present.values():
        if new in dataset.variables:
            dataset.variables[new].attrs.pop("standard_name", None)
    return dataset


class _Reader:
    def __init__(self, roles: Roles, layers: Layers, description: Description) -> None:
        self.roles, self.layers, self.description = roles, layers, description
        self.dataset, self.path = roles.dataset, roles.path
        self.facts = path_facts(self.path, description.pattern)
        self._spaces: dict[Any, Space] = {}
        self._timings: dict[Any, Timing] = {}
        self._stamps: dict[Any, Timing] = {}

    def _timing(self, axes: Mapping[str, str]) -> Timing:
        times = {role: axes[role] for role in _TIME_ROLES if role in axes}
        key = tuple(times.items())
        if key not in self._timings:
            self._timings[key] = read_timing(self.dataset, times, self.description, self.facts)
        return self._timings[key]

    def _stamped(self, timing: Timing, attrs: Mapping[Any, Any], is_rain: bool) -> Timing:
        """Once for all the variables that are alike, as a time axis may have a million steps."""
        key = (id(timing), is_rain, *(str(attrs.get(each)) for each in ("cell_methods", "GRIB_stepType")))
        if key not in self._stamps:
            self._stamps[key] = (as_totals if is_rain else as_means)(timing, attrs)
        return self._stamps[key]

    def pieces(self, name: str) -> list[Piece]:
        variable = self.dataset.variables[name]
        if (relative := bool(variable.attrs.get("GRIB_uvRelativeToGrid"))) and "x" in variable.dims:
            # Winds are turned by the direction of the grid's last axis.
            variable = variable.transpose(..., "x")
        axes = self.roles.axes(variable)
        if not variable.size:
            raise InputError("it is empty")
        if (key := (axes["lat"], axes["lon"], variable.dims)) not in self._spaces:
            self._spaces[key] = read_space(self.dataset, axes["lat"], axes["lon"], variable.dims)
        space, timing = self._spaces[key], self._timing(axes)
        member, members = self._members(axes, timing)
        trimmed = variable.isel(space.trim) if space.trim else variable
        array = FieldArray(trimmed, member, space, self.path)

        layers = list(self.layers.of(name, axes, (*timing.dims, *space.dims)))
        if not layers:
            return []
        explained = {*timing.dims, *layers[0].position}
        if unknown := [dim for dim in array.outer if dim not in explained and variable.sizes[dim] > 1]:
            raise InputError(
                f"wxlens cannot tell what its dimension '{unknown[0]}' is. "
                f"Give the source `rename: {{{unknown[0]}: X}}`, "
                f"where X is lead_time, init_time, valid_time, member or level, and `units: {{{unknown[0]}: ...}}` "
                "if it has none"
            )
        shape, with_gaps = [variable.sizes[dim] for dim in timing.dims], unpacked_gaps(variable)

        def read(array: FieldArray, layer: Mapping[str, int], rows: Indices) -> Values:
            places = np.unravel_index(timing.positions[rows], shape) if shape else ()
            values = array.read({**dict(zip(timing.dims, places, strict=True)), **layer}, len(rows))
            return with_gaps(values) if with_gaps else values

        @functools.cache
        def array_of(*some: int) -> FieldArray:
            chosen = slice(some[0], some[-1] + 1) if some[-1] - some[0] == len(some) - 1 else list(some)
            return FieldArray(trimmed.isel({member: chosen}), member, space, self.path)

        def member_reader(layer: Mapping[str, int], some: Sequence[int]) -> Callable[[Indices], Values]:
            return functools.partial(read, array_of(*some), layer)

        pieces = []
        for layer, stored_name, canonical, identity in layers:
            is_rain = identity is not None and identity.quantity.name == "tp"
            stamped = self._stamped(timing, variable.attrs, is_rain)
            units = stated_units(self.description, stored_name) or units_of(variable)
            field = Field(
                canonical,
                tidy_units(units) or "",
                space.grid,
                stamped.cases,
                functools.partial(read, array, layer),
                members=members,
                period=stamped.period,
                may_be_instants=stamped.may_be_instants,
                cycle=stamped.cycle,
                bytes_per_case=array.bytes_per_case,
                tolerance=self.description.tolerance if isinstance(space.grid, Sites) else 0,
                notes=timing.notes,
            )
            if identity is not None and is_rain:
                field = with_stated_span(field, stored_name, identity, variable.attrs)
            by_member = functools.partial(member_reader, layer) if member else None
            pieces.append(Piece(field, self.path, stored_name, identity, relative, by_member))
        return pieces

    def _members(self, axes: Mapping[str, str], timing: Timing) -> tuple[str | None, tuple[str, ...]]:
        """The members' dimension, if there is one, and their labels."""
        name = axes.get("member")
        dims = self.roles.dims(name) if name else ()
        # ACE2 counts its starts along `sample`.
        if name is None or len(dims) > 1 or (dims and dims[0] in timing.dims):
            return None, (self.facts.member or "",)
        labels = tuple(map(member_label, self.dataset[name].values.ravel().tolist()))
        if (named := self.facts.member) is not None:
            labels = tuple(f"{named}-{label}" for label in labels) if len(labels) > 1 else (named,)
        if len(set(labels)) < len(labels):
            labels = tuple(map(str, range(len(labels))))
        return dims[0] if dims else None, labels
