"""Scores of an ensemble as a whole."""

from typing import Literal

import numpy as np

from wxlens.data import Floats
from wxlens.plugin import Block, CaseMetric, Subject, Sums, View
from wxlens_scores import questions


class ContinuousRankedProbabilityScore(CaseMetric):
    """Fair continuous ranked probability score.

    mean|xᵢ − y| − Σᵢⱼ|xᵢ − xⱼ| / (2M(M − 1)). One member gives the absolute error.

    Source: Ferro (2014).
    """

    name = "crps"
    pointwise = True
    question = questions.ACCURACY
    reading = "The error of the whole distribution; lower is better, whatever the ensemble's size."
    better = "lower"
    limits = (0, None)
    needs = frozenset({"crps"})

    def sums(self, block: Block) -> Sums:
        return {"crps": block.totals.crps, "weight": block.totals.weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["crps"] / sums["weight"]


class Spread(CaseMetric):
    """Root of the mean variance among the members, with divisor M − 1.

    √mean(Σᵢ(xᵢ − x̄)² / (M − 1)).

    Source: figure 4 of the MLGEFS study.
    """

    name = "spread"
    pointwise = True
    question = questions.DISPERSION
    reading = "How far the members lie from their mean; it should grow as the error does."
    limits = (0, None)
    needs_truth = False

    average: Literal["variance", "deviation"] = "variance"
    """`deviation` takes the mean of the standard deviation instead, which is smaller."""

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def sums(self, block: Block) -> Sums:
        return {"total": getattr(block.totals, self.average), "area_kept": block.totals.spread_weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        mean = sums["total"] / sums["area_kept"]
        return np.sqrt(mean) if self.average == "variance" else mean


class SpreadSkill(CaseMetric):
    """√((M + 1) / M) × spread / rmse, which is 1 for a consistent ensemble of any size.

    Source: the usual definition.
    """

    name = "spread_skill"
    pointwise = True
    question = questions.DISPERSION
    reading = "Below 1 the ensemble is overconfident, above 1 too wide."
    limits = (0, None)

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def sums(self, block: Block) -> Sums:
        totals = block.totals
        return {
            "variance": totals.widened_variance,
            "spread_weight": totals.spread_weight,
            "squared": totals.squared_error,
            "weight": totals.weight,
        }

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return np.sqrt((sums["variance"] / sums["spread_weight"]) / (sums["squared"] / sums["weight"]))

    def units(self, subject: Subject) -> str:
        return "1"

    def ideal(self, subject: Subject) -> float:
        return 1


class RankHistogram(CaseMetric):
    """Share of points at which 0 to M members lie below the truth.

    A tie is split equally among the tied bins. Only points with all members count.

    Source: Hamill (2001).
    """

    name = "rank_histogram"
    pointwise = True
    question = questions.DISPERSION
    reading = "Flat is ideal. A U means too little spread, a dome too much, and a slope a bias."
    view = View("histogram", x_label="members below the truth", y_label="share of points")
    needs = frozenset({"ranks"})
    depends_on_members = True
    intervals = False

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def parts(self, subject: Subject) -> list[str]:
        return [str(rank) for rank in range(len(subject.members) + 1)]

    def sums(self, block: Block) -> Sums:
        return {"ranks": block.totals.ranks, "area_kept": block.totals.ranks.sum(axis=-1)}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        shares: Floats = sums["ranks"] / sums["area_kept"][..., None]
        return shares

    def units(self, subject: Subject) -> str:
        return "1"

    def ideal(self, subject: Subject) -> float:
        return 1 / (len(subject.members) + 1)
