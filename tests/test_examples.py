"""The packaged examples, and the code in the docs."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.main import get_command

import wxlens
from synthetic import area_mean, pick, random_pair, verifying
from wxlens.cli import app
from wxlens.data.documents import validate
from wxlens.data.yaml_files import parse_yaml, read_yaml
from wxlens.experiment import Experiment

ROOT = Path(__file__).parents[1]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_demo(cli):
    shown = cli("demo", "-o", "out")
    table = pd.read_csv("out/scores.csv", low_memory=False)
    assert "simulated" in shown
    assert "Simulated data" in Path("out/report.html").read_text("utf-8")
    assert Path("out/report.html").stat().st_size < 15e6
    assert table.groupby(["metric", "forecast"]).value.count().min() > 0
    assert {"prvs", "nonlinearity", "spread_with_instability", "zonal_spectrum"} <= set(table.metric)

    def z500(metric, forecast):
        return pick(table, metric, forecast=forecast, variable="z500", region="global")

    # The physics ensemble is built to be consistent, and a linear model's members stay symmetric about its control.
    assert (np.diff(z500("rmse", "physics")) > 0).all()
    assert z500("spread_skill", "physics") == pytest.approx(np.ones(10), abs=0.1)
    assert np.ptp(z500("nonlinearity", "lim")) < 0.03 < np.ptp(z500("nonlinearity", "physics"))
    assert "Did you mean 'ensemble'" in cli("demo", "ensembel", status=2)


def test_the_baselines_example():
    results = wxlens.run(ROOT / "examples/baselines.yaml")
    physics, persistence, climatology = pick(results, "rmse", variable="z500", region="global").reshape(3, -1)
    assert (physics < climatology).all()
    # Two unrelated states are √2 times as far apart as one is from the mean.
    assert persistence[-1] / climatology[-1] == pytest.approx(np.sqrt(2), rel=0.1)


def test_the_readme_commands(cli):
    (line,) = (
        line for block in code_blocks("README.md", "sh") for line in block.splitlines() if "sandbox.truth" in line
    )
    assert "rmse" in cli(*line.split()[1:])
    scope = {}
    exec(code_blocks("README.md", "python")[0], scope)
    assert set(scope["results"].table.metric) == {"rmse", "crps"}


def test_the_experiment_in_the_docs_is_valid():
    experiment = validate(Experiment, parse_yaml(code_blocks("docs/experiments.md", "yaml")[0], "docs"), "docs")
    assert [metric.name for metric in experiment.metrics] == ["rmse", "crps", "prvs"]


def test_the_catalog_in_the_docs_reads_real_files(tmp_path, real_data):
    (tmp_path / "aifs").symlink_to(real_data / "india-rain/aifs")
    (tmp_path / "mine.yaml").write_text(code_blocks("docs/data.md", "yaml")[1])
    results = wxlens.score(
        f"{tmp_path}/mine.yaml:aifs", {"source": real_data / "india-rain/obs", "accumulation": "24h"}, leads="1d"
    )
    assert pick(results, "rmse", "cases") == 35


def test_the_plugin_in_the_docs():
    scope = {"__name__": "docs"}
    exec(code_blocks("docs/plugins.md", "python")[0], scope)
    forecasts, truths = random_pair(0)
    large = np.abs(forecasts.t2m.mean("member") - verifying(forecasts, truths).t2m) > 3
    results = wxlens.score(forecasts, truths, metrics=[scope["LargeErrors"](limit=3)])
    assert pick(results, "large_errors") == pytest.approx(area_mean(large).values)


def test_the_network_in_the_docs_trains_and_runs(tmp_path):
    scope = {"__name__": "docs"}
    exec(code_blocks("docs/plugins.md", "python")[-1], scope)
    _, noise = random_pair(0, starts=60)
    training = {"model": scope["Pointwise"](), "data": noise, "iterations": 150, "learning_rate": 0.05}
    (weights,) = wxlens.train(training, output=tmp_path).checkpoints
    # The best forecast of white noise is its mean, which misses by its standard deviation.
    results = wxlens.score(scope["Pointwise"](checkpoint=weights), noise, leads="24h", metrics="rmse")
    assert pick(results, "rmse") == pytest.approx(2, rel=0.05)


def commands(page):
    lines = "".join(code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("wxlens ")]


def test_the_tutorial(cli):
    for name, text in zip(("training", "sensitivity"), code_blocks("docs/tutorial.md", "yaml"), strict=True):
        Path(f"{name}.yaml").write_text(text)
    for words in commands("docs/tutorial.md"):
        cli(*words)
    scope = {}
    exec(code_blocks("docs/tutorial.md", "python")[0], scope)
    assert (len(scope["errors"]), len(scope["charts"])) == (8, 1)
    assert (pick(wxlens.load("stations"), "crps", "cases") == 8).all()
    learned, persisted = pick(wxlens.load("model"), "rmse", lead_hours=24)
    assert learned < persisted
    assert list(Path("sensitivity/figures").glob("*map*.png"))


def test_the_commands_of_the_pages_on_models(cli):
    training = parse_yaml(code_blocks("docs/training.md", "yaml")[0], "docs")
    short = {"schedule": [{"iterations": 2}], "snapshots": [], "period": ["2023-12-01", "2023-12-31"]}
    Path("training.yaml").write_text(yaml.safe_dump(training | short))
    for words in commands("docs/training.md") + commands("docs/models.md"):
        if "era5.zarr" not in words:
            cli(*words)
    assert wxlens.open_dataset("noisy.nc").z.shape == (1, 3, 10, 1, 32, 64)

    training = parse_yaml(code_blocks("docs/graphdop.md", "yaml")[0], "docs")
    training["data"]["parameters"]["start"] = "2023-12-01"
    Path("training.yaml").write_text(yaml.safe_dump(training | {"iterations": 2}))
    shutil.rmtree("weights")
    for words in commands("docs/graphdop.md")[:3]:
        cli(*words)
    assert wxlens.open_dataset("dop.nc").t2m.notnull().any()


@pytest.mark.parametrize("page", ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))])
def test_every_command_in_the_docs_parses(page):
    """Also those that need weights or a network."""
    for words in commands(page):
        command = get_command(app)
        while hasattr(command, "commands") and words[0] in command.commands:
            command, words = command.commands[words[0]], words[1:]
        assert words[:1] == ["--install-completion"] or command.make_context("wxlens", words).params


@pytest.mark.parametrize("name", ["graphcast", "sfno"])
def test_the_trainings_on_real_pressure(name, real_data, tmp_path):
    training = read_yaml(ROOT / f"examples/train-{name}.yaml") | {"data": real_data / "era5-winter", "iterations": 20}
    # Persistence scores about 1.
    assert wxlens.train(training | {"validate_every": 20}, output=tmp_path).history.validation_loss.item() < 0.85


def test_the_models_demo_with_short_trainings():
    demo = read_yaml(ROOT / "examples/demo-models.yaml") | {"inits": "2024-01-01", "leads": ["1d", "3d"]}
    for training in demo["trainings"].values():
        training |= {"schedule": [{"iterations": 20}], "period": ["2023-11-01", "2023-12-31"], "validation": False}
    results = wxlens.run(demo)
    assert results.run.simulated
    assert [record.members["z500"] for record in results.run.forecasts.values()] == [8, 8, 8, 1]
    *models, persistence = pick(results, "rmse", variable="z500", lead_hours=24)
    assert max(models) < persistence


def test_the_impact_demo_with_a_short_training():
    demo = read_yaml(ROOT / "examples/demo-impact.yaml") | {"inits": ["2024-01-02", "2024-01-05"]}
    training = demo["trainings"]["graphdop"]
    training |= {"schedule": [{"iterations": 4}], "snapshots": [2, 4], "validation": False, "resolution": 4}
    training["data"]["parameters"]["start"] = "2023-12-15"
    demo["metrics"][1]["fsoi"] |= {"lead": "12h", "level": 850}
    results = wxlens.run(demo)
    assert len(set(pick(results, "fsoi", "part"))) >= 10
    assert pick(results, "fsoi_closure") == pytest.approx(1, abs=0.2)
    assert all(results.figures[label] for label in ("fsoi", "sondes", "antarctic", "wind", "sensitivity", "storm"))


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "docs/write_reference.py"))["pages"]()
    assert pages == {name: (ROOT / "docs" / name).read_text("utf-8") for name in pages}, "run `make docs`"
    assert pages["metrics.md"].count("\n### ") == pages["metrics.md"].count("\nSource: ")


def test_the_links_in_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page.name
