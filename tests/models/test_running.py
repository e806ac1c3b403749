import numpy as np
import pytest
import xarray as xr

import wxlens
from synthetic import HOUR, START, area_mean, pick
from toy_models import Extrapolating, Extrapolation, gain_file


@pytest.fixture
def model(tmp_path):
    return Extrapolation(checkpoint=gain_file(tmp_path / "half.pt", 0.5))


def by_hand(analyses, steps, start=1, gain=0.5):
    """t2m at the start and after each step."""
    states = list(analyses.t2m.values[start - 1 : start + 1].astype(float))
    for _ in range(steps):
        states.append(states[-1] + gain * (states[-1] - states[-2]) + 1)
    return np.array(states[1:])


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_forecast_is_read_back_by_xarray_and_wxlens(model, analyses, tmp_path, name):
    wxlens.forecast(model, analyses, [START, START + 12 * HOUR], "18h", output=tmp_path / name)
    expected = by_hand(analyses, 3, start=3)
    with xr.open_dataset(tmp_path / name) as plain:
        for stored in (plain, wxlens.open_dataset(tmp_path / name)):
            assert stored.t2m.dims == ("init_time", "lead_time", "lat", "lon")
            own = stored.sel(init_time=START + 12 * HOUR)
            np.testing.assert_allclose(own.t2m.sel(lead_time=6 * HOUR * np.arange(4)), expected, rtol=1e-6)
            np.testing.assert_allclose(own.tp.sel(lead_time=18 * HOUR), expected[2] / 100, rtol=1e-6)
    assert {path.name for path in tmp_path.iterdir()} == {"half.pt", name}


def test_rain_adds_up_over_the_steps_that_are_not_scored(model, analyses):
    results = wxlens.score(model, analyses, variables=["tp24h", "t2m"], inits=START, leads=["6h", "30h"])
    rain = analyses.tp[3:7].sum("time")
    error = by_hand(analyses, 5)[1:5].sum(axis=0) / 100 - rain
    assert pick(results, "bias", variable="tp24h") == pytest.approx(float(area_mean(error)), rel=1e-5)
    assert pick(results, "bias", "lead_hours", variable="tp24h") == 30


def test_storing_in_an_experiment_takes_each_step_once(model, analyses, tmp_path, monkeypatch):
    steps, forward = [], Extrapolating.forward
    monkeypatch.setattr(Extrapolating, "forward", lambda *given: steps.append(1) or forward(*given))
    last = analyses.time.values[-2]
    spec = {"model": model, "store": tmp_path / "kept.zarr"}
    results = wxlens.score({"M": spec}, analyses, variables="t2m", inits=[START, last], leads={"to": "18h"})
    assert len(steps) == 6
    assert pick(results, "rmse", "cases").tolist() == [2, 2, 1, 1]
    kept = wxlens.open_dataset(tmp_path / "kept.zarr")
    np.testing.assert_allclose(kept.t2m[1], by_hand(analyses, 3, start=22), rtol=1e-6)
    again = wxlens.score({"M": tmp_path / "kept.zarr"}, analyses, variables="t2m")
    np.testing.assert_allclose(again.table.value, results.table.value, atol=1e-5)


def test_a_blow_up_is_the_models_failure_and_costs_the_others_nothing(analyses, tmp_path):
    wild = Extrapolation(checkpoint=gain_file(tmp_path / "wild.pt", 1e25))
    forecasts = {"wild": {"model": wild}, "persistence": "persistence"}
    results = wxlens.score(forecasts, analyses, variables="t2m", inits=START, leads=["6h", "12h"], metrics="bias")
    assert np.isnan(pick(results, "bias", forecast="wild", lead_hours=12))
    assert pick(results, "bias", "cases", forecast="persistence").tolist() == [1, 1]
    assert "stopped being finite" in results.run.forecasts["wild"].failures[0].message
    with pytest.warns(RuntimeWarning, match="stopped being finite at 12h"):
        stored = wxlens.forecast(wild, analyses, START, "18h")
    assert stored.t2m.isnull().all(("lat", "lon")).values.tolist() == [[False, False, True, True]]


def test_training_years_mark_the_scores_in_them(model, analyses):
    earlier = analyses.assign_coords(time=analyses.time - 12 * HOUR)
    results = wxlens.score(model, earlier, variables="t2m", inits=START - 12 * HOUR, leads=["6h", "12h"])
    (marks,) = results.run.forecasts["extrapolation"].in_training
    assert (marks.lead_hours, marks.share) == ([6], 0.5)


def test_what_a_model_lacks_is_named(model, analyses):
    with pytest.raises(wxlens.InputError, match=r"lacks t2m .*lacks orog"):
        wxlens.forecast(model, analyses[["tp"]], START, "6h")
    with pytest.raises(wxlens.InputError, match="6h before the start"):
        wxlens.forecast(model, analyses, START - 6 * HOUR, "6h")
    with pytest.raises(wxlens.InputError, match="only on part"):
        wxlens.forecast(model, analyses.isel(lon=slice(3)), START, "6h")
    with pytest.raises(wxlens.InputError, match="has no weights"):
        wxlens.forecast(Extrapolation(), analyses, START, "6h")
    ground = analyses[["orog"]]
    assert wxlens.forecast(model, analyses[["t2m"]], START, "6h", statics=ground).t2m.notnull().all()


def test_only_its_own_forecasts_are_replaced(cli, analyses, tmp_path):
    analyses.to_netcdf(tmp_path / "analyses.nc")
    words = ("forecast", "persistence", "--initial", "analyses.nc", "--init", "2024-01-01", "-v", "t2m", "--lead")
    assert "will not be replaced" in " ".join(cli(*words, "1d", "-o", "analyses.nc", status=2).split())
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "analyses.nc"), analyses)
    for name in ("p.nc", "p.zarr"):
        cli(*words, "1d", "-o", name)
        cli(*words, "2d", "--every", "24h", "--set", "perturbation=noise", "--set", "members=3", "-o", name)
        assert dict(wxlens.open_dataset(name).sizes) == {
            "init_time": 1,
            "lead_time": 3,
            "member": 3,
            "lat": 4,
            "lon": 8,
        }


def test_starts_are_counted_from_one_day_for_all_forecasts(analyses):
    whole = wxlens.forecast("persistence", analyses[["t2m"]], {"start": START, "every": "24h"}, "6h")
    late = whole.isel(init_time=slice(1, None))
    results = wxlens.score({"whole": whole, "late": late}, analyses, inits={"every": "48h"}, metrics="rmse")
    assert set(results.table.cases) == {3}


@pytest.mark.parametrize(
    ("init", "lead", "options", "message"),
    [
        (START, "3h", {}, "Steps of 6h do not reach the lead 3h"),
        (START, "10h", {}, "Steps of 6h do not reach the lead 10h"),
        (START, "18h", {"every": "12h"}, "multiple of 12h"),
        ([START, "2030-01-01"], "6h", {}, "lacks the initial states of 2030-01-01"),
        ([START - 6 * HOUR, START], "6h", {}, "lacks the initial states of 2023-12-31T18"),
        (START, "6h", {"store": "other.nc"}, "`store` belongs in an experiment"),
    ],
)
def test_a_forecast_is_what_was_asked_for_or_an_error(model, analyses, init, lead, options, message):
    with pytest.raises(wxlens.InputError, match=message):
        wxlens.forecast(model, analyses, init, lead, **options)


def test_a_forecast_is_written_on_the_grid_asked_for(model, analyses):
    coarse = wxlens.forecast(model, analyses, START, "6h", grid=90).t2m[0, 1]
    assert coarse.lat.values.tolist() == [-90, 0, 90]
    # The middle row spans the two middle rows of the model, and each cell one column and two halves.
    rows = by_hand(analyses, 1)[1, 1:3].mean(axis=0)
    np.testing.assert_allclose(coarse[1], (rows / 2 + (np.roll(rows, 1) + np.roll(rows, -1)) / 4)[::2], rtol=1e-6)


def test_a_source_of_the_run_is_not_replaced(analyses, tmp_path):
    for path in (tmp_path / "p.nc", tmp_path / "p.zarr"):
        wxlens.forecast("persistence", analyses[["t2m"]], START, "12h", output=path)
        with pytest.raises(wxlens.InputError, match="is read by this run"):
            wxlens.forecast("persistence", path, START, "6h", output=path)
        assert wxlens.open_dataset(path).sizes["lead_time"] == 3


def test_a_network_does_not_start_from_the_mean_of_the_day_ahead(model, analyses):
    daily = analyses[["t2m"]].isel(time=slice(1, None, 4))
    daily.t2m.attrs = {"units": "K", "cell_methods": "time: mean"}
    with pytest.raises(wxlens.InputError, match="means of t2m over a day, but extrapolation steps by 6h"):
        wxlens.forecast(model, daily, START + 24 * HOUR, "1d", every="1d", statics=analyses)


def test_members_limits_a_model_that_brings_its_own(analyses):
    states = xr.concat([analyses[["t2m"]] + number for number in range(4)], "member").assign_coords(member=range(4))
    states.t2m.attrs = {"units": "K"}
    two = wxlens.forecast("persistence", states, START, "6h", members=2)
    np.testing.assert_array_equal(two.t2m[0, 1], states.t2m[:2, 1])
    with pytest.raises(wxlens.InputError, match="has 4 members, so `members: 5` cannot be met"):
        wxlens.forecast("persistence", states, START, "6h", members=5)


@pytest.mark.parametrize("name", ["persistence", "climatology"])
@pytest.mark.parametrize("every", ["6h", "12h"])
def test_a_baselines_rain_keeps_its_interval_whatever_the_leads(analyses, name, every):
    analyses["tp"] = analyses.tp.copy(data=np.full(analyses.tp.shape, 1.5, "f4"))
    rain = wxlens.forecast(name, analyses, START + 72 * HOUR, "1d", every=every, variables="tp").tp
    assert rain.attrs["accumulation"] == "6h"
    np.testing.assert_allclose(rain[0, -1], 1.5)


def test_gradients_name_the_starts_that_they_lack_and_refuse_a_truth_of_means(model, analyses):
    experiment = {"forecasts": {"M": {"model": model, "initial": analyses}}, "metrics": [{"fsoi": {"variable": "t2m"}}]}
    results = wxlens.run(experiment | {"inits": [START + 24 * HOUR, "2030-01-01"]})
    assert "no gradients at 2030-01-01" in results.run.model_dump_json()
    daily = analyses[["t2m"]].isel(time=slice(1, None, 4))
    daily.t2m.attrs = {"units": "K", "cell_methods": "time: mean"}
    with pytest.raises(wxlens.InputError, match="means of t2m over a day"):
        wxlens.run(experiment | {"inits": START + 24 * HOUR, "truth": daily})
