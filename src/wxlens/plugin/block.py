"""A block of cases, as metrics get it."""

from collections.abc import Callable, Mapping, Set
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Cases, ClimatologySpec, Floats, Grid, Indices, Statistic, Values
from wxlens.data.compiling import read_only
from wxlens.plugin.summaries import Points, Summary, Totals, summarise
from wxlens.plugin.zones import Zones

if TYPE_CHECKING:
    from wxlens.plugin.subject import Subject

Mask = NDArray[np.bool_]
Value = TypeVar("Value")


class _computed_once(Generic[Value]):
    """Python 3.11's `cached_property` has one lock for all instances, which would let one block compute at a time."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, block: Any, owner: type) -> Value:
        if block is None:
            raise AttributeError(self._compute.__name__)
        value: Value = vars(block).setdefault(self._compute.__name__, self._compute(block))
        return value


class Block:
    """Some cases of one variable of one forecast. Do not write to its arrays: they may be the user's.

    The truth is NaN wherever it or any forecast is missing, so that all are scored on the same points.
    Without a truth it is 0. Points are in the order of `grid`, which need not be the canonical one.
    """

    def __init__(
        self,
        subject: "Subject",
        rows: Indices,
        forecast: Values,
        truth: Values,
        zones: Zones,
        needs: Set[Summary],
        window: slice = slice(None),
    ) -> None:
        self.window = window
        """Its part of the subject's points. Only `pointwise` metrics are ever given less than all."""
        self.subject, self.rows, self.zones, self.needs = subject, rows, zones, needs
        self.forecast = forecast
        """`[case, member, point]`. A control comes first."""
        self.truth = truth
        """`[case, point]`."""
        self.company: Callable[[str], Mapping[str, Block]] = lambda variable: {}
        """From a variable to each forecast's block of it. The engine sets it."""

    @property
    def peers(self) -> Mapping[str, "Block"]:
        """The blocks of all forecasts that have these cases, this one among them."""
        return self.company(self.subject.variable)

    @property
    def grid(self) -> Grid:
        return self.zones.grid

    @property
    def cases(self) -> Cases:
        return self.subject.cases[self.rows]

    @_computed_once
    def _summaries(self) -> tuple[Totals, Points | None]:
        # A single forecast's points take longer than its sums, and another forecast's metric may have named them.
        needs = self.needs if self.forecast.shape[1] > 1 else self.needs - {"points"}
        return summarise(self.forecast, self.truth, self.zones, needs)

    @property
    def totals(self) -> Totals:
        return self._summaries[0]

    @_computed_once
    def points(self) -> Points:
        """Name `points` in the metric's `needs`, or this takes a second pass over the members."""
        points = self._summaries[1] or summarise(self.forecast, self.truth, self.zones, {"points", "crps"})[1]
        assert points is not None
        return points

    @_computed_once
    def mean(self) -> Values:
        """The ensemble mean `[case, point]`."""
        return self.forecast[:, 0] if self.forecast.shape[1] == 1 else self.points.error + self.truth

    @_computed_once
    def scored(self) -> Mask:
        """The points `[case, point]` with a truth and a member."""
        known = np.isfinite(self.truth)
        if self.totals.missing.any():
            known &= np.isfinite(self.forecast).any(axis=1)
        return known

    def sums(self, **values: NDArray[Any]) -> dict[str, Floats]:
        """Area-weighted sums `[case, region]` of arrays `[case, point]`, and `weight`, the sum of the areas.

        All are over the same points: the scored ones at which every array is finite.
        """
        from wxlens.plugin.kernels.sums import sum_by_zone

        counted = self.scored
        for array in values.values():
            counted = counted & np.isfinite(array) if array.dtype.kind == "f" else counted
        sums = {name: self._by_region(sum_by_zone, (array,), counted) for name, array in values.items()}
        same = np.array_equal(counted, self.scored)
        return sums | {"weight": self.totals.weight if same else self._by_region(sum_by_zone, (counted,), counted)}

    def comoments(self, first: Values, second: Values) -> Floats:
        """`[case, region, 6]`: the sums of 1, x, y, xx, yy and xy, over the scored points where both are finite."""
        from wxlens.plugin.kernels.sums import comoments_by_zone

        return self._by_region(comoments_by_zone, (first, second), self.scored, 6)

    def histogram(self, bins: NDArray[np.integer[Any]], size: int) -> Floats:
        """`[case, region, size]`: the area of the scored points in each bin. Any other bin, such as -1, is left out."""
        from wxlens.plugin.kernels.sums import histogram_by_zone

        return self._by_region(histogram_by_zone, (bins,), self.scored, size)

    def _by_region(self, kernel: Any, arrays: tuple[NDArray[Any], ...], counted: Mask, *shape: int) -> Floats:
        out = np.zeros((len(counted), self.zones.count, *shape))
        whole = (read_only(np.broadcast_to(array, counted.shape)) for array in arrays)
        kernel(*whole, read_only(counted), self.zones.weights, self.zones.runs, out)
        return self.zones.to_regions(out)

    def with_values(self, forecast: Values, truth: Values, needs: Set[Summary] | None = None) -> "Block":
        """The same cases with other values, such as those clipped at a threshold."""
        needs = self.needs if needs is None else needs
        block = Block(self.subject, self.rows, forecast, truth, self.zones, needs, self.window)
        block.company = self.company
        return block

    def other(self, *, variable: str | None = None, forecast: str | None = None) -> "Block":
        """The same cases of another variable or forecast, on this block's grid and points. Lacking cases are NaN."""
        subject = self.subject.other(variable=variable, forecast=forecast)
        if subject is self.subject:
            return self
        if (block := self.company(subject.variable).get(subject.forecast)) is not None:
            return block
        nothing = np.full((len(self.rows), len(subject.members), self.grid.size), np.nan, self.forecast.dtype)
        lacking = Block(subject, self.rows, nothing, self.truth, self.zones, self.needs)
        lacking.company = self.company
        return lacking

    def climatology(self, spec: ClimatologySpec | None = None) -> Values:
        """The climatological mean `[case, point]`. By default from the experiment's `climatology`."""
        return self.subject.climate(spec)(self.rows)[:, 0, self.window]

    def climate(self, spec: ClimatologySpec | None, statistic: Statistic) -> Values:
        """`[case, statistic, point]`, from the history of each case's calendar month and hour."""
        return self.subject.climate(spec, statistic)(self.rows)[..., self.window]
