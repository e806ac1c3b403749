"""The sandbox's observing system."""

from pathlib import Path

import intake
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import wxlens
from synthetic import pick
from wxlens.data import InputError
from wxlens.data.observations import COLUMNS, observations_from_frame
from wxlens.data.options import Description
from wxlens_sandbox import fields, runs, spectral
from wxlens_sandbox.observing import SOUNDERS
from wxlens_sandbox.platforms import Satellite
from wxlens_sandbox.radiances import Channel
from wxlens_sandbox.sampling import TRUTH_TIMES, Episode

CATALOG = Path(__file__).parents[1] / "catalogs" / "sandbox.yaml"
PERIOD = {"start": "2023-12-28", "end": "2024-01-04"}
KIND = ["instrument", "variable", "pressure", "channel"]


def read(**parameters):
    return intake.from_yaml_file(str(CATALOG))(**PERIOD | parameters)["observations"].read()


@pytest.fixture(scope="module")
def table():
    return read()


@pytest.fixture(scope="module")
def exact():
    return read(noise=0)


def test_the_table_is_in_wxlens_own_form_and_loses_nothing_to_screening(table):
    assert tuple(table.columns) == tuple(COLUMNS)
    assert table.time.is_monotonic_increasing
    assert_allclose(np.sort(observations_from_frame(table, Description()).table.value), np.sort(table.value))
    assert table.groupby(KIND, dropna=False, observed=True).ngroups == 4 + 4 * 4 + 4 + 2


def test_some_reports_and_values_are_missing(table):
    complete = 8 * (4 * 120 * 4 + 2 * 30 * 16 + 960 * 6)
    assert len(table) / complete == pytest.approx(0.95 * 0.99, abs=0.01)
    sizes = table[table.instrument == "sonde"].groupby(["time", "station"], observed=True).size()
    assert len(sizes) < 16 * 30
    assert sizes.min() < sizes.max() == 16


def test_stations_crowd_the_north(table):
    sites = table[table.instrument == "surface"].groupby("station", observed=True).lat.first()
    assert (sites > 0).sum() > 3 * (sites < 0).sum() > 0


def test_the_truth_misses_the_reports_by_their_noise_alone():
    truth = {"source": "sandbox.observations", "parameters": PERIOD}
    results = wxlens.score("sandbox.truth", truth, variables=["t2m", "msl", "u10", "t700", "v250"], metrics=["rmse"])
    assert pick(results, "rmse") == pytest.approx([0.5, 50, 0.7, 0.4, 1], rel=0.1)
    assert results.run.simulated


def test_channels_have_their_noise(table, exact):
    noise = (table.value - exact.value).groupby([table.instrument, table.channel], observed=True)
    assert_allclose(noise.std(), [0.4, 0.25, 0.25, 0.25, 0.5, 0.5], rtol=0.04)
    assert_allclose(noise.mean(), 0, atol=0.02)


def test_reports_between_stored_times_are_true_to_their_time(exact):
    stored = runs.states(runs.World().truth()[np.datetime64("2024-01-02T00") == runs.TIMES])[0]
    morning = runs.TRUE_ATMOSPHERE.advance(stored, 6)[0]
    grid = wxlens.open_dataset("sandbox.truth").msl[0]
    reports = exact[exact.time == "2024-01-02 06:00"].query("variable == 'msl' and lon < 354")
    places = {name: ("report", reports[name].values) for name in ("lat", "lon")}
    then, before = (grid.copy(data=fields.sea_level_pressure(state)).interp(places) for state in (morning, stored))
    assert_allclose(reports.value, then, atol=0.5)
    assert np.abs(reports.value - before.values).max() > 100


def test_sampling_is_linear_between_steps_and_across_the_meridian():
    first = runs.states(runs.World().truth()[7:8])[0]
    third = runs.TRUE_ATMOSPHERE.advance(first, 3)[0]
    sixth = runs.TRUE_ATMOSPHERE.advance(third, 3)[0]
    expected = 2 / 3 * fields.temperature(third, 500) + fields.temperature(sixth, 500) / 3
    lat, lon = np.array([spectral.LATITUDES[24], 90]), np.array([360 - 360 / 128, 17])
    sampled = Episode(runs.World(), slice(6, 9)).sample([("t", 500)], TRUTH_TIMES[[7, 7]] + 4 * 3600, lat, lon)
    assert_allclose(sampled[:, 0], [expected[24, [0, -1]].mean(), expected[-1].mean()], atol=1e-3)


def test_the_orbit_is_polar_and_sun_synchronous_with_a_swath():
    spots = Satellite("any", 13.5, spot_seconds=5).spots(1_700_000_000, 1_700_086_400)
    # At 1,100 km from the track, sin(zenith) / 7201 = sin(9.89°) / 1434, the slant range in km.
    assert spots.zenith.max() == pytest.approx(59.6, abs=0.2)
    below = spots.zenith < 2
    assert np.abs(spots.lat[below]).max() == pytest.approx(180 - 98.7, abs=0.3)
    assert np.abs(spots.lat).max() > 89
    local_hour = (spots.time / 3600 + spots.lon / 15) % 12
    assert_allclose(local_hour[below & (np.abs(spots.lat) < 5)], 1.5, atol=0.1)


def test_brightness_by_hand():
    """Optical depths of 0.25 above 375 hPa and 0.64 above 600 hPa, doubled at 60°."""
    second_layer, dry = np.array([[0.0, 1, 0, 0]] * 2), np.zeros((2, 4))
    weights = Channel(0, dry_peak=750).brightness(second_layer, dry, np.zeros(2), np.array([0.0, 60]))
    assert_allclose(weights, [np.exp(-0.25) - np.exp(-0.64), np.exp(-0.5) - np.exp(-1.28)])
    # 1 g/kg over 1000 hPa is 10.197 kg/m².
    through = Channel(0, vapour=0.1).brightness(dry, dry + 1e-3, np.ones(2), np.zeros(2))
    assert_allclose(through, np.exp(-1.0197), rtol=1e-4)


def test_an_isothermal_scene_shows_its_temperature_in_every_channel():
    random = np.random.default_rng(0)
    kelvin, humidity, zenith = random.uniform(200, 300, 50), random.uniform(0, 0.01, (50, 4)), random.uniform(0, 60, 50)
    for channel in (channel for sounder in SOUNDERS for channel in sounder.channels):
        assert_allclose(channel.brightness(kelvin[:, None], humidity, kelvin, zenith), kelvin)


def test_higher_channels_and_slanted_views_see_colder_air(exact):
    tropics = exact.query("variable == 'bt' and -15 < lat < 15")
    means = tropics.groupby(["instrument", "channel", tropics.zenith > 40], observed=True).value.mean().unstack()
    assert (means[True] < means[False] - 0.5).all()
    for instrument in ("tsounder", "qsounder"):
        assert (np.diff(means.loc[instrument, False]) < -5).all()


def test_a_report_is_the_same_in_any_period(table):
    part = read(start="2024-01-01T09", end="2024-01-02T21")
    whole = table[table.time.between("2024-01-01 09:00", "2024-01-02 21:00")]
    pd.testing.assert_frame_equal(part, whole.reset_index(drop=True))


def test_the_period_is_cut_to_the_truth():
    assert read(start="2024-02-29", end="2030-01-01").time.max() == pd.Timestamp("2024-02-29 12:00")
    assert read(start="2000-01-01", end="2022-01-01").time.min() == pd.Timestamp("2022-01-01")


@pytest.mark.parametrize(
    ("biased", "rows"),
    [
        ("tsounder 2", "instrument == 'tsounder' and channel == 2"),
        ("europe-03", "station == 'europe-03' and variable in ('t', 't2m')"),
        ("asia-11 msl", "station == 'asia-11' and variable == 'msl'"),
    ],
)
def test_a_bias_changes_only_its_rows_from_its_date(table, biased, rows):
    expected = pd.Series(0.0, table.index)
    expected[table.query(rows).query("time >= '2024-01-02'").index] = -2
    assert expected.any()
    assert_allclose(read(biased=biased, bias=-2, bias_from="2024-01-02").value - table.value, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"biased": "tsounder 5"}, "'tsounder 1' to 'tsounder 4'"),
        ({"biased": "asia-11 z"}, "no 'asia-11 z'"),
        ({"start": "soon"}, "start must be a time"),
        ({"start": "2025-01-01", "end": "2025-02-01"}, "within 2022-01-01"),
        ({"start": "2024-01-05"}, "a later end"),
        ({"noise": -1}, "from 0 to 10"),
        ({"bias": float("nan")}, "must be a number"),
    ],
)
def test_bad_parameters_are_explained(parameters, message):
    with pytest.raises(InputError, match=message):
        wxlens.score("sandbox.truth", {"source": "sandbox.observations", "parameters": PERIOD | parameters})
