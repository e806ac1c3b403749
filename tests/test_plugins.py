"""A stranger's plugins."""

import json
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType

import jsonschema
import numpy as np
import pytest
import yaml

import wxlens
from synthetic import area_mean, pick, random_pair, verifying
from wxlens.data import bundled_folder
from wxlens.plugin import CaseMetric, MapMetric, Metric, hookimpl, registry


class LargeErrors(CaseMetric):
    """Share of the area where the error is large."""

    name = "large_errors"
    limit: float = 1

    def sums(self, block):
        return block.sums(large=np.abs(block.mean - block.truth) > self.limit)

    def finish(self, sums, subject):
        return sums["large"] / sums["weight"]


class ErrorMap(MapMetric):
    name = "error_map"

    def fields(self, block):
        return (block.mean - block.truth)[:, None]


def package(*metrics):
    module = ModuleType("stranger")
    module.wxlens_metrics = hookimpl(lambda: metrics)
    return module


@pytest.fixture
def fresh_registry():
    registry.installed.cache_clear()
    yield
    registry.installed.cache_clear()


def test_a_strangers_metric_gets_options_regions_and_intervals(fresh_registry, cli):
    registry.installed().add(package(LargeErrors), "stranger")
    forecasts, truths = random_pair(0, starts=12)
    results = wxlens.score(forecasts, truths, metrics=[{"large_errors": {"limit": 2}}], regions=["global", "tropics"])
    large = np.abs(forecasts.t2m.mean("member") - verifying(forecasts, truths).t2m) > 2
    assert pick(results, "large_errors") == pytest.approx(
        np.append(area_mean(large), large.sel(lat=0).mean(["init_time", "lon"]))
    )
    assert (results.table.low < results.table.value).all()
    assert "Share of the area where the error is large" in cli("plugins", "list")


def test_a_map_is_the_mean_over_starts_in_canonical_order():
    forecasts, truths = random_pair(1)
    stored = forecasts.sortby("lat", ascending=False).roll(lon=3, roll_coords=True).copy(deep=True)
    tree = wxlens.score(stored, truths, metrics=[ErrorMap(leads=["24h"])], regions=[{"name": "n", "lat": [0, 90]}]).tree
    expected = (
        (forecasts.t2m.mean("member") - verifying(forecasts, truths).t2m).mean("init_time")[0].sel(lat=slice(0, 90))
    )
    np.testing.assert_allclose(tree["error_map"]["t2m"].squeeze(), expected, rtol=1e-5)


def test_two_plugins_with_one_name_are_an_error(fresh_registry):
    with pytest.raises(wxlens.InputError, match=r"wxlens_scores .* and stranger both have a metric named 'rmse'"):
        registry.installed().add(
            package(type("Rival", (LargeErrors,), {"name": "rmse", "__module__": __name__})), "stranger"
        )


HOOK = "from wxlens.plugin import *\n@hookimpl\ndef wxlens_{}(): return [Mine]\n"
BROKEN = {
    "No module named 'nothing'": "import nothing",
    "SystemExit: no licence": "raise SystemExit('no licence')",
    "InputError: no data": "import wxlens; raise wxlens.InputError('no data')",
    "unknown hook 'wxlens_metric'": HOOK.format("metric"),
    "not a Metric class with a `name`": HOOK.format("metrics") + "class Mine(Metric): pass",
    "Mine lacks finish, sums": HOOK.format("metrics") + "class Mine(CaseMetric): name = 'mine'",
    "'Unknown' is not defined": HOOK.format("metrics") + "class Mine(Metric): name = 'mine'; x: 'Unknown'",
    "lost.yaml": HOOK.format("catalogs")
    + "import pathlib\nclass Mine(Catalog): name = 'a'; path = pathlib.Path('lost.yaml')",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_plugin_warns_once_and_the_rest_work(fresh_registry, monkeypatch, tmp_path, cause):
    (tmp_path / "a_stranger.py").write_text(BROKEN[cause])
    monkeypatch.syspath_prepend(tmp_path)
    points = [*registry.entry_points(group="wxlens"), EntryPoint("x", "a_stranger", "wxlens")]
    monkeypatch.setattr(registry, "entry_points", lambda group: points)
    with pytest.warns(UserWarning, match=f"a_stranger is broken.*{cause}") as caught:
        metrics = registry.installed().all(Metric)
    sys.modules.pop("a_stranger", None)
    assert len(caught) == 1
    assert "rmse" in metrics
    assert "mine" not in metrics


def test_listing_and_the_checks_import_nothing_heavy():
    code = """
import sys, wxlens.cli, wxlens.testing
wxlens.cli.app(["plugins", "list"], standalone_mode=False)
sys.exit(str({"torch", "numba", "matplotlib", "plotly", "onnxruntime", "pytest"} & set(sys.modules) or "") or 0)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "cannot name a package") for name in ("../up", "2fast", "My Plugins", "a--b", "a" * 33, "a\n")),
        ("class", "Python itself"),
        ("json", "Python itself"),
        ("wxlens-scores", "an installed package"),
        ("sandbox", "the catalog 'sandbox'"),
        ("notes", "no empty folder"),
    ],
)
def test_a_new_package_needs_a_good_name_and_replaces_nothing(cli, tmp_path, name, cause):
    (notes := tmp_path / "notes/README.md").parent.mkdir()
    notes.write_text("mine")
    assert cause in cli("plugins", "new", name, status=2)
    assert sorted(tmp_path.rglob("*")) == [notes.parent, notes]
    assert notes.read_text() == "mine"


def test_two_new_packages_do_not_clash(cli, fresh_registry, monkeypatch):
    Path("first").mkdir()
    for name in ("first", "second"):
        cli("plugins", "new", name)
        monkeypatch.syspath_prepend(Path(name, "src").absolute())
        registry.installed().add(__import__(name), name)
    assert {"first_large_errors", "second_large_errors"} <= set(registry.installed().all(Metric))
    assert "second.waves" in cli("catalog", "list")
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema")))
    validator.validate(experiment := yaml.safe_load(Path("first/experiment.yaml").read_text("utf-8")))
    assert not validator.is_valid(experiment | {"metrics": [{"first_large_errors": {"limit": "wide"}}]})


def test_the_schemas_know_each_models_options_in_a_training(cli):
    of_training, of_experiment = (
        jsonschema.Draft202012Validator(json.loads(cli("schema", kind))) for kind in ("training", "experiment")
    )
    for path in bundled_folder("examples").glob("*train*.yaml"):
        # Editors read dates as text.
        of_training.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)))
    good = {"model": "sfno", "data": "era5.zarr", "iterations": 10, "blocks": 3}
    for training in (good, good | {"blocks": 1}, good | {"latent_size": 8}, good | {"model": "lim"}, {"model": "sfno"}):
        assert of_training.is_valid(training) == (training is good)
        assert of_experiment.is_valid({"forecasts": {"a": "a.nc"}, "trainings": {"a": training}}) == (training is good)


def test_the_schema_accepts_one_item_for_a_list(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema")))
    short = {"forecasts": {"a": {"model": "sfno", "checkpoint": "a.pt", "perturbation": "noise"}}}
    short |= {"truth": {"source": "a.nc", "control": 0}, "variables": "t2m", "reports": "none"}
    for metrics in ("rmse", {"brier": {"thresholds": 1}}, [{"sensitivity": {"lead": "12h", "forecasts": "a"}}]):
        validator.validate(short | {"metrics": metrics})
    assert not validator.is_valid(short | {"metrics": {"brier": {"thresholds": "wet"}}})
