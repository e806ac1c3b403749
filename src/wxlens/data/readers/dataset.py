"""Recognising the variables and axes of an xarray data set."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from wxlens.data.errors import InputError, listing
from wxlens.data.fields import Field
from wxlens.data.grids import Sites
from wxlens.data.grids.base import Indices, Values
from wxlens.data.options import Description
from wxlens.data.quantities import Identity, identify, numbered_names, split_level
from wxlens.data.readers.arrays import FieldArray
from wxlens.data.readers.attributes import named_by_attributes, stated_height, with_stated_span
from wxlens.data.readers.periods import as_means, as_totals
from wxlens.data.readers.pieces import (
    Contents,
    PathFacts,
    Piece,
    member_label,
    path_facts,
    placed,
    stated_units,
    unit_of_number,
)
from wxlens.data.readers.roles import find_roles, units_of
from wxlens.data.readers.space import Space, read_levels, read_space
from wxlens.data.readers.timing import Timing, read_timing
from wxlens.data.units import tidy_units

_TIME_ROLES = ("time", "init_time", "lead_time", "valid_time", "month", "dayofyear", "hour")


def read_dataset(
    data: xr.Dataset | xr.DataArray, path: str, description: Description, among: Contents | None = None
) -> Contents:
    dataset = (
        data.to_dataset(name="value" if data.name is None else data.name) if isinstance(data, xr.DataArray) else data
    )
    contents = Contents(names={str(name) for name in (*dataset.variables, *dataset.dims)})
    contents.simulated = str(dataset.attrs.get("simulated")).lower() in ("true", "1")
    reader = _Reader(_described(dataset, description, path), path, description, among)
    contents.field_names, contents.on_pressures = reader.own_names
    contents.read_among = functools.partial(read_dataset, data, path, description)
    for name in reader.fields():
        try:
            contents.pieces += reader.pieces(name)
        except InputError as error:
            contents.left_out[name] = f"{path}, '{name}': {error}."
            contents.unreadable.add(name)
    contents.left_out |= reader.in_doubt
    contents.unreadable |= set(reader.in_doubt)
    contents.names |= {piece.stored_name for piece in contents.pieces}
    return contents


def _described(dataset: xr.Dataset, description: Description, path: str) -> xr.Dataset:
    """With the description's names and units in place of the file's, and packed values unpacked."""
    numbered = {name: str(name) for name in (*dataset.variables, *dataset.dims) if not isinstance(name, str)}
    dataset = (dataset.rename(numbered) if numbered else dataset).copy()
    for name, variable in dataset.variables.items():
        if units := stated_units(description, str(name), description.rename.get(str(name), "")):
            variable.attrs["units"] = units
    if any(
        {"scale_factor", "add_offset", "_FillValue", "missing_value"} & set(v.attrs) for v in dataset.variables.values()
    ):
        dataset = xr.decode_cf(dataset, decode_times=False, decode_timedelta=False)
    listed = {name for each in dataset.variables.values() for name in str(each.attrs.get("coordinates", "")).split()}
    dataset = dataset.set_coords(listed & set(dataset.data_vars))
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
    def __init__(self, dataset: xr.Dataset, path: str, description: Description, among: Contents | None) -> None:
        self.dataset, self.path, self.description, self._among = dataset, path, description, among
        self.roles = find_roles(dataset)
        self.facts: PathFacts = path_facts(path, description.pattern)
        self._spaces: dict[Any, Space] = {}
        self._timings: dict[Any, Timing] = {}
        self._stamps: dict[Any, Timing] = {}
        self.in_doubt: dict[str, str] = {}

    @functools.cached_property
    def own_names(self) -> tuple[set[str], set[str]]:
        """The fields' names, and those stated to be on a pressure level, as one that `rename` gives is."""
        rename = self.description.rename
        labels = [str(label) for axis in self.roles.get("variable", ()) for label in self.dataset[axis].values.ravel()]
        stated = [name for name in rename.values() if split_level(name)[1] is not None]
        stated += filter(self._states_pressure, self.fields())
        return {*self.fields(), *(rename.get(label, label) for label in labels)}, set(stated)

    @functools.cached_property
    def _numbered(self) -> dict[str, Identity | None]:
        among = self._among
        return numbered_names(among.field_names, among.on_pressures) if among else numbered_names(*self.own_names)

    def _states_pressure(self, name: str) -> bool:
        variable = self.dataset.variables[name]
        if unit := unit_of_number(name, variable.attrs):
            return unit == "hPa"
        # xarray hands a scalar level to ERA5's u100 too, so it speaks only for names that are no height's.
        axis, identity = self._axes(variable).get("level"), identify(name)
        if axis is None or self._dims(axis) or identity is None or identity.level is None:
            return False
        with contextlib.suppress(InputError):
            return bool(np.allclose(read_levels(axis, self.dataset[axis].variable), identity.level))
        return False

    def _identified(self, stored: str, variable: xr.Variable) -> tuple[str, Identity | None] | None:
        """None for a name in doubt that would pass for a pressure level's if it were kept."""
        name, identity = named_by_attributes(stored, variable)
        if identity is None or stored not in self._numbered:
            return name, identity
        taken = identity.level is not None and name == identity.name
        if unit_of_number(name, variable.attrs) == "m":
            if identity.level is None:
                return name, identity
            return placed(name, Identity(identity.quantity), height=identity.level) if taken else (name, None)
        if taken and self._numbered[stored] is None:
            self.in_doubt[name] = (
                f"{self.path}: '{name}' may be at {identity.level:g} hPa or at {identity.level:g} m. "
                f"Give the source `rename: {{{name}: {name}hPa}}` or `rename: {{{name}: {name}m}}`."
            )
            return None
        return name, self._numbered[stored]

    def fields(self) -> list[str]:
        """The variables that hold numbers at places."""
        if "lat" not in self.roles or "lon" not in self.roles:
            raise InputError(
                f"{self.path} has no latitude and longitude among its coordinates ({listing(self.dataset.coords)}). "
                "If it has them under other names, give the source `rename: {NAME: lat, NAME: lon}`."
            )
        axes = {name for names in self.roles.values() for name in names}
        return [
            str(name)
            for name, variable in self.dataset.data_vars.variables.items()
            if name not in axes
            and variable.dtype.kind in "fiub"
            and not str(name).endswith(("_bnds", "_bounds"))
            and {"lat", "lon"} <= set(self._axes(variable))
            and (variable.ndim or not self.dataset.dims)
        ]

    def _axes(self, variable: xr.Variable) -> dict[str, str]:
        """The coordinate that plays each part for this variable."""
        own = set(variable.dims)
        listed = str(variable.encoding.get("coordinates") or variable.attrs.get("coordinates") or "").split()
        axes = {}
        for role, names in self.roles.items():
            fitting = [name for name in names if own >= set(self._dims(name))]
            # xarray hands every scalar coordinate to every variable, whichever it was written for.
            fitting.sort(key=lambda name: (not self._dims(name), name not in listed))
            if fitting:
                axes[role] = fitting[0]
        return axes

    def _dims(self, name: str) -> tuple[str, ...]:
        return tuple(map(str, self.dataset.variables[name].dims)) if name in self.dataset.variables else (name,)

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
        axes = self._axes(variable)
        if not variable.size:
            raise InputError("it is empty")
        if (key := (axes["lat"], axes["lon"], variable.dims)) not in self._spaces:
            self._spaces[key] = read_space(self.dataset, axes["lat"], axes["lon"], variable.dims)
        space, timing = self._spaces[key], self._timing(axes)
        member, members = self._members(axes, timing)
        trimmed = variable.isel(space.trim) if space.trim else variable
        array = FieldArray(trimmed, member, space.dims, self.path)

        layers = list(self._layers(name, variable, axes))
        if not layers:
            return []
        explained = {*timing.dims, *layers[0][0]}
        if unknown := [dim for dim in array.outer if dim not in explained and variable.sizes[dim] > 1]:
            raise InputError(
                f"wxlens cannot tell what its dimension '{unknown[0]}' is. "
                f"Give the source `rename: {{{unknown[0]}: X}}`, "
                f"where X is lead_time, init_time, valid_time, member or level, and `units: {{{unknown[0]}: ...}}` "
                "if it has none"
            )
        shape = [variable.sizes[dim] for dim in timing.dims]

        def read(array: FieldArray, layer: Mapping[str, int], rows: Indices) -> Values:
            places = np.unravel_index(timing.positions[rows], shape) if shape else ()
            return array.read({**dict(zip(timing.dims, places, strict=True)), **layer}, len(rows))

        @functools.cache
        def array_of(*some: int) -> FieldArray:
            chosen = slice(some[0], some[-1] + 1) if some[-1] - some[0] == len(some) - 1 else list(some)
            return FieldArray(trimmed.isel({member: chosen}), member, space.dims, self.path)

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
                cycle=stamped.cycle,
                bytes_per_case=array.bytes_per_case,
                tolerance=self.description.tolerance if isinstance(space.grid, Sites) else 0,
                notes=timing.notes,
            )
            if identity is not None and is_rain:
                field = with_stated_span(field, stored_name, identity, variable.attrs)
            relative = bool(variable.attrs.get("GRIB_uvRelativeToGrid"))
            by_member = functools.partial(member_reader, layer) if member else None
            pieces.append(Piece(field, self.path, stored_name, identity, relative, by_member))
        return pieces

    def _members(self, axes: Mapping[str, str], timing: Timing) -> tuple[str | None, tuple[str, ...]]:
        """The members' dimension, if there is one, and their labels."""
        name = axes.get("member")
        dims = self._dims(name) if name else ()
        # ACE2 counts its starts along `sample`.
        if name is None or len(dims) > 1 or (dims and dims[0] in timing.dims):
            return None, (self.facts.member or "",)
        labels = tuple(map(member_label, self.dataset[name].values.ravel().tolist()))
        if self.facts.member is not None:
            labels = (
                tuple(f"{self.facts.member}-{label}" for label in labels) if len(labels) > 1 else (self.facts.member,)
            )
        if len(set(labels)) < len(labels):
            labels = tuple(map(str, range(len(labels))))
        return dims[0] if dims else None, labels

    def _layers(
        self, name: str, variable: xr.Variable, axes: Mapping[str, str]
    ) -> Iterator[tuple[dict[str, int], str, str, Identity | None]]:
        """Each 2-D layer's position, stored name, canonical name and identity."""

        def along(
            role: str, decode: Callable[[str, xr.Variable], Any] | None = None
        ) -> list[tuple[dict[str, int], Any]]:
            dims = self._dims(axes[role]) if role in axes else ("", "")
            if len(dims) > 1 or set(dims) & set(self._timing(axes).dims):
                return [({}, None)]
            coordinate = self.dataset[axes[role]].variable
            labels = decode(axes[role], coordinate) if decode else coordinate.values
            return [(dict.fromkeys(dims, at), label) for at, label in enumerate(np.ravel(labels).tolist())]

        for by_name, label in along("variable"):
            stored = self.description.rename.get(str(label), str(label)) if by_name else name
            if (identified := self._identified(stored, variable)) is None:
                continue
            own_name, identity = identified
            # xarray hands a scalar level to surface variables too.
            single = identity is not None and (not identity.quantity.on_levels or identity.level is not None)
            levels = (
                [({}, None)]
                if single and not ("level" in axes and self._dims(axes["level"]))
                else along("level", read_levels)
            )
            heights = along("height")
            for (by_level, level), (by_height, height), (by_version, _) in itertools.product(
                levels, heights, along("expver")
            ):
                known = None if single and len(levels) > 1 else identity
                ground = variable.attrs.get("GRIB_typeOfLevel") == "surface"
                canonical, known = placed(own_name, known, level, height or stated_height(variable.attrs), ground)
                if len(heights) > 1 and (identity is None or single):
                    canonical, known = f"{own_name}_{height:g}m", None
                yield by_name | by_level | by_height | by_version, stored, canonical, known
