"""Models reach series metrics as daily means: at fixed leads, and in one long run that resumes."""

import tracemalloc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import wxlens
from climate.records import dates, noted, plus, uniform
from synthetic import pick
from wxlens.data import HOUR, Grid
from wxlens.engine import series_logbook
from wxlens.plugin import Model


class Killed(BaseException):
    pass


@dataclass
class Drifting:
    """Its state is the field and the number of steps taken."""

    model: "Drift"
    grid: Grid
    time_step: int
    inputs = ("t2m",)
    members = ("",)
    outputs: ClassVar = {"t2m": "K", "skt": "K"}

    def start(self, inputs, time):
        return inputs["t2m"], 0

    def advance(self, state):
        Drift.steps += 1
        if Drift.steps == Drift.killed_at:
            raise Killed
        return state[0] + (np.nan if state[1] + 1 == self.model.fails_at else self.model.rate + Drift.hidden), state[
            1
        ] + 1

    def output(self, state, variable):
        return state[0] + (variable == "skt")

    def snapshot(self, state):
        return {"values": state[0], "steps": np.array(state[1])} if self.model.saves else None

    def resume(self, arrays, time):
        return arrays["values"], int(arrays["steps"])


class Drift(Model):
    """Warms by the same at every step."""

    name = "drift"
    steps: ClassVar[int] = 0
    killed_at: ClassVar[int] = -1
    hidden: ClassVar[float] = 0

    rate: float = 0.01
    hours: int = 6
    fails_at: int = -1
    saves: bool = True

    def build(self, request):
        return Drifting(self, request.initial("t2m").grid, self.hours * HOUR)


@pytest.fixture(autouse=True)
def _fresh(monkeypatch):
    for name in ("steps", "killed_at", "hidden"):
        monkeypatch.setattr(Drift, name, getattr(Drift, name))
    monkeypatch.setattr(series_logbook, "_WORK_PER_SAVE", 0)
    monkeypatch.setenv("WXLENS_THREADS", "1")


def steady(last="2000-12-31", every="6h", shape=(2, 3)):
    field = uniform(dates("2000-01-01", f"{last} 18:00", every), 280.0, shape)
    return field.to_dataset().assign(skt=field)


def test_each_start_is_run_once_for_all_leads_and_variables():
    options = {"leads": ["1d", "3d"], "inits": {"end": "2000-01-10"}, "metrics": ["climate_bias"]}
    results = wxlens.score(Drift(rate=1), steady(), **options)
    np.testing.assert_allclose(pick(results, "climate_bias", part="bias"), [5.5, 13.5, 6.5, 14.5])
    assert Drift.steps == 10 * 15


def test_a_free_run_starts_from_a_file_of_monthly_starts():
    truth = steady().t2m
    states = truth.sel(time=dates("2000-01-01", "2000-12-01", "MS"))

    def bias(states, start):
        model = {"model": Drift(rate=1), "initial": states, "free_run": [start, "2000-02-03"]}
        return pick(wxlens.score(model, truth, metrics=["climate_bias"]), "climate_bias", part="bias")

    assert bias(states, "2000-02-01") == pytest.approx(np.arange(12).mean())
    with pytest.raises(wxlens.InputError, match="needs its inputs at the start"):
        bias(states, "2000-02-02")
    with pytest.raises(wxlens.InputError, match="monthly means"):
        bias(states.assign_attrs(cell_methods="time: mean"), "2000-02-01")


def test_a_daily_step_meets_the_truth_at_its_hour():
    truth = steady().t2m
    truth = plus(truth, 5 * (truth.time.dt.hour == 12))
    results = wxlens.score(Drift(rate=1, hours=24), truth, leads=["2d"], metrics=["climate_bias"], season="JF")
    assert pick(results, "climate_bias", part="bias") == 2


def test_a_model_is_sampled_through_the_day_even_from_daily_data():
    results = wxlens.score(Drift(rate=1), steady(every="D").t2m, leads=["1d"], metrics=["climate_bias"], season="JF")
    assert pick(results, "climate_bias", part="bias") == pytest.approx(5.5)


def test_a_failed_rollout_takes_no_day_from_the_others():
    forecasts = {"sound": Drift(), "failing": Drift(fails_at=9)}
    results = wxlens.score(forecasts, steady("2000-01-20").t2m, leads=["1d", "2d"], metrics=["climate_bias"])
    assert list(pick(results, "climate_bias", "coverage", part="bias")) == [1, 1, 1, 0]
    assert np.isnan(pick(results, "climate_bias", part="bias", forecast="failing", lead_hours=48))
    assert "stopped being finite in 18 starts, first at 54h" in results.run.forecasts["failing"].failures[0].message


@pytest.fixture
def free_run(tmp_path):
    steady().to_netcdf(tmp_path / "truth.nc")

    def run(output="out", **options):
        Drift.steps = 0
        forecast = {"model": Drift(**options), "free_run": ["2000-01-01", "2000-12-31"]}
        metrics = [{name: {"period": ["2000-03-01", "2000-12-31"]}} for name in ("climate_bias", "tail_bias")]
        folder = output and tmp_path / output
        return wxlens.score(forecast, tmp_path / "truth.nc", metrics=metrics, reports="none", output=folder)

    return run


def test_a_free_run_by_hand(free_run, tmp_path):
    results = free_run(None)
    mean_step = np.arange(60 * 4, 366 * 4).mean()
    np.testing.assert_allclose(
        pick(results, "climate_bias", part="bias"), 0.01 * mean_step + np.array([0, 1]), rtol=1e-5
    )
    assert Drift.steps == 366 * 4 - 1
    assert results.table.lead_hours.isna().all()
    assert [path.name for path in tmp_path.iterdir()] == ["truth.nc"]


@pytest.mark.parametrize("killed_at", [150, 1000])
def test_a_free_run_resumes_to_the_same_result(free_run, killed_at):
    expected = free_run(None).table
    Drift.killed_at = killed_at
    with pytest.raises(Killed):
        free_run()
    Drift.killed_at = -1
    resumed = free_run()
    assert resumed.table.equals(expected)
    assert Drift.steps < 366 * 4 - killed_at + 30 * 4 + 2
    assert noted(resumed, "is taken from")
    assert free_run().table.equals(expected)
    assert Drift.steps == 1


def test_a_model_without_snapshots_starts_again(free_run):
    Drift.killed_at = 1000
    with pytest.raises(Killed):
        free_run(saves=False)
    Drift.killed_at = -1
    assert free_run(saves=False).table.equals(free_run(None).table)


def test_what_is_kept_is_never_stale(free_run, tmp_path):
    free_run()
    assert free_run(rate=0.02).table.equals(free_run(None, rate=0.02).table)
    # As when the file of statistics beside a checkpoint is replaced.
    Drift.hidden = 0.02
    expected = free_run(None).table
    assert free_run().table.equals(expected)
    for pattern in ("0.f32", "state.npz"):
        for path in (tmp_path / "out").rglob(pattern):
            path.write_bytes(path.read_bytes()[:100])
        assert free_run().table.equals(expected)


def test_a_free_run_that_fails_is_scored_up_to_there(free_run):
    results = free_run(fails_at=4 * 91)
    assert pick(results, "climate_bias", "coverage", part="bias", variable="t2m") == pytest.approx(31 / 306)
    assert Drift.steps < 4 * 122


def test_memory_does_not_grow_with_the_years_before_those_evaluated():
    truth = steady("2007-12-31", "D", (20, 40)).t2m

    def peak(year):
        forecast = {"model": Drift(rate=0, hours=24), "free_run": [f"{year}-01-01", "2007-12-31"]}
        tracemalloc.start()
        wxlens.score(forecast, truth, metrics=[{"climate_bias": {"period": ["2007-01-01", "2007-12-31"]}}])
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(2007)
    assert peak(2000)[0] < 1.2 * peak(2007)[0]
