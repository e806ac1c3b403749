"""AIWP and ACE2's inputs, on simulated replicas."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from archives.layouts import LAT, LON, aiwp_file, aiwp_key
from synthetic import pick

START = pd.Timestamp("2024-07-01 12:00")
PANGU = aiwp_key("PANG_v100_GFS", START)
ACE = "huggingface.co/allenai/ACE2-ERA5/resolve/main"
STEPS = np.arange(41.0)[:, None, None]


def truth(lat=LAT, lon=LON):
    coords = {"time": pd.date_range(START, periods=45, freq="6h"), "lat": lat, "lon": lon}
    ones = xr.DataArray(np.ones((45, len(lat), len(lon))), coords)
    fields = {"t2m": (280 + ones.lat / 10, "K"), "z500": (55_000, "m2 s-2"), "tp": (1, "mm/6h")}
    return xr.Dataset({name: (ones * value).assign_attrs(units=units) for name, (value, units) in fields.items()})


def forecast(tmp_path, start=START, error=0):
    """Its temperature is off by a tenth of a degree more with each step."""
    return aiwp_file(tmp_path / "one.nc", start, {"t2": ("K", 280 + LAT[:, None] / 10 + STEPS / 10 + error)})


def score_pangu(observed, **options):
    defaults = {"inits": [START, "2024-07-02T00"], "leads": "24h", "variables": "t2m", "metrics": "bias"}
    return wxlens.score("aiwp.pangu", observed, **defaults | options)


@pytest.mark.parametrize("initial", ["GFS", "IFS"])
@pytest.mark.parametrize(
    ("entry", "model"), {"fourcastnet": "FOUR_v200", "pangu": "PANG_v100", "graphcast": "GRAP_v100"}.items()
)
def test_aiwp_entries(mirror, tmp_path, entry, model, initial):
    """Whether `z` is height or geopotential is not known, so both are tried."""
    z = np.array([15_000, 55_020])[None, :, None, None]
    variables = {
        "t2": ("K", 280 + LAT[:, None] / 10 + STEPS / 10),
        "z": ("m2 s-2", z) if initial == "GFS" else ("m", z / 9.80665),
    }
    variables |= {"apcp": ("m", 0.003 * (STEPS > 0))} if entry == "graphcast" else {}
    mirror.objects[aiwp_key(f"{model}_{initial}", START)] = aiwp_file(tmp_path / "one.nc", START, variables)
    name = f"aiwp.{entry}{'-ifs' * (initial == 'IFS')}"
    results = wxlens.score(name, truth(), inits=[START], leads=["6h", "10d"], metrics="rmse")
    assert pick(results, "rmse", variable="t2m") == pytest.approx([0.1, 4], abs=1e-4)
    assert pick(results, "rmse", variable="z500") == pytest.approx([20, 20], abs=0.02)
    assert entry != "graphcast" or pick(results, "rmse", variable="tp") == pytest.approx([2, 2])


def test_one_field_costs_its_chunk_and_the_headers(mirror, tmp_path):
    lat, lon = np.linspace(80, -80, 80), np.arange(180) * 2.0
    noise = np.random.default_rng(0).normal(0, 1, (41, 80, 180))
    mirror.objects[PANGU] = aiwp_file(
        tmp_path / "one.nc", START, {"t2": ("K", 280 + lat[:, None] / 10 + noise)}, lat, lon
    )
    for source in ("aiwp.pangu", {"source": f"s3://{PANGU}", "init_time": "first"}):
        results = wxlens.score(source, truth(lat, lon), inits=[START], leads="24h", metrics="bias")
        assert pick(results, "bias") == pytest.approx(
            np.average(noise[4].mean(1), weights=np.cos(np.radians(lat))), abs=1e-4
        )
    assert mirror.bytes_sent() < len(mirror.objects[PANGU]) / 10


def test_a_file_may_be_missing_appear_and_change(mirror, tmp_path):
    def scored():
        results = score_pangu(tmp_path / "truth.nc", output=tmp_path / "out", reports="none")
        assert not results.run.forecasts["aiwp.pangu"].failures
        return pick(results, "bias"), pick(results, "bias", "coverage")

    truth().to_netcdf(tmp_path / "truth.nc")
    later = pd.Timestamp("2024-07-02")
    mirror.objects[aiwp_key("PANG_v100_GFS", later)] = forecast(tmp_path, later)
    assert scored() == pytest.approx((0.4, 0.5), abs=1e-4)
    mirror.objects[PANGU] = forecast(tmp_path, error=2)
    assert scored() == pytest.approx((1.4, 1), abs=1e-4)
    mirror.objects[PANGU] = forecast(tmp_path, error=4)
    assert scored() == pytest.approx((2.4, 1), abs=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda folder: forecast(folder)[:-3000], "cut short|damaged"),
        (lambda folder: b"<html>Try later</html>", "damaged"),
        (lambda folder: forecast(folder, START + pd.Timedelta("1D")), "should start at 2024-07-01T12"),
    ],
)
def test_a_bad_file_is_an_error(mirror, tmp_path, content, message):
    mirror.objects[PANGU] = content(tmp_path)
    with pytest.raises(wxlens.InputError, match=message):
        score_pangu(truth(), leads="10d")


def test_ace2_inputs(mirror, tmp_path):
    """A year's forcing is as much warmer as it is past 1999."""
    space = {
        "latitude": np.degrees(np.arcsin(np.polynomial.legendre.leggauss(4)[0])),
        "longitude": np.arange(8) * 45 + 0.5,
    }

    def serve(key, times, value):
        skin = xr.DataArray(np.full((len(times), 4, 8), value, "f4"), {"time": times} | space, attrs={"units": "K"})
        fields = {"surface_temperature": skin, "land_fraction": 0 * skin[0].drop_vars("time")}
        xr.Dataset(fields | {"global_mean_co2": ("time", np.full(len(times), 4e-4))}).to_netcdf(tmp_path / "one.nc")
        mirror.objects[f"{ACE}/{key}"] = (tmp_path / "one.nc").read_bytes()

    serve("initial_conditions/ic_2001.nc", pd.to_datetime(["2001-01-01"]), 280)
    for year in (2001, 2002):
        serve(
            f"forcing_data/forcing_{year}.nc",
            pd.date_range(f"{year}-01-01", periods=1460, freq="6h"),
            280 + year - 1999,
        )
    held = {"model": "persistence", "initial": {"source": "ace2.initial", "parameters": {"year": 2001}}}
    options = {"inits": ["2001-01-01"], "leads": ["1d", "400d"], "variables": "skt", "metrics": "bias"}
    assert pick(wxlens.score({"held": held}, "ace2.forcing", **options), "bias") == pytest.approx([-2, -3])
