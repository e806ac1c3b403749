"""Figures in `results.nc`: their arrays lie in the metric's group, whose attribute `figures` says how to draw them."""

import dataclasses
import json
import re
from typing import Any

import numpy as np
import xarray as xr

from wxlens.plugin.outcome import Bars, Cloud, Figure, HeatMap, Lines, Map
from wxlens.results.shelf import Shelf

_KINDS: dict[str, type[Figure]] = {"map": Map, "bars": Bars, "lines": Lines, "heat map": HeatMap, "cloud": Cloud}
_MOST_POINTS = 3000


def stored_figure(figure: Figure, shelf: Shelf) -> dict[str, Any]:
    """Puts its arrays on the shelf, and gives the rest."""
    kind = next(name for name, own in _KINDS.items() if isinstance(figure, own))
    _check(figure)
    if isinstance(figure, Cloud):
        figure = _sampled(figure)
    fields = {own.name: getattr(figure, own.name) for own in dataclasses.fields(_KINDS[kind])}
    stem = re.sub(r"[^A-Za-z0-9]+", "_", f"{figure.name} {figure.variable}").strip("_")[:100] or "figure"
    names = {
        role: stem if role == "values" else f"{stem}_{role}"
        for role, own in fields.items()
        if isinstance(own, xr.DataArray)
    }
    taken, axes = shelf.put({name: fields[role] for role, name in names.items()})
    options = {name: np.asarray(own).tolist() for name, own in fields.items() if name not in names}
    # An axis may be shared with a figure that titles it otherwise.
    titles = {
        str(name): {key: str(own.attrs[key]) for key in ("long_name", "units") if key in own.attrs}
        | ({"units": "h"} if own.dtype.kind == "m" else {})
        for name, own in figure.values.coords.items()
    }
    arrays = {role: taken[own] for role, own in names.items()}
    return {"kind": kind, "options": options, "arrays": arrays, "axes": axes, "titles": titles}


def figures_in(group: xr.Dataset) -> list[Figure]:
    """As their metric gave them."""
    figures = []
    for record in json.loads(group.attrs["figures"]):
        arrays: dict[str, Any] = {role: _array(group, name, record) for role, name in record["arrays"].items()}
        figures.append(_KINDS[record["kind"]](**record["options"], **arrays))
    return figures


def _array(group: xr.Dataset, name: str, record: dict[str, Any]) -> xr.DataArray:
    array, given = group.variables[name], {stored: own for own, stored in record["axes"].items()}
    coordinates = {
        own: ([given[dim] for dim in axis.dims], axis.values, record["titles"].get(own))
        for stored, own in given.items()
        if (axis := group.variables.get(stored)) is not None and set(axis.dims) <= set(array.dims)
    }
    return xr.DataArray(array.values, coordinates, [given[dim] for dim in array.dims], attrs=array.attrs)


def _check(figure: Figure) -> None:
    values, about = figure.values, f"its figure '{figure.name}'"
    if isinstance(figure, Map) and not all(name in values.coords and values[name].ndim for name in ("lat", "lon")):
        raise ValueError(f"{about} lacks the coordinates lat and lon")
    if lacking := [dim for dim in figure.drawn if dim not in values.dims]:
        raise ValueError(f"{about} lacks the dimension '{lacking[0]}'")
    if not values.size:
        raise ValueError(f"{about} is empty")
    for role, own in vars(figure).items():
        if role in ("panels", "series") and isinstance(own, str):
            raise ValueError(f"`{role}` of {about} is a name, not a list of names")
        if isinstance(own, xr.DataArray):
            allowed = set(values.dims) - set(figure.drawn if role == "captions" else ())
            if extra := set(own.dims) - allowed:
                raise ValueError(f"`{role}` of {about} cannot have the dimension '{extra.pop()}'")
            xr.align(values, own, join="exact", copy=False)


def _sampled(cloud: Cloud) -> Cloud:
    """Each panel's valid points, in a seeded order, as far as there is room."""
    if cloud.values.sizes["point"] <= _MOST_POINTS:
        return cloud
    y = cloud.values.transpose(..., "point")
    y, x = (
        own.drop_vars([name for name, coordinate in own.coords.items() if "point" in coordinate.dims])
        for own in (y, cloud.x.broadcast_like(y).transpose(*y.dims))
    )
    order = np.random.default_rng(0).permutation(y.sizes["point"])
    missing = ~(np.isfinite(x.values) & np.isfinite(y.values))[..., order]
    kept = order[np.argsort(missing, axis=-1, kind="stable")[..., :_MOST_POINTS]]
    y, x = (own[..., :_MOST_POINTS].copy(data=np.take_along_axis(own.values, kept, -1)) for own in (y, x))
    most = int((~missing).sum(axis=-1).max())
    remarks = [cloud.remark, f"A random {_MOST_POINTS:,} of up to {most:,} points" * (most > _MOST_POINTS)]
    return dataclasses.replace(cloud, values=y, x=x, remark=" · ".join(filter(None, remarks)))
