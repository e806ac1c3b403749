"""Forecast sensitivity-based observation impact: Equation 3 of the paper, summed over a period."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import pandas as pd
from pydantic import Field

from wxlens.data import Seconds
from wxlens.plugin import ModelMetric, Outcome, Probe, Score, Trial
from wxlens_sensitivity import fsoi_figures
from wxlens_sensitivity.book import STATISTICS, Book, Page
from wxlens_sensitivity.closure import Closure
from wxlens_sensitivity.labelling import one_table
from wxlens_sensitivity.norms import Judged, Norm
from wxlens_sensitivity.samples import check_size
from wxlens_sensitivity.selection import Names, named, weather
from wxlens_sensitivity.starts import Start


class Fsoi(Judged):
    """How much each observation, or each gridded input, changed the forecast error. Negative impacts help.

    An input's term of ½ (x_a − x_b)ᵀ (∇e(x_a) + ∇e(x_b)), where x_a are the inputs, x_b their forecast from one step
    earlier, and e the summed square of the forecast's error in z-scores.

    Source: equation 3 of the GraphDOP study.
    """

    name = "fsoi"
    statistic: ClassVar[str] = "total"

    split: bool = False
    """Also take a norm of each selected data type alone, for the matrix of norms by data types."""
    show: Names = None
    """The data types to draw maps and innovations of. By default the four strongest."""
    cell: float = Field(5, ge=0.25, le=90)
    """Of the maps, in degrees."""
    min_count: int = Field(10, ge=1)
    """The fewest observations that a map's cell must have over the period."""
    per_observation: bool = True
    """Write each observation's impact to Parquet."""

    def starts(self, probe: Probe) -> Seconds:
        starts = super().starts(probe)
        named(weather(probe), self.show or ())
        if probe.grid is None and self.per_observation:
            rounds = len(starts) * len(self.leads(probe)) * len(self.regions(probe))
            check_size(probe, rounds, "Narrow `inits`, or give fsoi `per_observation: false`.")
        return starts

    def measure(self, probe: Probe, trial: Trial) -> Page:
        first = Norm(self.leads(probe)[0], next(iter(self.regions(probe))), self.norm_name(probe))
        start = Start(self, probe, trial, self.split and len(self.verified(probe)) > 1)
        return Page.of(probe, start, first, self.cell, self.per_observation)

    def gather(self, probe: Probe, measurements: Iterable[Page]) -> Book:
        return Book(self, probe, measurements, self.cell)

    def conclude(self, measured: Mapping[Probe, Book]) -> Outcome:
        tables = {}
        if rows := [table for book in measured.values() for table in book.tables]:
            tables["observations.parquet"] = one_table(rows)
        if lists := [_harmful(probe, book) for probe, book in measured.items() if probe.grid is None]:
            tables["harmful.csv"] = one_table(lists)
        figures = [
            *fsoi_figures.bars(measured),
            *fsoi_figures.matrix(measured, lambda probe: [kind.name for kind in self.verified(probe)]),
            *fsoi_figures.details(measured, self.show, self.min_count),
        ]
        return Outcome(self._scores(measured), figures, tables=tables)

    def companions(self) -> Mapping[str, ModelMetric]:
        return {"closure": Closure.like(self)} | {own.statistic: own.like(self) for own in _Statistic.__subclasses__()}

    def _scores(self, measured: Mapping[Probe, Book]) -> list[Score]:
        return [score for book in measured.values() for score in book.scores(*STATISTICS[self.statistic])]


def _harmful(probe: Probe, book: Book) -> pd.DataFrame:
    table = book.suspects.harmful()
    table.insert(0, "forecast", probe.forecast)
    table.insert(1, "snapshot", probe.snapshot)
    return table


class _Statistic(Fsoi):
    def conclude(self, measured: Mapping[Probe, Book]) -> Outcome:
        # The chart of `fsoi` switches to these.
        return Outcome(self._scores(measured), shown=False)


class _Share(_Statistic):
    """Each data type's impact in percent of the size of their sum."""

    name, statistic = "fsoi_share", "share"


class _Mean(_Statistic):
    """The mean impact of one value of each data type."""

    name, statistic = "fsoi_mean", "mean"


class _Beneficial(_Statistic):
    """Of each data type's values that had any impact, the percentage that helped."""

    name, statistic = "fsoi_beneficial", "beneficial"


class _Count(_Statistic):
    """How many values of each data type the forecasts read."""

    name, statistic = "fsoi_count", "count"
