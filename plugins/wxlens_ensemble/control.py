"""The ensemble mean against the control."""

import math

import numpy as np

from wxlens.data import Floats, Values
from wxlens.plugin import Block, CaseMetric, Subject, Sums
from wxlens_ensemble import normal, questions


def _control_error(block: Block) -> Values:
    error: Values = block.forecast[:, 0] - block.truth
    return error


class MeanGain(CaseMetric):
    """Percentage by which the ensemble mean's absolute error is below the control's.

    100 × (1 − MAE of the mean / MAE of the control), over the points that the control has. The ideal,
    100 × (1 − √((M + 1) / 2M)), is for a perfect ensemble of normal members whose control has become just one more
    of them.

    Source: figure 13 of the MLGEFS study.
    """

    name = "mean_gain"
    pointwise = True
    question = questions.AVERAGING
    reading = "Above zero the mean beats the control; it nears the ideal as the control loses its head start."
    limits = (None, 100)
    needs = frozenset({"points"})
    depends_on_members = True

    def check(self, subject: Subject) -> None:
        subject.require_control()

    def sums(self, block: Block) -> Sums:
        sums = block.sums(mean=np.abs(block.points.error), control=np.abs(_control_error(block)))
        return {"mean": sums["mean"], "control": sums["control"], "area_kept": sums["weight"]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return np.where(sums["control"] > 0, 100 * (1 - sums["mean"] / sums["control"]), np.nan)

    def units(self, subject: Subject) -> str:
        return "%"

    def ideal(self, subject: Subject) -> float:
        return 100 * (1 - math.sqrt((1 + 1 / len(subject.members)) / 2))


class Nonlinearity(CaseMetric):
    """Mean distance of the control from the ensemble mean, in standard deviations.

    The mean over points of |control − mean| / s, where s is the members' standard deviation, with divisor M − 1 and the
    control included. Points without spread are left out. It is 0 while the members lie symmetrically about the control.
    The ideal is for normal members whose control has become just one more of them.

    Source: equation 4 of the MLGEFS study, after Du and Zhou (2011).
    """

    name = "nonlinearity"
    pointwise = True
    question = questions.AVERAGING
    reading = "Near 0 the perturbations grow linearly about the control; at the ideal it is just one more member."
    limits = (0, None)
    needs = frozenset({"points"})
    needs_truth = False
    depends_on_members = True

    def check(self, subject: Subject) -> None:
        subject.require_control()

    def sums(self, block: Block) -> Sums:
        # Without spread the ratio is not finite, which leaves the point out.
        ratio = np.abs(_control_error(block) - block.points.error) / np.sqrt(block.points.variance)
        sums = block.sums(ratio=ratio)
        return {"ratio": sums["ratio"], "area_kept": sums["weight"]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["ratio"] / sums["area_kept"]

    def units(self, subject: Subject) -> str:
        return "1"

    def ideal(self, subject: Subject) -> float:
        return normal.departure(len(subject.members))
