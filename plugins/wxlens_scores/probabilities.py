"""Scores of an event's probability, which is the share of the members that have it."""

import numpy as np
from pydantic import Field

from wxlens.data import Floats
from wxlens.plugin import Block, Subject, Sums, View
from wxlens_scores import questions
from wxlens_scores.events import tally
from wxlens_scores.thresholds import ThresholdMetric


def _scatter_parts(series: list[str], axes: tuple[str, ...], points: int) -> list[str]:
    return [f"{name}:{axis}:{point}" for name in series for axis in axes for point in range(points)]


def _scatter_values(*axes: Floats) -> Floats:
    """From arrays `[sample, region, series, point]` to the order of `_scatter_parts`."""
    return np.stack(axes, axis=3).reshape(*axes[0].shape[:2], -1)


class Brier(ThresholdMetric):
    """Fair Brier score: the mean squared error of an event's probability.

    (k/M − o)² − k(M − k) / (M²(M − 1)), where k of M members have the event and o is 1 if it happened. One member gives
    the share of wrong answers.

    Source: Ferro (2014).
    """

    name = "brier"
    pointwise = True
    question = questions.PROBABILITIES
    reading = "Lower is better. Rare events score low anyway, so compare forecasts and not thresholds."
    better = "lower"
    limits = (0, 1)

    fair: bool = True
    """Subtract the second term, without which a larger ensemble scores better."""

    @property
    def depends_on_members(self) -> bool:  # type: ignore[override]
        return not self.fair

    def sums(self, block: Block) -> Sums:
        outcomes = tally(block, self.resolved(block.subject))
        wrong = np.stack([outcomes.count, outcomes.members - outcomes.count])
        errors = wrong / outcomes.members
        # The fair score is the share of the pairs of members in which both are wrong.
        second = (wrong - 1) / np.maximum(outcomes.members - 1, 1)
        errors *= np.where(self.fair & (outcomes.members > 1), second, errors)
        return outcomes.with_coverage(
            error=(outcomes.area * errors).sum(axis=(3, 4)), weight=outcomes.area.sum(axis=(3, 4))
        )

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["error"] / sums["weight"]


class Reliability(ThresholdMetric):
    """Reliability diagram: how often an event happens, against the probability forecast for it.

    For threshold T and bin K, `T:x:K` is the mean probability, `T:y:K` the event's frequency and `T:share:K` the bin's
    share of the points. A bin holds its lower edge, and the last one 1 too.

    Source: the usual definition.
    """

    name = "reliability"
    pointwise = True
    question = questions.PROBABILITIES
    reading = "On the diagonal, probabilities mean what they say. A flatter line is overconfident."
    view = View(
        "scatter", x_label="forecast probability", y_label="observed frequency", series_label="threshold", diagonal=True
    )
    limits = (0, 1)
    depends_on_members = True
    intervals = False

    bins: int = Field(10, ge=2, le=100)
    """How many bins of equal width the probabilities fall into."""

    def parts(self, subject: Subject) -> list[str]:
        return _scatter_parts(self.series(subject), ("x", "y", "share"), self.bins)

    def sums(self, block: Block) -> Sums:
        outcomes = tally(block, self.resolved(block.subject))
        bins = np.minimum(outcomes.count * self.bins // outcomes.members, self.bins - 1)
        return outcomes.with_coverage(
            area=outcomes.binned(bins, self.bins),
            probability=outcomes.binned(bins, self.bins, outcomes.probability).sum(axis=3),
        )

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        weight = sums["area"].sum(axis=3)
        return _scatter_values(
            sums["probability"] / weight,
            sums["area"][:, :, :, 1] / weight,
            weight / weight.sum(axis=-1, keepdims=True),
        )


class _Discrimination(ThresholdMetric):
    question = questions.PROBABILITIES
    pointwise = True
    limits = (0, 1)
    depends_on_members = True

    def sums(self, block: Block) -> Sums:
        outcomes, members = tally(block, self.resolved(block.subject)), len(block.subject.members)
        return outcomes.with_coverage(area=outcomes.binned(outcomes.count * members // outcomes.members, members + 1))

    def rates(self, sums: Sums) -> tuple[Floats, Floats]:
        """Of false alarms and of hits, from never warning to always."""
        warned = np.insert(sums["area"][..., ::-1], 0, 0, axis=-1).cumsum(axis=-1)
        false_alarms, hits = np.moveaxis(warned / warned[..., -1:], 3, 0)
        return false_alarms, hits


class RocCurve(_Discrimination):
    """Relative operating characteristic: the hit rate against the false alarm rate.

    Point K of threshold T (`T:x:K`, `T:y:K`) warns where the probability is at least (M + 1 − K) / M, so the curve runs
    from (0, 0) to (1, 1).

    Source: Mason and Graham (2002).
    """

    name = "roc"
    reading = "The nearer the top left corner, the better events are told apart; the diagonal is chance."
    view = View("scatter", x_label="false alarm rate", y_label="hit rate", series_label="threshold", diagonal=True)
    intervals = False

    def parts(self, subject: Subject) -> list[str]:
        return _scatter_parts(self.series(subject), ("x", "y"), len(subject.members) + 2)

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return _scatter_values(*self.rates(sums))


class RocArea(_Discrimination):
    """Area under the `roc` curve, by trapezoids.

    It is the chance that a point with the event had a higher probability than one without, a tie counting half. Where
    members are missing, the probability is rounded down to a multiple of 1 / M.

    Source: Mason and Graham (2002).
    """

    name = "roc_area"
    reading = "1 tells events from non-events perfectly; 0.5 is chance."
    better = "higher"

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        false_alarms, hits = self.rates(sums)
        return np.asarray(np.trapezoid(hits, false_alarms))
