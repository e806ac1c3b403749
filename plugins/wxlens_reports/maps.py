"""Maps side by side on one colour scale: the view `map`, and the figure `Map`."""

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from wxlens.data import Floats, Indices
from wxlens.plugin import Map, Run
from wxlens_reports import axes, style, wording
from wxlens_reports.chart import Atlas, Axis, Earth, Selector, Sheet, Varying
from wxlens_reports.coastlines import coastlines
from wxlens_reports.facets import Facets
from wxlens_reports.raster import Raster, dot_raster, regular_raster, scattered_raster
from wxlens_reports.scales import colour_scale
from wxlens_reports.scores import labels_of, lead_selector

_THINNED = "Thinned for display; results.nc has every point"
_DOTS = (1_000, 12_000)
_STIPPLES_ACROSS = 75


def map_sheet(label: str, dataset: xr.Dataset, variable: str, run: Run, pixels: int) -> Sheet:
    """With at most about `pixels` in each map."""
    array = dataset[variable]
    raster = _raster(array, pixels)
    values = array.values.reshape(*array.shape[:3], -1)
    present = np.isfinite(values).any(axis=-1)
    forecasts, leads, parts = (
        np.flatnonzero(present.any(axis=others) | ~present.any()) for others in ((1, 2), (0, 2), (0, 1))
    )
    fields, by = _images(values, raster)[np.ix_(forecasts, leads, parts)], ("lead", "part")
    names = [labels_of(dataset, "part")[at] for at in parts]
    titles = [wording.with_units(name or label, array.attrs.get("units", "")) for name in names]
    shares = wording.stated_shares(run, labels_of(dataset, "forecast"), [variable])
    named = np.array([wording.marked(name, any(own)) for name, own in shares.items()])[:, None, None]
    headings = np.where(present, named, np.strings.add(named, ": no values"))[np.ix_(forecasts, leads, parts)]
    atlas = Atlas(
        Varying(headings, (None, *by)),
        Varying(fields, (None, *by, None, None), coarse=True),
        *_axes(raster),
        style.panel_columns(len(forecasts), _most_columns(raster)),
        colour_scale(titles, fields, by, dataset["signed"].values[parts].astype(bool)),
        _earth(raster),
    )
    return Sheet(
        f"{label}: {wording.variable_title(variable)}",
        [lead_selector(dataset["lead_hours"].values[leads]), Selector("part", "field", names)],
        atlas,
        remark=_THINNED if raster.thinned else "",
    )


def figure_map(figure: Map, marked: Collection[str], pixels: int) -> Sheet:
    figure = _cropped(figure)
    facets = Facets(figure, marked)

    def flat(array: xr.DataArray) -> NDArray[Any]:
        values = facets.arranged(array)
        return values.reshape(*values.shape[: 1 + len(facets.by)], -1)

    values = flat(figure.values)
    if figure.drawn == ("site",):
        kept = _telling_dots(values, figure.signed, int(np.clip(pixels // 2, *_DOTS)))
        raster = dot_raster(*(figure.values[name].values[kept].astype(float) for name in ("lat", "lon")))
        raster = dataclasses.replace(raster, points=kept[None], thinned=len(kept) < values.shape[-1])
    else:
        raster = _raster(figure.values, pixels)
    fields, columns = _images(values, raster), facets.columns(_most_columns(raster))
    titles = facets.titles(columns)
    titles = np.where(np.isfinite(values).any(axis=-1), titles, np.strings.add(titles, " (no values)"))
    earth = dataclasses.replace(_earth(raster), boxes=_outlines(figure.boxes, raster), places=_places(figure, raster))
    if figure.stipple is not None:
        x, y, points = _lattice(raster)
        shown = (flat(figure.stipple)[..., points] == 1) & np.isfinite(values[..., points])
        earth = dataclasses.replace(earth, stipple=(x, y, Varying(shown, (None, *facets.by, None))))
    atlas = Atlas(
        Varying(titles, (None, *facets.by)),
        Varying(fields, (None, *facets.by, None, None), coarse=not raster.dots),
        *_axes(raster),
        columns,
        colour_scale(facets.scale_title, fields, facets.by, figure.signed),
        earth,
    )
    return facets.sheet(atlas, remark=_THINNED if raster.thinned else "")


def _images(values: NDArray[Any], raster: Raster) -> Floats:
    shown = values[..., raster.points]
    return np.where((raster.points >= 0) & np.isfinite(shown), shown, np.nan)


def _raster(array: xr.DataArray, pixels: int) -> Raster:
    # A second grid's coordinates have a suffix.
    lat, lon = (
        next(own for name, own in array.coords.items() if str(name).rstrip("_0123456789") == axis)
        for axis in ("lat", "lon")
    )
    make = scattered_raster if lat.dims == lon.dims else regular_raster
    return make(lat.values.astype(float), lon.values.astype(float), pixels)


def _cropped(figure: Map) -> Map:
    """Without the sites, and the outer rows and columns, that never have a value."""
    present = figure.values.notnull()
    if not present.any() or figure.drawn == ("point",):
        return figure
    kept = {}
    for dim in figure.drawn:
        has = present.any([other for other in present.dims if other != dim]).values
        if dim == "site" or (dim == "lon" and has.mean() < 0.5):
            kept[dim] = has
        elif dim != "lon":
            kept[dim] = np.maximum.accumulate(has) & np.maximum.accumulate(has[::-1])[::-1]
    stipple = None if figure.stipple is None else figure.stipple.isel(kept, missing_dims="ignore")
    return dataclasses.replace(figure, values=figure.values.isel(kept), stipple=stipple)


def _telling_dots(values: NDArray[Any], signed: bool, most: int) -> Indices:
    """The maps take turns to choose a point at random and, if signed, their strongest."""
    count = values.shape[-1]
    if count <= most:
        return np.arange(count)
    shuffled, turn = np.random.default_rng(0).permutation(count), np.full(count, np.inf)
    for field in values.reshape(-1, count):
        own = shuffled[np.isfinite(field[shuffled])]
        strong = own[field[own] != 0]
        for order in [own, strong[np.argsort(-np.abs(field[strong]))]][: 1 + signed]:
            turn[order] = np.minimum(turn[order], np.arange(len(order)))
    return np.sort(np.argsort(turn, kind="stable")[:most])


def _lattice(raster: Raster) -> tuple[Floats, Floats, Indices]:
    """Where stippling may go, and the points there."""
    if raster.dots:
        return *raster.dots, raster.points[0]
    rows, columns = raster.points.shape
    stride = math.ceil(max(rows, columns) / _STIPPLES_ACROSS)
    row, column = (own.ravel() for own in np.mgrid[stride // 2 : rows : stride, stride // 2 : columns : stride])
    points = raster.points[row, column]
    x, y = np.interp(column + 0.5, [0, columns], raster.lon), np.interp(row + 0.5, [0, rows], raster.lat)
    return x[points >= 0], y[points >= 0], points[points >= 0]


def _outlines(boxes: Sequence[Sequence[float]], raster: Raster) -> tuple[Floats, Floats]:
    """With NaN between them. One across the map's edge appears at both sides."""
    corners: list[tuple[float, float]] = []
    for south, north, west, east in boxes:
        width = (east - west) % 360 or 360
        for left in (west - raster.lon[0]) % 360 + raster.lon[0] - np.array([0, 360]):
            if left + width > raster.lon[0] and left < raster.lon[1]:
                right = left + width
                corners += [(left, south), (right, south), (right, north), (left, north), (left, south), (np.nan,) * 2]
    x, y = np.reshape(corners, (-1, 2)).T
    return x, y


def _places(figure: Map, raster: Raster) -> tuple[Floats, Floats]:
    lat, lon = np.reshape(figure.places, (-1, 2)).astype(float).T
    return (lon - raster.lon[0]) % 360 + raster.lon[0], lat


def _stretch(raster: Raster) -> float:
    (west, east), (south, north) = raster.lon, raster.lat
    return 1 / max(math.cos(math.radians((south + north) / 2)), 0.3) if east - west < 300 else 1.0


def _most_columns(raster: Raster) -> int:
    return 2 if np.ptp(raster.lon) > 1.4 * _stretch(raster) * np.ptp(raster.lat) else 3


def _earth(raster: Raster) -> Earth:
    return Earth(coastlines(*raster.lon, *raster.lat), _stretch(raster), raster.dots)


def _axes(raster: Raster) -> tuple[Axis, Axis]:
    return (
        Axis("", limits=raster.lon, ticks=axes.degree_ticks(*raster.lon, "WE")),
        Axis("", limits=raster.lat, ticks=axes.degree_ticks(*raster.lat, "SN")),
    )
