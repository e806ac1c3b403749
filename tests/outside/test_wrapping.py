"""The metric and the wrapped module of docs/plugins.md, used as a stranger would. All data is simulated."""

import importlib
import re
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import wxlens
from synthetic import area_mean, pick
from wxlens import testing
from wxlens.data import fingerprints
from wxlens.engine import code, subjects
from wxlens.modelling import Layout, ModuleModel, wrap

METRIC, MODEL, SCORING, CHECKING, _ = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8"), re.DOTALL
)
PROJECT = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Conv2d(2, 2, 1, bias=False)
        self.drop = torch.nn.Dropout(0.5)

    def forward(self, fields):
        return self.drop(self.mix(fields))
"""
BY_HAND = """
from wxlens.modelling import NetworkModel

class ByHand(NetworkModel):
    name = "by_hand"

    def load(self, path):
        return MyModel().load(path)
"""
WEIGHTS = {"mix.weight": torch.tensor([[0.5, 0.25], [0, 1]]).reshape(2, 2, 1, 1)}
"""In z-scores, t2m becomes half of itself and a quarter of z500, which stays."""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The user's folder, with the docs' code as the module `mine`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(METRIC + MODEL + BY_HAND)
    Path("my_project.py").write_text(PROJECT)
    torch.save(WEIGHTS, "weights.pt")
    restart()
    yield importlib.import_module("mine")
    restart("mine", "my_project")


def restart(*modules):
    """As a new process would."""
    code._first_seen.clear()
    fingerprints.IMPORTED_NS = time.time_ns()
    for name in modules:
        sys.modules.pop(name, None)


@pytest.fixture
def truth(mine):
    layout = mine.MyModel.layout
    coarse = testing.weather(["t2m", "z500"], end="2024-01-13", every="12h")
    fine = coarse.sel(lat=sorted(layout.lat), lon=list(layout.lon), method="nearest")
    fine = fine.assign_coords(lat=sorted(layout.lat), lon=list(layout.lon))
    fine.to_netcdf("truth.nc")
    return fine.astype(float)


def loaded():
    module = importlib.import_module("my_project").Net()
    module.load_state_dict(WEIGHTS)
    return module


def experiment(mine, model, *metrics, **keys):
    usual = {"truth": {"source": "truth.nc", "simulated": True}, "inits": {"every": "24h"}, "leads": ["12h"]}
    chosen = {"variables": ["t2m"], "metrics": [mine.LargeErrors(limit=3), *metrics], "reports": []}
    return {"forecasts": {"mine": model}} | usual | chosen | keys


def test_each_takes_under_thirty_lines_and_the_docs_run(mine):
    assert all(len([line for line in code.splitlines() if line]) < 30 for code in (METRIC, MODEL))
    scope = dict(vars(mine))
    exec(SCORING + CHECKING, scope)
    assert set(scope["results"].table.metric) == {"rmse", "sensitivity"}


@pytest.mark.parametrize("in_memory", [False, True])
def test_regions_intervals_sensitivity_and_every_report(mine, truth, in_memory):
    module = loaded()
    model = wrap(module, mine.MyModel.layout) if in_memory else mine.MyModel(checkpoint="weights.pt")
    reports = [] if in_memory else ["html", "markdown", {"figures": {"dpi": 30}}]
    sensitivity = {"sensitivity": {"point": [50, 10], "start": "2024-01-02"}}
    keys = experiment(mine, model, sensitivity, regions=["global", "tropics"], reports=reports)
    results = wxlens.run(keys, output="out")

    before = truth.isel(time=slice(0, -1, 2))
    forecast = 278 + 20 * (0.5 * (before.t2m - 278) / 20 + 0.25 * (before.z500 - 54000) / 3300)
    large = abs(forecast - truth.t2m[1::2].to_numpy()) > 3
    expected = [area_mean(own, keep=()).item() for own in (large, large.where(abs(large.lat) <= 20))]
    assert pick(results, "large_errors") == pytest.approx(expected, rel=1e-6)
    assert (pick(results, "large_errors", "low") < expected).all()
    for name, slope in {"t2m": 0.5, "z": 0.25 * 20 / 3300}.items():
        gradient = results.tree["sensitivity"][name]
        assert gradient.sel(lat=50, lon=10).item() == pytest.approx(slope, rel=1e-5)
        assert np.count_nonzero(gradient) == 1
    assert module.training
    assert module.mix.weight.requires_grad
    if reports:
        for label in ("large_errors", "sensitivity"):
            assert all(label in Path("out", file).read_text("utf-8") for file in ("report.html", "report.md"))
            assert list(Path("out/figures").glob(f"{label}_*.png"))


@pytest.mark.parametrize("kind", ["MyModel", "ByHand", "in memory"])
def test_sums_are_reused_until_the_weights_or_the_code_change(mine, truth, monkeypatch, kind):
    read, original = [], subjects.PlannedSubject.read_forecast
    monkeypatch.setattr(
        subjects.PlannedSubject, "read_forecast", lambda own, rows: read.extend(rows) or original(own, rows)
    )

    def cases_scored(factor=1):
        read.clear()
        module = loaded()
        module.mix.weight.data *= factor
        if factor != 1:
            torch.save(module.state_dict(), "weights.pt")
        in_memory = kind == "in memory"
        model = wrap(module, mine.MyModel.layout) if in_memory else getattr(mine, kind)(checkpoint="weights.pt")
        wxlens.run(experiment(mine, model), output="out")
        return len(read)

    assert [cases_scored(), cases_scored()] == [12, 0]
    Path("my_project.py").write_text(PROJECT.replace("return self", "return -self"))
    restart("my_project")
    assert [cases_scored(), cases_scored(), cases_scored(factor=2)] == [12, 0, 12]


def test_a_metric_that_is_edited_and_reloaded_is_scored_again(mine, truth):
    def share():
        return pick(wxlens.run(experiment(mine, {"model": "persistence"}), output="out"), "large_errors")

    before = share()
    Path("mine.py").write_text(METRIC.replace("> self.limit", "<= self.limit"))
    importlib.reload(mine)
    assert share() == pytest.approx(1 - before)


def test_on_a_cluster(mine, truth, tmp_path, monkeypatch):
    """The worker shares this process, which spares it importing torch, but still gets the experiment pickled."""
    import distributed

    monkeypatch.setenv("WXLENS_THREADS", "1")
    forecasts = {"file": mine.MyModel(checkpoint="weights.pt"), "memory": wrap(loaded(), mine.MyModel.layout)}
    keys = experiment(mine, None, {"sensitivity": {"point": [50, 10]}}, forecasts=forecasts)
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", local_directory=tmp_path, **options
    ) as cluster:
        spread = wxlens.run(keys, scheduler=cluster)
    np.testing.assert_allclose(spread.table.value, wxlens.run(keys).table.value, rtol=1e-6)


def test_the_usual_ways_of_saving_weights(mine):
    torch.save({"epoch": 3, "state_dict": {"model.mix.weight": WEIGHTS["mix.weight"]}}, "lightning.ckpt")
    torch.save({"module._orig_mod.mix.weight": WEIGHTS["mix.weight"]}, "parallel.pt")
    safetensors.torch.save_file(WEIGHTS, "plain.safetensors")
    for file in ("lightning.ckpt", "parallel.pt", "plain.safetensors"):
        assert mine.MyModel().network(Path(file)).module.mix.weight.flatten().tolist() == [0.5, 0.25, 0, 1]


def test_frames_statics_and_further_outputs_are_channels_in_order():
    class Digits(ModuleModel):
        name = "digits"
        layout = Layout(
            lat=[0], lon=[0], time_step="6h", frames=2, inputs=["a", "b"], outputs=["c", "b", "a"], statics=["s"]
        )

        def module(self):
            return torch.nn.Identity()

        def apply(self, module, fields):
            return torch.cat([(fields * 10 ** torch.arange(5.0).view(5, 1, 1)).sum(1, keepdim=True), fields[:, :2]], 1)

    network = Digits().create(Digits.layout)
    state = network.start(torch.tensor([1.0, 2, 3, 4]).view(1, 2, 2, 1), torch.tensor([[5.0]]), np.array([0]))
    after, outputs = network.step(state)
    assert outputs.flatten().tolist() == [54321, 1, 2]
    assert after.frames.flatten().tolist() == [3, 4, 2, 1]


def test_fine_tuning_gives_a_checkpoint_that_it_opens(mine, truth):
    training = {"data": "truth.nc", "iterations": 2, "batch_size": 1, "validation": False, "learning_rate": 0.01}
    (tuned,) = wxlens.train(training | {"model": mine.MyModel(checkpoint="weights.pt")}, output="out").checkpoints
    assert 0 < (mine.MyModel().network(tuned).module.mix.weight - WEIGHTS["mix.weight"]).abs().max() < 0.03
    with pytest.raises(wxlens.InputError, match="can only be fine-tuned"):
        wxlens.train(training | {"model": mine.MyModel()}, output="new")


def test_likely_mistakes(mine, truth):
    def changed(**keys):
        return Layout(**mine.MyModel.layout.model_dump() | keys)

    torch.save({"other.weight": torch.zeros(1)}, "other.pt")
    torch.save(loaded(), "whole.pt")
    for model, message in [
        (mine.MyModel(), "has no weights"),
        (mine.MyModel, r"give an instance, as in `MyModel\(\)`"),
        (loaded(), "a torch module needs its layout"),
        (mine.MyModel(checkpoint="other.pt"), 'does not fit the module.*Missing.*"mix.weight"'),
        (mine.MyModel(checkpoint="whole.pt"), "is refused.*state_dict"),
        (wrap(WEIGHTS, changed()), "needs a torch.nn.Module, not dict"),
        (wrap(loaded(), changed(moments={"t2m": (278, 20)})), "lack z500"),
        (wrap(loaded(), changed(moments={"z50": (0, 1)})), "Did you mean 'z500'"),
        (wrap(torch.nn.Conv2d(2, 2, 3), changed()), r"gave \[1, 2, 35, 70\].*\[1, 2, 37, 72\]"),
    ]:
        with pytest.raises(wxlens.InputError, match=message):
            wxlens.run(experiment(mine, model))
    with pytest.raises(ValueError, match="`outputs` lacks z500"):
        changed(outputs=["t2m"])
    with pytest.raises(ValueError, match="write '6h'"):
        changed(time_step=6)
