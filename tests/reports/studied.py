"""The simulated outcome of a metric that the reports have never heard of, with every kind of figure."""

import numpy as np
import pandas as pd
import xarray as xr

from wxlens.data import RegularGrid, Sites
from wxlens.plugin import Bars, Cloud, ForecastRecord, HeatMap, Lines, Map, Metric, Outcome, Run, Score, on_map
from wxlens.plugin.report import SourceRecord
from wxlens.results import Results
from wxlens.results.outcomes import outcome_group

GRID = RegularGrid(np.arange(87.5, -90, -5), np.arange(0.0, 360, 5))
KINDS = ["surface pressure", "sonde temperature", "sounder channel 6", "sounder channel 22"]


class Study(Metric):
    """A study of everything."""

    name = "study"
    question = "What was studied?"


def results_of(outcome, forecasts=("old", "new")):
    record = ForecastRecord(source="a model", simulated=True, members={}, training_years=[(1979, 2018), (2020, 2020)])
    run = Run(
        name="studied",
        baseline=None,
        forecasts=dict.fromkeys(forecasts, record),
        truths=[],
        notes=[],
        experiment={},
        sources=[SourceRecord(label="a model", simulated=True, fingerprints=[])],
        versions={"wxlens": "0"},
    )
    return Results({"study": outcome_group(Study(), outcome)}, run)


def score(**fields):
    return Score(**{"forecast": "old", "variable": "t2m", "value": 1.0, "units": "K", "cases": 5} | fields)


def labelled(values, units="K", long_name="bias", **labels):
    return xr.DataArray(values, labels, tuple(labels), attrs={"units": units, "long_name": long_name})


def everything(second="new"):
    """The bias is the latitude over 90 for `old` at 48 h, twice that at 216 h, and the opposite for the other."""
    random, names = np.random.default_rng(0), ["old", second]
    sizes = np.outer([1, -1], [1, 2])
    bias = on_map(sizes[..., None] * GRID.lat / 90, GRID, "K", "bias", forecast=names, lead_hours=[48, 216])
    sites = Sites(random.uniform(30, 70, 900), random.uniform(-60, 20, 900))
    near = np.hypot(sites.lat - 50, (sites.lon + 200) % 360 - 180) < np.array([[8], [16]])
    pull = on_map(near * random.normal(size=900), sites, "K/K", "sensitivity", snapshot=[1500, 9000])
    by_lead = labelled(np.outer([1, -1], [0.1, 0.2, 0.4]), forecast=names, lead_hours=[24, 48, 216])
    x = np.linspace(270, 300, 61)
    density = np.exp(-(((x - np.array([[285], [284], [286]])) / 4) ** 2))
    share = labelled([-60.0, -30, -15, 5], "%", "share of the impact", data_type=KINDS)
    norms = [f"t{level}" for level in (250, 500, 850)]
    matrix = labelled(
        np.arange(-12.0, 12).reshape(2, 3, 4), "%", "share", lead_hours=[12, 36], norm=norms, data_type=KINDS
    )
    innovation = xr.DataArray(random.normal(size=5000), dims="point", attrs={"long_name": "innovation"})
    figures = [
        Map(
            "bias", bias, title="Mean bias", variable="t2m", signed=True, panels=("forecast", "lead_hours"),
            stipple=bias > 0.5, boxes=[(25, 42, -95, -70)], reading="Blue is too cold.",
            captions=xr.full_like(bias.isel(lat=0, lon=0, drop=True), "mean 0.00 K", object),
        ),
        Map("pull", pull, title="Sensitivity", signed=True, places=[(50, -10)]),
        Lines("by_lead", by_lead, title="By lead", x="lead_hours", low=by_lead - 0.05, high=by_lead + 0.1, ideal=0),
        Lines("spread", labelled(density, "1/K", "density", forecast=["truth", *names], t2m=x), title="Days", x="t2m"),
        Bars("share", share, title="Impact by data type", x="data_type", low=share - 3, high=share + 4),
        Bars("grouped", by_lead, title="Bias", x="lead_hours"),
        HeatMap("matrix", matrix, title="Norms", x="data_type", y="norm", signed=True, panels=("lead_hours",)),
        Cloud("cloud", (-(innovation**2)).assign_attrs(long_name="impact"), x=innovation, title="Innovations"),
    ]  # fmt: skip
    scores = [
        score(part="bias", lead_hours=48, value=-0.5, low=-0.75, high=-0.25, in_training=0.4),
        score(part="share", lead_hours=48, value=35, units="%", cases=4, coverage=0.5),
        score(forecast=second, part="bias", lead_hours=216, value=np.nan),
        score(forecast=second, variable="msl", region="land", group="DJF", value=7, units="Pa"),
    ]
    z = on_map(np.outer([1, 2], GRID.lon), GRID, "K per m2 s-2", level=[500, 850]).assign_attrs(exact=True, point=None)
    tables = {
        "each.parquet": pd.DataFrame({"time": pd.date_range("2024", periods=3), "impact": [0.1, -0.2, 0.3]}),
        "harmful.csv": pd.DataFrame({"station": ["007", "NA", "=1+1"], "impact": [0.1, np.nan, 1 / 3], "n": [1, 2, 3]}),
    }
    return Outcome(scores, figures, {"z": z}, tables)
