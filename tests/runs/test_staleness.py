"""Changes that no option shows, each of which must still be scored again."""

import errno
import importlib
import os
import pickle
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import wxlens
from synthetic import pick
from synthetic import truth as simulated_truth
from toy_models import LAT, LON, Extrapolation, gain_file
from wxlens.data import fingerprints
from wxlens.engine import cluster, code, run, tasks
from wxlens.engine.plan import Plan

PLUGIN = """
from pathlib import Path

from wxlens.plugin import CaseMetric
from my_constants import VALUE


class Constant(CaseMetric):
    name = "constant"
    file: str = ""
    climate: bool = False

    def sums(self, block):
        value = VALUE + (float(Path(self.file).read_text()) if self.file else 0)
        value += block.climatology().mean(axis=1)[:, None] if self.climate else 0
        return {"total": value * block.totals.weight, "weight": block.totals.weight}

    def finish(self, sums, subject):
        return sums["total"] / sums["weight"]
"""


def restart():
    """As a new process would."""
    code._first_seen.clear()
    fingerprints.IMPORTED_NS = time.time_ns()
    for name in ("my_metric", "my_constants"):
        sys.modules.pop(name, None)
    # File times come from a coarser clock.
    time.sleep(0.02)


def metric(**options):
    return importlib.import_module("my_metric").Constant(**options)


@pytest.fixture
def value(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    monkeypatch.syspath_prepend(study.folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    Path("my_metric.py").write_text(PLUGIN)
    Path("my_constants.py").write_text("VALUE = 1")
    restart()

    def scored(metric, names="A", **options):
        study.read.clear()
        results = wxlens.run(study.experiment(names, metrics=[metric], **options), output="out")
        return pick(results, "constant", forecast="A", lead_hours=24)

    yield scored
    restart()


def test_a_module_that_the_plugin_imports(study, value):
    assert value(metric()) == value(metric()) == pytest.approx(1)
    assert not study.read
    Path("my_constants.py").write_text("VALUE = 22")
    restart()
    assert value(metric()) == pytest.approx(22)


@pytest.mark.parametrize("before_wxlens", [False, True])
def test_an_edit_between_the_import_and_the_first_run(value, before_wxlens):
    old = metric()
    time.sleep(0.02)
    Path("my_metric.py").write_text(PLUGIN.replace("= VALUE", "= 3 * VALUE"))
    if before_wxlens:
        fingerprints.IMPORTED_NS = time.time_ns()
    assert value(old) == pytest.approx(1)
    restart()
    assert value(metric()) == pytest.approx(3)


def test_a_worker_with_older_code_is_refused(study, value, monkeypatch):
    experiment = wxlens.api.validate(wxlens.api.Experiment, study.experiment("A", metrics=[metric()]), "")
    outline = cluster._outline(Plan(experiment))
    monkeypatch.setattr("distributed.get_worker", lambda: type("Worker", (), {"state": type("", (), {"nthreads": 1})}))
    cluster._Twin(outline, pickle.dumps((experiment, None)))
    Path("my_constants.py").write_text("VALUE = 22")
    with pytest.raises(wxlens.InputError, match="restart the workers"):
        cluster._Twin(outline, pickle.dumps((experiment, None)))


def test_a_file_that_an_option_names_as_text(value):
    for number in (1, 20):
        Path("offset.txt").write_text(str(number))
        assert value(metric(file="offset.txt")) == pytest.approx(1 + number)


@pytest.mark.parametrize("is_a_forecast", [False, True])
def test_a_climatology_that_is_read_late_or_is_also_a_forecast(study, value, is_a_forecast):
    forecasts = {"A": "A"} | ({"normal": "normal.nc"} if is_a_forecast else {})
    for normal in (270.0, 290.0):
        study.truth.t2m.copy(data=np.full(study.truth.t2m.shape, normal)).to_netcdf("new.nc")
        Path("new.nc").replace("normal.nc")
        assert value(metric(climate=True), forecasts=forecasts, climatology="normal.nc") == pytest.approx(1 + normal)


def test_a_region_that_changes_only_on_a_spectrums_own_grid(study):
    for south in (-40, -20):
        region = {"name": "north", "lat": [south, 90]}
        assert study.rerun("A", metrics=["zonal_spectrum"], grid=90, regions=[region])


def replacing_after_planning(monkeypatch, replace):
    def run_plan(*arguments):
        time.sleep(0.02)
        replace()
        monkeypatch.setattr(wxlens.api, "run_plan", run.run_plan)
        return run.run_plan(*arguments)

    monkeypatch.setattr(importlib.import_module("wxlens.api"), "run_plan", run_plan)


def test_a_file_that_is_replaced_while_the_run_is_planned(study, monkeypatch):
    study.data["A"]["t2m"] += 1
    replacing_after_planning(monkeypatch, lambda: study.write("A", [3]))
    wxlens.run(study.experiment("A", metrics="rmse"), output=study.folder / "out")
    assert study.rerun("A", metrics="rmse") == {"A": 2}


def test_weights_that_are_replaced_while_the_run_is_planned(study, monkeypatch):
    analyses = simulated_truth(np.random.default_rng(0).normal(280, 2, (6, 4, 8)), lat=[*LAT], lon=[*LON], every=6)
    orography = (analyses.t2m[0].drop_vars("time") * 0).assign_attrs(units="m")
    analyses.assign(orog=orography).to_netcdf(study.folder / "era.nc")
    model = Extrapolation(checkpoint=gain_file(study.folder / "latest.pt", 1))
    options = {"forecasts": {"M": model}, "truth": str(study.folder / "era.nc"), "leads": ["6h"], "metrics": "rmse"}
    replacing_after_planning(monkeypatch, lambda: gain_file(study.folder / "latest.pt", 0.25))
    wxlens.run(study.experiment(**options), output=study.folder / "out")
    assert study.rerun(**options)


def test_a_zarr_chunk_and_a_file_that_keep_their_size_and_time(study):
    store, file = study.folder / "a.zarr", study.folder / "B/0.nc"
    study.data["A"].to_zarr(
        store, encoding={"t2m": {"chunks": (1, 1, 3, 5, 8), "compressors": None}}, consolidated=False
    )
    options = {"forecasts": {"A": str(store), "B": str(study.folder / "B")}, "metrics": "rmse"}
    study.rerun(**options)
    chunk = store / "t2m/c/2/1/0/0/0"
    before = chunk.stat()
    shutil.copyfile(store / "t2m/c/0/0/0/0/0", chunk)
    os.utime(chunk, ns=(before.st_atime_ns, before.st_mtime_ns))
    before = file.stat()
    file.write_bytes(file.read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert study.rerun(**options) == {"A": 20, "B": 2}


def test_damaged_sums_are_named(study):
    study.rerun("A", metrics="rmse")
    with closing(sqlite3.connect(study.folder / "out/.wxlens/sums.sqlite")) as database, database:
        database.execute("UPDATE records SET data = x'00'")
    with pytest.raises(wxlens.InputError, match="If it is damaged, delete it"):
        study.rerun("A", metrics="rmse")


def test_a_folder_in_the_place_of_a_result_is_the_users(study):
    study.rerun("A", metrics="rmse")
    (study.folder / "out/scores.csv").unlink()
    (study.folder / "out/scores.csv").mkdir()
    with pytest.raises(wxlens.InputError, match="did not write"):
        study.rerun("A", metrics="rmse")


def test_a_disk_that_fills_up_while_scoring(study, monkeypatch):
    def full(*job):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tasks, "score", full)
    with pytest.raises(wxlens.InputError, match="The disk is full"):
        study.rerun()
