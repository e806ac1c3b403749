"""The charts of a series or model metric: its figures, its scores, and its CSV tables."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd
import xarray as xr

from wxlens.data import Floats, InputError
from wxlens.plugin import Bars, Cloud, Figure, Findings, HeatMap, Lines, Map, Run
from wxlens_reports import graphs, wording
from wxlens_reports.chart import Chart, Entry, Selector, Sheet, Table, Varying
from wxlens_reports.maps import figure_map
from wxlens_reports.scores import AXES, ESTIMATE, labels_of, lead_selector

_MOST_ROWS = 64
_MOST_LISTED = 30
_CELL = ("region", "group", "lead_hours")


def study_charts(about: Chart, dataset: xr.Dataset, findings: Findings, pixels: int) -> Iterator[Chart]:
    """`about` describes the metric, and has no sheets."""
    label, run = about.metric, findings.run
    scored = "in_training" in dataset
    figures = findings.figures[label] or (list(_plain_figures(about, dataset)) if scored else [])
    shares = training_shares(dataset)
    marked = [name for name, own in shares.items() if own.any()]
    summary = about.summary
    for name in dict.fromkeys(figure.name for figure in figures):
        own = [single for figure in figures if figure.name == name for single in _by_variable(figure)]
        sheets = {figure.variable: _sheet(figure, run, marked, pixels) for figure in own}
        title = label if name == label else f"{label}: {name.replace('_', ' ')}"
        # Where there are several forecasts, a figure that names none is of the truth.
        caution = about.caution * (len(shares) < 2 or any("forecast" in figure.values.dims for figure in own))
        yield replace(about, name=title, summary=summary, reading=own[0].reading, sheets=sheets, caution=caution)
        summary = ""
    if scored:
        sheets = {name: _scores(label, dataset.sel(variable=name)) for name in labels_of(dataset, "variable")}
        yield replace(about, name=f"{label}: scores", reading="", sheets=sheets)
    for record in run.tables:
        if record.metric == label and record.file.endswith(".csv"):
            sheets = {"": _listing(findings, record.file)}
            yield replace(about, name=record.file, summary="", reading="", sheets=sheets)


def training_shares(dataset: xr.Dataset) -> dict[str, Floats]:
    """By forecast, the shares of its scores' cases in its training years."""
    if "in_training" not in dataset:
        return {}
    shares = np.nan_to_num(dataset["in_training"].values)
    return {name: np.unique(own) for name, own in zip(labels_of(dataset, "forecast"), shares, strict=True)}


def count_maps(figures: Sequence[Figure]) -> int:
    maps = (figure for figure in figures if isinstance(figure, Map))
    return sum(own.values.size // math.prod(own.values.sizes[dim] for dim in own.drawn) for own in maps)


def _sheet(figure: Figure, run: Run, marked: Collection[str], pixels: int) -> Sheet:
    if isinstance(figure, Map):
        return figure_map(figure, marked, pixels)
    if isinstance(figure, Lines):
        return graphs.lines(figure, run, marked)
    if isinstance(figure, HeatMap):
        return graphs.heat_map(figure, marked)
    assert isinstance(figure, Cloud)
    return graphs.cloud(figure, marked)


def _by_variable(figure: Figure) -> Iterator[Figure]:
    """A dimension `variable` that is left to a selector joins the chart's own switch."""
    used = (*figure.drawn, *figure.panels, *(figure.series if isinstance(figure, Lines) else ()))
    if "variable" not in figure.values.dims or "variable" in used:
        yield figure
        return
    arrays = {role: own for role, own in vars(figure).items() if isinstance(own, xr.DataArray)}
    for at, name in enumerate(wording.coordinate_labels(figure.values["variable"])):
        cut = {role: own.isel(variable=at, missing_dims="ignore") for role, own in arrays.items()}
        yield replace(figure, **cut, variable=wording.joined(figure.variable, name, by=", "))  # type: ignore[arg-type]


def _plain_figures(about: Chart, dataset: xr.Dataset) -> Iterator[Figure]:
    """For a metric that gave none: for each variable and unit, lines against lead, or else bars by part."""
    for variable in labels_of(dataset, "variable"):
        scores = _present(dataset.sel(variable=variable))
        units = [str(own) for own in np.unique(scores["units"].values[scores["cases"].notnull().any(_CELL).values])]
        for unit in units:
            own = _present(scores.where(scores["units"] == unit))
            kind, x = (Lines, "lead_hours") if own.sizes["lead_hours"] > 1 else (Bars, "part")
            if own.sizes[x] == 1:
                continue
            yield kind(
                about.metric,
                own["value"].assign_attrs(units=unit, long_name=about.metric),
                title=about.metric,
                reading=about.reading,
                variable=variable if len(units) == 1 else wording.with_units(variable, unit),
                x=x,
                low=own["low"],
                high=own["high"],
            )


def _present(dataset: xr.Dataset) -> xr.Dataset:
    """One variable's scores, without the labels that it lacks."""
    scores = dataset[[*ESTIMATE, "cases", "coverage", "in_training"]]
    has = scores["cases"].notnull()
    return scores.isel({dim: has.any([other for other in has.dims if other != dim]).values for dim in has.dims})


def _scores(label: str, dataset: xr.Dataset) -> Sheet:
    """A row for each part and lead. Where those are too many, the lead is chosen."""
    scores = _present(dataset)
    hours, has = scores["lead_hours"].values, scores["cases"].notnull().values
    selectors = [Selector(name, name, labels_of(scores, name)) for name in AXES[:2]]
    units = [", ".join(dict.fromkeys(filter(None, own))) for own in scores["units"].values.T.tolist()]
    parts = [
        wording.with_units(part or label, own * (own != "1"))
        for part, own in zip(labels_of(scores, "part"), units, strict=True)
    ]
    part, lead = np.nonzero(has.any(axis=(0, 1, 2)).T)
    if len(part) > _MOST_ROWS and len(parts) > 1:
        selectors.append(lead_selector(hours))
        rows, arrays = parts, {name: own.values for name, own in scores.items()}
    else:
        leads = wording.lead_labels(hours)
        rows = [wording.joined(parts[own], leads[at], by=", ") for own, at in zip(part, lead, strict=True)]
        arrays = {name: own.values[..., lead, part] for name, own in scores.items()}
    by = (*(selector.name for selector in selectors), None)
    arrays["in_training"] = arrays["in_training"] > 0
    entries = [
        Entry(forecast, *(Varying(arrays[name][number], by) for name in (*ESTIMATE, "in_training")))
        for number, forecast in enumerate(labels_of(scores, "forecast"))
    ]
    cases, coverage = (Varying(arrays[name], (None, *by)) for name in ("cases", "coverage"))
    title = wording.variable_title(str(dataset["variable"].item()))
    return Sheet(f"{label}: {title}", selectors, None, [Table(title, rows, entries)], cases, coverage)


def _listing(findings: Findings, file: str) -> Sheet:
    """The first rows. The columns that hold no numbers name them."""
    try:
        table = findings.tables[PurePath(file).stem]
    except InputError:
        return Sheet(file, [], None, remark="This file can no longer be read")
    shown = table.head(_MOST_LISTED)
    numbers = shown.select_dtypes("number")
    names = shown.drop(columns=numbers.columns)
    rows = [", ".join(str(own) for own in row if pd.notna(own) and own != "") for row in names.to_numpy()]
    entries = [Entry(str(name), own.to_numpy(float, na_value=np.nan)) for name, own in numbers.items()]
    remark = "No rows" if table.empty else f"The first {len(shown)} of {len(table):,} rows" * (len(shown) < len(table))
    return Sheet(file, [], None, [Table(", ".join(map(str, names.columns)), rows, entries)] * bool(rows), remark=remark)
