"""The matplotlib back end: from a picked sheet to a figure."""

import io
import math
import threading
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave

from wxlens_reports import wording
from wxlens_reports.chart import Atlas, Axis, Card, Page, Plot, Series
from wxlens_reports.drawing_atlas import draw_atlas
from wxlens_reports.drawing_axes import add_panels, caption_height, label_width, set_axis
from wxlens_reports.drawing_card import draw_card
from wxlens_reports.style import FAINT, INK

_SETTINGS: Any = {
    # Names are text, not TeX.
    "text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False,
    # Text stays editable.
    "svg.fonttype": "none", "pdf.fonttype": 42,
    # The same results give the same file.
    "svg.hashsalt": "wxlens",
    "font.size": 11, "axes.titlesize": 11, "text.color": INK, "axes.labelcolor": INK, "axes.edgecolor": FAINT,
    "xtick.color": FAINT, "ytick.color": FAINT, "xtick.labelcolor": INK, "ytick.labelcolor": INK,
    "xtick.labelsize": 10, "ytick.labelsize": 10, "grid.color": "#eceef1", "axes.axisbelow": True,
    "axes.formatter.useoffset": False, "legend.frameon": False, "legend.fontsize": 10,
}  # fmt: skip
_MARKERS = {
    "circle": "o", "square": "s", "diamond": "D", "triangle-up": "^", "triangle-down": "v", "cross": "P", "x": "X",
}  # fmt: skip
_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}
_SCREEN_DPI = 110
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}
_TURN = threading.Lock()


class Drawing(Figure):
    """It keeps its looks when it is saved later, and shows in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=_SCREEN_DPI)
        return image.getvalue()


def draw(page: Page) -> Drawing:
    sheet, subtitle, footer = page
    with mpl.rc_context(_SETTINGS):
        picture = sheet.picture
        figure = Drawing(layout="compressed" if isinstance(picture, Atlas) else "constrained")
        if isinstance(picture, Plot):
            _draw_plot(figure, picture)
        elif isinstance(picture, Atlas):
            draw_atlas(figure, picture)
        elif isinstance(picture, Card):
            draw_card(figure, picture)
            footer = [picture.key, *footer]
        _frame(figure, sheet.title, subtitle, footer)
    return figure


def save(page: Page, path: Path, dpi: int) -> None:
    """Several threads may call it. They take turns with matplotlib, but compress their PNGs meanwhile."""
    with _TURN:
        figure = draw(page)
        if path.suffix != ".png":
            figure.savefig(path, dpi=dpi, metadata=_UNDATED[path.suffix])
            return
        canvas: Any = FigureCanvasAgg(figure)
        figure.savefig(io.BytesIO(), format="rgba", dpi=dpi)
    imsave(path, canvas.buffer_rgba(), origin="upper", dpi=dpi)


def _frame(figure: Figure, title: str, subtitle: str, footer: list[str]) -> None:
    """Makes the figure taller by its titles and footer."""
    width, height = figure.get_size_inches()

    def wrapped(texts: list[str], size: float) -> list[tuple[str, float]]:
        letters = int((width - 0.2) * 72 / (0.56 * size))
        return [(line, size) for text in texts for line in wording.wrapped(text, letters)]

    above, below = wrapped([title], 13) + wrapped([subtitle], 10.5), wrapped(footer, 8.5)
    top, bottom = (0.08 + sum(size / 52 for _, size in lines) for lines in (above, below))
    key = sum(legend.get_window_extent().height / figure.dpi + 0.08 for legend in figure.legends)
    total = top + height + key + bottom
    figure.set_size_inches(width, total)
    for lines, y in ((above, total - 0.08), (below, bottom - 0.03)):
        for line, size in lines:
            figure.text(0.1 / width, y / total, line, size=size, color=INK if size == 13 else FAINT, va="top")
            y -= size / 52
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, bottom / total, 1, height / total))
    layout: Any = figure.get_layout_engine()
    layout.set(rect=(0.04 / width, (bottom + key) / total, 1 - 0.12 / width, height / total))


def _draw_plot(figure: Figure, plot: Plot) -> None:
    listed: dict[str, Any] = {}
    titles = [str(panel.title) for panel in plot.panels]
    panels = add_panels(figure, titles, plot.columns, plot.shared)
    for position, (axes, panel) in enumerate(zip(panels, plot.panels, strict=True)):
        for series in panel.series:
            handle = _draw_series(axes, series, panel.x, plot)
            if handle is not None and series.name not in ("", *plot.unlisted):
                listed.setdefault(series.name, handle)
        across, up = (plot.y, panel.x) if plot.sideways else (panel.x, plot.y)
        if plot.sideways and position:
            axes.sharex(panels[0])
        set_axis(axes, "x", across)
        set_axis(axes, "y", up, position % plot.columns == 0)
        is_graph = panel.series and panel.series[0].mark in ("line", "cloud")
        axes.grid(axis="both" if is_graph else "x" if plot.sideways else "y")
        axes.spines[["top", "right"]].set_visible(False)
        if not any(np.isfinite(own.y).any() for own in panel.series if own.mark != "guide"):
            axes.text(0.5, 0.5, "no values", color=FAINT, ha="center", transform=axes.transAxes)
        if plot.square:
            axes.set_box_aspect(1)
    width = 5.4 if plot.square else max(6.8, 0.8 + 3 * plot.columns)
    height = 4.6 if plot.square else 3.7 if len(panels) == 1 else 3
    if plot.sideways:
        width += label_width(plot.panels[0].x) / 2
        height = 1.1 + 0.011 * plot.row_pixels * len(plot.panels[0].x.ticks)
    height = (height + caption_height(titles)) * math.ceil(len(panels) / plot.columns)
    if listed:
        names = [wording.brief(name) for name in listed]
        fitting = max(1, int(width * 12.5 / (max(map(len, names)) + 7)))
        rows = math.ceil(len(names) / fitting)
        figure.legend(listed.values(), ["-"] * len(names), ncols=math.ceil(len(names) / rows), loc="lower center")
        # Set afterwards, as a legend skips names that begin with an underscore.
        for text, name in zip(figure.legends[0].get_texts(), names, strict=True):
            text.set_text(name)
    figure.set_size_inches(width, height)


def _draw_series(axes: Axes, series: Series, x_axis: Axis, plot: Plot) -> Any:
    """Gives what stands for it in the legend, if anything."""

    def drawable(values: Any, axis: Axis) -> Any:
        return np.isfinite(values) & ((values > axis.floor) | (not axis.log))

    kept = drawable(series.x, x_axis) & drawable(series.y, plot.y)
    x, y, colour, mark = series.x[kept], series.y[kept], series.colour, series.mark
    if series.low is not None:
        bounded = kept & drawable(series.low, plot.y)
        at, low, high = series.x[bounded], series.low[bounded], series.high[bounded]
        if mark == "line" and len(at) > 1:
            axes.fill_between(at, low, high, color=colour, alpha=0.17, linewidth=0)
        elif len(at):
            ink = INK if mark == "bars" else colour
            middle, reach = (low + high) / 2, abs(high - low) / 2
            spots = {"x": middle, "y": at, "xerr": reach} if plot.sideways else {"x": at, "y": middle, "yerr": reach}
            axes.errorbar(**spots, fmt="none", color=ink, capsize=2.5, linewidth=1.1)
    if mark == "points":
        for place in zip(x, y, strict=True):
            axes.annotate(wording.number(place[1]), place, (9, 0), textcoords="offset points", va="center")
    if mark == "bars":
        return (axes.barh if plot.sideways else axes.bar)(x, y, series.span, color=colour) if len(x) else None
    if mark == "cloud":
        return axes.scatter(x, y, 7, colour, alpha=0.35, linewidths=0)
    (line,) = axes.plot(
        *((y, x) if plot.sideways else (x, y)),
        color=colour,
        linestyle="none" if mark == "points" else _DASHES[series.dash],
        linewidth=series.width,
        marker=_MARKERS.get(series.marker or "", "o" if len(x) == 1 else ""),
        markersize=8 if mark == "points" else 4.5,
    )
    return line if len(x) else None
