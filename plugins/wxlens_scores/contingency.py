"""Scores of yes-or-no forecasts, from the areas of hits, misses, false alarms and correct negatives."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import Field

from wxlens.data import Floats
from wxlens.plugin import Block, Subject, Sums
from wxlens_scores import questions
from wxlens_scores.events import tally
from wxlens_scores.thresholds import ThresholdMetric


class Table(NamedTuple):
    correct_negatives: Floats
    false_alarms: Floats
    misses: Floats
    hits: Floats

    @property
    def forecast(self) -> Floats:
        return self.hits + self.false_alarms

    @property
    def observed(self) -> Floats:
        return self.hits + self.misses


class _Contingency(ThresholdMetric):
    question = questions.EVENTS
    pointwise = True

    probability: float | None = Field(None, gt=0, le=1)
    """An ensemble says yes where at least this share of its members do. By default each member is a forecast of
    its own and their tables are pooled. The ensemble mean is never used, as it lacks the extremes."""

    @property
    def depends_on_members(self) -> bool:  # type: ignore[override]
        return self.probability is not None

    @abstractmethod
    def of_table(self, table: Table) -> Floats: ...

    def sums(self, block: Block) -> Sums:
        outcomes = tally(block, self.resolved(block.subject))
        yes = outcomes.probability if self.probability is None else outcomes.probability >= self.probability
        return outcomes.with_coverage(table=outcomes.area @ np.stack([1.0 - yes, yes], axis=1))

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        cells = sums["table"].reshape(*sums["table"].shape[:3], 4)
        return self.of_table(Table(*np.moveaxis(cells, -1, 0)))


class ProbabilityOfDetection(_Contingency):
    """Probability of detection: the share of the events that were forecast.

    hits / (hits + misses).

    Source: Hogan and Mason (2011).
    """

    name = "pod"
    reading = "Higher is better, but forecasting the event more often raises it too."
    better = "higher"
    limits = (0, 1)

    def of_table(self, table: Table) -> Floats:
        return table.hits / table.observed


class FalseAlarmRatio(_Contingency):
    """False alarm ratio: the share of the forecast events that did not happen.

    false alarms / (hits + false alarms).

    Source: Hogan and Mason (2011).
    """

    name = "far"
    reading = "Lower is better, but forecasting the event less often tends to lower it too."
    better = "lower"
    limits = (0, 1)

    def of_table(self, table: Table) -> Floats:
        return table.false_alarms / table.forecast


class CriticalSuccessIndex(_Contingency):
    """Critical success index, or threat score.

    hits / (hits + misses + false alarms).

    Source: Hogan and Mason (2011).
    """

    name = "csi"
    reading = "The overlap of forecast and observed events; 1 is perfect."
    better = "higher"
    limits = (0, 1)

    def of_table(self, table: Table) -> Floats:
        return table.hits / (table.observed + table.false_alarms)


class EquitableThreatScore(_Contingency):
    """Equitable threat score, or Gilbert skill score.

    (hits − c) / (hits + misses + false alarms − c), where c = forecast events × observed events / all is the hits of
    chance.

    Source: Hogan et al. (2010).
    """

    name = "ets"
    reading = "The overlap of forecast and observed events beyond chance; 1 is perfect and 0 no skill."
    better = "higher"
    limits = (-1 / 3, 1)

    def of_table(self, table: Table) -> Floats:
        # Multiplied through by the total, which leaves exactly 0 / 0 where the event is everywhere.
        skill = table.hits * table.correct_negatives - table.misses * table.false_alarms
        return skill / (skill + (table.misses + table.false_alarms) * sum(table))


class FrequencyBias(_Contingency):
    """Frequency bias: how many events are forecast for each that happens.

    (hits + false alarms) / (hits + misses).

    Source: Hogan and Mason (2011).
    """

    name = "frequency_bias"
    reading = "Above 1 the event is forecast too often, below 1 too seldom."
    limits = (0, None)

    def of_table(self, table: Table) -> Floats:
        return np.where(table.observed > 0, table.forecast / table.observed, np.nan)

    def ideal(self, subject: Subject) -> float:
        return 1
