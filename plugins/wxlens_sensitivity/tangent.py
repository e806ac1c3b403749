"""The other direction: how a change of the inputs travels forward, and whether the two directions agree."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat

from wxlens.data import Region, Seconds, Values, unit_vectors
from wxlens.plugin import NotApplicable, Outcome, Probe, Score, Sheet, Targets, Trial
from wxlens_sensitivity import questions
from wxlens_sensitivity.cases import Case, finite_cases, mean_scores, strengths, summed
from wxlens_sensitivity.goals import Goal
from wxlens_sensitivity.labelling import spreads
from wxlens_sensitivity.samples import Samples, check_size
from wxlens_sensitivity.selection import Diagnostic, Located, named, shown

_STEPS = (0.1, 0.03, 0.01, 0.003, 0.001)
"""Of finite differences, in standard deviations. Rounding spoils small ones and curvature large ones."""


class TangentLinear(Located):
    """The linear response of every output to a change of one input, at a point or over a region.

    M dx, where M is the Jacobian of the forecast.

    Source: the usual definition.
    """

    name = "tangent_linear"
    question = questions.DEPENDENCE

    size: FiniteFloat = 1.0
    """The change, in the input's unit. At a `point`, the nearest value changes."""

    def starts(self, probe: Probe) -> Seconds:
        if not self.size:
            raise NotApplicable("needs a `size` other than 0")
        self.kind(probe, probe.inputs)
        probe.area(self.place(probe))
        named(probe.outputs, self.show or ())
        starts = self.in_season(probe, probe.starts)
        check_size(probe, len(self.leads(probe)) * len(starts), "Narrow `inits`.")
        return starts

    def measure(self, probe: Probe, trial: Trial) -> list[Case | None]:
        from wxlens_sensitivity.derivatives import forecasts, tangents

        inputs, change = trial.inputs.values, self._change(probe, trial.inputs)
        leads = self.leads_from(probe, trial.start)
        if not change.any():
            return []
        sheets, targets = _everything(trial, leads)
        linear = tangents(trial, inputs, change, targets)
        before, after = (forecasts(trial, own, targets) for own in (inputs, inputs + change))
        cases = []
        for lead, sheet, response, old, new in zip(leads, sheets, linear, before, after, strict=True):
            outputs = replace(sheet, values=old, layers=[layer._replace(age=None) for layer in sheet.layers])
            numbers = np.array([np.linalg.norm(response) / np.linalg.norm(change), _misfit(new - old, response)])
            case = Case(trial.start, lead, numbers, outputs, response * spreads(sheet), strengths(sheet, response))
            cases.append(case if np.isfinite(response).all() else None)
        return cases

    def gather(self, probe: Probe, measurements: Iterable[list[Case | None]]) -> list[Case]:
        if cases := finite_cases(probe, self.name, measurements):
            return cases
        raise NotApplicable(f"finds no input to change at {self.place_name(probe)}")

    def conclude(self, measured: Mapping[Probe, list[Case]]) -> Outcome:
        first = next(iter(measured))
        changed, place = self.kind(first, first.inputs), self.place_name(first)
        scores = mean_scores(measured, {"growth": "1", "nonlinearity": "1"}, variable=changed.variable, region=place)
        samples = Samples("response", measured, lambda kind: kind.units)
        figures = samples.maps(
            {probe: shown(probe.outputs, self.show, summed(own, probe.outputs)) for probe, own in measured.items()},
            title=f"Response to {self.size:+g} {changed.units} of {changed.name} at {place}",
            reading="How the forecast changes, to first order.",
            signed=True,
        )
        return Outcome(scores, figures, samples.arrays(), samples.tables())

    def _change(self, probe: Probe, sheet: Sheet) -> Values:
        kind, change = self.kind(probe, probe.inputs), np.zeros_like(sheet.values)
        for layer in sheet.layers:
            if layer.kind == kind and not layer.age:
                change[layer.rows][self._changed(probe, sheet, layer.points)] = self.size / kind.std
        return change

    def _changed(self, probe: Probe, sheet: Sheet, points: slice) -> NDArray[np.bool_]:
        place = self.place(probe)
        if isinstance(place, Region):
            return probe.inside(place, sheet.grid)[points]
        if isinstance(place, str) and sheet.stations is not None:
            return np.asarray(sheet.stations[points] == place)
        lat, lon = sheet.grid.lat[points], sheet.grid.lon[points]
        nearest = np.argmax(unit_vectors(lat, lon) @ unit_vectors(*np.array(place, float)))
        return np.asarray((lat == lat[nearest]) & (lon == lon[nearest]))


class AdjointTest(Diagnostic):
    """Whether a network's gradients are right: the adjoint against the tangent, and that against differences.

    The relative difference of ⟨M dx, M dx⟩ and ⟨dx, MᵀM dx⟩, for a random dx and the Jacobian M.

    Source: the usual definition.
    """

    name = "adjoint_test"
    question = questions.DEPENDENCE
    reading = "Relative errors for a random change of all inputs. In float32, expect under 1e-4 and under 0.01."

    most_starts = 1

    seed: int = 0

    def starts(self, probe: Probe) -> Seconds:
        self.leads(probe)
        return probe.starts

    def measure(self, probe: Probe, trial: Trial) -> list[Score]:
        from wxlens_sensitivity.derivatives import forecasts, gradients, tangents

        leads = self.leads(probe)
        inputs, (_, targets) = trial.inputs.values, _everything(trial, leads)
        change = np.random.default_rng(abs(self.seed)).standard_normal(len(inputs), np.float32)
        linear = tangents(trial, inputs, change, targets)
        products = gradients(trial, inputs, [Goal(*pair) for pair in zip(targets, linear, strict=True)])
        misfits = []
        for step in _STEPS:
            above, below = (forecasts(trial, inputs + sign * step * change, targets) for sign in (1, -1))
            misfits.append([_misfit((a - b) / (2 * step), own) for a, b, own in zip(above, below, linear, strict=True)])
        scores = []
        for lead, tangent, (_, adjoint), misfit in zip(leads, linear, products, np.fmin.reduce(misfits), strict=True):
            # <M dx, M dx> must equal <dx, Mᵀ M dx>.
            forward, backward = np.square(tangent, dtype=float).sum(), adjoint.astype(float) @ change
            score = probe.scorer(np.array([trial.start]), lead)
            for part, value in {"adjoint": _misfit(backward, forward), "finite differences": misfit}.items():
                scores.append(score(variable="all", part=part, value=value, units="1"))
        return scores

    def conclude(self, measured: Mapping[Probe, list[list[Score]]]) -> Outcome:
        return Outcome([score for (scores,) in measured.values() for score in scores])


def _everything(trial: Trial, leads: list[int]) -> tuple[list[Sheet], list[Targets]]:
    outputs = [trial.outputs(lead) for lead in leads]
    if not all(len(sheet.values) for sheet, _ in outputs):
        raise NotApplicable("finds no report to forecast so early in a window. Give a longer `lead`")
    return [sheet for sheet, _ in outputs], [pick(np.arange(len(sheet.values))) for sheet, pick in outputs]


def _misfit(values: Values, reference: Values) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.linalg.norm(values - reference) / np.linalg.norm(reference))
