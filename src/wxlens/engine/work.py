"""What is computed of each variable: the metrics that apply to each of its forecasts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError, Seconds, listing
from wxlens.engine import limits
from wxlens.engine.notes import Notes
from wxlens.engine.reliance import watching
from wxlens.engine.subjects import Comparison
from wxlens.plugin import MapMetric, Metric, NotApplicable, Subject, Summary


@dataclass(frozen=True)
class Work:
    """All that is computed of one variable."""

    comparison: Comparison
    has: NDArray[np.bool_]
    """`[forecast, case]`: which cases each forecast is scored on."""
    metrics: dict[str, dict[str, Metric]]
    """By forecast, then by label."""
    reliance: dict[tuple[str, str], int]
    """By forecast and label, what the metric's `check` looked at."""

    @cached_property
    def values_per_case(self) -> int:
        subjects = self.comparison.subjects.values()
        truths = {subject.truth for subject in subjects if subject.truth is not None}
        own = sum(subject.values_per_case for subject in subjects)
        return own + sum(max(truth.grid.size, truth.values_per_case) for truth in truths)

    @cached_property
    def whole_field_metrics(self) -> list[str]:
        return list({label: None for own in self.metrics.values() for label, each in own.items() if not each.pointwise})

    @cached_property
    def is_tiled(self) -> bool:
        members = sum(len(subject.members) for subject in self.comparison.subjects.values())
        return members * self.comparison.zones.grid.size > limits.WHOLE_VALUES and not self.whole_field_metrics

    @cached_property
    def needs(self) -> frozenset[Summary]:
        """The same for every forecast, as a metric of one may look at another."""
        return frozenset().union(*(metric.needs for own in self.metrics.values() for metric in own.values()))

    @cached_property
    def longest_lead(self) -> int:
        """Among those that the most forecasts share."""
        company = self.has.sum(axis=0)
        return int(self.comparison.cases.lead[company == company.max()].max())

    @property
    def bytes_to_read(self) -> int:
        subjects = self.comparison.subjects.values()
        truths = {id(subject.truth): subject.truth.bytes_per_case for subject in subjects if subject.truth}
        forecasts = (
            subject.field.bytes_per_case * int(has.sum()) for subject, has in zip(subjects, self.has, strict=True)
        )
        return sum(forecasts) + sum(truths.values()) * len(self.comparison.cases)

    def check_size(self, models: Collection[str]) -> None:
        subjects = self.comparison.subjects
        rolled_out = sum(subjects[name].values_per_case for name in models if name in subjects)
        if (size := rolled_out if self.is_tiled else self.values_per_case) <= limits.MOST_VALUES:
            return
        remedy = "Use fewer `members` or a coarser `grid`"
        if rolled_out <= limits.MOST_VALUES and self.whole_field_metrics:
            remedy += f", or leave out {listing(self.whole_field_metrics)}, which need whole fields"
        raise InputError(
            f"One case of {self.comparison.variable} holds {size:,} values, more than the limit of "
            f"{limits.MOST_VALUES:,}. {remedy}."
        )


class Refusal(NamedTuple):
    forecast: str
    variable: str
    label: str
    reason: str


def assign_metrics(
    comparison: Comparison, has: NDArray[np.bool_], asked: Mapping[str, Metric]
) -> tuple[Work, list[Refusal]]:
    work, refusals = Work(comparison, has, {name: {} for name in comparison.subjects}, {}), []
    for (name, subject), own in zip(comparison.subjects.items(), has, strict=True):
        for label, metric in asked.items():
            try:
                with watching() as noted:
                    _check(metric, subject, comparison.cases.lead[own])
                work.metrics[name][label], work.reliance[name, label] = metric, sum(noted)
            except NotApplicable as reason:
                refusals.append(Refusal(name, comparison.variable, label, str(reason)))
    return work, refusals


def _check(metric: Metric, subject: Subject, leads: Seconds) -> None:
    metric.check(subject)
    if isinstance(metric, MapMetric) and metric.leads and not np.isin(leads, metric.leads).any():
        raise NotApplicable("has no case at the leads that it names")


def note_refusals(refusals: Sequence[Refusal], notes: Notes) -> None:
    grouped: dict[tuple[str, str, str], list[str]] = {}
    for name, variable, label, reason in refusals:
        grouped.setdefault((name, variable, reason), []).append(label)
    for (name, variable, reason), labels in grouped.items():
        notes.add(name, variable, f"no {listing(labels, 30)}: {'each' if len(labels) > 1 else 'it'} {reason}")
