"""What a series or model metric returns: numbers, figures, arrays and tables. Reports draw them unaided."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from wxlens.data import Grid, Sites
from wxlens.data.canonical import grid_coordinates, grid_dims


@dataclass(frozen=True, kw_only=True)
class Score:
    """A row of `scores.csv`. A value of NaN says that there is none."""

    forecast: str
    variable: str
    value: float
    units: str
    """May differ by forecast, variable and part."""
    cases: int
    region: str = "global"
    group: str = ""
    lead_hours: float | None = None
    part: str = ""
    low: float = math.nan
    high: float = math.nan
    coverage: float = 1.0
    in_training: float = 0.0
    """The share of its cases whose valid times fall in the forecast's training years."""


@dataclass(frozen=True)
class Figure(ABC):
    """Each dimension that a figure neither draws nor lays out in panels becomes a selector.

    The attributes `long_name` and `units` of `values` and of its coordinates title the axes.
    """

    name: str
    """In `results.nc` and in file names: letters, digits and underscores."""
    values: xr.DataArray
    _: KW_ONLY
    title: str
    reading: str = ""
    """One plain line on how to read it."""
    variable: str = ""
    """Figures of one name make one chart, which switches between their variables, data types or the like."""
    panels: Sequence[str] = ()
    """The dimensions whose labels lie side by side on one scale. Those that `values` lacks are ignored."""
    captions: xr.DataArray | None = None
    """A few words for each panel, such as its mean, over any of the dimensions that are not drawn."""
    remark: str = ""

    @property
    @abstractmethod
    def drawn(self) -> tuple[str, ...]:
        """The dimensions that one panel's axes show."""


@dataclass(frozen=True, kw_only=True)
class Map(Figure):
    """`values` come from `on_map`, or have the coordinates `lat` and `lon`."""

    panels: Sequence[str] = ("forecast",)
    signed: bool = False
    """Coloured about zero."""
    stipple: xr.DataArray | None = None
    """True where a value is significant."""
    places: Sequence[tuple[float, float]] = ()
    """Latitudes and longitudes to ring in green."""
    boxes: Sequence[tuple[float, float, float, float]] = ()
    """South, north, west and east of areas to outline."""

    @property
    def drawn(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(str(dim) for name in ("lat", "lon") for dim in self.values[name].dims))


@dataclass(frozen=True, kw_only=True)
class Lines(Figure):
    x: str
    """The dimension that the lines run along."""
    series: Sequence[str] = ("forecast",)
    """The dimensions that are drawn together, told apart by colour and then by dashes. `truth` is black."""
    low: xr.DataArray | None = None
    high: xr.DataArray | None = None
    ideal: float | None = None
    """A level to draw across the chart."""
    log: bool = False
    """The axis of the values is logarithmic."""

    @property
    def drawn(self) -> tuple[str, ...]:
        return (self.x,)


@dataclass(frozen=True, kw_only=True)
class Bars(Lines):
    """Bars from zero, for each category of `x` in the order given."""


@dataclass(frozen=True, kw_only=True)
class HeatMap(Figure):
    x: str
    y: str
    """The dimensions of the columns, and of the rows from the top."""
    signed: bool = False

    @property
    def drawn(self) -> tuple[str, ...]:
        return self.y, self.x


@dataclass(frozen=True, kw_only=True)
class Cloud(Figure):
    """`values` against `x`, both along the dimension `point`. A seeded sample is kept of a large one."""

    x: xr.DataArray

    @property
    def drawn(self) -> tuple[str, ...]:
        return ("point",)


@dataclass(frozen=True)
class Outcome:
    scores: Sequence[Score] = ()
    figures: Sequence[Figure] = ()
    arrays: Mapping[str, xr.DataArray] = field(default_factory=dict)
    """Stored under these names in the metric's group of `results.nc`, and not drawn."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By `NAME.parquet` or `NAME.csv`. Each is written as `METRIC_NAME`, with that ending and without its index."""
    shown: bool = True
    """False keeps it out of the terminal and the reports, where another metric's figures already show it."""


def canonical_array(values: ArrayLike, grid: Grid, dims: tuple[str, ...]) -> xr.DataArray:
    """From `values[*dims, point]`, in the order in which `grid` stores its points."""
    canonical = grid.canonical
    reorder = grid.reordering(canonical)
    assert reorder is not None
    ordered = reorder(np.asarray(values))
    fields = ordered.reshape(*ordered.shape[:-1], *canonical.shape)
    return xr.DataArray(fields, grid_coordinates(canonical), (*dims, *grid_dims(canonical)))


def on_map(values: ArrayLike, grid: Grid, units: str = "", long_name: str = "", **labels: Any) -> xr.DataArray:
    """Labels `values[..., point]`, whose other axes are named by `labels` in order.

    `on_map(bias, grid, "K", forecast=names, lead_hours=[48, 216])`. For scattered points, give `Sites(lat, lon)`.
    """
    array = canonical_array(values, grid, tuple(labels))
    array = array.assign_coords({name: list(own) for name, own in labels.items()})
    array.attrs = {name: text for name, text in (("units", units), ("long_name", long_name)) if text}
    return array.rename(point="site") if isinstance(grid, Sites) else array
