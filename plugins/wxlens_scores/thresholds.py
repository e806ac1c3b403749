"""The options that define events, and the limits that they come to in a block."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, FiniteFloat

from wxlens.data import ClimatologySpec, Indices, OneOrMore, Values, rain_interval
from wxlens.plugin import Block, CaseMetric, NotApplicable, Subject, View
from wxlens_scores.history import Percentiles

Item = TypeVar("Item")
Several = Annotated[
    tuple[Item, ...],
    OneOrMore,
    AfterValidator(lambda values: tuple(sorted(set(values)))),
    Field(max_length=100),
]
"""One number or a list of them, put in order."""

_RAIN_MM = (1.0, 10.0)


def is_rain(subject: Subject) -> bool:
    return rain_interval(subject.variable) is not None


@dataclass(frozen=True)
class Limit:
    value: float | Values
    """A number, which is compared in the data's own precision, or `[case, point]`."""
    comparison: np.ufunc

    def for_members(self, points: slice = slice(None)) -> float | Values:
        return self.value[:, None, points] if isinstance(self.value, np.ndarray) else self.value

    def passed_by(self, values: Values, points: slice = slice(None)) -> NDArray[np.bool_]:
        """`values` are `[case, member, point]`, at `points`."""
        passed: NDArray[np.bool_] = self.comparison(values, self.for_members(points))
        return passed


@dataclass(frozen=True)
class Thresholds:
    """Equal for metrics whose options mean the same events, which they then share."""

    values: tuple[float, ...]
    read_percentiles: Callable[[Indices], Values] | None
    upper: bool

    def limits(self, block: Block) -> list[Limit]:
        reaches, passes = (np.greater_equal, np.greater) if self.upper else (np.less_equal, np.less)
        fields = self.read_percentiles(block.rows)[..., block.window].swapaxes(0, 1) if self.read_percentiles else ()
        return [Limit(value, reaches) for value in self.values] + [Limit(field, passes) for field in fields]


class ThresholdMetric(CaseMetric):
    """A metric with a part for each threshold."""

    view = View(x_label="threshold")

    thresholds: Several[FiniteFloat] = ()
    """Values in the variable's canonical unit (K, mm, m/s); reaching one is an event. Rain defaults to 1 and 10."""
    percentiles: Several[Annotated[float, Field(gt=0, lt=100)]] = ()
    """Percentiles of each point's history in that month and hour. They must be passed, as they may be 0 mm."""
    climatology: ClimatologySpec | None = None
    """The history for the percentiles. By default the experiment's."""
    tail: Literal["upper", "lower"] = "upper"
    """Whether events lie above or below the thresholds."""

    def _values(self, subject: Subject) -> tuple[float, ...]:
        if self.thresholds or self.percentiles:
            return self.thresholds
        if is_rain(subject):
            return _RAIN_MM
        raise NotApplicable(
            f"needs the option `thresholds` (in {subject.units or 'its units'}) or `percentiles`, "
            "as only rain has defaults"
        )

    def resolved(self, subject: Subject) -> Thresholds:
        read = subject.climate(self.climatology, Percentiles(self.percentiles)) if self.percentiles else None
        return Thresholds(self._values(subject), read, self.tail == "upper")

    def names(self, subject: Subject) -> list[str]:
        values = [np.format_float_positional(value + 0.0, trim="-") for value in self._values(subject)]
        return values + [f"p{np.format_float_positional(percent, trim='-')}" for percent in self.percentiles]

    def series(self, subject: Subject) -> list[str]:
        """The names as the beginnings of longer ones, which a hyphen would turn into spreadsheet formulas."""
        return [name.replace("-", "−") for name in self.names(subject)]

    def check(self, subject: Subject) -> None:
        self.resolved(subject)

    def parts(self, subject: Subject) -> list[str]:
        return self.names(subject)

    def units(self, subject: Subject) -> str:
        return "1"
