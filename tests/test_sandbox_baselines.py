"""The fitted baselines, on red noise whose best forecast is known."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import wxlens
from synthetic import pick, truth
from wxlens.data import InputError
from wxlens_baselines.years import years_learned

LATE = {"inits": {"start": "2024-01-01", "every": "3d"}, "leads": ["1d", "3d"]}
POINTS = [{"name": name, "lat": [-1, 1], "lon": [lon - 1, lon + 1]} for name, lon in (("slow", 90), ("fast", 270))]


def red_noise(memory, seed):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(seed).standard_normal((6000, 2)), 0)


@pytest.fixture(scope="module")
def weather():
    """From April 2010 to September 2026, with variance 1. Daily correlations are 0.9 in the east, 0.5 in the west."""
    return truth(280 + np.hstack([red_noise(0.9, 0), red_noise(0.5, 1)])[:, None], first=-24 * 5000)


def test_damped_persistence_finds_each_points_memory(weather):
    results = wxlens.score({"model": "damped_persistence", "members": 50}, weather, regions=POINTS, **LATE)
    for region, memory in (("slow", 0.9), ("fast", 0.5)):
        expected = np.sqrt(1 - memory ** (2 * np.array([1, 3])))
        assert pick(results, "rmse", region=region) == pytest.approx(expected, rel=0.1)
        assert pick(results, "spread", region=region) == pytest.approx(expected, rel=0.04)


def test_damped_persistence_is_as_noisy_as_the_season(weather):
    stormy = 280 + (weather - 280) * (1 + 2 * weather.time.dt.month.isin([11, 12, 1, 2, 3]))
    stormy.t2m.attrs = weather.t2m.attrs
    options = {"inits": ["2024-01-15", "2024-07-15"], "leads": "1d", "group_by": "start", "metrics": ["spread"]}
    winter, summer = pick(wxlens.score({"model": "damped_persistence", "members": 400}, stormy, **options), "spread")
    assert winter / summer == pytest.approx(3, rel=0.15)


def test_damped_persistence_bears_constant_and_missing_points(weather):
    odd = weather.copy(deep=True)
    odd.t2m[..., 1], odd.t2m[..., 3] = 285, np.nan
    results = wxlens.score({"model": "damped_persistence", "members": 3}, odd, regions=[POINTS[0], "global"], **LATE)
    assert_allclose(pick(results, "rmse", region="slow"), 0, atol=1e-4)
    assert np.isfinite(pick(results, "rmse", region="global")).all()


@pytest.mark.parametrize("model", ["lim", "damped_persistence"])
def test_without_a_control_the_members_are_the_other_ones(weather, model):
    def mean_error(**options):
        spec = {"model": model, **options}
        return pick(wxlens.score(spec, weather, inits="2024-01-01", leads="2d", metrics=["bias"]), "bias")

    control, first = mean_error(members=1), mean_error(members=1, control=False)
    assert abs(control - first) > 0.01
    assert (control + first) / 2 == pytest.approx(mean_error(members=2), abs=1e-4)


@pytest.mark.parametrize(
    ("spec", "years"),
    [
        ({"model": "lim"}, [(2010, 2023)]),
        ({"model": "damped_persistence", "period": ["2015-03-01", "2024-12-31"]}, [(2015, 2024)]),
        (
            {"model": "climatology", "source": {"source": "truth", "period": ["2012-01-01", "2019-12-31"]}},
            [(2012, 2019)],
        ),
        ({"model": "persistence"}, []),
    ],
)
def test_models_state_their_training_years(weather, spec, years):
    results = wxlens.score({"it": spec}, weather, inits="2024-06-01", leads="1d", metrics=["bias"])
    assert results.run.forecasts["it"].training_years == years


def test_training_years_skip_gaps():
    times = np.array(["1969-12-31", "1970-06-01", "1975-01-01"], "datetime64[s]").astype(int)
    assert years_learned(times, 10**9) == ((1969, 1970), (1975, 1975))
    assert years_learned(times[2:], times[2] + 1) == ()


def test_too_short_a_history_is_refused(weather):
    with pytest.raises(InputError, match="damped_persistence needs at least 10 pairs"):
        wxlens.score({"model": "damped_persistence", "period": ["2020-01-01", "2020-01-05"]}, weather, **LATE)


def test_a_named_history_does_not_give_away_the_future(weather):
    other = weather.where(weather.time < np.datetime64("2024-01-01"), weather + 30)
    other.t2m.attrs = weather.t2m.attrs
    own, named = (
        wxlens.forecast("damped_persistence", weather, "2024-01-01", "2d", every="1d", members=1, **history)
        for history in ({}, {"history": other})
    )
    assert_allclose(named.t2m, own.t2m)


def test_members_take_an_ensembles_initial_states_in_turn(weather):
    states = xr.concat([weather, weather + 1], "member").assign_coords(member=[0, 1])
    states.t2m.attrs = weather.t2m.attrs
    run = wxlens.forecast("damped_persistence", states, "2024-01-01", "1d", every="1d", members=3, history=weather)
    assert_allclose(run.t2m[0, 0], states.t2m.sel(time="2024-01-01", member=[0, 1, 0]), atol=1e-3)


@pytest.mark.parametrize("model", ["damped_persistence", "lim"])
def test_rain_over_a_named_interval_is_never_negative(model):
    rain = truth(np.random.default_rng(0).gamma(0.3, 2, (400, 3, 4)), "tp", "mm", every=12, accumulation="12h")
    forecast = wxlens.forecast(model, rain, "2024-07-01", "2d", every="1d", variables="tp24h")
    assert forecast.tp24h.min() == 0


@pytest.mark.parametrize("model", ["damped_persistence", "lim"])
def test_a_point_without_a_history_is_no_failure(weather, model):
    new = weather.where((weather.lon < 180) | (weather.time >= np.datetime64("2024-01-01")))
    results = wxlens.score({"M": {"model": model, "members": 1}}, new, regions=POINTS[:1], metrics="rmse", **LATE)
    assert pick(results, "rmse", lead_hours=24) == pytest.approx(np.sqrt(1 - 0.9**2), rel=0.1)


def test_a_climatology_with_gaps_in_one_season_is_no_failure():
    times = xr.date_range("2022-01-01", "2024-03-01")
    values = np.full((len(times), 3, 4), 280.0)
    values[times.month == 2, 0] = np.nan
    ice = truth(values).assign_coords(time=times)
    results = wxlens.score("climatology", ice, inits="2024-01-01", leads=["1d", "40d"], metrics="rmse")
    assert pick(results, "rmse").tolist() == [0, 0]


def test_a_stored_climatology_is_missing_at_the_times_that_it_lacks(tmp_path):
    twice_daily = truth(np.tile([280.0, 290], 40)[:, None, None] + np.zeros((3, 4)), every=12, first=0)
    model = {"model": "climatology", "store": tmp_path / "kept.nc"}
    results = wxlens.score({"M": model}, twice_daily, inits="2024-02-09", leads={"to": "1d"}, metrics="rmse")
    assert pick(results, "rmse").tolist() == [0, 0]
    assert_allclose(xr.load_dataset(tmp_path / "kept.nc").t2m[0, :, 0, 0], [280, np.nan, 290, np.nan, np.nan])
