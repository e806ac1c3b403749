"""Maps and heat maps in matplotlib."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from wxlens.data import Floats
from wxlens_reports import wording
from wxlens_reports.chart import Atlas, Earth
from wxlens_reports.drawing_axes import add_panels, caption_height, label_width, set_axis
from wxlens_reports.style import FAINT, INK

_PLACE, _ZERO = "#00a152", "#c3c8d0"


def draw_atlas(figure: Figure, atlas: Atlas) -> None:
    assert atlas.x.limits
    assert atlas.y.limits
    earth, titles, (low, high) = atlas.earth, atlas.titles.tolist(), atlas.scale.limits
    scale: Any = {
        "cmap": LinearSegmentedColormap.from_list("", list(atlas.scale.colours)),
        "norm": Normalize(low, high),
    }
    panels = add_panels(figure, titles, atlas.columns)
    for number, (axes, field) in enumerate(zip(panels, atlas.fields, strict=True)):
        if earth and earth.dots:
            drawn = _draw_dots(axes, *earth.dots, field[0], atlas.scale.signed, scale)
        else:
            axes.set_facecolor("#e4e6e9")
            extent = (*atlas.x.limits, *atlas.y.limits)
            drawn = axes.imshow(field, origin="lower", extent=extent, interpolation="nearest", aspect="auto", **scale)
        if earth:
            _draw_earth(axes, earth, number)
            axes.tick_params(labelbottom=number + atlas.columns >= len(panels))
        set_axis(axes, "x", atlas.x)
        set_axis(axes, "y", atlas.y)
        if not earth:
            axes.tick_params(length=0)
            for tick in axes.get_xticklabels():
                tick.set(rotation=50, ha="right", rotation_mode="anchor")
    if earth:
        shape = earth.stretch * np.ptp(atlas.y.limits) / np.ptp(atlas.x.limits)
        width = min((6, 4.6, 3.4, 3)[atlas.columns - 1], 4.2 / shape)
        left, height = 0.5, width * shape + 0.4
    else:
        width, left = max(2.6, 0.26 * len(atlas.x.ticks)), max(label_width(atlas.y), 0.6 * label_width(atlas.x))
        height = max(1.6, 0.19 * len(atlas.y.ticks)) + 0.5 + 0.8 * label_width(atlas.x)
    rows = math.ceil(len(panels) / atlas.columns)
    tall = max(2, 0.2 + rows * (height + caption_height(titles)))
    beyond = ("neither", "min", "max", "both")[(atlas.fields < low).any() + 2 * (atlas.fields > high).any()]
    label = "\n".join(textwrap.wrap(wording.brief(str(atlas.scale.title), 90), int(10 * min(tall, 5))))
    figure.colorbar(
        drawn, ax=panels, label=label, extend=beyond, aspect=max(16, 5 * min(tall, 5)), shrink=min(1, 5 / tall)
    )
    figure.set_size_inches(max(5, 1.2 + left + atlas.columns * width), tall)


def _draw_dots(axes: Axes, x: Floats, y: Floats, values: Floats, signed: bool, scale: Any) -> Any:
    """Signed ones grow with their strength, and the strongest lie on top. Exact zeros are small and grey."""
    count, at = np.isfinite(values).sum(), np.flatnonzero(np.isfinite(values))
    if signed:
        axes.scatter(x[values == 0], y[values == 0], 2.5, _ZERO, linewidths=0)
        at = at[values[at] != 0]
        at = at[np.argsort(np.abs(values[at]))]
    size, edge = (7, 0.1) if count > 2000 else (18, 0.2) if count > 200 else (45, 0.3)
    growth = 0.35 + 1.65 * np.minimum(np.abs(values[at]) / scale["norm"].vmax, 1) ** 0.5 if signed else 1
    return axes.scatter(x[at], y[at], size * growth, values[at], edgecolors=FAINT, linewidths=edge, zorder=3, **scale)


def _draw_earth(axes: Axes, earth: Earth, number: int) -> None:
    axes.plot(*earth.coast, color=INK, linewidth=0.5, zorder=4)
    if earth.stipple:
        x, y, shown = earth.stipple
        axes.scatter(x[shown[number]], y[shown[number]], 2.6, "black", edgecolors="#ffffffa0", linewidths=0.3, zorder=5)
    if earth.boxes:
        axes.plot(*earth.boxes, color="black", linewidth=1.3, zorder=6)
    if earth.places:
        size = 130 if len(earth.places[0]) < 5 else 45
        axes.scatter(*earth.places, size, "none", edgecolors=_PLACE, linewidths=1.6, zorder=7)
    axes.set_aspect(earth.stretch)
