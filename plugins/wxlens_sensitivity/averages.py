"""Scores that are means over starts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wxlens.data import Floats, count
from wxlens.plugin import NotApplicable, Probe, Score


def mean_scores(
    probe: Probe, cases: Sequence[tuple[int, int, Floats]], units: Mapping[str, str], **labels: Any
) -> list[Score]:
    """`cases` are a start, a lead and a value for each part that `units` names. NaN is left out."""
    scores = []
    for lead in sorted({lead for _, lead, _ in cases}):
        starts = np.array([start for start, own, _ in cases if own == lead])
        values = np.array([values for _, own, values in cases if own == lead])
        for group, rows in probe.groups(starts).items():
            sums = {"sum": np.nan_to_num(values[rows]), "count": np.isfinite(values[rows]).astype(float)}
            means = probe.estimate(sums, lambda totals: totals["sum"] / totals["count"])
            score = probe.scorer(starts[rows], lead, group)
            for (part, unit), value, low, high in zip(units.items(), *means, strict=True):
                scores.append(score(part=part, units=unit, value=value, low=low, high=high, **labels))
    return scores


def note_failures(probe: Probe, name: str, failed: int, left: int) -> None:
    """Of forecasts or gradients that are not finite."""
    if failed and not left:
        raise NotApplicable("gets no finite forecast and gradient. Check the initial source for missing values")
    if failed:
        probe.note(f"{count(failed, 'case')} left out of {name}, as the forecast or its gradient is not finite")
