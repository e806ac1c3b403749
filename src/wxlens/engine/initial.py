"""A model's initial states from any source: on its grid and levels, and at each time that it reads."""

import math
from collections.abc import Sequence

import numpy as np

from wxlens.data import (
    DAY,
    Cases,
    Field,
    Grid,
    InputError,
    Seconds,
    SourceSpec,
    format_duration,
    level_name,
    on_grid,
    rain_interval,
    split_level,
)
from wxlens.data.errors import listing
from wxlens.data.fields import Period, combined
from wxlens.data.timeline import at_times
from wxlens.data.times import MONTH, smallest_step
from wxlens.engine.inputs import Inputs
from wxlens.modelling import CheckpointModel
from wxlens.plugin.model import Stepper, input_time

_WIDEST_LAYER = 2.0
"""A level is interpolated between two whose pressures are at most so many times apart."""
_FINER_PERIODS: tuple[Period, ...] = ("day", "mean", "instant")


def initial_states(name: str, inputs: Inputs, stepper: Stepper, starts: Seconds) -> dict[str, Field]:
    """The stepper's `inputs` and `statics`, each by the start that it serves. `read_inputs` reads one start's."""
    spec, times = inputs.initial_specs[name], {each: input_time(each) for each in stepper.inputs}
    ground = inputs.experiment.forecasts[name].statics or spec
    variables, statics = (
        list(dict.fromkeys(variable for variable, _ in times.values())),
        getattr(stepper, "statics", ()),
    )
    lacking = {
        "initial": (spec, [variable for variable in variables if not can_supply(inputs, spec, variable)]),
        "statics": (ground, [variable for variable in statics if not can_supply(inputs, ground, variable)]),
    }
    if problems := [
        f"{inputs.library.open(source).label} lacks {listing(names, 300)} (`{key}`)"
        for key, (source, names) in lacking.items()
        if names
    ]:
        raise InputError(f"{name} cannot start: {'; '.join(problems)}. Name sources that have them.")

    timelines = {each: placed(_labelled(timeline(inputs, spec, each)), stepper.grid, inputs) for each in variables}
    for variable, field in timelines.items():
        if (units := stepper.outputs.get(variable, field.units)) != field.units:
            raise InputError(f"{name} takes {variable} in '{units}', but {field.origin} has it in '{field.units}'.")
        if isinstance(inputs.experiment.forecasts[name].model, CheckpointModel):
            check_instants(name, field, stepper.time_step)
    ensembles = {field.members: variable for variable, field in timelines.items() if len(field.members) > 1}
    if len(ensembles) > 1:
        raise InputError(f"{spec.label} has other members of each of {listing(ensembles.values())}, so none can start.")
    states = {each: _shifted(timelines[variable], starts, before) for each, (variable, before) in times.items()}
    for variable in statics:
        field = placed(inputs.field(ground, variable), stepper.grid, inputs).mapped(lambda values: values[:, :1])
        served = Cases.at(np.unique(starts))
        states[variable] = field.subset(np.zeros(len(served), int), cases=served, period=None)
    return states


def check_instants(name: str, field: Field, time_step: int) -> None:
    """A day's mean is no state for a model of shorter steps, and holds weather from after the time that it is dated."""
    if field.period in ("day", "month") and time_step % DAY and rain_interval(field.name) is None:
        raise InputError(
            f"{field.origin} holds means of {field.name} over a {field.period}, but {name} steps by "
            f"{format_duration(time_step)}. Name a source of values at single times."
        )


def output_period(variable: str, read: Sequence[Field], cases: Cases) -> Period | None:
    """Whether a model's forecasts are means or instants, by the fields that it started and learned from."""
    own = {field.period for field in read if field.name == variable and field.cycle is None}
    if rain_interval(variable) is not None:
        return "month" if "month" in own else None
    periods = own or {field.period for field in read if field.period in ("day", "month")}
    # A climatology of months also stands for each of their days.
    if "month" in periods:
        return "day" if (cases.lead % MONTH)[cases.lead > 0].any() else "month"
    return next((period for period in _FINER_PERIODS if period in periods), None)


def can_supply(inputs: Inputs, spec: SourceSpec, variable: str) -> bool:
    return bool(_made_from(inputs, spec, variable))


def timeline(inputs: Inputs, spec: SourceSpec, variable: str) -> Field:
    """By valid time. A level that the source lacks is interpolated in the logarithm of pressure."""
    layers = _made_from(inputs, spec, variable)
    fields = [inputs.timeline(spec, each, initial=True) for each in layers or [variable]]
    if len(fields) == 1:
        return fields[0]
    wanted, upper, lower = (math.log(split_level(each)[1] or 1) for each in (variable, *layers))
    share = (wanted - upper) / (lower - upper)
    return combined(
        fields,
        lambda above, below: above + share * (below - above),
        f"interpolated between {' and '.join(f'{split_level(each)[1]:g}' for each in layers)} hPa",
        name=variable,
    )


def placed(field: Field, grid: Grid, inputs: Inputs, whole: bool = True) -> Field:
    """From a coarser grid it is interpolated, as blocks of equal values are like no state that a model has seen."""
    method = "bilinear" if field.grid.spacing > 1.01 * grid.spacing else inputs.experiment.regrid
    moved = on_grid(field, grid, method)
    if moved.inside is not None and field.grid.is_global:
        moved = on_grid(field, grid, "conservative")
    if whole and moved.inside is not None and grid.is_global:
        raise InputError(f"{field.origin} has {field.name} only on part ({field.grid}) of the model's grid ({grid}).")
    return moved


def _made_from(inputs: Inputs, spec: SourceSpec, variable: str) -> Sequence[str]:
    """The variable itself, the levels about it, or nothing."""
    source, (quantity, level) = inputs.library.open(spec), split_level(variable)
    if inputs.supply.has(source, variable):
        return [variable]
    stored = {own for _, own in map(split_level, source.names) if own is not None} if level else set()
    levels = [own for own in stored if inputs.supply.has(source, level_name(quantity, own))]
    upper = max((own for own in levels if own < (level or 0)), default=0)
    lower = min((own for own in levels if own > (level or 0)), default=math.inf)
    return [level_name(quantity, upper), level_name(quantity, lower)] if lower <= _WIDEST_LAYER * upper else []


def _labelled(field: Field) -> Field:
    """Only its spacing shows that unlabelled data is finer than daily, and the states at the starts lose that."""
    finer = field.period is None and field.cycle is None and 0 < smallest_step(field.cases.valid[:100]) < DAY
    return field.view(period="instant") if finer else field


def _shifted(field: Field, starts: Seconds, before: int) -> Field:
    own = at_times(field, starts - before)
    return own.view(cases=Cases.at(own.cases.valid + before, own.cases.span))
