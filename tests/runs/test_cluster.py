import collections
import contextlib
from pathlib import Path

import distributed
import numpy as np
import pytest
import yaml

import synthetic
import wxlens
from climate.records import dates, plus, record, red_noise
from toy_models import LAT, LON, Counted, Extrapolation, Fatal, gain_file
from wxlens.data.readers import arrays, zarr_store
from wxlens.engine import limits, series_batches
from wxlens.engine.probing import ModelStudy
from wxlens.modelling.network_stepper import NetworkStepper


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two worker processes on loopback, in another working directory than the tests."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with contextlib.chdir(folder := tmp_path_factory.mktemp("workers")):
        made = distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options)
    with made:
        yield made


def test_workers_read_their_own_data_and_give_the_same_results(cluster, study, cli):
    study.data["B"].t2m[4, 0, :, 2] = np.nan
    study.write("B", [4])
    experiment = {"forecasts": {"A": "A", "B": "B"}, "truth": "truth.nc", "metrics": ["crps", "maps"], "reports": []}
    Path("run.yaml").write_text(yaml.safe_dump(experiment))
    cli("run", "run.yaml", "--scheduler", cluster.scheduler_address, "-o", "out")
    assert not study.read
    wxlens.run("run.yaml", output="out")
    assert not study.read
    study.assert_same(wxlens.load("out"), wxlens.run("run.yaml"))


def test_rollouts_and_all_three_kinds_of_metric(cluster, study, tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(280, 2, (4 * 40, 4, 8))
    analyses = synthetic.truth(values, lat=list(LAT), lon=list(LON), every=6)
    analyses["orog"] = (analyses.t2m[0].drop_vars("time") * 0).assign_attrs(units="m")
    analyses.to_netcdf(tmp_path / "era.nc")
    (tmp_path / "weights").mkdir()
    experiment = {
        "forecasts": {"M": Counted(checkpoint=gain_file(tmp_path / "weights/gain.pt", 0.5))},
        "truth": tmp_path / "era.nc", "variables": "t2m", "inits": {"every": "24h"}, "leads": {"to": "42h"},
        "metrics": ["rmse", "climate_bias", {"sensitivity": {"variable": "t2m", "lead": "12h", "region": "global"}}],
    }  # fmt: skip
    with contextlib.chdir(tmp_path):
        spread = wxlens.run(experiment, scheduler=cluster, output="out")
    assert not study.read
    loads = collections.Counter((tmp_path / "weights/gain.loads").read_text().split())
    assert len(loads) > 1
    assert set(loads.values()) == {1}
    with distributed.Client(cluster, set_as_default=False) as client:
        done = client.run_on_scheduler(
            lambda dask_scheduler: set(dask_scheduler.task_prefixes) | set(dask_scheduler.cumulative_worker_metrics)
        )
    assert "study" in str(done)
    study.assert_same(spread, wxlens.run(experiment))
    # What the workers ran is kept, and serves another metric.
    experiment["metrics"][1] = {"climate_bias": {"season": "JF"}}
    with monkeypatch.context() as patch:
        patch.setattr(NetworkStepper, "advance", None)
        patch.setattr(ModelStudy, "_measure", None)
        again = wxlens.run(experiment, output=tmp_path / "out")
    study.assert_same(again, wxlens.run(experiment))


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_store_that_is_chunked_by_space_is_decoded_once(cluster, tmp_path, monkeypatch):
    times = dates("2020-01-01", "2020-06-30")
    truth = record(times, 280 + red_noise(0, (len(times), 4, 8))).astype("f4")
    truth.to_zarr(tmp_path / "truth.zarr", encoding={"t2m": {"chunks": (len(times), 2, 2)}})
    plus(truth, 1).to_netcdf(tmp_path / "run.nc")
    monkeypatch.setattr(series_batches, "BATCH_BYTES", 1000)
    log = tmp_path / "decoded"

    def watch(dask_worker):
        dask_worker.patch, decode = pytest.MonkeyPatch(), zarr_store._Chunks._place

        def noted(self, at, *rest):
            with log.open("a") as file:
                file.write(f"{at}\n")
            return decode(self, at, *rest)

        dask_worker.patch.setattr(arrays, "SLAB_BYTES", 4000)
        dask_worker.patch.setattr(zarr_store._Chunks, "_place", noted)

    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(watch)
        try:
            found = wxlens.score(tmp_path / "run.nc", tmp_path / "truth.zarr", metrics="climate_bias", scheduler=client)
        finally:
            client.run(lambda dask_worker: dask_worker.patch.undo())
    assert synthetic.pick(found, "climate_bias", part="bias") == pytest.approx(1, abs=1e-4)
    assert list(collections.Counter(log.read_text().splitlines()).values()) == [1] * 8


def test_a_failure_on_a_worker_has_its_cause(cluster, tmp_path):
    analyses = synthetic.truth(np.full((8, 4, 8), 280.0), lat=list(LAT), lon=list(LON), every=6)
    analyses["orog"] = (analyses.t2m[0].drop_vars("time") * 0).assign_attrs(units="m")
    analyses.t2m[2, 0, 0] = np.nan
    model = Extrapolation(checkpoint=gain_file(tmp_path / "gain.pt", 0.5))
    results = wxlens.score({"M": model}, analyses, variables="t2m", leads="6h", metrics="rmse", scheduler=cluster)
    assert "its initial state lacks values of t2m" in results.run.forecasts["M"].failures[0].message


def test_a_killed_worker_changes_nothing(cluster, study, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_VALUES", 1)
    (fuse := tmp_path / "fuse").touch()
    experiment = study.experiment(metrics=["crps", "maps", Fatal(fuse=fuse)])
    spread = wxlens.run(experiment, scheduler=cluster.scheduler_address)
    assert not fuse.exists()
    study.assert_same(spread, wxlens.run(experiment))


def test_a_workers_error_reaches_the_user_as_it_is(cluster, study):
    study.data["A"]["t2m"] -= 273
    study.write("A", [5])
    with pytest.raises(wxlens.InputError, match=r"5\.nc.*plainly in degC"):
        wxlens.run(study.experiment(), scheduler=cluster)
    with pytest.raises(wxlens.InputError, match="Cannot reach a Dask scheduler at nonsense://"):
        wxlens.run(study.experiment(), scheduler="nonsense://127.0.0.1:1")
