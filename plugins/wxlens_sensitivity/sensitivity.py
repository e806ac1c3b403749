"""The gradient of a forecast value with respect to every input."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wxlens.data import Region, Seconds, Time, format_time
from wxlens.plugin import Bars, Figure, Lines, NotApplicable, Outcome, Probe, Trial
from wxlens_sensitivity import questions, reach
from wxlens_sensitivity.cases import Case, by_lead, finite_cases, mean_scores, strengths, summed
from wxlens_sensitivity.goals import Goal
from wxlens_sensitivity.labelling import by_probe, hours, labelled, physical, spreads
from wxlens_sensitivity.samples import Samples, check_size
from wxlens_sensitivity.selection import Located, named, shown


class Sensitivity(Located):
    """The gradient of one forecast value, or a region's mean, with respect to every input, in physical units.

    ∂J/∂x, where J is that value and x an input.

    Source: figures 1 and 2 of the GraphDOP study.
    """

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
        if self.valid is None:
            starts = self.in_season(probe, probe.starts if self.start is None else np.array([self.start]))
        else:
            starts = self.valid - np.array(leads[::-1])
        if len(lacking := starts[~probe.can_start(starts)]):
            raise NotApplicable(f"needs a start at {format_time(lacking[0])}, for which there are no inputs")
        check_size(probe, len(leads) * (len(starts) if self.valid is None else 1), "Narrow `inits`, or give a `start`.")
        return starts

    def measure(self, probe: Probe, trial: Trial) -> list[Case | None]:
        from wxlens_sensitivity.derivatives import gradients

        kind, area, sheet = self.kind(probe, probe.outputs), probe.area(self.place(probe)), trial.inputs
        leads = self.leads_from(probe, trial.start) if self.valid is None else [self.valid - trial.start]
        goals = [Goal(trial.targets(kind, lead, area), area.weights) for lead in leads]
        cases: list[Case | None] = []
        for lead, (value, gradient) in zip(leads, gradients(trial, sheet.values, goals), strict=True):
            if not (np.isfinite(value) and np.isfinite(gradient).all()):
                cases.append(None)
                continue
            numbers = np.r_[value * kind.std + kind.mean, reach.reach(sheet, gradient, area)]
            values = gradient * kind.std / spreads(sheet)
            cases.append(Case(trial.start, lead, numbers, sheet, values, strengths(sheet, gradient)))
        return cases

    def gather(self, probe: Probe, measurements: Iterable[list[Case | None]]) -> list[Case]:
        return finite_cases(probe, self.name, measurements)

    def conclude(self, measured: Mapping[Probe, list[Case]]) -> Outcome:
        first = next(iter(measured))
        target, place = self.kind(first, first.outputs), self.place_name(first)
        scores = mean_scores(measured, {"forecast": target.units} | reach.UNITS, variable=target.variable, region=place)
        samples = Samples(self.name, measured, lambda kind: _per(target.units, kind.units), self.valid is not None)
        kinds = {probe: shown(probe.inputs, self.show, summed(own, probe.inputs)) for probe, own in measured.items()}
        about, marks = f"{target.variable} at {place}", self._marks(first)
        reading = "Red where a larger input raises the forecast, blue where it lowers it. Grey dots have no influence."
        figures = samples.maps(kinds, title=f"Sensitivity of {about}", reading=reading, signed=True, **marks)
        if self.valid is not None:
            inputs = {
                probe: [own._replace(values=physical(own.sheet)) for own in measured[probe]] for probe in measured
            }
            figures += Samples("input", inputs, lambda kind: kind.units, same_valid_time=True).maps(
                kinds, title=f"The inputs behind {about}", reading="The weather at each lead's start.", **marks
            )
        figures += [_shares(measured, about), *_reach_lines(measured, about)]
        return Outcome(scores, figures, samples.arrays(), samples.tables())

    def _marks(self, probe: Probe) -> dict[str, Any]:
        place = self.place(probe)
        if isinstance(place, Region):
            return {"boxes": [(*sorted(place.lat), *place.lon)] if place.lat and place.lon else []}
        sites = probe.area(place).sites
        return {"places": [place if isinstance(place, tuple) else (sites.lat[0], sites.lon[0])]}


def _per(output: str, input: str) -> str:
    return f"{output or 1} per {input or 1}"


def _shares(measured: Mapping[Probe, list[Case]], about: str) -> Figure:
    arrays = {}
    for probe in measured:
        leads = by_lead(measured[probe])
        sums = np.array([summed(cases, probe.inputs) for cases in leads.values()])
        shares = 100 * sums / np.maximum(sums.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        names = [kind.name for kind in probe.inputs]
        arrays[probe] = labelled(shares, "%", "share of the sensitivity", lead_hours=hours(leads), data_type=names)
    reading = "Each input's absolute sensitivity, summed over its points, for a change of one standard deviation."
    return Bars("shares", by_probe(arrays), title=f"What {about} depends on", reading=reading, x="data_type")


def _reach_lines(measured: Mapping[Probe, list[Case]], about: str) -> list[Figure]:
    """Nothing for one lead of one checkpoint, whose numbers the scores give."""
    arrays = {}
    for probe in measured:
        leads = by_lead(measured[probe])
        means = [np.mean([case.numbers[1:3] for case in cases], axis=0) for cases in leads.values()]
        arrays[probe] = labelled(means, "km", "distance", lead_hours=hours(leads), part=list(reach.UNITS)[:2])
    values = by_probe(arrays)
    reading = "`reach` is the farthest input with any influence, and `radius` holds 90% of it."
    return [
        Lines("reach", values, title=f"How far {about} looks", reading=reading, x=x, series=("part", "forecast"))
        for x in [dim for dim in ("lead_hours", "snapshot") if values.sizes.get(dim, 0) > 1][:1]
    ]
