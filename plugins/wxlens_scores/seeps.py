"""A score of rain that weighs errors by each place's climate."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from wxlens.data import ClimatologySpec, Floats
from wxlens.plugin import Block, CaseMetric, NotApplicable, Subject, Sums
from wxlens_scores import questions
from wxlens_scores.events import find_events
from wxlens_scores.history import RainCategories
from wxlens_scores.thresholds import Limit, is_rain

Probability = Annotated[float, Field(gt=0, lt=1)]


class Seeps(CaseMetric):
    """Stable equitable error in probability space, of rain that is dry, light or heavy.

    A point's history in that month and hour gives the probability of dry weather, and the total over which the wettest
    third of the rest is heavy. At each of these two bounds, exceeded with probability p, a miss costs 1 / (2p) and a
    false alarm 1 / (2(1 − p)). An ensemble scores the mean of its members.

    Source: equation 15 of Rodwell et al. (2010).
    """

    name = "seeps"
    pointwise = True
    question = questions.EVENTS
    reading = "Lower is better: 0 always has the right one of dry, light and heavy, and 1 is no skill."
    better = "lower"
    limits = (0, None)

    dry: float = Field(0.2, ge=0, allow_inf_nan=False)
    """The largest total that counts as dry, in mm."""
    dry_probability: tuple[Probability, Probability] = (0.1, 0.85)
    """Only points whose probability of dry weather lies in this range are scored."""
    climatology: ClimatologySpec | None = None
    """The history, such as `truth`. By default the experiment's."""

    @field_validator("dry_probability")
    @classmethod
    def _ascending(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] > bounds[1]:
            raise ValueError("the lower bound comes first")
        return bounds

    def check(self, subject: Subject) -> None:
        if not is_rain(subject):
            raise NotApplicable("is for rain (tp) only")
        subject.climate(self.climatology, RainCategories(self.dry))

    def sums(self, block: Block) -> Sums:
        dry, heavy = block.climate(self.climatology, RainCategories(self.dry)).swapaxes(0, 1)
        lowest, highest = self.dry_probability
        bounds = find_events(block, [Limit(self.dry, np.greater), Limit(heavy, np.greater)])
        wet, members, cost = 1 - dry, bounds[0].members, np.zeros_like(dry)
        for event, chance in zip(bounds, (wet, wet / 3), strict=True):
            # With the event, both terms are negative: the members that miss it, over its probability.
            wrong = np.subtract(event.forecast, members * event.observed, dtype=cost.dtype)
            cost += wrong / (~event.observed - chance)
        counted = (dry >= lowest) & (dry <= highest)
        # Elsewhere the division by zero leaves the point out.
        sums = block.sums(cost=cost / (members * counted))
        return {"cost": sums["cost"], "area_kept": sums["weight"]}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["cost"] / sums["area_kept"] / 2

    def units(self, subject: Subject) -> str:
        return "1"
