"""One metric's numbers for one variable, arranged for charts."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from wxlens.data import Floats
from wxlens.plugin import Run, View
from wxlens_reports import style, wording
from wxlens_reports.chart import Entry, Selector, Series, Varying

AXES = ("region", "group", "lead", "part")
ESTIMATE = ("value", "low", "high")
DIFFERENCE = ("difference", "difference_low", "difference_high")


def view_of(dataset: xr.Dataset) -> View:
    return View(**json.loads(dataset.attrs["view"]))


def labels_of(dataset: xr.Dataset, name: str) -> list[str]:
    return [str(label) for label in dataset.variables[name].values]


def lead_selector(hours: Floats) -> Selector:
    """It begins halfway to the longest lead."""
    middle = np.where(hours > 0, np.abs(hours - hours.max() / 2), np.inf).argmin()
    labels = wording.lead_labels(hours)
    return Selector("lead", "lead", labels, int(middle), [f"lead {label}" for label in labels])


class Scores:
    """Unless `whole`, it is cut to the groups, leads and parts that the variable has."""

    def __init__(self, label: str, dataset: xr.Dataset, variable: str, run: Run, whole: bool = False) -> None:
        self.label, self.variable, self.run, self.view = label, variable, run, view_of(dataset)
        self.depends_on_members = bool(dataset.attrs["depends_on_members"])
        position = labels_of(dataset, "variable").index(variable)
        self.units = labels_of(dataset, "units")[position]
        own = {str(name): dataset.variables[name].values[:, position] for name in dataset.data_vars}
        has_part, scored = own["has_part"].astype(bool), np.isfinite(own["cases"])
        kept = [
            np.flatnonzero(has_part.any(axis=1)),
            np.arange(scored.shape[1]),
            *(
                np.flatnonzero(present | whole | ~present.any())
                for present in (scored.any(axis=(0, 1, 3)), scored.any(axis=(0, 1, 2)), has_part.any(axis=0))
            ),
        ]
        self.forecasts, self.regions, self.groups, self.parts = (
            np.array(labels_of(dataset, name), object)[kept[axis]].tolist()
            for name, axis in (("forecast", 0), ("region", 1), ("group", 2), ("part", 4))
        )
        self.hours: Floats = dataset.variables["lead_hours"].values[kept[3]]
        self.has_part, self.ideal = (array[np.ix_(kept[0], kept[4])] for array in (has_part, own["ideal"]))
        """`[forecast, part]`."""
        self.arrays: dict[str, Floats] = {
            name: array[np.ix_(*kept[: array.ndim])] for name, array in own.items() if array.ndim > 2
        }
        """`[forecast, region, group, lead, part]`; `cases` and `coverage` lack the last axis."""
        trained = [run.forecasts[name].trained_on(variable, self.groups, self.hours) > 0 for name in self.forecasts]
        self.in_training = np.reshape(trained, (len(self.forecasts), len(self.groups), len(self.hours)))
        self._variable_units = labels_of(dataset, "variable_units")[position] if "variable_units" in dataset else ""
        self.looks = style.looks(run)

    def selectors(self, along: str) -> list[Selector]:
        """For every axis but the one that the chart runs along."""
        group, what = self.run.experiment.get("group_by") or "group", self.view.x_label
        every = [
            Selector("region", "region", self.regions),
            Selector("group", group, self.groups),
            lead_selector(self.hours),
            self.part_selector(self.parts, what or "part", f"{what}: " if what else ""),
        ]
        return [selector for selector in every if selector.name != along]

    def part_selector(self, labels: list[str], what: str, prefix: str) -> Selector:
        captions = wording.threshold_captions(labels, what, self._variable_units)
        return Selector("part", what, labels, captions=[prefix + own for own in captions])

    def along(self, axis: str) -> list[str]:
        """The labels of the leads or groups."""
        return self.groups if axis == "group" else [own or "all times" for own in wording.lead_labels(self.hours)]

    def main_axis(self) -> str:
        return "group" if len(self.hours) == 1 and len(self.groups) > 1 else "lead"

    def numbers(self, name: str, forecast: int, along: str, parts: ArrayLike | None = None) -> Varying:
        """`parts` are positions, -1 for none. With two axes, the first is left to the part selector."""
        values = self.arrays[name][forecast]
        if parts is None:
            return varying(values, along)
        chosen = np.asarray(parts, int)
        taken = np.where(chosen < 0, np.nan, values[..., chosen])
        return Varying(taken, (*AXES[: 2 + chosen.ndim], None))

    def entry(
        self, name: str, forecast: int, along: str, parts: ArrayLike | None = None, of: Sequence[str] = ESTIMATE
    ) -> Entry:
        value, low, high = (self.numbers(own, forecast, along, parts) for own in of)
        entry = Entry(name, value, low, high) if np.isfinite(low.values).any() else Entry(name, value)
        if not self.in_training[forecast].any():
            return entry
        marks = np.expand_dims(self.in_training[forecast], (0, *range(3, value.values.ndim)))
        return dataclasses.replace(entry, in_training=Varying(np.broadcast_to(marks, value.values.shape), value.by))

    def entries(self, along: str, parts: ArrayLike | None = None) -> list[Entry]:
        return [self.entry(name, number, along, parts) for number, name in enumerate(self.forecasts)]

    def series(self, mark: Any, forecast: str, x: Any, entry: Entry, dash: str = "solid") -> Series:
        look, count = self.looks[forecast], entry.value.values.shape[entry.value.by.index(None)]
        marker = look.marker if count <= 25 else None
        name = wording.marked(entry.name, self.in_training[self.forecasts.index(forecast)].any())
        return Series(mark, name, look.colour, x, entry.value, entry.low, entry.high, marker, dash)

    def basis(self, along: str) -> dict[str, Any]:
        """A sheet's `cases` and `coverage`."""
        by = (None, *(None if axis == along else axis for axis in AXES[:3]))
        return {name: Varying(self.arrays[name], by) for name in ("cases", "coverage")}

    def ideals(self, forecasts: Sequence[int] | None = None) -> list[tuple[str, str, Floats]]:
        """Name, colour and value by part. Forecasts that have the same ideal share one."""
        sharing: dict[bytes, list[int]] = {}
        for number in range(len(self.forecasts)) if forecasts is None else forecasts:
            if np.isfinite(self.ideal[number]).any():
                sharing.setdefault(self.ideal[number].tobytes(), []).append(number)
        ideals = []
        for numbers in sharing.values():
            names = [self.forecasts[number] for number in numbers]
            sizes = {self.run.forecasts[name].members.get(self.variable, 1) for name in names}
            sized = len(sizes) == 1 and min(sizes) > 1 and (self.depends_on_members or len(sharing) > 1)
            colour = self.looks[names[0]].colour if len(sharing) > 1 else style.GUIDE
            ideals.append((f"perfect ensemble of {min(sizes)}" if sized else "perfect", colour, self.ideal[numbers[0]]))
        return ideals

    @property
    def title(self) -> str:
        return f"{self.label}: {wording.variable_title(self.variable)}"

    @property
    def value_title(self) -> str:
        named = self.view.y_label
        return named if named and self.units == "1" else wording.with_units(named or self.label, self.units)


def varying(values: NDArray[Any], along: str) -> Varying:
    """From `[region, group, lead]`, with or without parts."""
    return Varying(values, tuple(None if axis == along else axis for axis in AXES[: values.ndim]))
