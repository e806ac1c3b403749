"""Model metrics in a rerun: only new starts are measured, and the results are those of a fresh run."""

import os
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import wxlens
from archives.layouts import zarr_objects
from archives.replica import mirrored
from sensitivity.toys import DAY_ONE, DriftModel, SmootherModel, StartsKnown, fields, reports
from wxlens.engine.probing import ModelStudy

HOURS = np.timedelta64(1, "h")
METRICS = [
    "fsoi",
    "denial",
    {"sensitivity": {"variable": "t2m"}},
    {"tangent_linear": {"variable": "t2m"}},
    "adjoint_test",
]


@pytest.fixture
def rerun(study, monkeypatch):
    """Gives the number of measurements made. The data has eight times, and the starts end at the `last`."""
    folder, measure, made = study.folder, ModelStudy._measure, []
    monkeypatch.setattr(ModelStudy, "_measure", lambda self, job: made.append(job) or measure(self, job))
    (folder / "weights").mkdir()
    (folder / "weights/toy.pt").write_text("50")
    fields(8).to_netcdf(folder / "fields.nc")
    reports(8).to_parquet(folder / "reports.parquet")

    def run(metrics="fsoi", last=4, observed=False, initial=folder / "fields.nc", **options):
        model = (SmootherModel if observed else DriftModel)(checkpoint=folder / "weights/toy.pt")
        step = (12 if observed else 6) * HOURS
        experiment = {
            "forecasts": {"toy": {"model": model, "initial": folder / "reports.parquet" if observed else initial}},
            "inits": {"start": DAY_ONE + 2 * step, "end": DAY_ONE + last * step},
            "metrics": metrics,
            "reports": [],
        } | options
        made.clear()
        results, number = wxlens.run(experiment, output=folder / "out"), len(made)
        study.assert_same(results, fresh := wxlens.run(experiment))
        for name, table in fresh.tables.items():
            pd.testing.assert_frame_equal(results.tables[name], table)
        return number

    return run


@pytest.mark.parametrize("observed", [False, True])
def test_only_new_starts_and_metrics_are_measured(rerun, observed):
    assert rerun(METRICS[:2], observed=observed) == 2 * 3
    assert rerun(METRICS, observed=observed) == 2 * 3 + 1
    assert rerun(METRICS, observed=observed, group_by="start") == 0
    assert rerun(METRICS, 5, observed) == 4


def test_a_changed_file_or_option_gives_no_stale_number(rerun, study):
    rerun()
    fields(8, seed=1).to_netcdf(study.folder / "truth.nc")
    for options in (
        {"leads": "12h"},
        {"variables": "z500"},
        {"regions": [{"name": "global", "lat": [0, 90]}]},
        {"truth": study.folder / "truth.nc"},
        {"metrics": [{"fsoi": {"variables": ["t2m"]}}]},
        {"metrics": [{"fsoi": {"nodes": 3}}]},
    ):
        assert rerun(**options) == 3
    (study.folder / "truth.nc").replace(study.folder / "fields.nc")
    assert rerun() == rerun(observed=True) == 3
    (study.folder / "weights/toy.pt").write_text("30")
    assert rerun(observed=True) == 3


def test_a_metric_that_looks_at_the_other_starts_is_keyed_by_them(rerun):
    assert [rerun([StartsKnown()], last) for last in (4, 4, 5)] == [3, 0, 4]


def test_an_interrupted_run_goes_on_where_it_was(rerun, monkeypatch):
    calls = []

    def interrupted(self, job, measure=ModelStudy._measure):
        calls.append(job)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return measure(self, job)

    with monkeypatch.context() as patch:
        patch.setattr(ModelStudy, "_measure", interrupted)
        with pytest.raises(KeyboardInterrupt):
            rerun()
    assert rerun() == 1


def test_what_a_store_lacked_is_measured_again(rerun, study, monkeypatch):
    with mirrored(monkeypatch, study.folder / "cache") as server:
        objects = zarr_objects(fields(8), {"time": 1})
        late = {"t2m/5.0.0": objects.pop("t2m/5.0.0")}
        server.put("bucket/era.zarr", objects)
        assert [rerun(initial=f"{server.url}/bucket/era.zarr") for _ in range(2)] == [3, 1]
        server.put("bucket/era.zarr", late)
        assert rerun(initial=f"{server.url}/bucket/era.zarr")
        assert not rerun(initial=f"{server.url}/bucket/era.zarr")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_measurement_that_this_user_did_not_seal_is_never_opened(rerun, study, monkeypatch):
    rerun()
    with closing(sqlite3.connect(study.folder / "out/.wxlens/sums.sqlite")) as database, database:
        np.save(
            study.folder / "forged.npy", np.frombuffer(bytes(32) + pickle.dumps(Trap(study.folder / "sprung")), "u1")
        )
        database.execute("UPDATE records SET data = ?", [(study.folder / "forged.npy").read_bytes()])
    assert [rerun(), rerun()] == [3, 0]
    assert not (study.folder / "sprung").exists()
    monkeypatch.setenv("WXLENS_CACHE", str(study.folder / "another user"))
    assert rerun() == 3
