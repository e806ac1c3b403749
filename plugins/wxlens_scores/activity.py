"""How much a forecast varies about the climate."""

from typing import Literal

import numpy as np

from wxlens.data import ClimatologySpec, Floats
from wxlens.plugin import Block, CaseMetric, Subject, Sums
from wxlens_scores import questions


class Activity(CaseMetric):
    """Standard deviation of the forecast's anomalies, as a share of the truth's.

    Anomalies are departures from the climatology. Each standard deviation is about its own mean, and pooled over
    points, starts and members.

    Source: the usual definition.
    """

    name = "activity"
    pointwise = True
    question = questions.SHARPNESS
    reading = "A forecast that is less active than the truth drifts to the climate, which flatters its rmse."
    limits = (0, None)
    needs = frozenset({"points"})

    climatology: ClimatologySpec | None = None
    """By default the experiment's."""
    ratio: bool = True
    """If false, the two standard deviations themselves, as the parts `forecast` and `truth`."""
    of: Literal["members", "mean"] = "members"
    """What is taken of an ensemble. Its mean rightly loses activity with the lead; its members should not."""

    @property
    def depends_on_members(self) -> bool:  # type: ignore[override]
        return self.of == "mean"

    def check(self, subject: Subject) -> None:
        subject.climate(self.climatology)

    def parts(self, subject: Subject) -> list[str] | None:
        return None if self.ratio else ["forecast", "truth"]

    def sums(self, block: Block) -> Sums:
        normal = block.climatology(self.climatology)
        moments = block.comoments(block.mean - normal, block.truth - normal)
        if self.of == "members" and block.forecast.shape[1] > 1:
            members = block.points.members
            about_mean = np.where(members > 1, block.points.variance * (members - 1) / members, 0)
            moments[..., 3] += block.sums(spread=np.where(np.isfinite(normal), about_mean, np.nan))["spread"]
        return {"area_kept": moments[..., 0], "anomalies": moments[..., 1:3], "squares": moments[..., 3:5]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        area = sums["area_kept"][..., None]
        variances = sums["squares"] / area - (sums["anomalies"] / area) ** 2
        deviations: Floats = np.sqrt(np.maximum(variances, 0))
        forecast, truth = np.moveaxis(deviations, -1, 0)
        return np.where(truth > 0, forecast / truth, np.nan) if self.ratio else deviations

    def units(self, subject: Subject) -> str:
        return "1" if self.ratio else subject.units

    def ideal(self, subject: Subject) -> float | None:
        return 1 if self.ratio and self.of == "members" else None
