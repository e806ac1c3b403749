"""How the spread relates to the error, in size and in place."""

import math
from typing import Literal

import numpy as np

from wxlens.data import Floats
from wxlens.plugin import Block, CaseMetric, Subject, Sums
from wxlens_ensemble import normal, questions
from wxlens_ensemble.per_start import Correlation, correlation


class Consistency(CaseMetric):
    """Root mean squared error of the ensemble mean over the spread.

    rmse / spread. A perfect ensemble of M members scores √((M + 1) / M), not 1. With `average: deviation` it scores
    more: the reference is then for normal members whose spread is the same everywhere, and is a lower bound where the
    spread varies.

    Source: equation 3 of the MLGEFS study.
    """

    name = "consistency"
    pointwise = True
    question = questions.DISPERSION
    reading = "Above the ideal the ensemble is overconfident, below it too wide."
    limits = (0, None)
    depends_on_members = True

    average: Literal["variance", "deviation"] = "variance"
    """`deviation` takes the spread as the mean standard deviation, as the study's figures do."""

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def sums(self, block: Block) -> Sums:
        totals = block.totals
        return {
            "squared": totals.squared_error,
            "weight": totals.weight,
            "spread": getattr(totals, self.average),
            "spread_weight": totals.spread_weight,
        }

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        mean = sums["spread"] / sums["spread_weight"]
        spread = np.sqrt(mean) if self.average == "variance" else mean
        return np.where(spread > 0, np.sqrt(sums["squared"] / sums["weight"]) / spread, np.nan)

    def units(self, subject: Subject) -> str:
        return "1"

    def ideal(self, subject: Subject) -> float:
        members = len(subject.members)
        return math.sqrt(1 + 1 / members) / (1 if self.average == "variance" else normal.deviation(members))


class SpreadErrorCorrelation(Correlation):
    """Spatial correlation of the spread and the ensemble mean's absolute error.

    Centred and area-weighted, taken at each start and then averaged; a start at which either field is constant is left
    out. The spread is the members' standard deviation at each point. A perfect ensemble's score depends on how much its
    spread varies, and with normal errors is below √(2 / π) ≈ 0.8.

    Source: figure 9 of the MLGEFS study.
    """

    name = "spread_error_correlation"
    question = questions.DISPERSION
    reading = "The higher, the better the spread shows where the errors are; even a perfect ensemble stays below 0.8."
    better = "higher"
    needs = frozenset({"points"})
    depends_on_members = True

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()

    def statistic(self, block: Block) -> Floats:
        return correlation(block.comoments(np.sqrt(block.points.variance), np.abs(block.points.error)))
