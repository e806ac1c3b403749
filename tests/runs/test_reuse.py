import errno
import io
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml

import wxlens
from synthetic import START
from synthetic import truth as simulated_truth
from toy_models import LAT, LON, Extrapolation, gain_file
from wxlens.engine import limits, tasks


def test_a_rerun_does_only_what_is_new(study):
    assert study.rerun() == {"A": 20, "B": 20}
    assert study.rerun() == {}
    for name in "ABC":
        study.write(name, [10])
    assert study.rerun() == {"A": 2, "B": 2}
    assert study.rerun("ABC") == {"C": 22}
    assert study.rerun("CA", baseline="A", group_by="month", metrics=["crps", {"rmse": {"label": "error"}}]) == {}
    assert study.rerun("A", metrics=["rmse", "mae"], leads="24h") == {"A": 11}


def test_a_changed_file_or_option_gives_no_stale_number(study):
    study.rerun(metrics="rmse")
    study.data["A"]["t2m"] += 1
    study.write("A", [3])
    assert study.rerun(metrics="rmse") == {"A": 2}
    (study.truth + 1).assign(t2m=lambda own: own.t2m.assign_attrs(units="K")).to_netcdf(study.folder / "other.nc")
    (study.folder / "other.nc").replace(study.folder / "truth.nc")
    for options in (
        {},
        {"regions": [{"name": "global", "lat": [0, 90], "lon": [0, 360]}]},
        {"grid": 60},
        {"metrics": [{"brier": {"thresholds": 280}}]},
        {"metrics": [{"brier": {"thresholds": 281}}]},
    ):
        assert study.rerun(**{"metrics": "rmse"} | options) == {"A": 20, "B": 20}


def test_sums_of_changed_files_do_not_pile_up(study):
    def stored():
        with closing(sqlite3.connect(study.folder / "out/.wxlens/sums.sqlite")) as database:
            return sum(len(np.load(io.BytesIO(data))) for (data,) in database.execute("SELECT data FROM records"))

    options, sizes = {"metrics": "rmse", "inits": [START]}, []
    study.rerun("A", metrics="rmse", inits=[START + np.timedelta64(1, "D")])
    for _ in range(24):
        study.write("A", [0])
        wxlens.run(study.experiment("A", **options), output=study.folder / "out")
        sizes.append(stored())
    assert max(sizes) <= 7 * sizes[0]
    assert not study.rerun("A", **options)
    assert not study.rerun("A", metrics="rmse", inits=[START + np.timedelta64(1, "D")])


def test_a_new_forecasts_gaps_rescore_only_the_cases_that_have_them(study):
    study.rerun()
    study.data["C"].t2m[4, 0, :, 2] = np.nan
    study.write("C", [4])
    assert study.rerun("ABC") == {"A": 1, "B": 1, "C": 21}
    assert study.rerun("ABC") == study.rerun("AB") == {}


def test_metrics_that_look_further_are_keyed_by_what_they_see(study):
    normal = study.truth.mean("time", keep_attrs=True)
    normal.to_netcdf(study.folder / "normal.nc")
    options = {
        "metrics": ["acc", "skill", {"fss": {"thresholds": 280}}],
        "climatology": str(study.folder / "normal.nc"),
    }
    study.rerun("ABC", baseline="A", **options)
    assert study.rerun("ABC", baseline="A", **options) == {}
    assert study.rerun("ABC", baseline="B", **options)
    normal.isel(lon=slice(None, None, -1)).assign_coords(lon=normal.lon).to_netcdf(study.folder / "new.nc")
    (study.folder / "new.nc").replace(study.folder / "normal.nc")
    assert study.rerun("ABC", baseline="B", **options)


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_gives_a_fresh_runs_results(study, seed):
    random = np.random.default_rng(seed)
    for _ in range(6):
        name, start = random.choice(list("ABC")), random.integers(12)
        study.data[name].t2m[start, random.integers(2), :, : random.choice([1, 5])] = random.choice([np.nan, 281])
        study.write(name, [start])
        names = "".join(random.permutation(list("ABC"))[: random.integers(1, 4)])
        metrics = ["maps", *random.permutation(["rmse", "spread", "energy_score"])[:2].tolist()]
        study.rerun(names, metrics=metrics, inits={"start": START + random.integers(3) * np.timedelta64(1, "D")})


def test_data_in_memory_is_never_taken_for_the_same(study):
    for _ in range(2):
        study.data["A"]["t2m"] += 1
        assert study.rerun(forecasts={"A": study.data["A"]}) == {"A": 24}


def test_rollouts_are_reused_until_the_weights_change(study, monkeypatch):
    analyses = simulated_truth(
        np.random.default_rng(0).normal(280, 2, (6, 4, 8)), lat=list(LAT), lon=list(LON), every=6
    )
    analyses.assign(orog=(analyses.t2m[0].drop_vars("time") * 0).assign_attrs(units="m")).to_netcdf(
        study.folder / "era.nc"
    )
    (study.folder / "weights").mkdir()
    model = Extrapolation(checkpoint=gain_file(study.folder / "weights/gain.pt", 1))
    options = {"forecasts": {"M": model}, "truth": str(study.folder / "era.nc"), "leads": ["6h", "12h"]}
    assert study.rerun(**options) == {"M": 7}
    assert study.rerun(**options) == {}
    gain_file(study.folder / "weights/gain.pt", 0.25)
    assert study.rerun(**options) == {"M": 7}


def test_a_failure_in_one_variable_ends_the_others_in_any_order(study):
    values = 280 + np.arange(6.0)[:, None, None] * np.ones((4, 8))
    analyses = simulated_truth(values, lat=list(LAT), lon=list(LON), every=6)
    analyses["orog"] = (analyses.t2m[0].drop_vars("time") * 0).assign_attrs(units="m")
    analyses["tp"] = (analyses.t2m / 100).assign_attrs(units="mm", accumulation="6h")
    analyses.to_netcdf(study.folder / "era.nc")
    (study.folder / "weights").mkdir()
    # The temperature overflows at the second step. The rain follows a step later.
    model = Extrapolation(checkpoint=gain_file(study.folder / "weights/gain.pt", 1e30))
    options = {"forecasts": {"M": model}, "truth": str(study.folder / "era.nc"), "leads": ["6h", "12h"]}
    for variables in (["tp"], ["tp", "t2m"], ["t2m", "tp"]):
        study.rerun(**options, metrics="mae", variables=variables)
        errors = wxlens.load(study.folder / "out").table.query("variable == 'tp'").value
        assert errors.notna().tolist() == [True, len(variables) == 1]


def test_an_interrupt_keeps_earlier_results_and_what_was_done(study, monkeypatch):
    study.rerun("A")
    before, score = (study.folder / "out/scores.csv").read_bytes(), tasks.score

    def interrupted(*job):
        if study.read["B"] == 7:
            raise KeyboardInterrupt
        return score(*job)

    with monkeypatch.context() as patch:
        patch.setattr(limits, "BLOCK_VALUES", 1)
        patch.setattr(tasks, "score", interrupted)
        study.read.clear()
        with pytest.raises(KeyboardInterrupt):
            wxlens.run(study.experiment(), output=study.folder / "out")
    assert (study.folder / "out/scores.csv").read_bytes() == before
    assert study.rerun() == {"B": 13}


SLOW_RUN = """
import sys, time, wxlens
from wxlens.engine import limits, tasks
limits.BLOCK_VALUES, score, done = 1, tasks.score, []
def slowly(*job):
    done.append(time.sleep(0.6 * (len(done) == 5)))
    if len(done) == 8:
        print("halfway", flush=True)
        time.sleep(600)
    return score(*job)
tasks.score = slowly
wxlens.run(sys.argv[1], output=sys.argv[2])
"""


def test_a_second_run_is_refused_and_a_killed_one_resumes(study):
    (study.folder / "run.yaml").write_text(yaml.safe_dump(study.experiment()))
    command = [sys.executable, "-c", SLOW_RUN, study.folder / "run.yaml", study.folder / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        try:
            assert other.stdout.readline() == b"halfway\n"
            with pytest.raises(wxlens.InputError, match="Another wxlens is writing"):
                study.rerun()
        finally:
            other.send_signal(signal.SIGKILL)
    assert 13 <= study.rerun()["A"] < 20


@pytest.mark.parametrize("moved", range(4))
@pytest.mark.parametrize("ending", [SystemExit, KeyboardInterrupt])
def test_results_that_were_half_moved_in_open_whole(study, monkeypatch, moved, ending):
    out, replace, calls = study.folder / "out", Path.replace, []
    wxlens.run(study.experiment("A", reports=["html"]), output=out)
    (out / "mine.txt").write_text("kept")

    def dying(path, target):
        if Path(target).parent == out:
            calls.append(path.name)
            if len(calls) == moved + 1:
                raise ending
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        with pytest.raises(ending):
            wxlens.run(study.experiment("B", reports=["markdown"]), output=out)
    if ending is KeyboardInterrupt:
        assert "\nB," in (out / "scores.csv").read_text()
    results = wxlens.load(out)
    assert {*results.table.forecast} == {*results.run.forecasts} == {"B"}
    assert "\nA," not in (out / "scores.csv").read_text()
    assert {path.name for path in out.iterdir() if path.is_file()} == {
        "mine.txt", "report.md", "results.nc", "run.json", "scores.csv"
    }  # fmt: skip


def test_a_full_disk_leaves_the_earlier_results(study, monkeypatch):
    study.rerun("A")
    before = {path: path.read_bytes() for path in (study.folder / "out").glob("[!.]*")}

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("xarray.Dataset.dump_to_store", full)
    with pytest.raises(wxlens.InputError, match="No space left"):
        study.rerun()
    assert {path: path.read_bytes() for path in (study.folder / "out").glob("[!.]*")} == before
