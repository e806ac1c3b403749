"""Metrics. They return labelled numbers and name a view, so that every report can draw them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from numpy.typing import ArrayLike
from pydantic import Field

from wxlens.data import Duration, Floats, OneOrMore, Values
from wxlens.plugin.base import Plugin
from wxlens.plugin.block import Block
from wxlens.plugin.subject import Subject
from wxlens.plugin.summaries import Summary

Sums = Mapping[str, Floats]


@dataclass(frozen=True)
class View:
    """How to draw a metric.

    `curve`: against lead, for one part at a time. `histogram`: bars over the parts, at one lead.
    `profile`: a line over the parts, which are named `NUMBER` or `SERIES:NUMBER`, at one lead.
    `scatter`: at one lead, a line through the points K, whose parts are `SERIES:x:K` and `SERIES:y:K`.
    `map`: fields at named leads.
    """

    kind: Literal["curve", "histogram", "profile", "scatter", "map"] = "curve"
    x_label: str = ""
    """What the parts are."""
    y_label: str = ""
    series_label: str = ""
    """What the series are, where parts are named `SERIES:...`."""
    log: bool = False
    """Both axes are logarithmic."""
    diagonal: bool = False
    """Draw the line y = x."""


class Metric(Plugin):
    label: str | None = Field(None, pattern=r"^\w[\w.+-]{0,63}$")
    """Its name in the results, to tell two uses of one metric apart."""
    variables: Annotated[tuple[str, ...] | None, OneOrMore] = None
    """The variables to take it of, in place of the experiment's."""

    question: ClassVar[str] = "Other scores"
    """The heading under which reports show it."""
    reading: ClassVar[str] = ""
    """One plain line on how to read its chart."""
    view: ClassVar[View] = View()
    needs: ClassVar[frozenset[Summary]] = frozenset()
    needs_truth: ClassVar[bool] = True
    pointwise: ClassVar[bool] = False
    """Its sums or fields of a block take each point by itself, so a very large case can be scored in tiles."""
    depends_on_members: ClassVar[bool] = False
    """An equally good ensemble of another size would score differently."""

    def check(self, subject: Subject) -> None:
        """Raise `NotApplicable` to leave the subject out, or `InputError` to stop the run before it begins."""

    def parts(self, subject: Subject) -> Sequence[str] | None:
        """The names of its bins, thresholds or the like, if it has several values."""
        return None

    def units(self, subject: Subject) -> str:
        return subject.units

    def also_reads(self, variable: str) -> Sequence[str]:
        """The other variables that it reads with this one, so that models forecast them too."""
        return ()

    def uses_truth(self) -> bool:
        """Override where that depends on the options."""
        return self.needs_truth


class CaseMetric(Metric):
    """Additive float64 sums for each case and region, and a function of their totals."""

    better: ClassVar[Literal["lower", "higher"] | None] = None
    """Metrics that say so appear on the scorecard."""
    limits: ClassVar[tuple[float | None, float | None]] = (None, None)
    """The values it can take, within which its intervals are kept."""
    intervals: ClassVar[bool] = True

    @abstractmethod
    def sums(self, block: Block) -> Sums:
        """Arrays `[case, region, ...]`. If it leaves out scored points, `area_kept` gives its coverage."""

    @abstractmethod
    def finish(self, sums: Sums, subject: Subject) -> Floats:
        """From sums `[sample, region, ...]` to `[sample, region]`, with a last axis if there are parts.

        Each sample is a total over some starts. Division by zero may be left to give NaN.
        """

    def ideal(self, subject: Subject) -> ArrayLike | None:
        """What a perfect forecast with this many members would score, where that is worth drawing."""
        return None


class MapMetric(Metric):
    """Pointwise values at named leads, averaged over starts."""

    view: ClassVar[View] = View("map")
    leads: Annotated[tuple[Duration, ...] | None, OneOrMore] = None
    """By default the longest."""

    @abstractmethod
    def fields(self, block: Block) -> Values:
        """`[case, part, point]`."""

    def finish(self, means: Floats, subject: Subject) -> Floats:
        """From the means over starts `[part, point]` to the maps."""
        return means

    def signed(self, part: str) -> bool:
        """Whether a part is a difference, to be drawn about zero."""
        return False
