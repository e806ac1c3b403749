"""Panels and their axes in matplotlib."""

import math
import textwrap
from typing import Any, Literal

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wxlens_reports import wording
from wxlens_reports.chart import Axis
from wxlens_reports.style import FAINT

LETTER, LINE = 0.08, 0.16
"""Inches."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def label_width(axis: Axis) -> float:
    return LETTER * max((len(wording.brief(text, 50)) for _, text in axis.ticks), default=0)


def caption_height(titles: list[str]) -> float:
    return LINE * max(title.count("\n") for title in titles)


def add_panels(figure: Figure, titles: list[str], columns: int, shared: bool = True) -> list[Axes]:
    rows, panels = math.ceil(len(titles) / columns), list[Axes]()
    for position, title in enumerate(titles):
        axes = figure.add_subplot(rows, columns, position + 1, sharey=panels[0] if panels and shared else None)
        name, _, caption = title.partition("\n")
        axes.set_title(wording.brief(name, max(104 // columns, 40)), pad=6 + 72 * caption_height([title]))
        if caption:
            place: Any = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center", "va": "bottom"}
            axes.annotate(caption, (0.5, 1), (0, 3), size=9, color=FAINT, **place)
        axes.tick_params(labelleft=position % columns == 0 or not shared)
        panels.append(axes)
    return panels


def set_axis(axes: Axes, which: Literal["x", "y"], axis: Axis, titled: bool = True) -> None:
    own = getattr(axes, f"{which}axis")
    own.set_label_text(textwrap.fill(wording.brief(axis.title, 90), 45 if which == "y" else 60) if titled else "")
    if axis.log:
        axes.set(**{f"{which}scale": "log"})
        low, high = own.get_view_interval()
        own.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        own.set_major_formatter(_power)
        own.set_minor_formatter(ticker.NullFormatter())
    if axis.ticks:
        own.set_ticks([at for at, _ in axis.ticks], [wording.brief(text, 50) for _, text in axis.ticks])
    if axis.limits:
        axes.set(**{f"{which}lim": axis.limits})


def _power(value: float, position: int) -> str:
    if 1e-3 <= value < 1e5:
        return f"{value:g}"
    digit, exponent = f"{value:.0e}".split("e")
    return f"{'' if digit == '1' else digit + '×'}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
