"""The gradient of a forecast value with respect to every input."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wxlens.data import Floats, Region, Seconds, Time, format_time
from wxlens.plugin import Bars, Figure, Kind, Lines, NotApplicable, Outcome, Probe, Trial
from wxlens_sensitivity import questions, reach
from wxlens_sensitivity.averages import mean_scores, note_failures
from wxlens_sensitivity.goals import Goal
from wxlens_sensitivity.labelling import by_probe, hours, labelled, physical, spreads
from wxlens_sensitivity.samples import Sample, Samples, check_size, strongest
from wxlens_sensitivity.selection import Located, named


@dataclass
class _Found:
    samples: list[Sample] = field(default_factory=list)
    cases: list[tuple[int, int, Floats]] = field(default_factory=list)
    """The start, the lead, and the forecast followed by the reach."""
    strengths: dict[int, Floats] = field(default_factory=dict)
    """By lead, each input's summed absolute gradient in z-scores."""


class Sensitivity(Located):
    """The gradient of one forecast value, or a region's mean, with respect to every input, in physical units."""

    name = "sensitivity"
    question = questions.DEPENDENCE

    start: Time | None = None
    """One start, in place of the experiment's."""
    valid: Time | None = None
    """One valid time for all leads, each from its own start."""

    def starts(self, probe: Probe) -> Seconds:
        if self.start is not None and self.valid is not None:
            raise NotApplicable("takes `start` or `valid`, not both")
        leads = self.leads(probe)
        self.kind(probe, probe.outputs)
        probe.area(self.place(probe))
        named(probe.inputs, self.show or ())
        starts = probe.starts if self.start is None else np.array([self.start])
        starts = starts if self.valid is None else self.valid - np.array(leads[::-1])
        if len(lacking := starts[~probe.can_start(starts)]):
            raise NotApplicable(f"needs a start at {format_time(lacking[0])}, for which there are no inputs")
        check_size(probe, len(leads) * (len(starts) if self.valid is None else 1), "Narrow `inits`, or give a `start`.")
        return starts

    def measure(self, probe: Probe, trials: Iterable[Trial]) -> _Found:
        from wxlens_sensitivity.derivatives import gradients

        kind, area, found, failed = self.kind(probe, probe.outputs), probe.area(self.place(probe)), _Found(), 0
        for trial in trials:
            sheet = trial.inputs
            leads = self.leads(probe) if self.valid is None else [self.valid - trial.start]
            goals = [Goal(trial.targets(kind, lead, area), area.weights) for lead in leads]
            for lead, (value, gradient) in zip(leads, gradients(trial, sheet.values, goals), strict=True):
                if not (np.isfinite(value) and np.isfinite(gradient).all()):
                    failed += 1
                    continue
                found.samples.append(Sample(trial.start, lead, sheet, gradient * kind.std / spreads(sheet)))
                numbers = np.r_[value * kind.std + kind.mean, reach.reach(sheet, gradient, area)]
                found.cases.append((trial.start, lead, numbers))
                strengths = found.strengths.setdefault(lead, np.zeros(len(probe.inputs)))
                for layer in sheet.layers:
                    strengths[probe.inputs.index(layer.kind)] += np.abs(gradient[layer.rows]).sum(dtype=float)
        note_failures(probe, self.name, failed, len(found.samples))
        found.samples.sort(key=lambda sample: sample.lead)
        return found

    def conclude(self, measured: Mapping[Probe, _Found]) -> Outcome:
        first = next(iter(measured))
        target, place = self.kind(first, first.outputs), self.place_name(first)
        scores = [
            score
            for probe, found in measured.items()
            for score in mean_scores(
                probe, found.cases, {"forecast": target.units} | reach.UNITS, variable=target.variable, region=place
            )
        ]
        own = {probe: found.samples for probe, found in measured.items()}
        samples = Samples(self.name, own, lambda kind: _per(target.units, kind.units), self.valid is not None)
        shown = {probe: self._shown(probe, found) for probe, found in measured.items()}
        about, marks = f"{target.variable} at {place}", self._marks(first)
        reading = "Red where a larger input raises the forecast, blue where it lowers it. Grey dots have no influence."
        figures = samples.maps(shown, title=f"Sensitivity of {about}", reading=reading, signed=True, **marks)
        if self.valid is not None:
            inputs = {probe: [each._replace(values=physical(each.sheet)) for each in own[probe]] for probe in own}
            figures += Samples("input", inputs, lambda kind: kind.units, same_valid_time=True).maps(
                shown, title=f"The inputs behind {about}", reading="The weather at each lead's start.", **marks
            )
        figures += [_shares(measured, about), *_reach_lines(measured, about)]
        return Outcome(scores, figures, samples.arrays(), samples.tables())

    def _shown(self, probe: Probe, found: _Found) -> list[Kind]:
        strengths = dict(zip(probe.inputs, np.sum(list(found.strengths.values()), axis=0), strict=True))
        if self.show:
            return named(probe.inputs, self.show)
        return strongest({kind: strength for kind, strength in strengths.items() if not kind.fixed})

    def _marks(self, probe: Probe) -> dict[str, Any]:
        place = self.place(probe)
        if isinstance(place, Region):
            return {"boxes": [(*sorted(place.lat), *place.lon)] if place.lat and place.lon else []}
        sites = probe.area(place).sites
        return {"places": [place if isinstance(place, tuple) else (sites.lat[0], sites.lon[0])]}


def _per(output: str, input: str) -> str:
    return f"{output or 1} per {input or 1}"


def _shares(measured: Mapping[Probe, _Found], about: str) -> Figure:
    arrays = {}
    for probe, found in measured.items():
        leads = sorted(found.strengths)
        strengths = np.array([found.strengths[lead] for lead in leads])
        shares = 100 * strengths / np.maximum(strengths.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        names = [kind.name for kind in probe.inputs]
        arrays[probe] = labelled(shares, "%", "share of the sensitivity", lead_hours=hours(leads), data_type=names)
    reading = "Each input's absolute sensitivity, summed over its points, for a change of one standard deviation."
    return Bars("shares", by_probe(arrays), title=f"What {about} depends on", reading=reading, x="data_type")


def _reach_lines(measured: Mapping[Probe, _Found], about: str) -> list[Figure]:
    """Nothing for one lead of one checkpoint, whose numbers the scores give."""
    arrays = {}
    for probe, found in measured.items():
        leads = sorted(found.strengths)
        means = [np.mean([values[1:3] for _, own, values in found.cases if own == lead], axis=0) for lead in leads]
        arrays[probe] = labelled(means, "km", "distance", lead_hours=hours(leads), part=list(reach.UNITS)[:2])
    values = by_probe(arrays)
    reading = "`reach` is the farthest input with any influence, and `radius` holds 90% of it."
    return [
        Lines("reach", values, title=f"How far {about} looks", reading=reading, x=x, series=("part", "forecast"))
        for x in [dim for dim in ("lead_hours", "snapshot") if values.sizes.get(dim, 0) > 1][:1]
    ]
