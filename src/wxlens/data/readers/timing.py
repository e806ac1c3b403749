"""The start, lead and valid time of each field in a data set, from whichever of them it stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.data.cycles import CYCLE_AXES, cycle_key
from wxlens.data.errors import InputError, count, listing
from wxlens.data.fields import Cases, Period
from wxlens.data.grids.base import Indices
from wxlens.data.options import Description
from wxlens.data.readers.calendars import by_date, decode_dates, decode_leads, lead_unit
from wxlens.data.readers.path_patterns import PathFacts
from wxlens.data.readers.roles import holds_dates
from wxlens.data.times import DAY, MONTH, NONE, Seconds, month_number, month_start, parse_time, to_seconds

_START_ATTRIBUTES = ("initialization_time", "init_time", "forecast_reference_time")
_LONGEST_FORECAST = 2 * 366 * DAY


@dataclass(frozen=True)
class Timing:
    dims: tuple[str, ...]
    cases: Cases
    positions: Indices
    """Where each case lies along `dims`, flattened."""
    bounds: tuple[Seconds, Seconds] | None = None
    period: Period | None = None
    may_be_instants: bool = False
    cycle: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


def read_timing(dataset: xr.Dataset, axes: Mapping[str, str], description: Description, facts: PathFacts) -> Timing:
    """`axes` gives the name of the coordinate that plays each part for the variable at hand."""
    names = _assign_time(dataset, axes)
    if not names and facts.init is None and not isinstance(description.init_time, int):
        return _cycle(dataset, {axis: axes[axis] for axis in CYCLE_AXES if axis in axes})

    used = {dim for name in names.values() for dim in dataset.variables[name].dims}
    sizes = {str(dim): size for dim, size in dataset.sizes.items() if dim in used}

    def spread(name: str, values: NDArray[Any]) -> NDArray[Any]:
        # By position, because xarray would recode dates on their way through.
        places = xr.Variable(dataset.variables[name].dims, np.arange(values.size).reshape(values.shape))
        return np.asarray(values.ravel()[places.set_dims(sizes).values.ravel()])

    starts, valid = (
        spread(names[role], decode_dates(names[role], dataset.variables[names[role]])) if role in names else None
        for role in ("init_time", "valid_time")
    )
    lead, unit = None, None
    if name := names.get("lead_time"):
        if unit := lead_unit(name, dataset.variables[name]):
            lead = spread(name, decode_leads(dataset.variables[name], unit))
            if unit == MONTH:
                dated = valid is not None and starts is not None
                lead = _from_first_month(name, dataset.variables[name], lead, dated, description)
        elif starts is None or valid is None:
            raise InputError(
                f"its lead '{name}' ({listing(dataset.variables[name].values.ravel().tolist(), 4)}) has no unit. "
                f"Give the source `units: {{{name}: hours}}`, or days"
            )
    elif facts.lead is not None:
        lead = np.array([facts.lead])
    elif valid is None and "lead_offset" in description.model_fields_set:
        lead = np.array([0])
    elif valid is None and names.get("init_time", "time").lower() != "time":
        raise InputError(
            f"it has starts ('{names['init_time']}') but no lead. Give the source its lead, as in `lead_offset: 24h`, "
            "or `lead_offset: 0h` if it is an analysis"
        )
    if starts is None:
        starts = _stated_start(dataset, description, facts, valid)

    monthly = unit == MONTH
    cases = _complete(starts, lead, valid, monthly, description)
    if _is_timeline(cases, names, dataset):
        cases = Cases.at(cases.valid)
    kept = np.flatnonzero((cases.valid != NONE) & (cases.init != NONE))
    lost = len(cases) - len(kept)
    notes = (f"{count(lost, 'time')} left out: missing, or not in the real calendar",) if lost else ()

    bounds = None
    for role in ("valid_time", "lead_time"):
        if role in names and (reach := _bounds(dataset, names[role], role, unit)):
            before, after = (spread(names[role], side)[kept] for side in reach)
            bounds = cases.valid[kept] + before, cases.valid[kept] + after
            break
    return Timing(tuple(sizes), cases[kept], kept, bounds, "month" if monthly else None, notes=notes)


def _from_first_month(
    name: str, variable: xr.Variable, lead: Seconds, dated: bool, description: Description
) -> Seconds:
    """Month 1 is the start's own for ECMWF, and the next for others. Counting from 0 or 0.5 leaves no doubt."""
    if lead.min() < MONTH or (variable.values % 1).any() or "lead_offset" in description.model_fields_set:
        return lead
    if not dated and "month" not in name.lower():
        raise InputError(
            f"its lead '{name}' counts months from {lead.min() // MONTH}, and may count the start's own as 1. "
            "Give the source `lead_offset: -1mo` if it does, and `lead_offset: 0mo` if not"
        )
    return lead - MONTH


def _assign_time(dataset: xr.Dataset, axes: Mapping[str, str]) -> dict[str, str]:
    """`time` is the lead in GraphCast and ACE2, the start in WeatherBench, and the valid time in analyses."""
    names = {role: axes[role] for role in ("init_time", "lead_time", "valid_time") if role in axes}
    if "time" in axes:
        time = dataset.variables[axes["time"]]
        lead = dataset.variables[names["lead_time"]] if "lead_time" in names else None
        if not holds_dates(time) and lead_unit(axes["time"], time):
            role = "lead_time"
        else:
            crosses_leads = lead is not None and not (lead.dims and lead.dims == time.dims)
            is_start = (crosses_leads and "init_time" not in names) or "valid_time" in names
            role = "init_time" if is_start and (holds_dates(time) or "valid_time" not in names) else "valid_time"
        names.setdefault(role, axes["time"])
    if len(names) == 3:
        # xarray can join files and keep only the first one's valid time.
        varying = {dim for name in names.values() for dim, size in dataset.variables[name].sizes.items() if size > 1}
        if not varying <= set(dataset.variables[names["valid_time"]].dims):
            del names["valid_time"]
    return names


def _stated_start(
    dataset: xr.Dataset, description: Description, facts: PathFacts, valid: NDArray[Any] | None
) -> NDArray[Any] | None:
    if description.init_time == "first" and valid is not None:
        return valid[:1] if valid.dtype.kind == "O" else valid.min(keepdims=True)
    start = description.init_time if isinstance(description.init_time, int) else facts.init
    key = next((key for key in _START_ATTRIBUTES if key in dataset.attrs), None)
    if start is None and key:
        try:
            start = parse_time(dataset.attrs[key])
        except ValueError as error:
            raise InputError(f"in its attribute '{key}', {error}, or give the source `init_time`") from None
    return None if start is None else np.array([start], "datetime64[s]")


def _complete(
    starts: NDArray[Any] | None,
    lead: Seconds | None,
    valid: NDArray[Any] | None,
    monthly: bool,
    description: Description,
) -> Cases:
    """Fill in the third of start, lead and valid time. A stored valid time decides."""
    shift, extra = description.time_offset, description.lead_offset
    if starts is not None and valid is not None:
        init, ends = by_date(starts, shift), by_date(valid, shift + extra)
        return Cases.of(init, ends - init if lead is None else lead + extra, ends)
    stamps = valid if starts is None else starts
    if stamps is None:
        raise InputError("it has leads but no start. Give the source `init_time`, or a `pattern` with {init_time}")
    given = by_date(stamps, shift)
    if lead is None:
        return Cases.at(given)
    onward = np.where(lead == NONE, 0, lead + extra) * (-1 if starts is None else 1)
    other = month_start(month_number(given) + onward // MONTH) if monthly else by_date(stamps, shift + onward)
    other = np.where((lead == NONE) | (given == NONE), NONE, other)
    return Cases.of(other, lead + extra, given) if starts is None else Cases.of(given, lead + extra, other)


def _is_timeline(cases: Cases, names: Mapping[str, str], dataset: xr.Dataset) -> bool:
    """Analyses and free runs that are written with leads all the same."""
    lead = cases.lead[cases.valid != NONE]
    if not cases.has_leads or not lead.size:
        return False
    graphcast_input = names.get("valid_time") == "datetime" and names.get("lead_time") == "time" and lead.min() <= 0
    one_start = "init_time" not in names or not dataset.variables[names["init_time"]].dims
    return bool(
        graphcast_input or (one_start and lead.max() > _LONGEST_FORECAST and names.get("lead_time") not in dataset.dims)
    )


def _bounds(dataset: xr.Dataset, name: str, role: str, unit: float | None) -> tuple[Seconds, Seconds] | None:
    """How far each stamp's interval reaches before and after it, if the file says so sensibly."""
    stamps = dataset.variables[name]
    candidates = (stamps.attrs.get("bounds"), stamps.encoding.get("bounds"), f"{name}_bnds", f"{name}_bounds")
    found = next((dataset.variables[key] for key in candidates if key in dataset.variables), None)
    if found is None or found.ndim != stamps.ndim + 1 or found.size != 2 * stamps.size or unit == MONTH:
        return None
    edges = found.transpose(*stamps.dims, ...).copy(deep=False)
    edges.attrs = stamps.attrs | found.attrs
    if role == "lead_time":
        if unit is None:
            return None
        reach = decode_leads(edges, unit) - decode_leads(stamps, unit)[..., None]
    else:
        try:
            apart = decode_dates(name, edges) - decode_dates(name, stamps)[..., None]
        except (InputError, TypeError):
            return None
        reach = to_seconds(apart.astype("timedelta64[ms]"))
    before, after = reach.min(-1), reach.max(-1)
    encloses = ((before <= 0) & (after >= 0) & (before > NONE)).all()
    return (before, after) if encloses and (after > before).any() else None


def _cycle(dataset: xr.Dataset, names: Mapping[str, str]) -> Timing:
    axes = {axis: dataset.variables[name] for axis, name in names.items()}
    for axis, variable in axes.items():
        if variable.dtype.kind not in "fiu" or variable.ndim > 1:
            raise InputError(f"its '{names[axis]}' must be an axis of numbers, months and days counted from 1")
    dims = tuple(str(dim) for variable in axes.values() for dim in variable.dims)
    mesh = np.meshgrid(*(variable.values.astype(np.int64) for variable in axes.values()), indexing="ij")
    cases = Cases.at(cycle_key(dict(zip(axes, mesh, strict=True))))
    return Timing(dims, cases, np.arange(len(cases)), cycle=tuple(axes))
