"""Scores of a single forecast, or of an ensemble's mean."""

import numpy as np

from wxlens.data import ClimatologySpec, Floats
from wxlens.plugin import Block, CaseMetric, Subject, Sums
from wxlens_scores import questions


class Bias(CaseMetric):
    """Mean of forecast minus truth.

    mean(f − y), for an ensemble of its mean.

    Source: figure 2 of the MLGEFS study.
    """

    name = "bias"
    pointwise = True
    question = questions.ACCURACY
    reading = "Above zero the forecast runs too high, below it too low."

    def sums(self, block: Block) -> Sums:
        return {"error": block.totals.error, "weight": block.totals.weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["error"] / sums["weight"]

    def ideal(self, subject: Subject) -> float:
        return 0


class MeanAbsoluteError(CaseMetric):
    """Mean absolute error.

    mean|f − y|, for an ensemble of its mean.

    Source: the usual definition.
    """

    name = "mae"
    pointwise = True
    question = questions.ACCURACY
    reading = "The typical size of an error; lower is better."
    better = "lower"
    limits = (0, None)
    depends_on_members = True

    def sums(self, block: Block) -> Sums:
        return {"absolute": block.totals.absolute_error, "weight": block.totals.weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["absolute"] / sums["weight"]


class RootMeanSquaredError(CaseMetric):
    """Root of the mean squared error, the root taken last.

    √mean((f − y)²), for an ensemble of its mean.

    Source: figure 1 of the MLGEFS study.
    """

    name = "rmse"
    pointwise = True
    question = questions.ACCURACY
    reading = "Lower is better; large errors count most, and smooth forecasts are flattered."
    better = "lower"
    limits = (0, None)
    depends_on_members = True

    def sums(self, block: Block) -> Sums:
        return {"squared": block.totals.squared_error, "weight": block.totals.weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return np.sqrt(sums["squared"] / sums["weight"])


class AnomalyCorrelation(CaseMetric):
    """Anomaly correlation, uncentred and pooled over points and starts.

    With f and o the departures of forecast and truth from the climatology: mean(f o) / √(mean(f²) mean(o²)).

    Source: the uncentred form that WeatherBench uses.
    """

    name = "acc"
    pointwise = True
    question = questions.ACCURACY
    reading = "1 is perfect; below about 0.6 a forecast of the pattern is of little use."
    better = "higher"
    limits = (-1, 1)
    depends_on_members = True
    needs = frozenset({"points"})

    climatology: ClimatologySpec | None = None
    """By default the experiment's."""

    def check(self, subject: Subject) -> None:
        subject.climate(self.climatology)

    def sums(self, block: Block) -> Sums:
        normal = block.climatology(self.climatology)
        moments = block.comoments(block.mean - normal, block.truth - normal)
        return {"area_kept": moments[..., 0], "products": moments[..., 3:]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        forecast, truth, both = np.moveaxis(sums["products"], -1, 0)
        # What is left of no anomaly after rounding correlates with anything.
        correlation: Floats = np.where(forecast > 1e-8 * truth, both / np.sqrt(forecast * truth), np.nan)
        return correlation

    def units(self, subject: Subject) -> str:
        return "1"
