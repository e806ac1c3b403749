"""The figures `Lines`, `Bars`, `HeatMap` and `Cloud`."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import xarray as xr

from wxlens.data import Floats
from wxlens.plugin import Bars, Cloud, HeatMap, Lines, Run
from wxlens_reports import axes, style, wording
from wxlens_reports.chart import Atlas, Axis, Entry, Panel, Plot, Series, Sheet, Table, Varying, guide
from wxlens_reports.facets import Facets
from wxlens_reports.scales import colour_scale

_MOST_MARKERS = 16
_BAR_ROOM = 0.8


def lines(figure: Lines, run: Run, marked: Collection[str]) -> Sheet:
    """Or bars."""
    is_bars, along = isinstance(figure, Bars), figure.values[figure.x]
    # Lone bars are named in the subtitle, as their colours tell their signs.
    together = [dim for dim in figure.series if figure.values.sizes.get(dim, 0) > 1 or not is_bars]
    facets, labels = Facets(figure, marked, together), wording.coordinate_labels(along)
    x, axis = _rows(labels) if is_bars else _axis(along)
    columns, looks = facets.columns(3), list(_looks(facets, run, is_bars))
    names = facets.combinations(facets.together)
    estimates = [
        values.reshape(*values.shape[: 1 + len(facets.by)], len(names), len(x)).astype(float)
        for array in (figure.values, figure.low, figure.high)[: 1 if figure.low is None or figure.high is None else 3]
        if array is not None
        for values in [facets.arranged(array)]
    ]
    panels, tables = [], []
    for panel, title in enumerate(facets.titles(columns)):
        entries = [
            Entry(name, *(facets.varying(own[panel, ..., number, :]) for own in estimates))
            for number, name in enumerate(names)
        ]
        drawn = [pair for pair in zip(entries, looks, strict=True) if np.isfinite(pair[0].value.values).any()]
        series = _bars(drawn, x, len(names) == 1) if is_bars else _lines(drawn, x)
        if figure.ideal is not None or (is_bars and not figure.log):
            ends = np.array(axis.limits or [np.nanmin(x), np.nanmax(x)])
            level = guide("", style.GUIDE, ends, np.full(2, figure.ideal or 0.0))
            series.append(dataclasses.replace(level, dash="solid") if is_bars and not figure.ideal else level)
        panels.append(Panel(facets.varying(title), axis, series))
        listed = [dataclasses.replace(entry, name=entry.name or "value") for entry, _ in drawn]
        corner = wording.joined(facets.names[panel], facets.value_title)
        tables += [Table(corner, labels, listed)] * bool(listed)
    room = max(10 * len(names), 17 if len(x) > 20 else 26)
    plot = Plot(panels, Axis(facets.value_title, figure.log), columns, sideways=is_bars, row_pixels=room * is_bars)
    return facets.sheet(plot, tables)


def _rows(labels: list[str]) -> tuple[Floats, Axis]:
    """From the top."""
    x = np.arange(float(len(labels)))
    names = list(zip(x.tolist(), labels, strict=True))
    return x, Axis("", limits=(len(x) - 0.45, -0.55), ticks=names, names=names)


def _axis(coordinate: xr.DataArray) -> tuple[Floats, Axis]:
    values, title = coordinate.values, wording.array_title(coordinate, wording.axis_name(coordinate))
    if coordinate.name == "lead_hours" and np.isfinite(values).all():
        return axes.lead_axis(values.astype(float))
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        return values.astype(float), Axis(title)
    is_time = values.dtype.kind == "M" and (np.diff(values) > np.timedelta64(0, "s")).all()
    x = (values - values[0]) / np.timedelta64(1, "D") if is_time else np.arange(float(len(values)))
    return x, axes.named_axis(title, wording.coordinate_labels(coordinate), x)


def _looks(facets: Facets, run: Run, without_dashes: bool) -> Iterator[tuple[style.Look, str]]:
    """For each series. A forecast keeps its colour, and a second dimension changes the dashes."""
    values = facets.figure.values
    dims = [dim for dim in facets.together if values.sizes[dim] > 1] or facets.together[:1]
    shape = [values.sizes[dim] for dim in dims]
    if not dims or (without_dashes and len(dims) > 1):
        yield from ((style.look(number), "solid") for number in range(int(np.prod(shape))))
        return
    labels = wording.coordinate_labels(values[dims[0]])
    known = list(run.forecasts) if set(labels) & set(run.forecasts) else []
    order = list(dict.fromkeys([*known, *(label for label in labels if label != "truth")]))
    for label in labels:
        look = style.look(order.index(label)) if label in order else style.Look(style.TRUTH, "circle")
        yield from ((look, style.DASHES[number % len(style.DASHES)]) for number in range(int(np.prod(shape[1:]))))


def _lines(drawn: list[tuple[Entry, tuple[style.Look, str]]], x: Floats) -> list[Series]:
    few = len(x) <= _MOST_MARKERS
    return [
        Series("line", own.name, look.colour, x, own.value, own.low, own.high, look.marker if few else None, dash)
        for own, (look, dash) in drawn
    ]


def _bars(drawn: list[tuple[Entry, tuple[style.Look, str]]], x: Floats, alone: bool) -> list[Series]:
    """A lone series is coloured by its sign, if it has negative values."""
    series = []
    for number, (own, (look, _)) in enumerate(drawn):
        span, values = _BAR_ROOM / len(drawn), own.value.values
        at = x + span * (number - (len(drawn) - 1) / 2)
        sides: list[tuple[str, Any]] = [(look.colour, True)]
        if alone and (values < 0).any():
            sides = [(style.NEGATIVE, values < 0), (style.POSITIVE, values >= 0)]
        for colour, kept in sides:
            y = dataclasses.replace(own.value, values=np.where(kept, values, np.nan))
            name = own.name if len(sides) == 1 else ""
            series.append(Series("bars", name, colour, at, y, own.low, own.high, span=span))
    return series


def heat_map(figure: HeatMap, marked: Collection[str]) -> Sheet:
    facets = Facets(figure, marked)
    values = facets.arranged(figure.values).astype(float)
    rows, columns = (wording.coordinate_labels(figure.values[dim]) for dim in figure.drawn)
    x, y = (Axis("", limits=(-0.5, len(names) - 0.5), ticks=list(enumerate(names))) for names in (columns, rows[::-1]))
    across = facets.columns(1 if len(columns) > 24 else 2)
    atlas = Atlas(
        titles=Varying(facets.titles(across), (None, *facets.by)),
        fields=Varying(values[..., ::-1, :], (None, *facets.by, None, None)),
        x=x,
        y=y,
        columns=across,
        scale=colour_scale(facets.scale_title, values, facets.by, figure.signed),
    )
    tables = [
        Table(
            wording.joined(name, facets.value_title),
            rows,
            [Entry(label, facets.varying(panel[..., at])) for at, label in enumerate(columns)],
        )
        for name, panel in zip(facets.names, values, strict=True)
    ]
    return facets.sheet(atlas, tables)


def cloud(figure: Cloud, marked: Collection[str]) -> Sheet:
    facets = Facets(figure, marked)
    columns, axis = facets.columns(3), Axis(wording.array_title(figure.x, "x"))
    xs, ys = (facets.arranged(own).astype(float) for own in (figure.x, figure.values))
    colour = style.look(0).colour
    panels = [
        Panel(facets.varying(title), axis, [Series("cloud", "", colour, facets.varying(x), facets.varying(y))])
        for title, x, y in zip(facets.titles(columns), xs, ys, strict=True)
    ]
    return facets.sheet(Plot(panels, Axis(facets.value_title), columns, shared=False))
