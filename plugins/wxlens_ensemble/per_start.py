"""Statistics of a whole field, which are taken at each start and then averaged."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from wxlens.data import Floats
from wxlens.plugin import Block, CaseMetric, Subject, Sums

_ROUNDING = 1e-12
"""A variance below this share of the mean square is what rounding leaves of a constant field."""


def deviation(weight: Floats, total: Floats, squares: Floats) -> Floats:
    """The standard deviation from weighted sums of 1, x and x². NaN without any weight."""
    variance = squares / weight - (total / weight) ** 2
    return np.sqrt(np.where(variance < _ROUNDING * squares / weight, 0, variance))


def correlation(comoments: Floats) -> Floats:
    """Centred, from the sums of 1, x, y, xx, yy and xy on the last axis. NaN where x or y is constant."""
    weight, x, y, xx, yy, xy = np.moveaxis(comoments, -1, 0)
    scale = deviation(weight, x, xx) * deviation(weight, y, yy)
    return np.where(scale > 0, np.clip((xy - x * y / weight) / (weight * scale), -1, 1), np.nan)


class PerStart(CaseMetric):
    """The plain mean over the starts at which a statistic is defined."""

    @abstractmethod
    def statistic(self, block: Block) -> Floats:
        """`[case, region]`, with a last axis if there are parts. NaN where it is undefined."""

    def sums(self, block: Block) -> Sums:
        values = self.statistic(block)
        defined = np.isfinite(values)
        area = block.totals.weight * np.atleast_3d(defined).any(axis=-1)
        return {"total": np.where(defined, values, 0), "starts": defined.astype(np.float64), "area_kept": area}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["total"] / sums["starts"]


class Correlation(PerStart):
    limits: ClassVar[tuple[float | None, float | None]] = (-1, 1)

    def units(self, subject: Subject) -> str:
        return "1"
