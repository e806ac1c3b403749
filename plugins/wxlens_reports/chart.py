"""What a chart shows, in terms that every back end can draw without knowing a metric.

A chart is described once for all choices of region, lead and so on. Whatever depends on them is a `Varying`,
which `pick` here, and its twin in `page/data.js`, replace by its value for one choice.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")
Value: TypeAlias = Any
"""A constant, or a `Varying` until it is picked."""
Choice: TypeAlias = Mapping[str, int]
"""The position chosen in each selector."""


@dataclass(frozen=True)
class Varying:
    values: NDArray[Any]
    by: tuple[str | None, ...]
    """For each axis the selector that indexes it, or None where it is kept."""
    coarse: bool = False
    """The last two axes are an image, for which 16 bits are plenty."""


@dataclass(frozen=True)
class Selector:
    name: str
    """`region`, `group`, `lead`, `part`, or a figure's own dimension."""
    title: str
    labels: Sequence[str]
    default: int = 0
    captions: Sequence[str] = ()
    """For subtitles, where the labels would say too little by themselves."""


@dataclass(frozen=True)
class Axis:
    title: str
    log: bool = False
    limits: tuple[float, float] | None = None
    ticks: Sequence[tuple[float, str]] = ()
    """By default the back end's own."""
    names: Sequence[tuple[float, str]] = ()
    """What to call each position when it is pointed at."""
    floor: Value = 0.0
    """On a logarithmic axis, only values above it are drawn."""


@dataclass(frozen=True)
class Series:
    """Points without a value are skipped, as forecasts need not share all leads."""

    mark: Literal["line", "points", "bars", "guide", "cloud"]
    name: str
    colour: str
    x: Value
    y: Value
    low: Value = None
    high: Value = None
    marker: str | None = None
    dash: str = "solid"
    width: float = 2
    span: float = 0.88
    """How broad its bars are."""


@dataclass(frozen=True)
class Panel:
    title: Value
    """Lines after the first are a caption."""
    x: Axis
    series: Sequence[Series]


@dataclass(frozen=True)
class Plot:
    panels: Sequence[Panel]
    y: Axis
    columns: int = 1
    unlisted: Sequence[str] = ()
    """Series that a title or tick already names, and so need no legend."""
    square: bool = False
    shared: bool = True
    """The panels have the same vertical range."""
    sideways: bool = False
    """The panels' x runs down, and y across."""
    row_pixels: int = 0
    """Sideways, the room for each tick."""
    kind: str = "plot"


@dataclass(frozen=True)
class Scale:
    title: Value
    limits: Value
    colours: Value
    signed: Value


@dataclass(frozen=True)
class Earth:
    """What makes an image a map. The pairs are longitudes and latitudes."""

    coast: tuple[Value, Value]
    stretch: float
    """How much longer a degree of latitude is drawn than one of longitude."""
    dots: tuple[Value, Value] | None
    """Without them the fields fill the axes' limits evenly."""
    stipple: tuple[Value, Value, Value] | None = None
    """Its places, and `[map, place]` whether each is shown."""
    boxes: tuple[Value, Value] | None = None
    places: tuple[Value, Value] | None = None


@dataclass(frozen=True)
class Atlas:
    """Maps, or without `earth` heat maps, on one colour scale."""

    titles: Value
    fields: Value
    """`[map, row, column]` from the lower left, or `[map, 1, point]` for dots."""
    x: Axis
    y: Axis
    columns: int
    scale: Scale
    earth: Earth | None = None
    kind: str = "atlas"


@dataclass(frozen=True)
class CardRow:
    variable: str
    percent: Value
    shade: Value
    """Positions in the card's `shades`."""
    significant: Value
    in_training: Value


@dataclass(frozen=True)
class CardBlock:
    forecast: str
    colour: str
    rows: Sequence[CardRow]
    failed: str
    """In which variables the forecast has failures, if any."""


@dataclass(frozen=True)
class Card:
    columns: Sequence[str]
    blocks: Sequence[CardBlock]
    shades: Sequence[tuple[str, str]]
    """Fill and ink, from far worse to far better."""
    steps: Sequence[str]
    """The bounds between the shades."""
    key: str
    kind: str = "card"


@dataclass(frozen=True)
class Entry:
    name: str
    value: Value
    low: Value = None
    high: Value = None
    in_training: Value = None


@dataclass(frozen=True)
class Table:
    corner: str
    labels: Sequence[str]
    entries: Sequence[Entry]
    """Each has a number for every label."""
    wide: bool = False
    """The entries are rows, not columns."""


@dataclass(frozen=True)
class Sheet:
    title: str
    selectors: Sequence[Selector]
    picture: Plot | Atlas | Card | None
    tables: Sequence[Table] = ()
    cases: Value = None
    coverage: Value = None
    remark: str = ""

    def subtitle(self, choice: Choice) -> str:
        chosen = ((own, choice[own.name]) for own in self.selectors)
        return " · ".join((own.captions or own.labels)[at] for own, at in chosen if own.labels[at])


@dataclass(frozen=True)
class Chart:
    name: str
    summary: str
    reading: str
    switch: Literal["variable", "metric"]
    sheets: Mapping[str, Sheet]
    """By variable, or on a scorecard by metric."""
    metric: str = ""
    options: str = ""
    caution: str = ""


class Page(NamedTuple):
    """All that one figure shows."""

    sheet: Sheet
    """Picked."""
    subtitle: str
    footer: list[str]


def guide(name: str, colour: str, x: Value, y: Value) -> Series:
    return Series("guide", name, colour, x, y, dash="dash", width=1.2)


def pick(item: T, choice: Choice) -> T:
    """`item` with every `Varying` in it replaced by its value for `choice`."""
    picked: Any = item
    if isinstance(item, Varying):
        picked = item.values[tuple(slice(None) if name is None else choice[name] for name in item.by)]
    elif isinstance(item, list | tuple):
        picked = type(item)(pick(own, choice) for own in item)
    elif dataclasses.is_dataclass(item):
        picked = dataclasses.replace(picked, **{name: pick(own, choice) for name, own in vars(item).items()})
    return picked  # type: ignore[no-any-return]
