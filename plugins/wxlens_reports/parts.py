"""The views that run over a metric's parts at one lead: `histogram`, `profile` and `scatter`."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterable

import numpy as np

from wxlens_reports import axes, style, wording
from wxlens_reports.chart import Axis, Entry, Panel, Plot, Selector, Series, Sheet, Table, Varying, guide
from wxlens_reports.scores import AXES, Scores

_MOST_LINES = 6
_ROUNDING = 1e-11
"""A spectrum this far below its peak is rounding error, which would flatten all the rest."""
_POINT = re.compile(r"(?:(.*):)?([xy]):([^:]*)", re.DOTALL)


def histogram(scores: Scores) -> Sheet:
    """A panel for each forecast, since ensembles of different sizes have different bins."""
    columns, panels = style.panel_columns(len(scores.forecasts)), []
    for number, name in enumerate(scores.forecasts):
        own = np.flatnonzero(scores.has_part[number])
        x = np.arange(float(len(own)))
        axis = axes.named_axis(scores.view.x_label, [scores.parts[at] for at in own], room=max(64 // columns, 28))
        series = [scores.series("bars", name, x, scores.entry(name, number, "part", own))]
        edges = np.stack([x - 0.5, x + 0.5], axis=1).ravel()
        series += [
            guide("perfect ensemble of that size", style.TRUTH, edges, ideal[own].repeat(2))
            for _, _, ideal in scores.ideals([number])
        ]
        panels.append(Panel(name, axis, series))
    table = Table(_corner(scores), scores.parts, scores.entries("part", np.arange(len(scores.parts))))
    y_axis, same_bins = Axis(scores.value_title, scores.view.log), bool(scores.has_part.all())
    return _sheet(scores, Plot(panels, y_axis, columns, unlisted=scores.forecasts, shared=same_bins), [table])


def profile(scores: Scores) -> Sheet:
    """Its series are drawn together, unless that would be a tangle."""
    lines: dict[str, dict[float, int]] = {}
    others = []
    for position, part in enumerate(scores.parts):
        line, _, text = part.rpartition(":")
        if (x := _as_number(text)) is None:
            others.append(position)
        else:
            lines.setdefault(line, {})[x] = position
    places = np.array(sorted({x for line in lines.values() for x in line}))
    at_places = {line: np.array([positions.get(x, -1) for x in places]) for line, positions in lines.items()}
    selectors = []
    if len(lines) > 1 and "truth" not in lines and len(lines) * len(scores.forecasts) > _MOST_LINES:
        at_places, selectors = {"": np.array(list(at_places.values()))}, [_line_selector(scores, list(lines))]
    entries, series, guides = [], list[Series](), []
    dashes = itertools.cycle(style.DASHES)
    for line, at in sorted(at_places.items(), key=lambda item: item[0] == "truth"):
        own, dash = scores.entries("part", at), next(dashes)
        if line == "truth" and (truth := _common(own)):
            entries.append(dataclasses.replace(truth, name=line))
            series.insert(0, Series("line", line, style.TRUTH, places, truth.value, width=4))
            continue
        for name, entry in zip(scores.forecasts, own, strict=True):
            entries.append(entry if line in ("", "forecast") else dataclasses.replace(entry, name=f"{name}: {line}"))
            series.append(scores.series("line", name, places, entries[-1], dash))
        for name, colour, ideal in scores.ideals():
            y = Varying(np.where(at < 0, np.nan, ideal[at]), ("part", None)[-at.ndim :])
            guides.append(guide(name, colour, places, y))
    log = scores.view.log
    tables = [Table(_corner(scores), [f"{x:g}" for x in places], entries)] * bool(lines)
    if others:
        tables.append(Table("", [scores.parts[at] for at in others], scores.entries("part", others)))
    drawn = [at for line in lines.values() for x, at in line.items() if x > 0]
    peak = np.fmax.reduce(scores.arrays["value"][..., drawn], axis=(0, -1), initial=0)
    y_axis = Axis(scores.value_title, log, floor=Varying(_ROUNDING * peak, AXES[:3]) if log else 0)
    plot = Plot([Panel("", axes.number_axis(scores.view.x_label, places, log), series + guides)], y_axis)
    return _sheet(scores, plot, tables, *selectors)


def scatter(scores: Scores) -> Sheet:
    view = scores.view
    matches = [_POINT.fullmatch(part) for part in scores.parts]
    points = {(own[1] or "", own[2], own[3]): at for at, own in enumerate(matches) if own}
    lines = list(dict.fromkeys(line for line, _, _ in points)) or [""]
    keys = _in_order(key for _, _, key in points)
    x_at, y_at = (
        np.array([[points.get((line, axis, key), -1) for key in keys] for line in lines], int) for axis in "xy"
    )
    x_title, y_title = (
        title if scores.units == "1" else wording.with_units(title, scores.units)
        for title in (view.x_label or "x", view.y_label or "y")
    )
    series, entries = [], []
    for name, x, y in zip(scores.forecasts, scores.entries("part", x_at), scores.entries("part", y_at), strict=True):
        series.append(scores.series("line", name, x.value, Entry(name, y.value)))
        entries += [dataclasses.replace(own, name=f"{name}: {title}") for own, title in ((x, x_title), (y, y_title))]
    drawn = scores.arrays["value"][..., list(points.values())]
    drawn = drawn[np.isfinite(drawn) & ((drawn > 0) | (not view.log))]
    shares = not view.log and bool(((drawn > -1e-6) & (drawn < 1 + 1e-6)).all())
    if view.diagonal and (shares or drawn.size):
        ends = np.array([0.0, 1.0] if shares else [drawn.min(), drawn.max()])
        series.append(guide("", style.GUIDE, ends, ends))
    limits = (-0.02, 1.02) if shares and view.diagonal else None
    panel = Panel("", Axis(x_title, view.log, limits), series)
    plot = Plot([panel], Axis(y_title, view.log, limits), square=view.diagonal)
    others = [at for at, own in enumerate(matches) if not own]
    tables = [Table("point", keys, entries)] * bool(keys) + _other_parts(scores, lines, others)
    return _sheet(scores, plot, tables, _line_selector(scores, lines))


def _other_parts(scores: Scores, lines: list[str], positions: list[int]) -> list[Table]:
    """A part named after a line is listed with that line, and any other with all."""
    rows: dict[str, list[int]] = {}
    for at in positions:
        part = scores.parts[at]
        owner = max((line for line in lines if part.startswith(f"{line}:")), key=len, default=None)
        row = rows.setdefault(part if owner is None else part[len(owner) + 1 :], [-1] * len(lines))
        row[:] = [at if owner in (None, line) else old for line, old in zip(lines, row, strict=True)]
    return [Table("", list(rows), scores.entries("part", np.transpose(list(rows.values()))))] if rows else []


def _sheet(scores: Scores, plot: Plot, tables: list[Table], *selectors: Selector) -> Sheet:
    return Sheet(scores.title, [*scores.selectors("part"), *selectors], plot, tables, **scores.basis("part"))


def _line_selector(scores: Scores, lines: list[str]) -> Selector:
    label = scores.view.series_label or "series"
    return scores.part_selector(lines, label, f"{label} ")


def _corner(scores: Scores) -> str:
    return f"{scores.value_title} by {scores.view.x_label or 'part'}"


def _common(entries: list[Entry]) -> Entry | None:
    """The one entry that all are, wherever they have a value."""
    values = np.array([entry.value.values for entry in entries])
    merged = np.fmax.reduce(values)
    if not np.allclose(np.fmin.reduce(values), merged, rtol=1e-4, atol=0, equal_nan=True):
        return None
    return Entry("", dataclasses.replace(entries[0].value, values=merged))


def _as_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _in_order(keys: Iterable[str]) -> list[str]:
    """Forecasts with different points leave them out of order."""
    distinct = list(dict.fromkeys(keys))
    return distinct if None in map(_as_number, distinct) else sorted(distinct, key=float)
