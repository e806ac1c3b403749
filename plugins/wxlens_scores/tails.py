"""A score of the part of the distribution that lies beyond a threshold."""

import numpy as np

from wxlens.data import Floats, Values
from wxlens.plugin import Block, Subject, Sums
from wxlens_scores import questions
from wxlens_scores.thresholds import ThresholdMetric


def _without_infinities(values: Values) -> Values:
    """They count as missing, but clipping would make numbers of them."""
    return np.where(np.isfinite(values), values, np.nan)


class ThresholdWeightedCrps(ThresholdMetric):
    """Fair threshold-weighted CRPS, which scores one tail of the distribution.

    The `crps` of max(x, T) against max(y, T), or of the minima for the lower tail. Unlike a score of only the cases
    that turned out extreme, it does not reward crying wolf.

    Source: Allen et al. (2023).
    """

    name = "twcrps"
    pointwise = True
    question = questions.PROBABILITIES
    reading = "The error of the distribution beyond the threshold; lower is better."
    better = "lower"
    limits = (0, None)

    def sums(self, block: Block) -> Sums:
        clip = np.maximum if self.tail == "upper" else np.minimum
        gaps = block.totals.incomplete.any() or block.totals.missing.any()
        forecast = _without_infinities(block.forecast) if gaps else block.forecast
        truth, clipped = _without_infinities(block.truth), np.empty_like(forecast)
        totals = []
        for limit in self.resolved(block.subject).limits(block):
            clip(forecast, limit.for_members(), out=clipped)
            totals.append(block.with_values(clipped, clip(truth, limit.value), {"crps"}).totals)
        sums = {name: np.stack([getattr(each, name) for each in totals], -1) for name in ("crps", "weight")}
        return sums | {"area_kept": sums["weight"].max(axis=-1)}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["crps"] / sums["weight"]

    def units(self, subject: Subject) -> str:
        return subject.units
