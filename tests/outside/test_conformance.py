"""Every bundled plugin passes `wxlens.testing`, and each check fails on a plugin with its fault."""

import itertools
import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import wxlens
from wxlens import testing
from wxlens.modelling import Layout, TorchModel, wrap
from wxlens.plugin import CaseMetric, MapMetric, Metric, Model, ModelMetric, Outcome, Report, SeriesMetric
from wxlens.plugin.registry import installed

CALLS = itertools.count()


def bundled(kind):
    registry = installed()
    plugins = {name: own for name, own in registry.all(kind).items() if "(wxlens " in registry.origins[own]}
    return pytest.mark.parametrize("plugin", plugins.values(), ids=plugins)


@bundled(Metric)
def test_a_bundled_metric(plugin):
    if "thresholds" in plugin.model_fields:
        testing.check(plugin(thresholds=1, percentiles=80), variables=["tp"])
    else:
        special = {"seeps": ["tp"], "wind_vector_rmse": ["u10"]}
        paired = "other_variables" in plugin.model_fields
        testing.check(plugin, variables=special.get(plugin.name, ["t2m", "msl"] if paired else ["t2m"]))


@bundled(Model)
def test_a_bundled_model(plugin, tmp_path, request):
    if plugin.name == "ace":
        folder = request.getfixturevalue("real_data").parent / "models/ace2"
        testing.check(
            plugin(checkpoint=folder / "ace2_tiny_ckpt.tar"), initial=folder / "initial_conditions/ic_2020.nc"
        )
    elif plugin.name == "pangu":
        toys = runpy.run_path(str(Path(__file__).parents[1] / "pangu/test_pangu.py"))
        for hours in (6, 24):
            toys["write_graph"](tmp_path / f"pangu_weather_{hours}.onnx", 0.99, 1, 1)
        variables = [*toys["SURFACE"], *(f"{name}{level}" for name in toys["UPPER"] for level in toys["LEVELS"])]
        testing.check(plugin(checkpoint=tmp_path / "pangu_weather_24.onnx"), variables=variables)
    elif issubclass(plugin, TorchModel):
        data, options = testing.weather(["t2m", "msl"], every="6h"), {}
        if plugin.name == "graphdop":
            data = data.t2m[:, 5:7, :3].to_dataframe("value").reset_index().assign(variable="t2m")
            data["station"] = data.groupby(["lat", "lon"]).ngroup().astype(str)
            options = {"initial": data, "inits": ["2024-01-20", "2024-01-25"]}
        training = {"model": plugin.name, "data": data, "iterations": 3, "batch_size": 1, "validation": False}
        testing.check(plugin(checkpoint=wxlens.train(training, output=tmp_path).checkpoints), **options)
    else:
        testing.check(plugin)


@bundled(Report)
def test_a_bundled_report(plugin):
    testing.check(plugin(dpi=30) if "dpi" in plugin.model_fields else plugin)


@pytest.mark.parametrize("ending", ["svg", "pdf"])
def test_vector_figures(ending, monkeypatch):
    # matplotlib asks for this to date a file.
    ask = os.getenv
    monkeypatch.setattr(
        os, "getenv", lambda key, *rest: str(next(CALLS)) if key == "SOURCE_DATE_EPOCH" else ask(key, *rest)
    )
    testing.check(installed().find(Report, "figures")(format=ending, metrics="rmse"))


def test_derived_variables():
    stored = ["u10", "v10", "z500", *(f"{name}{level}" for name in "tq" for level in (700, 850, 1000))]
    derived = ["ws10", "gh500", "r850", "baroclinicity850", "convective_instability"]
    testing.check(installed().find(Metric, "crps"), variables=derived, stored=stored)


class Flawed(CaseMetric):
    """The share of the members that are too warm, or something else."""

    name = "flawed"
    flaw: str = ""

    def sums(self, block):
        warm = block.forecast > block.truth[:, None]
        share = warm.sum(axis=1) / np.isfinite(block.forecast).sum(axis=1)
        match self.flaw:
            case "random":
                share += np.random.default_rng().normal(0, 1e-6, share.shape)
            case "writes":
                block.forecast[...] -= 1
            case "mean of the block":
                share -= np.nanmean(share)
            case "mean of the field":
                share *= np.nanmean(share, axis=1, keepdims=True)
            case "first row":
                share[:, :12] = 0
            case "missing member":
                share = warm.mean(axis=1)
        sums = block.sums(share=share)
        match self.flaw:
            case "poisoned":
                sums["share"] = sums["share"] * block.truth.mean(axis=1)[:, None]
            case "counts cases":
                sums["weight"] = np.ones_like(sums["weight"])
        return sums

    def finish(self, sums, subject):
        return sums["share"] / sums["weight"] * (np.nan if self.flaw == "empty" else 1)


class FlawedPointwise(Flawed):
    pointwise = True


class Anomalies(MapMetric):
    name = "anomalies"

    def fields(self, block):
        return (block.mean - block.truth.mean(axis=1, keepdims=True))[:, None]


class FlawedSeries(SeriesMetric):
    name = "flawed_series"
    flaw: str = ""

    def measure(self, tile):
        worst = np.fmax.reduce(tile.error, axis=1)
        by_flaw = {"tile": worst - worst[0], "poisoned": tile.error.max(axis=1), "zero": np.nan_to_num(worst)}
        return {"worst": by_flaw.get(self.flaw, worst)}


class Counting(ModelMetric):
    name = "counting"

    def measure(self, probe, trial):
        return next(CALLS)

    def conclude(self, measured):
        ((probe, counts),) = measured.items()
        return Outcome([probe.scorer(probe.starts, probe.leads[0])(variable="t2m", value=sum(counts), units="1")])


class FlawedModel(Model):
    """Warms by 1 K a step, or does something else."""

    name = "flawed_model"
    flaw: str = ""

    def build(self, request):
        return FlawedStepper(self.flaw, request.initial("t2m").grid)


class FlawedStepper:
    inputs, members, time_step = ("t2m",), ("",), 86400

    def __init__(self, flaw, grid):
        self.flaw, self.grid, self.outputs = flaw, grid, {"t2m": "K"}

    def start(self, inputs, time):
        self.latest = inputs["t2m"]
        if self.flaw == "crashes":
            np.asarray_chkfinite(self.latest)
        return np.nan_to_num(self.latest) if self.flaw == "zero" else self.latest

    def advance(self, state):
        if self.flaw == "writes":
            state += 1
        self.latest = self.latest + 1
        return {"random": state + next(CALLS), "remembers": self.latest}.get(self.flaw, state + 1)

    def output(self, state, variable):
        return state[0] if self.flaw == "flat" else state

    def snapshot(self, state):
        return {"t2m": state.round() if self.flaw == "rounds" else state}

    def resume(self, arrays, time):
        return arrays["t2m"]


class _Doubled(torch.autograd.Function):
    """The identity, whose adjoint is twice too large."""

    forward = staticmethod(lambda context, values: values.clone())
    jvp = staticmethod(lambda context, tangent: tangent)
    backward = staticmethod(lambda context, gradient: 2 * gradient)


class FlawedModule(torch.nn.Module):
    def __init__(self, flaw):
        super().__init__()
        self.flaw = flaw

    def forward(self, fields):
        match self.flaw:
            case "batch":
                return fields - fields.mean()
            case "detached":
                return (fields + fields.roll(1, -1).detach()) / 2
            case "doubled":
                return _Doubled.apply(fields)
            case "numpy":
                return torch.from_numpy(fields.detach().numpy())
        return fields.roll(1, -1).tanh()


def network(flaw=""):
    grid = testing.weather()
    layout = Layout(lat=grid.lat.data, lon=grid.lon.data, time_step="24h", inputs=["t2m"], moments={"t2m": (275, 4)})
    return wrap(FlawedModule(flaw), layout)


class FlawedReport(Report):
    name = "flawed_report"
    flaw: str = ""

    def write(self, findings, folder):
        table = findings.table
        if self.flaw == "rounds":
            table["value"] = table["value"].round()
        leads = [int(lead) if self.flaw == "leads" else lead for lead in table.lead_hours]
        if self.flaw != "silent":
            (folder / "leads.txt").write_text(f"{leads} {pd.Timestamp.now() if self.flaw == 'dated' else ''}")


FAULTS = [
    (Flawed(flaw="empty"), "no finite value"),
    (Flawed(flaw="random"), "Determinism: a second run"),
    (Flawed(flaw="writes"), "Determinism: it writes"),
    (Flawed(flaw="mean of the block"), "Chunking: one case at a time"),
    (FlawedPointwise(flaw="mean of the field"), "Chunking: it is `pointwise`"),
    (Flawed(flaw="first row"), "Order"),
    (Flawed(flaw="poisoned"), "Missing values: gaps"),
    (Flawed(flaw="counts cases"), "Missing values: a start counts"),
    (Flawed(flaw="missing member"), "Missing values: a member"),
    (Anomalies(), "Missing values: gaps"),
    (FlawedSeries(flaw="tile"), "Chunking: tiles"),
    (FlawedSeries(flaw="poisoned"), "Missing values: gaps"),
    (FlawedSeries(flaw="zero"), "Missing values: points"),
    (Counting(), "Determinism"),
    (FlawedModel(flaw="flat"), "Outputs: `t2m at 24h` has the shape"),
    (FlawedModel(flaw="writes"), "Determinism: it writes"),
    (FlawedModel(flaw="random"), "Determinism: built and run again"),
    (FlawedModel(flaw="remembers"), "Chunking: two starts"),
    (FlawedModel(flaw="rounds"), "Chunking: resumed"),
    (FlawedModel(flaw="crashes"), "Missing values: .* raise ValueError"),
    (FlawedModel(flaw="zero"), "Missing values: .* move `t2m"),
    (network("batch"), "Chunking: a member's forecast"),
    (network("detached"), "Adjoint test: .* finite differences"),
    (network("doubled"), "Adjoint test: .* the adjoint differ by 3 "),
    (network("numpy"), "Adjoint test: .* no gradient"),
    (FlawedReport(flaw="silent"), "writes no file"),
    (FlawedReport(flaw="dated"), "Determinism: .* another leads.txt"),
    (FlawedReport(flaw="rounds"), "Determinism: it changes the findings"),
    (FlawedReport(flaw="leads"), "Missing values"),
]


@pytest.mark.parametrize(("plugin", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_found(plugin, message):
    with pytest.raises(testing.NotConforming, match=message):
        testing.check(plugin)


def test_the_same_plugins_pass_without_their_faults():
    for plugin in (FlawedPointwise, FlawedSeries, FlawedModel, network(), FlawedReport):
        testing.check(plugin)
    testing.check(network("numpy"), gradients=False)
