"""Stations and sondes as the truth."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from synthetic import HOUR, START, forecast, pick, random_pair

VALID = START + 24 * HOUR
MINUTE = np.timedelta64(60, "s")


def reports(**columns):
    return pd.DataFrame({"time": VALID, "lat": 0.0, "lon": 0.0, "variable": "t2m"} | columns)


def uniform(value=280.0, **options):
    return forecast(np.full((1, 1, 1, 5, 8), value), **options)


def test_agreement_with_xarray_interp_and_equal_weights():
    forecasts, _ = random_pair(0, starts=1, leads=1)
    random = np.random.default_rng(1)
    table = reports(lat=random.uniform(-60, 60, 50), lon=random.uniform(0, 315, 50), value=random.normal(280, 2, 50))
    at_sites = forecasts.t2m.squeeze().interp(lat=xr.DataArray(table.lat.values), lon=xr.DataArray(table.lon.values))
    errors = at_sites.values - table.value.values
    results = wxlens.score(forecasts, table)
    assert pick(results, "rmse") == pytest.approx(np.sqrt((errors.mean(0) ** 2).mean()))
    assert pick(results, "crps") == pytest.approx(
        (np.abs(errors).mean(0) - np.abs(errors - errors[:, None]).sum((0, 1)) / 40).mean()
    )
    assert pick(results, "rank_histogram") == pytest.approx(np.bincount((errors < 0).sum(0), minlength=6) / 50)


def test_each_station_gives_its_nearest_report_within_the_tolerance():
    table = reports(
        station=list("aaabc"),
        lon=[0, 0, 0, 45, 90],
        time=VALID + MINUTE * np.array([-20, 5, 25, -9, 45]),
        value=[250, 279, 250, 277, 272.0],
    )
    results = wxlens.score(uniform(), table)
    assert (pick(results, "bias"), pick(results, "bias", "coverage")) == pytest.approx((2, 2 / 3))
    assert pick(wxlens.score(uniform(), {"source": table, "tolerance": "1h"}), "bias") == pytest.approx(4)
    with pytest.raises(wxlens.InputError, match="Nothing to compare"):
        wxlens.score(uniform(), {"source": table, "tolerance": "1min"})


def test_a_station_outside_the_forecasts_area_is_left_out():
    results = wxlens.score(uniform(), reports(lat=[0, 75], value=[279, 250.0]))
    assert pick(results, "bias") == 1
    assert results.run.forecasts["forecast"].failures == []


def test_height_correction():
    ground = uniform(9.80665 * 500, name="geopotential_at_surface", units=None).squeeze(drop=True)
    table = reports(height=[1500.0], value=273.5)
    assert pick(wxlens.score(uniform(), table), "bias") == 6.5
    for spec in (
        {"source": uniform(), "height_correction": ground},
        {"source": uniform().merge(ground), "height_correction": True},
    ):
        assert pick(wxlens.score(spec, table), "bias") == pytest.approx(0, abs=1e-9)
    with pytest.raises(wxlens.InputError, match="no orography"):
        wxlens.score({"source": uniform(), "height_correction": True}, table)


@pytest.mark.parametrize(
    ("name", "height", "attrs", "bias"),
    [
        ("height", 1000, {}, 0),
        ("alt", 1000, {"standard_name": "height", "units": "m"}, 0),
        ("altitude", 1000, {"units": "m above sea level"}, 0),
        ("elevation", 1000, {"units": "ft"}, 6.5 - 6.5 * 0.3048),
        ("elevation", -999, {}, 6.5),
    ],
)
def test_heights_of_stations_in_an_array(name, height, attrs, bias):
    coords = {"time": [VALID], "lat": ("station", [0.0, 5.0]), "lon": ("station", [0.0, 5.0])}
    coords[name] = ("station", [height, 0], attrs)
    stations = xr.DataArray([[273.5, 280.0]], coords, ("time", "station"), "t2m", {"units": "K"})
    ground = uniform(0.0, name="orog", units="m").squeeze(drop=True)
    results = wxlens.score({"source": uniform(), "height_correction": ground}, stations)
    assert pick(results, "bias") == pytest.approx(bias / 2, abs=1e-9)


def test_hourly_gauges_are_summed_to_the_forecasts_interval():
    table = reports(time=VALID - HOUR * np.arange(6), variable="tp", value=np.arange(6.0))
    results = wxlens.score(
        uniform(16.0, name="tp", units="mm", accumulation="6h"), {"source": table, "accumulation": "1h"}
    )
    assert pick(results, "bias") == 1


def test_sondes_from_a_real_igra_file(real_data):
    """The first sounding has 5470 m and -26.5 °C at 500 hPa."""
    fields = xr.merge([uniform(5500.0, name="gh500", units="m"), uniform(-25.0, name="t500", units="degC")])
    fields = fields.assign_coords(init_time=[np.datetime64("2015-01-22T12")])
    results = wxlens.score(fields, real_data / "igra2/AUM00011035-data.txt.gz", variables=["gh500", "t500"])
    assert pick(results, "bias") == pytest.approx([30, 1.5], abs=1e-3)


def test_a_real_synop_table_with_its_station_list(cli, real_data):
    """Only station 07005 lies in the box, and its first report is 274.35 K and 103180 Pa."""
    fields = xr.merge([uniform(275.0), uniform(1030.0, name="msl", units="hPa")])
    fields.assign_coords(init_time=[np.datetime64("2019-12-31")]).to_netcdf("f.nc")
    stations = real_data / "stations"
    box = "{name: abbeville, lat: [50, 50.3], lon: [1.5, 2]}"
    cli(
        "score",
        "f.nc",
        "--truth",
        stations / "202001.csv.gz",
        "--set",
        f"truth.stations={stations}/postesSynop.csv",
        "-r",
        box,
        "-o",
        "out",
    )
    assert pick(pd.read_csv("out/scores.csv"), "bias") == pytest.approx([0.65, -180], abs=1e-3)
