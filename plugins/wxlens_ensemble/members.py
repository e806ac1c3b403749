"""The members one by one: which is closest, how close the best and the worst come, and how sharp they are."""

from typing import ClassVar, Literal

import numpy as np

from wxlens.data import Floats
from wxlens.plugin import Block, CaseMetric, Subject, Sums, View
from wxlens_ensemble import normal, questions
from wxlens_ensemble.per_start import PerStart, deviation


class PerformanceRank(CaseMetric):
    """Share of points at which each member is closest to the truth.

    The parts are the members' labels. A tie is split equally, and only points with all members count. Also called the
    equal-likelihood histogram.

    Source: figure 11 of the MLGEFS study.
    """

    name = "performance_rank"
    pointwise = True
    question = questions.MEMBERS
    reading = "Flat means that the members are equally likely; a tall bar is a member that wins too often."
    view = View("histogram", x_label="member", y_label="share of points at which it is closest")
    limits = (0, 1)
    needs = frozenset({"closest"})
    depends_on_members = True
    intervals = False

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def parts(self, subject: Subject) -> tuple[str, ...]:
        return subject.members

    def sums(self, block: Block) -> Sums:
        return {"closest": block.totals.closest, "area_kept": block.totals.closest.sum(axis=-1)}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        shares: Floats = sums["closest"] / sums["area_kept"][..., None]
        return shares

    def units(self, subject: Subject) -> str:
        return "1"

    def ideal(self, subject: Subject) -> float:
        return 1 / len(subject.members)


class _ExtremeMember(CaseMetric):
    question = questions.BOUNDS
    pointwise = True
    limits = (0, None)
    needs = frozenset({"points"})
    depends_on_members = True
    extreme: ClassVar[Literal["best", "worst"]]

    relative: bool = False
    """Divide by the members' mean standard deviation. That has an ideal, which assumes normal members."""

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def sums(self, block: Block) -> Sums:
        error = getattr(block.points, self.extreme)
        if not self.relative:
            return block.sums(error=error)
        sums = block.sums(error=error, spread=np.sqrt(block.points.variance))
        return sums | {"area_kept": sums["weight"]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        divisor = sums["spread" if self.relative else "weight"]
        return np.where(divisor > 0, sums["error"] / divisor, np.nan)

    def units(self, subject: Subject) -> str:
        return "1" if self.relative else subject.units

    def ideal(self, subject: Subject) -> float | None:
        if not self.relative:
            return None
        best, worst = normal.extreme_errors(len(subject.members))
        return (best if self.extreme == "best" else worst) / normal.deviation(len(subject.members))


class BestMember(_ExtremeMember):
    """Mean of the smallest absolute error among the members at each point.

    The mean of minᵢ|xᵢ − y|. The member may differ from point to point.

    Source: figure 19 of the MLGEFS study.
    """

    name = "best_member"
    reading = "The lower bound of error: what choosing the right member at every point would leave."
    extreme = "best"


class WorstMember(_ExtremeMember):
    """Mean of the largest absolute error among the members at each point.

    The mean of maxᵢ|xᵢ − y|. The member may differ from point to point.

    Source: figure 20 of the MLGEFS study.
    """

    name = "worst_member"
    reading = "The upper bound of error: how far the ensemble can mislead. Less spread alone lowers it."
    extreme = "worst"


class SpatialStandardDeviation(PerStart):
    """Each member's standard deviation over the region, averaged over members and starts.

    √(mean((x − mean(x))²)) with area weights. A single forecast counts as one member.

    Source: equation 5 of the MLGEFS study.
    """

    name = "spatial_std"
    question = questions.SHARPNESS
    reading = "Lower means smoother fields; a fall with lead means that the forecast blurs."
    limits = (0, None)
    needs = frozenset({"moments"})
    needs_truth = False

    relative: bool = False
    """Divide by the truth's standard deviation at each start, so that the ideal is 1."""

    def uses_truth(self) -> bool:
        return self.relative

    def statistic(self, block: Block) -> Floats:
        each = deviation(*np.moveaxis(block.totals.moments, -1, 0))
        mean: Floats = np.nansum(each, axis=-1) / np.isfinite(each).sum(axis=-1)
        if not self.relative:
            return mean
        weight, total, _, squares, *_ = np.moveaxis(block.comoments(block.truth, block.truth), -1, 0)
        return mean / deviation(weight, total, squares)

    def units(self, subject: Subject) -> str:
        return "1" if self.relative else subject.units

    def ideal(self, subject: Subject) -> float | None:
        return 1 if self.relative else None
