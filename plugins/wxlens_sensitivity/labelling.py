"""Results of several forecasts and snapshots as one array or table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wxlens.data import HOUR
from wxlens.plugin import Layer, Probe, Sheet


def hours(leads: Iterable[int]) -> list[float]:
    return [lead / HOUR for lead in leads]


def labelled(values: Any, units: str, long_name: str, **labels: Any) -> xr.DataArray:
    """`labels` name the axes in order."""
    coordinates = {name: list(own) for name, own in labels.items()}
    return xr.DataArray(values, coordinates, tuple(labels), attrs={"units": units, "long_name": long_name})


def by_probe(arrays: Mapping[Probe, xr.DataArray]) -> xr.DataArray:
    """With the dimension `forecast`, and `snapshot` if any has several. What one lacks is NaN."""
    snapshots = any(probe.snapshot for probe in arrays)
    pieces = [
        array.expand_dims({"forecast": [probe.forecast]} | ({"snapshot": [probe.snapshot]} if snapshots else {}))
        for probe, array in arrays.items()
    ]
    if len(pieces) == 1:
        return pieces[0]
    axes = {}
    for dim in pieces[0].dims:
        labels = pd.unique(np.concatenate([piece[dim].values for piece in pieces]))
        axes[dim] = labels if labels.dtype.kind in "OU" else np.sort(labels)
    joined = np.full([len(labels) for labels in axes.values()], np.nan, np.result_type(pieces[0].dtype, np.float32))
    for piece in pieces:
        joined[np.ix_(*(pd.Index(labels).get_indexer(piece[dim].values) for dim, labels in axes.items()))] = piece
    others = {name: own for name, own in pieces[0].coords.items() if name not in axes}
    indexed = {dim: (dim, labels, pieces[0][dim].attrs) for dim, labels in axes.items() if dim in pieces[0].coords}
    return xr.DataArray(joined, indexed | others, pieces[0].dims, attrs=pieces[0].attrs)


def families(probes: Iterable[Probe]) -> dict[str, list[Probe]]:
    """Those that read one grid, or observations, by the ending of their results' names: none, `_2`, ..."""
    by_grid: dict[object, list[Probe]] = {}
    for probe in probes:
        by_grid.setdefault(probe.grid and probe.grid.canonical, []).append(probe)
    return {f"_{number}" * (number > 1): own for number, own in enumerate(by_grid.values(), 1)}


def per_row(layers: Sequence[Layer], values: Iterable[Any]) -> Any:
    """From one value for each layer to one for each row."""
    return np.repeat(np.array(list(values)), [layer.rows.stop - layer.rows.start for layer in layers])


def observation_rows(probe: Probe, start: int, lead: int, sheet: Sheet, **columns: Any) -> pd.DataFrame:
    """A row for each of a sheet's observations."""
    assert sheet.times is not None
    numbers = per_row(sheet.layers, (probe.inputs.index(layer.kind) for layer in sheet.layers))
    labels = {
        "forecast": probe.forecast,
        "snapshot": probe.snapshot,
        "init_time": np.datetime64(start, "s"),
        "lead_hours": lead / HOUR,
        "data_type": pd.Categorical.from_codes(numbers, [kind.name for kind in probe.inputs]),
        "station": sheet.stations,
        "time": sheet.times.astype("datetime64[s]"),
        "lat": sheet.grid.lat,
        "lon": sheet.grid.lon,
    }
    return pd.DataFrame(labels | columns)


def spreads(sheet: Sheet) -> Any:
    """Each row's standard deviation, in its own unit."""
    return per_row(sheet.layers, (np.float32(layer.kind.std) for layer in sheet.layers))


def physical(sheet: Sheet) -> Any:
    return sheet.values * spreads(sheet) + per_row(sheet.layers, (layer.kind.mean for layer in sheet.layers))


def one_table(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    return table if (table["snapshot"] != "").any() else table.drop(columns="snapshot")
