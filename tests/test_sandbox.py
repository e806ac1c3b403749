import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import intake
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from wxlens_sandbox import dynamics, fields, runs, spectral
from wxlens_sandbox.dynamics import Atmosphere
from wxlens_sandbox.spectral import single, to_grid, to_spectrum

CATALOG = Path(__file__).parents[1] / "catalogs" / "sandbox.yaml"
RADIUS, OMEGA, GRAVITY = 6.371e6, 7.292e-5, 9.80665
LAT, LON = np.meshgrid(np.radians(spectral.LATITUDES), np.radians(spectral.LONGITUDES), indexing="ij")
FLAT_PLANET = dynamics.planetary_vorticity(np.zeros(spectral.GRID_SHAPE, np.float32))


def open_entry(name, **parameters):
    return intake.from_yaml_file(str(CATALOG))(**parameters)[name].read()


def degree_5_order_4(lon=LON):
    return np.cos(LAT) ** 4 * np.sin(LAT) * np.cos(4 * lon)


def barotropic_state(streamfunction, log_humidity=0 * LAT):
    return to_spectrum(single([streamfunction] * 3 + [log_humidity]))


def area_mean(field):
    return float(field.weighted(np.cos(np.radians(field.lat))).mean())


@pytest.fixture(scope="module")
def truth():
    return open_entry("truth")


@pytest.fixture(scope="module")
def ensemble():
    return open_entry("ensemble")


@pytest.fixture(scope="module")
def weather():
    return Atmosphere().advance(dynamics.initial_state(np.random.default_rng(1)), 60 * 24)[0]


def test_transforms_round_trip():
    spectrum = single(np.random.default_rng(0).standard_normal((2, 3, 43, 22)) * spectral.RETAINED)
    assert spectral.RETAINED.sum() == 22**2
    assert_allclose(to_spectrum(to_grid(spectrum)), spectrum, atol=1e-5)


def test_squares_of_a_spectrum_add_up_to_the_mean_square():
    assert (to_spectrum(single(np.sin(LAT))) ** 2).sum() == pytest.approx(1 / 3)


def test_derivatives_of_a_harmonic():
    spectrum = to_spectrum(single(degree_5_order_4()))
    sine = np.sin(LAT)
    assert_allclose(to_grid(spectral.LAPLACIAN * spectrum), -30 * degree_5_order_4(), atol=2e-4)
    by_longitude = -4 * np.cos(LAT) ** 4 * sine * np.sin(4 * LON)
    assert_allclose(spectral.longitude_derivative(spectrum), by_longitude, atol=1e-5)
    by_sine = (1 - sine**2) * (1 - 5 * sine**2) * np.cos(4 * LON)
    assert_allclose(spectral.sine_derivative(spectrum), by_sine, atol=5e-5)


def test_rossby_haurwitz_wave_moves_at_its_analytic_speed():
    spin = 4e-6
    speed = spin - 2 * (OMEGA + spin) / (5 * 6)

    def wave(seconds):
        return RADIUS**2 * spin * (degree_5_order_4(LON - speed * seconds) - np.sin(LAT))

    state = barotropic_state(wave(0))
    for _ in range(16):
        state = dynamics.advect(state, FLAT_PLANET)
    assert_allclose(to_grid(state[1]), wave(2 * 86400), atol=1e-4 * RADIUS**2 * spin)


def test_solid_rotation_carries_humidity_east():
    spin = 4e-6
    state = barotropic_state(-(RADIUS**2) * spin * np.sin(LAT), degree_5_order_4())
    for _ in range(8):
        state = dynamics.advect(state, FLAT_PLANET)
    assert_allclose(to_grid(state[fields.HUMIDITY]), degree_5_order_4(LON - spin * 86400), atol=1e-4)


def test_unforced_flow_conserves_energy_and_enstrophy(weather):
    def invariants(state):
        vorticity = dynamics.potential_vorticity(state[:3]).astype(float)
        return [-(state[:3] * vorticity).sum(), ((vorticity + FLAT_PLANET) ** 2).sum()]

    state = weather
    for _ in range(16):
        state = dynamics.advect(state, FLAT_PLANET)
    assert np.abs(fields.northward_wind(state - weather, 500)).max() > 10
    assert_allclose(invariants(state), invariants(weather), rtol=1e-3)


def test_solid_rotation_has_its_analytic_wind_and_geopotential():
    state = barotropic_state(-RADIUS * 20 * np.sin(LAT))
    assert_allclose(fields.eastward_wind(state, 700), 20 * np.cos(LAT), atol=1e-3)
    anomaly = fields.geopotential(state, 700) - fields.geopotential(0 * state, 700)
    assert_allclose(anomaly, RADIUS * OMEGA * 20 * (1 / 3 - np.sin(LAT) ** 2), atol=0.1)


def test_northward_wind_is_the_eastward_gradient_of_the_streamfunction():
    state = barotropic_state(RADIUS * 10 * np.cos(LAT) * np.sin(LON))
    assert_allclose(fields.northward_wind(state, 500), 10 * np.cos(LON), atol=1e-3)


def test_thickness_is_hydrostatic(weather):
    thickness = fields.geopotential(weather, 700) - fields.geopotential(weather, 850)
    layer_mean = (fields.temperature(weather, 700) + fields.temperature(weather, 850)) / 2
    assert_allclose(thickness, 287.05 * layer_mean * np.log(850 / 700), rtol=1e-4)


def test_small_errors_grow(weather):
    pair = np.stack([weather, weather * np.float32(1.0001)])
    before = np.diff(fields.northward_wind(pair, 500), axis=0).std()
    pair, _ = Atmosphere().advance(pair, 40 * 24)
    assert np.diff(fields.northward_wind(pair, 500), axis=0).std() > 100 * before


def test_the_seed_decides_the_weather():
    first, again, other = (
        Atmosphere().advance(dynamics.initial_state(np.random.default_rng(seed)), 48)[0] for seed in (3, 3, 4)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_batch_steps_like_its_members(weather):
    alone, _ = Atmosphere().advance(weather, 24)
    together, _ = Atmosphere().advance(np.stack([weather / 2, weather, weather / 3]), 24)
    assert_allclose(fields.eastward_wind(together[1], 500), fields.eastward_wind(alone, 500), atol=1e-3)


def test_only_whole_steps_can_be_taken(weather):
    with pytest.raises(ValueError, match="steps of 3 h"):
        Atmosphere().advance(weather, 4)


@pytest.mark.parametrize(
    ("name", "cases", "accumulation"),
    [
        ("truth", {"time": 2 * (365 + 365 + 31 + 29)}, "12h"),
        ("ensemble", {"init_time": 24, "lead_time": 11, "member": 31}, "24h"),
        ("climatology", {}, "12h"),
    ],
)
def test_entries_open_in_canonical_form_without_simulating(name, cases, accumulation, tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path))
    dataset = open_entry(name)
    assert list(dataset.z.sizes.items()) == [*cases.items(), ("level", 4), ("lat", 32), ("lon", 64)]
    assert dataset.tp.dims == (*cases, "lat", "lon")
    assert dataset.tp.attrs["accumulation"] == accumulation
    assert dataset.indexes["lat"].is_monotonic_increasing
    assert all(field.dtype == np.float32 and field.attrs["units"] for field in dataset.values())
    assert dataset.attrs["simulated"] == "true"
    assert intake.from_yaml_file(str(CATALOG))[name].metadata["wxlens"] == {"simulated": True}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("parameters", [{"seed": -1}, {"perturbation": 10}])
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        open_entry("ensemble", **parameters)


@pytest.mark.parametrize(
    ("name", "level", "low", "high"),
    [
        ("z", 500, 4700 * GRAVITY, 6100 * GRAVITY),
        ("t", 850, 235, 305),
        ("t", 250, 185, 250),
        ("u", 250, -50, 100),
        ("q", 850, 1e-5, 0.02),
        ("t2m", None, 215, 320),
        ("msl", None, 930e2, 1070e2),
        ("v10", None, -40, 40),
        ("tp", None, 0, 100),
    ],
)
def test_values_are_earthlike(truth, name, level, low, high):
    field = (truth[name].sel(level=level) if level else truth[name])[::5].values
    # The weather is chaotic, so its very extremes differ between processors.
    least, most = np.quantile(field, [1e-4, 1 - 1e-4])
    assert low <= least < most <= high
    assert name not in ("q", "tp") or field.min() >= 0


def test_most_places_are_dry(truth):
    assert 0.5 < (truth.tp[:100] == 0).mean() < 0.9


def test_surface_wind_turns_towards_low_pressure(truth):
    trades = truth[["u10", "v10"]].isel(time=slice(200)).mean(["time", "lon"])
    north, south = (trades.sel(lat=lat, method="nearest") for lat in (15, -15))
    assert north.u10 < north.v10 < 0
    assert south.u10 < 0 < south.v10


def test_two_rain_totals_make_a_perfect_forecast_of_the_day(truth):
    start = runs.states(runs.World().truth()[100:101])[0]
    perfect = runs.record(runs.TRUE_ATMOSPHERE, start, 2, 24)["rain"][1]
    assert_allclose(truth.tp[101] + truth.tp[102], perfect, atol=1e-3)


def test_climatology_is_the_mean_of_the_history(truth):
    expected = truth.q.sel(level=700, time=slice("2022", "2023")).astype(float).mean("time")
    assert_allclose(open_entry("climatology").q.sel(level=700), expected, rtol=1e-6)


def test_ensemble_is_consistent_and_loses_skill(truth, ensemble):
    assert ensemble.init_time[-1] + ensemble.lead_time[-1] < truth.time[-1]
    forecast = ensemble.z.sel(level=500).isel(init_time=[0, 12, 23], lead_time=[0, 10]).astype(float)
    observed = truth.z.sel(level=500, time=forecast.init_time + forecast.lead_time)
    climate = area_mean(truth.z.sel(level=500).var("time"))
    squared_error, variance = (forecast.mean("member") - observed) ** 2, forecast.var("member", ddof=1)
    first, last = (area_mean(squared_error.isel(lead_time=lead)) for lead in (0, 1))
    assert first < 0.04 * climate
    assert 0.3 * climate < last < climate
    for lead, error in enumerate([first, last]):
        assert np.sqrt(area_mean(variance.isel(lead_time=lead)) / error) == pytest.approx(1, abs=0.25)


def test_rain_is_missing_only_at_lead_0(ensemble):
    assert ensemble.tp[0, 0].isnull().all()
    assert (ensemble.tp[0, 1:] >= 0).all()


def test_perturbation_scales_the_members_about_an_unchanged_control(ensemble):
    full, half = (data.u.sel(level=500)[0, 0].values for data in (ensemble, open_entry("ensemble", perturbation=0.5)))
    assert_array_equal(half[0], full[0])
    assert_allclose(half - half[0], (full - full[0]) / 2, atol=1e-3)


@pytest.mark.parametrize(
    "selection",
    [
        {"init_time": 0, "lead_time": 1, "member": 2, "level": 0, "lat": 3, "lon": 4},
        {"lead_time": [2, 0, 2], "member": slice(None, None, -2), "level": [3, 1], "lon": [63, 0]},
        {"init_time": slice(0), "level": -1},
        {"lat": xr.DataArray([1, 5], dims="station"), "lon": xr.DataArray([7, 2], dims="station")},
    ],
)
def test_lazy_selection_equals_selection_in_memory(ensemble, selection):
    lazy = ensemble.t.isel(init_time=[0, 12], lead_time=slice(3), member=slice(5))
    xr.testing.assert_allclose(lazy.isel(selection).compute(), lazy.compute().isel(selection), rtol=1e-6)


def test_threads_share_one_simulation(ensemble, monkeypatch, tmp_path):
    truth = runs.World().truth()
    # Another test may have left this forecast in the cache that they share.
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path))
    monkeypatch.setattr(runs.World, "truth", lambda world: truth)
    stepped, record = [], runs.record

    def counting(atmosphere, state, *rest):
        stepped.append(len(state))
        return record(atmosphere, state, *rest)

    monkeypatch.setattr(runs, "record", counting)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: ensemble.msl[5, 3].values, range(4)))
    assert sum(stepped) == 31
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_lazy_dataset_can_be_sent_to_a_worker(ensemble):
    message = pickle.dumps(ensemble)
    assert len(message) < 100_000
    assert_array_equal(pickle.loads(message).t2m[0, 1], ensemble.t2m[0, 1])
