"""What a derivative gives at one start and lead, and scores that are means of it over starts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wxlens.data import Floats, Values, count
from wxlens.plugin import Kind, NotApplicable, Probe, Score, Sheet


class Case(NamedTuple):
    start: int
    lead: int
    numbers: Floats
    """One for each part of the scores."""
    sheet: Sheet
    values: Values
    """By the sheet's rows, in physical units."""
    strengths: Mapping[Kind, float]
    """The summed size of each data type's values, in z-scores."""


def strengths(sheet: Sheet, values: Values) -> Counter[Kind]:
    sums: Counter[Kind] = Counter()
    for layer in sheet.layers:
        sums[layer.kind] += np.abs(values[layer.rows]).sum(dtype=float)
    return sums


def summed(cases: Sequence[Case], kinds: Sequence[Kind]) -> Floats:
    """The strength of each data type."""
    return np.array([sum(case.strengths.get(kind, 0.0) for case in cases) for kind in kinds])


def finite_cases(probe: Probe, name: str, by_start: Iterable[Sequence[Case | None]]) -> list[Case]:
    """In order of lead. None stands for a case that is not finite."""
    cases = [case for own in by_start for case in own]
    finite = [case for case in cases if case is not None]
    note_failures(probe, name, len(cases) - len(finite), len(finite))
    return sorted(finite, key=lambda case: case.lead)


def note_failures(probe: Probe, name: str, failed: int, left: int) -> None:
    if failed and not left:
        raise NotApplicable("gets no finite forecast and gradient. Check the initial source for missing values")
    if failed:
        probe.note(f"{count(failed, 'case')} left out of {name}, as the forecast or its gradient is not finite")


def by_lead(cases: Sequence[Case]) -> dict[int, list[Case]]:
    return {lead: [case for case in cases if case.lead == lead] for lead in sorted({case.lead for case in cases})}


def mean_scores(measured: Mapping[Probe, Sequence[Case]], units: Mapping[str, str], **labels: Any) -> list[Score]:
    """`units` names the parts. NaN is left out."""
    scores = []
    for probe in measured:
        for lead, cases in by_lead(measured[probe]).items():
            starts, values = np.array([case.start for case in cases]), np.array([case.numbers for case in cases])
            for group, rows in probe.groups(starts).items():
                sums = {"sum": np.nan_to_num(values[rows]), "count": np.isfinite(values[rows]).astype(float)}
                means = probe.estimate(sums, lambda totals: totals["sum"] / totals["count"])
                score = probe.scorer(starts[rows], lead, group)
                for (part, unit), value, low, high in zip(units.items(), *means, strict=True):
                    scores.append(score(part=part, units=unit, value=value, low=low, high=high, **labels))
    return scores
