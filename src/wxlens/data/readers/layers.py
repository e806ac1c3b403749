"""The layers of a data set's variables, one for each level, height or label, and which quantity each holds."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from wxlens.data.errors import InputError
from wxlens.data.quantities import Identity, identify, numbered_names, split_level
from wxlens.data.readers.attributes import named_by_attributes, stated_height, unit_of_number
from wxlens.data.readers.pieces import Contents, placed
from wxlens.data.readers.roles import Roles
from wxlens.data.readers.space import read_levels

Position = dict[str, int]


class Layer(NamedTuple):
    position: Position
    stored_name: str
    name: str
    identity: Identity | None


class Layers:
    """A number that ends a name is judged by the data set's other names, or by those of the source it is `among`."""

    def __init__(self, roles: Roles, rename: Mapping[str, str], among: Contents | None) -> None:
        self._roles, self._dataset, self._rename = roles, roles.dataset, rename
        axes = roles.names.get("variable", ())
        labels = [str(label) for axis in axes for label in self._dataset[axis].values.ravel()]
        self.names = {*roles.fields, *(rename.get(label, label) for label in labels)}
        self.on_pressures = {name for name in rename.values() if split_level(name)[1] is not None}
        """Those that `rename` or the file states to be on a pressure level."""
        self.on_pressures.update(filter(self._states_pressure, roles.fields))
        names, on_pressures = (among.field_names, among.on_pressures) if among else (self.names, self.on_pressures)
        self._numbered = numbered_names(names, on_pressures)
        self.in_doubt: dict[str, str] = {}

    def of(self, name: str, axes: Mapping[str, str], taken: Collection[str]) -> Iterator[Layer]:
        """What varies along the dimensions `taken` by time and space, as stations' heights do, makes no layers."""
        variable, nowhere = self._dataset.variables[name], list[tuple[Position, Any]]([({}, None)])
        ground = variable.attrs.get("GRIB_typeOfLevel") == "surface"

        def along(role: str, decode: Callable[[str, xr.Variable], Any] | None = None) -> list[tuple[Position, Any]]:
            if role not in axes or len(dims := self._roles.dims(axes[role])) > 1 or set(dims) & set(taken):
                return nowhere
            coordinate = self._dataset[axes[role]].variable
            labels = decode(axes[role], coordinate) if decode else coordinate.values
            return [(dict.fromkeys(dims, at), label) for at, label in enumerate(np.ravel(labels).tolist())]

        for by_name, label in along("variable"):
            stored = self._rename.get(str(label), str(label)) if by_name else name
            if (identified := self._identified(stored, variable)) is None:
                continue
            own_name, identity = identified
            # xarray hands a scalar level to surface variables too.
            single = identity is not None and (not identity.quantity.on_levels or identity.level is not None)
            has_level_axis = "level" in axes and self._roles.dims(axes["level"])
            levels = along("level", read_levels) if has_level_axis or not single else nowhere
            heights, versions = along("height"), along("expver")
            for (by_level, level), (by_height, height), (by_version, _) in itertools.product(levels, heights, versions):
                known = None if single and len(levels) > 1 else identity
                canonical, known = placed(own_name, known, level, height or stated_height(variable.attrs), ground)
                if len(heights) > 1 and (identity is None or single):
                    canonical, known = f"{own_name}_{height:g}m", None
                yield Layer(by_name | by_level | by_height | by_version, stored, canonical, known)

    def _states_pressure(self, name: str) -> bool:
        variable = self._dataset.variables[name]
        if unit := unit_of_number(name, variable.attrs):
            return unit == "hPa"
        # xarray hands a scalar level to ERA5's u100 too, so it speaks only for names that are no height's.
        axis, identity = self._roles.axes(variable).get("level"), identify(name)
        if axis is None or self._roles.dims(axis) or identity is None or identity.level is None:
            return False
        with contextlib.suppress(InputError):
            return bool(np.allclose(read_levels(axis, self._dataset[axis].variable), identity.level))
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
                f"{self._roles.path}: '{name}' may be at {identity.level:g} hPa or at {identity.level:g} m. "
                f"Give the source `rename: {{{name}: {name}hPa}}` or `rename: {{{name}: {name}m}}`."
            )
            return None
        return name, self._numbered[stored]
