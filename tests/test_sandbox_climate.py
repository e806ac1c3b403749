"""The warming sandbox and its demo, with 8 K in six years in place of 3 K in 46."""

from pathlib import Path

import intake
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import wxlens
from synthetic import pick
from wxlens.data import InputError
from wxlens_sandbox import decades, fields, spectral

ROOT = Path(__file__).parents[1]
SMALL = {"first_year": 2020, "warming": 8}
PER_YEAR = 8 / 6
SMALLER = {
    "truth: sandbox.decades": f"truth: {{source: sandbox.decades, parameters: {SMALL}}}",
    "[1980-01-01, 1999-12-31]": "[2019-10-01, 2020-12-31]",
    "[2020-10-01, 2025-09-30]": "[2023-07-01, 2025-06-30]",
    "[2000-10-01, 2025-09-30]": "[2021-01-01, 2025-09-30]",
    "[2020-12-01, 2025-09-30]": "[2023-12-01, 2025-09-30]",
    "start: 2020-11-01": "start: 2023-11-01",
    "[0d, 1d, 2d, 4d, 6d, 9d]": "[2d, 9d]",
    "span: 5": "span: 2",
    "{model: lim,": "{model: lim, eofs: 30,",
}


def open_decades(**parameters):
    return intake.from_yaml_file(str(ROOT / "catalogs/sandbox.yaml"))(**parameters)["decades"].read()


def area_mean(field):
    return field.weighted(np.cos(np.radians(field.lat))).mean(["lat", "lon"])


def yearly_trend(series, months):
    season = series.sel(time=series.time.dt.month.isin(months))
    return np.polyfit((season.time - season.time[0]) / np.timedelta64(1, "D") / 365.25, season, 1)[0]


@pytest.fixture(scope="module")
def t2m():
    return open_decades(**SMALL).t2m.compute()


def test_decades_open_without_simulating(tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path))
    dataset = open_decades()
    assert dataset.indexes["time"].equals(pd.date_range("1979-10-01", "2025-09-30"))
    assert dataset.t2m.attrs == {"units": "K", "cell_methods": "time: mean"}
    assert dataset.attrs["simulated"] == "true"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("parameters", [{"first_year": 2026}, {"first_year": 0}, {"warming": 9}, {"seed": -1}])
def test_bad_parameters_are_named(parameters):
    with pytest.raises(InputError, match=f"{next(iter(parameters))} must be"):
        wxlens.open_dataset({"source": "sandbox.decades", "parameters": parameters})


def test_even_heating_warms_every_level_at_the_radiative_rate_and_moves_no_air():
    change = decades.heating_step(np.ones((1, *spectral.GRID_SHAPE), np.float32))[0] * 1000
    for level in (250, 850):
        warming = fields.temperature(change, level) - fields.temperature(0 * change, level)
        assert_allclose(warming, 1000 * 3 / (13 * 24), rtol=1e-3)
        assert_allclose(fields.eastward_wind(change, level), 0, atol=1e-2)


def test_the_globe_warms_as_much_as_asked(t2m):
    assert yearly_trend(area_mean(t2m), range(1, 13)) == pytest.approx(PER_YEAR, rel=0.02)


def test_northern_winter_warms_most(t2m):
    arctic, tropics = (area_mean(t2m.sel(lat=slice(*band))) for band in ((60, 90), (-20, 20)))
    winter = yearly_trend(arctic, [12, 1, 2])
    assert winter > 1.25 * yearly_trend(arctic, [6, 7, 8])
    assert winter > 1.25 * yearly_trend(tropics, [12, 1, 2])


def test_each_hemisphere_has_its_summer(t2m):
    first = t2m.sel(time="2020")
    july_warmth = first.sel(time="2020-07").mean("time") - first.sel(time="2020-01").mean("time")
    assert area_mean(july_warmth.sel(lat=slice(60, 90))) > 3
    assert area_mean(july_warmth.sel(lat=slice(-90, -60))) < -3


def test_weather_runs_on_but_for_the_first_of_october(t2m):
    jumps = np.sqrt(area_mean(t2m.diff("time") ** 2))
    restarts = (jumps.time.dt.month == 10) & (jumps.time.dt.day == 1)
    assert jumps[~restarts].quantile(0.98) < jumps[restarts].mean()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    text = (ROOT / "examples/demo-climate.yaml").read_text("utf-8")
    for full, small in SMALLER.items():
        assert full in text
        text = text.replace(full, small)
    folder = tmp_path_factory.mktemp("demo")
    (folder / "demo.yaml").write_text(text, "utf-8")
    return wxlens.run(folder / "demo.yaml", output=folder / "out"), folder / "out"


def on_land(demo, metric, part, forecast):
    return pick(demo[0], metric, part=part, forecast=forecast, region="land-without-ice-sheets")


def test_the_demos_lag_comes_from_the_training(demo):
    # From the middle of the training, May 2020, to that of the winters scored, July 2024.
    gap = 4.2
    two_days, nine_days = on_land(demo, "climate_lag", "regional", "local")
    assert 0.2 * gap < two_days < nine_days < gap
    assert nine_days > 0.5 * gap
    for unbiased in ("local-refitted", "persistence"):
        assert_allclose(on_land(demo, "climate_lag", "regional", unbiased), 0, atol=0.1 * gap)


def test_the_demo_reports_all_five_figures(demo):
    assert (on_land(demo, "climate_bias", "bias", "local") < -1).all()
    assert on_land(demo, "climate_lag", "pointwise", "local")[-1] >= 2
    assert (on_land(demo, "tail_bias", "hot", "local") < 0).all()
    cold, hot = (on_land(demo, "training_exposure", tail, "local") for tail in ("cold", "hot"))
    assert cold > 0.1 > hot
    assert on_land(demo, "climate_bias", "bias", "lim-free-run") < -1
    assert on_land(demo, "summer_bias", "bias", "lim-free-run") < -1
    assert on_land(demo, "warming", "bias_correlation", "lim-free-run") < 0
    assert {"DJF_minus_annual", "JJA", "cold_minus_hot"} <= set(pick(demo[0], "warming", "part"))
    assert all(demo[0].figures[label] for label in set(demo[0].table.metric))
    assert "Simulated data" in (demo[1] / "report.html").read_text("utf-8")
