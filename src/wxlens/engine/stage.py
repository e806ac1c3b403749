"""Bringing a variable's forecasts and truths to the same units and grid."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Field, Grid, InputError, Sites, SourceSpec, on_grid
from wxlens.data.accumulation import totals
from wxlens.data.stations import height_corrected
from wxlens.data.units import conversion
from wxlens.engine.inputs import Inputs
from wxlens.engine.matching import dated, truth_for
from wxlens.engine.models import ModelSource
from wxlens.engine.notes import Notes
from wxlens.engine.placement import make_zones
from wxlens.plugin import Zones

Fields = dict[str, Field]
"""By forecast."""


class Stage:
    truth_for = staticmethod(truth_for)

    def __init__(
        self, inputs: Inputs, models: Mapping[str, ModelSource], chosen: tuple[str, ...], notes: Notes
    ) -> None:
        self.inputs, self.experiment, self.models = inputs, inputs.experiment, dict(models)
        self.chosen, self.notes = chosen, notes
        self._zones: dict[tuple[Grid, bytes | None, bool], Zones] = {}

    def unplaced(self, variable: str, grid: Grid | None = None) -> tuple[Fields, Fields]:
        """A variable's forecasts and truths in the same units, each on its own grid."""
        stored, supply = self.inputs.stored(variable, grid), self.inputs.supply
        forecasts = {}
        for name, spec in self.experiment.forecasts.items():
            if name in stored.forecasts:
                forecasts[name] = dated(stored.forecasts[name], stored.truths.get(name))
            elif name in self.models and supply.has(self.models[name], variable):
                field = supply.field(self.models[name], variable, grid)
                field = totals(field, stored.interval) if stored.interval else field
                if spec.members not in (None, len(field.members)):
                    field = field.first_members(spec.members)
                forecasts[name] = field
        if not forecasts:
            raise next(iter((self.inputs.forecasts | self.models).values())).lacks(variable)
        reference = next(iter((stored.truths or forecasts).values()))

        def converted(field: Field) -> Field:
            return in_units(field, reference.units, reference.origin)

        truths = {
            name: self.truth_for(forecasts[name], own) for name, own in stored.truths.items() if name in forecasts
        }
        truths = _each_once(truths, converted)
        return {name: converted(field) for name, field in forecasts.items()}, truths

    def placed(self, variable: str, grid: Grid) -> tuple[Fields, Fields]:
        forecasts, truths = self.unplaced(variable, None if isinstance(grid, Sites) else grid)
        forecasts = {name: on_grid(field, grid, self.experiment.regrid) for name, field in forecasts.items()}
        if variable == "t2m":
            forecasts = {name: self._at_station_height(name, field) for name, field in forecasts.items()}
        return forecasts, _each_once(truths, lambda truth: on_grid(truth, grid, self.experiment.regrid))

    def of_members(self, name: str, members: Sequence[str]) -> "Stage":
        """The same, but reading only some members of one stored forecast."""
        return Stage(self.inputs.of_members(name, members), self.models, self.chosen, self.notes)

    def _at_station_height(self, name: str, temperature: Field) -> Field:
        ground = self.experiment.forecasts[name].height_correction
        if not ground:
            return temperature
        own = (self.inputs.forecasts | self.inputs.initials)[name]
        source = self.inputs.library.open(ground) if isinstance(ground, SourceSpec) else own
        if "orog" not in source:
            raise InputError(
                f"{source.label} has no orography (`orog`). Name a source that has it as `height_correction` of {name}."
            )
        return height_corrected(temperature, on_grid(source.field("orog"), temperature.grid))

    def zones(self, grid: Grid, within: NDArray[np.bool_] | None = None, may_be_empty: bool = False) -> Zones:
        key = (grid, None if within is None else np.packbits(within).tobytes(), may_be_empty)
        if key not in self._zones:
            self._zones[key] = make_zones(grid, self.inputs, within, may_be_empty)
        return self._zones[key]


def _each_once(fields: Fields, change: Callable[[Field], Field]) -> Fields:
    """Change every field, so that those which were one object still are."""
    changed = {field: change(field) for field in dict.fromkeys(fields.values())}
    return {name: changed[field] for name, field in fields.items()}


def in_units(field: Field, units: str, of: str) -> Field:
    """For variables that wxlens does not know, which keep their files' units."""
    if field.units == units:
        return field
    try:
        if not (field.units and units):
            raise InputError("only one of them has a unit")
        change = conversion(field.units, units)
    except InputError as error:
        raise InputError(
            f"{field.name} is in '{field.units}' in {field.origin} and in '{units}' in {of}: {error}. "
            f"Give a source `units: {{{field.name}: ...}}`."
        ) from None
    if change.is_identity:
        return field.view(units=units)
    return field.mapped(change, f"converted from {field.units} to {units}", units=units)
