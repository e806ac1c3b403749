"""WeatherBench 2 and ARCO-ERA5, on simulated replicas with the real stores' paths, names and orders."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from archives.layouts import ARCO, HOUR, arco_objects, zarr_objects
from synthetic import pick
from wxlens.api import library

ROOT = "weatherbench2/datasets"
COARSE = {"": "64x32_equiangular_conservative", "-240x121": "240x121_equiangular_with_poles_conservative"}
FINE = "-1440x721"
GRAPHCAST = "graphcast/2020/date_range_2019-11-16_2021-02-01_12_hours"
# The path before the grid's name, and the whole path at 0.25°.
PATHS = {
    "era5": ("era5/1959-2023_01_10-6h-{}", "era5/1959-2023_01_10-wb13-6h-1440x721_with_derived_variables"),
    "climatology": ("era5-hourly-climatology/1990-2019_6h_{}", "era5-hourly-climatology/1990-2019_6h_1440x721"),
    "hres-t0": ("hres_t0/2016-2022-6h-{}", "hres_t0/2016-2022-6h-1440x721"),
    "hres": ("hres/2016-2022-0012-{}", "hres/2016-2022-0012-1440x721"),
    "ens": ("ifs_ens/2018-2022-{}", "ifs_ens/2018-2022-1440x721"),
    "ens-mean": ("ifs_ens/2018-2022-{}_mean", "ifs_ens/2018-2022-1440x721_mean"),
    "graphcast": (GRAPHCAST + "-{}", GRAPHCAST + "_derived"),
    "pangu": ("pangu/2018-2022_0012_{}", "pangu/2018-2022_0012_0p25"),
    "gencast": ("gencast/2020-{}", "gencast/2020-1440x721"),
    "neuralgcm": ("neuralgcm_deterministic/2020-{}", None),
    "neuralgcm-ens": ("neuralgcm_ens/2020-{}", None),
}
ERRORS = {name: 2.0 * number for number, name in enumerate(PATHS)} | {"climatology": 0}
MEMBERS = {"ens": ("number", 1, 50), "gencast": ("sample", 0, 56), "neuralgcm-ens": ("realization", 0, 50)}
UNLABELLED = ("graphcast", "pangu", "neuralgcm", "neuralgcm-ens")
STARTS, LEADS = pd.date_range("2019-12-31 12:00", periods=3, freq="12h"), np.array([12, 24])


def axis(name, values):
    return xr.DataArray(values, {name: values}, name)


@functools.cache
def store(name, is_fine):
    """The truth varies with every axis, and lies above the climatology by an eighth of its hours into 2020."""
    lat, lon = axis("latitude", np.linspace(-60, 60, 4)), axis("longitude", np.arange(6) * 60.0)
    level, weather = axis("level", [500, 850]), ERRORS[name]
    if name == "climatology":
        weather = 0 * axis("hour", [0, 6, 12, 18]) * axis("dayofyear", np.arange(1, 367))
    else:
        time = axis("time", pd.date_range(STARTS[0], periods=9, freq="6h") if name in ("era5", "hres-t0") else STARTS)
        valid = time if name in ("era5", "hres-t0") else time + axis("prediction_timedelta", LEADS * HOUR.to_numpy())
        weather = weather + (valid - np.datetime64("2020-01-01")) / np.timedelta64(8, "h")
    if name in MEMBERS:
        dim, first, size = MEMBERS[name]
        weather = weather + (axis(dim, first + np.arange(size)) - first - (size - 1) / 2) / 8
    place = lat / 8 + lon / 60
    fields = {
        "geopotential": ("m**2 s**-2", weather + (1000 - level) * 100 + place),
        "temperature": ("K", weather + 210 + level / 25 + place),
        "2m_temperature": ("K", weather + 270 + place),
    }
    data = xr.Dataset(
        {
            key: values.astype("f4").assign_attrs({} if name in UNLABELLED else {"units": units})
            for key, (units, values) in fields.items()
        }
    )
    data = data.drop_vars(["2m_temperature"] * name.startswith("neuralgcm"))
    if not is_fine:
        return zarr_objects(data.transpose(..., "longitude", "latitude"), {"time": 2})
    if name in ("era5", "climatology", "pangu"):
        data = data.isel(latitude=slice(None, None, -1), level=slice(None, None, -1 if name == "pangu" else 1))
    data = data.rename(latitude="lat", longitude="lon") if name == "graphcast" else data
    return zarr_objects(data, {"time": 1, "prediction_timedelta": 1})


def serve(mirror, grid="", names=PATHS):
    paths = {name: PATHS[name][1] if grid == FINE else PATHS[name][0].format(COARSE[grid]) for name in names}
    for name in filter(paths.get, paths):
        mirror.put(f"{ROOT}/{paths[name]}.zarr", store(name, grid == FINE))
    return list(filter(paths.get, paths))


def test_no_entry_is_left_untried():
    expected = [f"wb2.{name}{grid}" for name in PATHS for grid in (*COARSE, FINE) if grid != FINE or PATHS[name][1]]
    assert sorted(library().entries_under("wb2")) == sorted(expected)


@pytest.mark.parametrize("grid", [*COARSE, FINE])
def test_weatherbench_entries(mirror, grid):
    names = serve(mirror, grid)[3:]
    forecasts = {name: f"wb2.{name}{grid}" for name in names}
    forecasts["hres"] = {"source": f"wb2.hres{grid}", "truth": f"wb2.hres-t0{grid}"}
    options = {"variables": "z500", "metrics": ["rmse", "acc"], "climatology": f"wb2.climatology{grid}", "leads": "24h"}
    results = wxlens.score(forecasts, f"wb2.era5{grid}", **options)
    for name in names:
        truth = ERRORS["hres-t0"] * (name == "hres")
        assert pick(results, "rmse", forecast=name) == pytest.approx(ERRORS[name] - truth, abs=0.01)
        own, true = np.array([3, 4.5]) + ERRORS[name], np.array([3, 4.5]) + truth
        assert pick(results, "acc", forecast=name) == pytest.approx(
            own @ true / np.hypot(*own) / np.hypot(*true), abs=1e-4
        )
        assert results.run.forecasts[name].members == {"z500": MEMBERS.get(name, [1])[-1]}


def test_the_command_in_the_docs(mirror, cli):
    serve(mirror, names=["era5", "graphcast", "pangu"])
    command = "wxlens score wb2.graphcast wb2.pangu --truth wb2.era5 -v z500"
    assert command in (Path(__file__).parents[2] / "docs/archives.md").read_text("utf-8")
    assert "2020-01-01" in cli(*command.split()[1:])
    table = pd.read_csv(next(Path("wxlens-output").glob("*/scores.csv")))
    assert pick(table, "rmse", region="global") == pytest.approx([12, 12, 14, 14], abs=0.01)
    assert set(table.cases) == {2}
    assert not mirror.bytes_sent("temperature/")


def test_check_reads_a_field_of_each_kind_of_store(mirror, cli):
    serve(mirror, names=["era5", "climatology", "neuralgcm-ens"])
    shown = cli("catalog", "check", "wb2.era5", "wb2.climatology", "wb2.neuralgcm-ens")
    assert "wb2.era5: 5 variables; t2m at 2020-01-02T12:00 is 267 to 287 K" in shown
    assert "t2m is 262.5 to 282.5 K" in shown


def test_the_example(mirror):
    serve(mirror)
    results = wxlens.run(Path(__file__).parents[2] / "examples/weatherbench.yaml")
    for name, error in {"GraphCast": 12, "Pangu": 14, "HRES": 6 - 4}.items():
        assert pick(results, "rmse", forecast=name) == pytest.approx([error] * 6, abs=0.01)
    assert results.run.forecasts["Pangu"].training_years == [(1979, 2017)]


def test_chunks_of_several_levels_are_fetched_side_by_side_and_once(mirror):
    times = pd.date_range("2020-01-01", periods=24, freq="12h")
    ones = axis("time", times).notnull() * axis("level", [500, 850]) * axis("lat", [0.0, 9]) * axis("lon", [0.0, 9])
    data = xr.Dataset({"z": (5e4 + ones / 1000).assign_attrs(units="m2 s-2")})
    mirror.put("bucket/z.zarr", zarr_objects(data, {"time": 1}))
    mirror.fault = lambda key: setattr(mirror, "latency", 0.1 * ("/z/" in key))
    assert pick(wxlens.score("gs://bucket/z.zarr", data, variables="z500", metrics="rmse"), "rmse") == 0
    assert mirror.most_waiting >= 8
    assert sorted(each.key for each in mirror.seen if "/z/" in each.key) == sorted(
        f"bucket/z.zarr/z/{n}.0.0.0" for n in range(24)
    )


def test_arco_is_cut_to_the_times_that_are_filled(mirror):
    """Rain is 1 mm in each hour."""
    times = pd.date_range("2024-01-01", periods=27, freq="h")
    variables = {"2m_temperature": ("K", 270 + np.arange(27)[:, None, None]), "total_precipitation": ("m", 0.001)}
    mirror.put(ARCO, arco_objects(times, variables, valid_time_start="1940-01-01", valid_time_stop="2024-01-01"))
    ones = axis("init_time", times[:1]).notnull() * axis("lead_time", np.array([6, 12, 24]) * HOUR.to_numpy()).notnull()
    ones = ones * axis("lat", [-30.0, 0, 30]).notnull() * axis("lon", np.arange(8) * 45.0).notnull()
    forecast = xr.Dataset(
        {"t2m": (280.0 * ones).assign_attrs(units="K"), "tp": (7.0 * ones).assign_attrs(units="mm/6h")}
    )
    results = wxlens.score(forecast, "arco.era5", metrics="bias")
    assert pick(results, "bias", variable="t2m") == pytest.approx([4, -2])
    assert pick(results, "bias", variable="tp") == pytest.approx([1, 1])
