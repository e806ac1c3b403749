"""The layout of `results.nc`: one group per metric."""

import dataclasses
import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from wxlens.data import HOUR, Floats, InputError, Seconds, Values
from wxlens.data.times import NONE
from wxlens.plugin import CaseMetric, MapMetric, Metric, Subject, Zones
from wxlens.plugin.outcome import canonical_array

DIMS = ("forecast", "variable", "region", "group", "lead_hours", "part")
_STORABLE = re.compile(r"\w[^/\x00-\x1f]*(?<! )")
"""What netCDF takes as an array's name."""


@dataclasses.dataclass(frozen=True)
class Group:
    """A data set's parts. Building the data set takes longer than scoring a small case, and the table needs none."""

    arrays: Mapping[str, tuple[tuple[Any, ...], NDArray[Any]]]
    coordinates: Collection[Any]
    attrs: Mapping[Any, Any]
    variable_attrs: Mapping[str, Mapping[Any, Any]] = dataclasses.field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    """By `NAME.parquet` or `NAME.csv`. They lie beside `results.nc`."""

    @classmethod
    def of(cls, dataset: xr.Dataset, tables: Mapping[str, pd.DataFrame] | None = None) -> "Group":
        variables = {str(name): variable for name, variable in dataset.variables.items()}
        arrays = {name: (variable.dims, variable.values) for name, variable in variables.items()}
        attrs = {name: variable.attrs for name, variable in variables.items()}
        return cls(arrays, set(dataset.coords), dataset.attrs, attrs, tables or {})

    def dataset(self) -> xr.Dataset:
        variables = {name: (*array, self.variable_attrs.get(name)) for name, array in self.arrays.items()}
        coordinates = {name: variables.pop(name) for name in self.arrays if name in self.coordinates}
        return xr.Dataset(variables, coordinates, self.attrs)


class Scores:
    """One metric of one subject. A cell is a pair of group and lead."""

    def __init__(
        self,
        subject: Subject,
        metric: CaseMetric,
        groups: list[tuple[int, str]],
        leads: Seconds,
        value: Floats,
        cases: Floats,
        coverage: Floats,
    ) -> None:
        self.subject, self.metric, self.groups, self.leads = subject, metric, groups, leads
        self.parts = list(metric.parts(subject) or [""])
        if value.shape[2] != len(self.parts) or len(set(self.parts)) < len(self.parts):
            raise ValueError(f"The metric '{metric.name}' gives {value.shape[2]} values for its parts {self.parts}.")
        self.value = value
        """`[cell, region, part]`."""
        self.cases, self.coverage = cases, coverage
        """`[cell, region]`, NaN where the forecast lacks the lead."""
        self.interval = np.full((2, *value.shape), np.nan)
        self.difference: Floats | None = None
        """The difference from the baseline, and its bounds."""

    def compare_with(self, baseline: "Scores") -> None:
        with np.errstate(invalid="ignore"):
            self.difference = np.concatenate([(self.value - baseline.value)[None], np.full_like(self.interval, np.nan)])


@dataclasses.dataclass(frozen=True)
class Maps:
    subject: Subject
    metric: MapMetric
    lead: int
    values: Floats
    """`[part, point]`."""


def lead_hours(lead: int) -> float | None:
    return None if lead == NONE else lead / HOUR


def numbered(labels: Any) -> dict[Any, int]:
    return {label: number for number, label in enumerate(dict.fromkeys(labels))}


def metric_attributes(metric: Metric) -> dict[str, Any]:
    return {
        "metric": metric.name,
        "summary": metric.summary(),
        "options": metric.model_dump_json(exclude_defaults=True, exclude={"label"}),
        "question": metric.question,
        "reading": metric.reading,
        "view": json.dumps(dataclasses.asdict(metric.view)),
        "better": getattr(metric, "better", None) or "",
        "depends_on_members": int(metric.depends_on_members),
    }


def score_group(scores: Sequence[Scores], forecast_order: Sequence[str]) -> Group:
    first = scores[0]
    forecasts = numbered(name for name in forecast_order if any(own.subject.forecast == name for own in scores))
    units = {own.subject.variable: own.metric.units(own.subject) for own in scores}
    quantities = {own.subject.variable: own.subject.units for own in scores}
    variables, regions = numbered(units), list(first.subject.zones.regions)
    groups = numbered(sorted({group for own in scores for group in own.groups}))
    leads = numbered(np.unique(np.concatenate([own.leads for own in scores])).tolist())
    parts = numbered(part for own in sorted(scores, key=lambda own: -len(own.parts)) for part in own.parts)

    shape = (len(forecasts), len(variables), len(regions), len(groups), len(leads), len(parts))
    compared = any(own.difference is not None for own in scores)
    names = ["value", "low", "high"] + ["difference", "difference_low", "difference_high"] * compared
    numbers, counts = np.full((len(names), *shape), np.nan), np.full((2, *shape[:-1]), np.nan)
    has_part, ideal = np.zeros((*shape[:2], len(parts)), bool), np.full((*shape[:2], len(parts)), np.nan)
    for own in scores:
        forecast, variable = forecasts[own.subject.forecast], variables[own.subject.variable]
        group = np.array([groups[group] for group in own.groups])
        lead = np.array([leads[lead] for lead in own.leads.tolist()])
        part = np.array([parts[part] for part in own.parts])
        stacked = np.concatenate([own.value[None], own.interval, *([] if own.difference is None else [own.difference])])
        own_numbers = numbers[: len(stacked), forecast, variable]
        own_numbers[:, :, group[:, None], lead[:, None], part] = stacked.swapaxes(1, 2)
        counts[:, forecast, variable][:, :, group, lead] = np.stack([own.cases.T, own.coverage.T])
        has_part[forecast, variable, part] = True
        if (perfect := own.metric.ideal(own.subject)) is not None:
            ideal[forecast, variable, part] = perfect

    by_part = ("forecast", "variable", "part")
    labels = (forecasts, variables, regions, [name for _, name in groups], None, parts)
    arrays: dict[str, Any] = {
        dim: ((dim,), np.array(list(own), str)) for dim, own in zip(DIMS, labels, strict=True) if own is not None
    }
    arrays |= {
        "lead_hours": (("lead_hours",), np.array(list(map(lead_hours, leads)), float)),
        "units": (("variable",), np.array(list(units.values()), str)),
        "variable_units": (("variable",), np.array(list(quantities.values()), str)),
    }
    arrays |= {name: (DIMS, values) for name, values in zip(names, numbers, strict=True)}
    arrays |= {"cases": (DIMS[:-1], counts[0]), "coverage": (DIMS[:-1], counts[1])}
    arrays |= {"has_part": (by_part, has_part), "ideal": (by_part, ideal)}
    return Group(arrays, {*DIMS, "units", "variable_units"}, metric_attributes(first.metric))


def map_group(maps: Sequence[Maps]) -> Group:
    """A data variable for each weather variable, cut to the regions. A second grid's dimensions end in `_2`."""
    metric = maps[0].metric
    forecasts = numbered(own.subject.forecast for own in maps)
    leads = numbered(sorted(own.lead for own in maps))
    parts = numbered(part for own in maps for part in metric.parts(own.subject) or [""])
    dataset = xr.Dataset(
        coords={
            "forecast": np.array(list(forecasts), str),
            "lead_hours": np.array(list(map(lead_hours, leads)), float),
            "part": np.array(list(parts), str),
            "signed": ("part", [metric.signed(part) for part in parts]),
        },
        attrs=metric_attributes(metric),
    )
    layouts = numbered(own.subject.zones for own in maps)
    for variable in dict.fromkeys(own.subject.variable for own in maps):
        if variable in dataset.coords or not _STORABLE.fullmatch(variable):
            raise InputError(f"Maps cannot be stored under the name '{variable}'. Give it another with `rename`.")
        own_maps = [own for own in maps if own.subject.variable == variable]
        subject = own_maps[0].subject
        values = np.full((len(forecasts), len(leads), len(parts), subject.grid.size), np.nan, np.float32)
        for own in own_maps:
            own_parts = [parts[part] for part in metric.parts(own.subject) or [""]]
            values[forecasts[own.subject.forecast], leads[own.lead], own_parts] = own.values
        array = _within_regions(values, subject.zones).assign_attrs(units=metric.units(subject))
        if number := layouts[subject.zones]:
            array = array.rename({name: f"{name}_{number + 1}" for name in {*array.dims[3:], *array.coords}})
        dataset[variable] = array
    return Group.of(dataset)


def _within_regions(values: Values, zones: Zones) -> xr.DataArray:
    array = canonical_array(values, zones.grid, ("forecast", "lead_hours", "part"))
    shown = canonical_array(zones.in_any_region, zones.grid, ())
    return array.isel({dim: shown.any(set(shown.dims) - {dim}).values for dim in shown.dims})
