"""Any score as an improvement on the baseline's."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from pydantic import field_validator, model_validator

from wxlens.data import Floats, InputError
from wxlens.plugin import Block, CaseMetric, Metric, MetricChoice, NotApplicable, Subject, Summary, Sums, View
from wxlens_scores import questions
from wxlens_scores.probabilistic import ContinuousRankedProbabilityScore


def _perfect(metric: Metric) -> float | None:
    if not isinstance(metric, CaseMetric) or metric.better is None:
        return None
    return metric.limits[1] if metric.better == "higher" else metric.limits[0] or 0


class Skill(CaseMetric):
    """Skill against the baseline: the share of the way from its score to a perfect one.

    (score − baseline's) / (perfect − baseline's), which for an error is 1 − score / baseline's. Both scores are over
    the same starts and points, and are resampled together for the interval.

    Source: the usual definition.
    """

    name = "skill"
    question = questions.SKILL
    better = "higher"
    limits = (None, 1)

    metric: MetricChoice = ContinuousRankedProbabilityScore()
    """The score, with its options: any that has a better direction and a perfect value."""

    @field_validator("metric")
    @classmethod
    def _has_a_perfect_value(cls, metric: Metric) -> Metric:
        if _perfect(metric) is None or isinstance(metric, Skill):
            raise ValueError(
                f"skill needs a score that improves towards a perfect value, such as crps, rmse or acc, "
                f"and '{metric.name}' is none"
            )
        return metric

    @model_validator(mode="after")
    def _takes_its_variables(self) -> Self:
        if self.variables is None and self.metric.variables:
            object.__setattr__(self, "variables", self.metric.variables)
        return self

    @property
    def _score(self) -> CaseMetric:
        return cast(CaseMetric, self.metric)

    @property
    def needs(self) -> frozenset[Summary]:  # type: ignore[override]
        return self._score.needs

    @property
    def depends_on_members(self) -> bool:  # type: ignore[override]
        return self._score.depends_on_members

    @property
    def intervals(self) -> bool:  # type: ignore[override]
        return self._score.intervals

    @property
    def view(self) -> View:  # type: ignore[override]
        return dataclasses.replace(self._score.view, y_label=f"{self._score.name} skill", log=False)

    @property
    def reading(self) -> str:  # type: ignore[override]
        return f"Above 0 the {self._score.name} is better than the baseline's, and 1 is perfect."

    def also_reads(self, variable: str) -> Sequence[str]:
        return self._score.also_reads(variable)

    def check(self, subject: Subject) -> None:
        if subject.baseline is None:
            raise InputError(
                f"The metric 'skill' needs a baseline. Name one of {', '.join(subject.forecasts)} as `baseline`."
            )
        baseline = subject.other(forecast=subject.baseline)
        self._score.check(subject)
        try:
            self._score.check(baseline)
        except NotApplicable as reason:
            raise NotApplicable(f"needs the baseline's {self._score.name}, which {reason}") from None
        if self._score.parts(subject) != self._score.parts(baseline):
            raise NotApplicable(f"needs the baseline's {self._score.name} to have the same parts")

    def parts(self, subject: Subject) -> Sequence[str] | None:
        return self._score.parts(subject)

    def sums(self, block: Block) -> Sums:
        baseline = block.other(forecast=block.subject.baseline)
        sums: dict[str, Any] = {"unmatched": block.totals.weight * (baseline.totals.weight == 0)}
        for side, each in (("own", block), ("baseline", baseline)):
            sums |= {f"{side}.{name}": values for name, values in self._score.sums(each).items()}
        return sums | {"area_kept": sums.get("own.area_kept", block.totals.weight)}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        def score(side: str, of: Subject) -> Floats:
            own = {name.removeprefix(side): values for name, values in sums.items() if name.startswith(side)}
            return self._score.finish(own, of)

        baseline = score("baseline.", subject.other(forecast=subject.baseline))
        skill: Floats = (baseline - score("own.", subject)) / (baseline - cast(float, _perfect(self._score)))
        # A baseline that is perfect, or whose rollout failed, leaves nothing to compare with.
        skill[np.isinf(skill)] = skill[sums["unmatched"] > 0] = np.nan
        return skill + 0.0

    def units(self, subject: Subject) -> str:
        return "1"
