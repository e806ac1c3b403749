"""The group in `results.nc` of a series or model metric."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from wxlens.plugin import Metric
from wxlens.plugin.outcome import Outcome, Score
from wxlens.results.figures import stored_figure
from wxlens.results.shelf import Shelf
from wxlens.results.tree import DIMS, Group, metric_attributes, numbered

_NUMBERS = ("value", "low", "high", "cases", "coverage", "in_training")
_TABLE_NAME = re.compile(r"\w[\w-]{0,63}\.(parquet|csv)", re.ASCII)


def outcome_group(metric: Metric, outcome: Outcome) -> Group:
    """Raises `ValueError` for an outcome that its author has to mend."""
    try:
        shelf = Shelf(_scores(outcome.scores) if outcome.scores else xr.Dataset())
        for name, array in outcome.arrays.items():
            if shelf.put({name: array})[0][name] != name:
                raise ValueError(f"the name of its array '{name}' is taken")
        if len({(own.name, own.variable) for own in outcome.figures}) < len(outcome.figures):
            raise ValueError("two of its figures have the same name and variable")
        figures = [stored_figure(figure, shelf) for figure in outcome.figures]
        if misnamed := [name for name in outcome.tables if not _TABLE_NAME.fullmatch(name)]:
            raise ValueError(f"its table '{misnamed[0]}' is not named like NAME.parquet or NAME.csv")
    except ValueError as error:
        raise ValueError(f"The outcome of the metric '{metric.name}' cannot be stored: {error}.") from error
    attrs = metric_attributes(metric) | {"figures": json.dumps(figures), "shown": int(outcome.shown)}
    return Group.of(shelf.dataset.assign_attrs(attrs), outcome.tables)


def _scores(scores: Sequence[Score]) -> xr.Dataset:
    """Like a case metric's group, but `cases`, `coverage` and `units` may differ by part."""
    columns: dict[str, list[Any]] = {dim: [getattr(score, dim) for score in scores] for dim in DIMS}
    hours, lead = np.unique(np.array(columns["lead_hours"], float), return_inverse=True)
    labels = {dim: numbered(own) for dim, own in columns.items() if dim != "lead_hours"}
    at = tuple(np.array([labels[dim][label] for label in columns[dim]]) if dim in labels else lead for dim in DIMS)
    shape = tuple(len(labels.get(dim, hours)) for dim in DIMS)
    _, first, copies = np.unique(np.ravel_multi_index(at, shape), return_index=True, return_counts=True)
    if copies.max() > 1:
        raise ValueError(f"it has several scores with the labels of {scores[first[copies.argmax()]]}")
    numbers = np.full((len(_NUMBERS), *shape), np.nan)
    numbers[:, *at] = [[getattr(score, name) for score in scores] for name in _NUMBERS]
    stated = np.array([score.units for score in scores], str)
    units, by_part = np.zeros_like(stated, shape=(*shape[:2], shape[-1])), (*at[:2], at[-1])
    units[by_part] = stated
    if (units[by_part] != stated).any():
        raise ValueError("its units differ by region, group or lead")
    coordinates = {dim: np.array(list(labels[dim]), str) if dim in labels else hours for dim in DIMS}
    arrays = {name: (DIMS, values) for name, values in zip(_NUMBERS, numbers, strict=True)}
    return xr.Dataset(arrays, coordinates | {"units": ((*DIMS[:2], DIMS[-1]), units)})
