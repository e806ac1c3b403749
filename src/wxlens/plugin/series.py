"""Metrics that see the whole time series of a tile of points."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from wxlens.data import DAY, Duration, EndTime, OneOrMore, Time
from wxlens.data.seasons import Season
from wxlens.plugin.days import Days
from wxlens.plugin.metric import Metric
from wxlens.plugin.outcome import Outcome
from wxlens.plugin.parts import Part, outcome_of
from wxlens.plugin.tile import Measured, Places, SeriesSubject, Tile, member_mean

__all__ = ["Days", "Measured", "Part", "Places", "SeriesMetric", "SeriesSubject", "Tile", "member_mean"]

_MOST_MAPPED_LEADS = 3


class SeriesMetric(Metric):
    """Statistics of each point's daily means. By default each becomes a map and its regional means."""

    season: Season | None = None
    """Months' initials, in place of the experiment's."""
    period: tuple[Time, EndTime] | None = None
    """The first and last day evaluated. By default all that the forecasts and the truth share."""
    map_leads: Annotated[tuple[Duration, ...] | None, OneOrMore] = Field(None, min_length=1)
    """The lead days that are mapped. By default up to three, or else the first and last."""

    by_lead: ClassVar[bool] = True
    """If not, it is taken at the first lead only, and its scores have none."""
    uses_start_error: ClassVar[bool] = False

    @field_validator("period")
    @classmethod
    def _in_order(cls, period: tuple[int, int] | None) -> tuple[int, int] | None:
        if period and period[1] < period[0]:
            raise ValueError("its last day lies before its first")
        return period

    def history_days(self, subject: SeriesSubject) -> NDArray[np.bool_]:
        """Which days `Tile.history` is to hold. Here, `subject.history` is every day that the truth has.

        Raise `NotApplicable` to leave the subject out.
        """
        return np.zeros(len(subject.history), bool)

    @abstractmethod
    def measure(self, tile: Tile) -> Mapping[str, NDArray[Any]]:
        """Arrays `[point]` or `[point, ...]`. Several tiles are measured at once, on different threads."""

    def finish(self, measured: Measured) -> Mapping[str, Part]:
        """The results by name, the main one first."""
        return {name: Part(name, measured.means[name], values) for name, values in measured.points.items()}

    def outcome(self, measured: Sequence[Measured]) -> Outcome:
        """Override to add figures to the scores, maps and curves of the parts."""
        return outcome_of([(own, self.finish(own)) for own in measured], self.mapped(measured), self.by_lead)

    def mapped(self, measured: Sequence[Measured]) -> list[Measured]:
        """Those at the leads that are drawn in full, and the free runs."""
        leads = sorted({own.subject.lead_hours for own in measured if own.subject.lead_hours is not None})
        if self.map_leads:
            asked = [24.0 * (lead // DAY) for lead in self.map_leads]
            if leads and self.by_lead and not set(asked) <= set(leads):
                measured[0].subject.note(f"some `map_leads` of {self.label or self.name} are not among the leads")
            leads = asked
        elif len(leads) > _MOST_MAPPED_LEADS:
            leads = [leads[0] or leads[1], leads[-1]]
        return [own for own in measured if own.subject.lead_hours in (None, *leads) or not self.by_lead]
