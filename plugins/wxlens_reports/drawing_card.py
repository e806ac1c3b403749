"""The scorecard in matplotlib."""

import math

from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from wxlens_reports import wording
from wxlens_reports.chart import Card
from wxlens_reports.style import FAILED, FAINT

# In inches, which are also the units of the axes.
_ROW, _LETTER, _SHADE = 0.32, 0.085, 0.38


def draw_card(figure: Figure, card: Card) -> None:
    axes = figure.add_subplot()
    names = [wording.brief(row.variable) for block in card.blocks for row in block.rows]
    left = 0.3 + _LETTER * max(map(len, names), default=0)
    column = max(0.62, 0.1 + _LETTER * max(map(len, card.columns)))
    boxes = []

    def write(x: float, y: float, text: str, ha: str = "center", size: float = 9.5, **style: str) -> None:
        axes.text(x, y + _ROW / 2, wording.brief(text, 70), {"ha": ha, "va": "center", "size": size, **style})

    for at, label in enumerate(card.columns):
        write(left + (at + 0.5) * column, 0, label)
    y = _ROW
    for block in card.blocks:
        axes.plot(0.1, y + _ROW / 2, "o", color=block.colour)
        write(0.22, y, block.forecast, "left", 10.5, weight="bold")
        write(0.4 + 1.25 * _LETTER * len(wording.brief(block.forecast, 70)), y, block.failed, "left", color=FAILED)
        for row in block.rows:
            y += _ROW
            write(0.05, y, wording.brief(row.variable), "left")
            cells = zip(row.percent, row.shade, row.significant, wording.card_cells(row), strict=True)
            for at, (percent, shade, significant, text) in enumerate(cells):
                fill, ink = ("white", FAINT) if math.isnan(percent) else card.shades[shade]
                boxes.append(Rectangle((left + at * column, y), column, _ROW, facecolor=fill))
                write(left + (at + 0.5) * column, y, text, color=ink, weight="bold" if significant else "normal")
        y += 1.25 * _ROW
    write(0.05, y, "worse", "left", 8.5)
    write(0.6 + _SHADE * len(card.shades), y, "better", "left", 8.5)
    for at, (fill, _) in enumerate(card.shades):
        boxes.append(Rectangle((0.53 + at * _SHADE, y + _ROW / 4), _SHADE, _ROW / 2, facecolor=fill))
    for at, step in enumerate(card.steps, 1):
        write(0.53 + at * _SHADE, y + 0.6 * _ROW, step, size=8)
    patches = PatchCollection(
        boxes, facecolors=[box.get_facecolor() for box in boxes], edgecolors="white", linewidths=1.5
    )
    axes.add_collection(patches)
    width, height = max(6.3, left + column * len(card.columns)), y + 1.5 * _ROW
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    figure.set_size_inches(width + 0.2, height + 0.1)
