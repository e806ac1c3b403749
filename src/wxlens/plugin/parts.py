"""From the parts of a series metric to its scores, maps and curves."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.data import Floats, Values
from wxlens.plugin.outcome import Figure, Lines, Map, Outcome, Score, on_map
from wxlens.plugin.tile import Measured, SeriesSubject

_REGIONS_IN_CAPTION = 2


@dataclass(frozen=True)
class Part:
    title: str
    value: Floats
    """`[region]`."""
    map: Values | None = None
    """`[point]`."""
    _: KW_ONLY
    units: str | None = None
    """By default the variable's."""
    interval: Floats | None = None
    """`[2, region]`: the bounds of the 95% interval."""
    significant: NDArray[np.bool_] | None = None
    """`[point]`: where the map is stippled."""
    signed: bool = False
    """It is a difference, drawn about zero."""
    curve: bool = False
    """Draw it against lead, where there are several."""
    of_truth: bool = False
    """It tells of the truth alone, so it has no lead and is mapped once."""
    reading: str = ""
    """One plain line on how to read it."""


class _Entry(NamedTuple):
    subject: SeriesSubject
    lead: float | None
    part: Part
    coverage: Floats
    is_mapped: bool

    @property
    def when(self) -> str:
        return f", {self.subject.season}" if self.subject.season and not self.part.of_truth else ""

    @property
    def units(self) -> str:
        return self.subject.units if self.part.units is None else self.part.units

    @property
    def interval(self) -> Floats:
        return np.full((2, len(self.part.value)), np.nan) if self.part.interval is None else self.part.interval


def outcome_of(
    finished: Sequence[tuple[Measured, Mapping[str, Part]]], mapped: Sequence[Measured], by_lead: bool
) -> Outcome:
    entries: dict[tuple[str, str], dict[Hashable, _Entry]] = {}
    for measured, parts in finished:
        subject = measured.subject
        for name, part in parts.items():
            lead = subject.lead_hours if by_lead and not part.of_truth else None
            is_mapped = part.map is not None and (part.of_truth or measured in mapped)
            alike = entries.setdefault((name, subject.variable), {})
            alike.setdefault((subject.forecast, lead), _Entry(subject, lead, part, measured.coverage, is_mapped))
    scores: list[Score] = []
    figures: list[Figure] = []
    for (name, _), alike in entries.items():
        own, plain = list(alike.values()), re.sub(r"\W", "_", name, flags=re.ASCII)
        scores += [score for entry in own for score in _scores(name, entry)]
        led, free = (
            [entry for entry in own if entry.is_mapped and (entry.lead is None) == kind] for kind in (False, True)
        )
        if led or free:
            figures.append(_map(f"{plain}_map", led or free))
        if led and free:
            figures.append(_map(f"{plain}_free_run_map", free, " of the free runs"))
        if own[0].part.curve and len({entry.lead for entry in own} - {None}) > 1:
            figures.append(_curve(f"{plain}_by_lead", own))
    return Outcome(scores, figures)


def _scores(name: str, entry: _Entry) -> Iterator[Score]:
    subject, part = entry.subject, entry.part
    low, high = entry.interval
    in_training = 0.0 if part.of_truth else float(subject.days.in_years(subject.training_years).mean())
    for at, region in enumerate(subject.places.regions):
        yield Score(
            forecast=subject.forecast,
            variable=subject.variable,
            region=region,
            lead_hours=entry.lead,
            part=name,
            value=float(part.value[at]),
            low=float(low[at]),
            high=float(high[at]),
            units=entry.units,
            cases=len(subject.days),
            coverage=float(entry.coverage[at]),
            in_training=in_training,
        )


def _laid_out(entries: Sequence[_Entry]) -> tuple[dict[str, Any], list[tuple[int, ...]]]:
    """The labels of the forecasts and leads, and each entry's place among them. A free run shows at every lead."""
    names = [entry.subject.truth if entry.part.of_truth else entry.subject.forecast for entry in entries]
    labels: dict[str, list[Any]] = {"truth" if entries[0].part.of_truth else "forecast": list(dict.fromkeys(names))}
    places: list[Any] = [(next(iter(labels.values())).index(name),) for name in names]
    if leads := sorted({entry.lead for entry in entries if entry.lead is not None}):
        labels["lead_hours"] = leads
        places = [
            (*place, slice(None) if entry.lead is None else leads.index(entry.lead))
            for place, entry in zip(places, entries, strict=True)
        ]
    return labels, places


def _map(name: str, entries: Sequence[_Entry], whose: str = "") -> Map:
    first, (labels, positions) = entries[0], _laid_out(entries)
    part, places, shape = first.part, first.subject.places, [len(own) for own in labels.values()]
    values = np.full((*shape, places.grid.size), np.nan, np.float32)
    stipple, captions = np.zeros(values.shape, bool), np.full(shape, "", object)
    largest = np.fmax.reduce([np.abs(entry.part.value[:_REGIONS_IN_CAPTION]) for entry in entries], axis=None)
    for at, entry in zip(positions, entries, strict=True):
        values[at][..., places.points] = entry.part.map
        if entry.part.significant is not None:
            stipple[at][..., places.points] = entry.part.significant
        captions[at] = _caption(entry, largest)
    return Map(
        name,
        on_map(values, places.grid, first.units, part.title, **labels),
        title=f"{part.title}{whose}{first.when}",
        reading=part.reading + " Stippled where the bias is significant." * (part.significant is not None),
        variable=first.subject.variable,
        panels=tuple(labels),
        captions=xr.DataArray(captions.astype(str), labels, tuple(labels)),
        signed=part.signed,
        stipple=None if part.significant is None else on_map(stipple, places.grid, **labels),
        boxes=places.boxes,
    )


def _caption(entry: _Entry, largest: float) -> str:
    """With as many decimals as give the figure's largest value three digits."""
    decimals = max(0, 2 - math.floor(math.log10(largest))) if 0 < largest < math.inf else 0
    units = "" if entry.units in ("", "1") else f" {entry.units}"
    shown = list(zip(entry.subject.places.regions, entry.part.value, strict=True))[:_REGIONS_IN_CAPTION]
    return ", ".join(f"{region} {value:z.{decimals}f}{units}" for region, value in shown if math.isfinite(value))


def _curve(name: str, entries: Sequence[_Entry]) -> Lines:
    first, (labels, positions) = entries[0], _laid_out(entries)
    labels["region"] = list(first.subject.places.regions)
    numbers = np.full((3, *map(len, labels.values())), np.nan)
    for at, entry in zip(positions, entries, strict=True):
        numbers[0][at] = entry.part.value
        numbers[1][at], numbers[2][at] = entry.interval
    attrs = {"units": first.units, "long_name": first.part.title}
    values, low, high = (xr.DataArray(own, labels, tuple(labels), attrs=attrs) for own in numbers)
    return Lines(
        name,
        values,
        title=f"{first.part.title} against lead{first.when}",
        reading=first.part.reading,
        variable=first.subject.variable,
        x="lead_hours",
        low=None if first.part.interval is None else low,
        high=None if first.part.interval is None else high,
        ideal=0 if first.part.signed else None,
    )
