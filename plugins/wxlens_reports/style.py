"""The colours of all reports. They stay distinct with the common forms of colour blindness."""

from dataclasses import dataclass

from wxlens.plugin import Run

# Okabe and Ito's palette without its pale yellow, then four from Paul Tol's.
_FORECASTS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#44aa99",
)  # fmt: skip
# Their number shares no factor with the colours', so that seventy forecasts look different.
_MARKERS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x")

DASHES = ("solid", "dash", "dot", "dashdot")
INK, FAINT, FAILED = "#1f2937", "#5b6472", "#a11d2b"
TRUTH = "#111111"
GUIDE = "#6b7280"
SEQUENTIAL = ("#fdfbe4", "#dcefb8", "#a3d7b0", "#5fb9b8", "#3391b8", "#2b63a5", "#28357f")
DIVERGING = ("#1d4f91", "#5b9bcb", "#bcd9ea", "#f8f8f6", "#f8cbb0", "#dd7c5c", "#a11d2b")
NEGATIVE, POSITIVE = "#4b8bc2", "#d4644a"

PERCENT_STEPS = (1, 2, 5, 10, 20, 50)
_WORSE = ("#fdeee6", "#fbdac8", "#f6bb9e", "#ea9272", "#c9503f", "#9c1f2b")
_BETTER = ("#e9f2f8", "#d1e4f1", "#abcfe5", "#7ab0d5", "#3679b5", "#1d4f91")
SHADES = tuple(
    (fill, "#ffffff" if fill in (*_WORSE[-2:], *_BETTER[-2:]) else INK) for fill in (*_WORSE[::-1], "#f6f6f6", *_BETTER)
)


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str


def look(number: int) -> Look:
    return Look(_FORECASTS[number % len(_FORECASTS)], _MARKERS[number % len(_MARKERS)])


def looks(run: Run) -> dict[str, Look]:
    return {name: look(number) for number, name in enumerate(run.forecasts)}


def panel_columns(panels: int, most: int = 3) -> int:
    """As few as give the least number of rows."""
    rows = -(-panels // most)
    return -(-panels // rows)
