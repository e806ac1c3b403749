"""Kinds of fault that users of other tools have met, each with its right value."""

import os
import subprocess
import sys
import tracemalloc
import zipfile

import eccodes
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.core import indexing

import wxlens
from gribs import encode, write_grib
from synthetic import HOUR, START, forecast, pick, truth


def row(values, **options):
    """A forecast of one field on one latitude."""
    return forecast(np.reshape(values, (1, 1, 1, 1, -1)), **options)


def series(values, **options):
    """A truth at one point."""
    return truth(np.reshape(values, (-1, 1, 1)), **options)


def test_coordinates_that_differ_in_the_last_digit():
    lon = np.arange(11) / 10
    errors = np.where(np.isin(np.arange(11), [0, 5, 10]), 0, 10)
    results = wxlens.score(row(280 + errors, lon=lon.astype("f4")), truth(np.full((1, 1, 11), 280.0), lon=lon))
    assert pick(results, "rmse") == pytest.approx(np.sqrt(800 / 11))
    assert not any("regridded" in note for note in results.run.notes)


def test_latitude_order():
    lat = np.array([-60.0, 0, 60])
    field = 280 + lat[:, None]
    forecasts, truths = forecast(field[None, None, None], lat=lat), truth(field[None, ::-1], lat=lat[::-1])
    for pair in ((forecasts, truths), (forecasts.sortby("lat", ascending=False), truths.sortby("lat"))):
        results = wxlens.score(*pair, regions=["global", {"name": "north", "lat": [30, 70]}])
        assert list(pick(results, "rmse")) == [0, 0]


def test_longitudes_from_0_against_from_minus_180():
    forecasts = row([280.0, 280, 290, 290], lon=[0, 90, 180, 270])
    results = wxlens.score(forecasts, truth(np.full((1, 1, 4), 280.0), lon=[-180, -90, 0, 90]))
    assert pick(results, "rmse") == pytest.approx(np.sqrt(50))
    station = pd.DataFrame({"time": [START + 24 * HOUR], "lat": 0, "lon": -90, "variable": "t2m", "value": 280})
    assert pick(wxlens.score(forecasts, station), "bias") == pytest.approx(10)


@pytest.mark.parametrize(
    ("box", "columns"), [([-10, 10], [350, 0, 10]), ([350, 10], [350, 0, 10]), ([170, -170], [170, 180, 190])]
)
def test_a_region_across_a_meridian(box, columns):
    errors = (np.arange(36.0) / 10) ** 2
    results = wxlens.score(row(280 + errors), truth(np.full((1, 1, 36), 280.0)), regions=[{"name": "box", "lon": box}])
    assert pick(results, "bias") == pytest.approx(errors[np.array(columns) // 10].mean())


def test_weights_are_normalised():
    lat = np.arange(-89.5, 90)
    truths = truth(np.full((1, 180, 2), 280.0), lat=lat)
    for errors, mse in ((np.ones(180), 1), (np.abs(lat) > 60, 1 - np.sin(np.radians(60)))):
        forecasts = forecast(np.broadcast_to(280.0 + errors[:, None], (1, 1, 1, 180, 2)), lat=lat)
        assert pick(wxlens.score(forecasts, truths), "rmse") ** 2 == pytest.approx(mse)


def test_geopotential_against_height():
    geopotential = series([53936.575], name="z500", units="m2 s-2")
    results = wxlens.score(row([5500.0], name="gh500", units="gpm"), geopotential)
    assert pick(results, "bias", variable="z500") == pytest.approx(0, abs=1e-8)
    in_metres = wxlens.score(row([5510.0], name="gh500", units="gpm"), geopotential, variables=["gh500"])
    assert (pick(in_metres, "bias"), pick(in_metres, "bias", "units")) == (pytest.approx(10), "m")
    with pytest.raises(wxlens.InputError, match="plainly in m²/s²"):
        wxlens.score(row([53936.0], name="z500", units="m"), geopotential)


def test_celsius_labelled_kelvin_in_the_last_file(tmp_path):
    assert pick(wxlens.score(row([15.0], units="degC"), series([288.15])), "bias") == pytest.approx(0, abs=1e-10)
    forecasts = forecast(np.reshape([288.0, 288, 15], (3, 1, 1, 1, 1)))
    for start in range(3):
        forecasts.isel(init_time=[start]).to_netcdf(tmp_path / f"{start}.nc")
    with pytest.raises(wxlens.InputError, match=r"2\.nc.* plainly in degC"):
        wxlens.score(tmp_path, series([288.0] * 3))


@pytest.mark.parametrize("attrs", [{}, {"accumulation": "since_start"}])
def test_running_total_against_interval_total(attrs):
    running = forecast(np.reshape([1.0, 2, 3], (1, 3, 1, 1, 1)), "tp", "mm", every=6, **attrs)
    results = wxlens.score(running, series([0.001] * 3, name="tp", units="m", every=6))
    assert pick(results, "bias") == pytest.approx([0, 0, 0], abs=1e-12)


def test_hourly_rain_is_summed_and_never_sampled():
    forecasts = forecast(np.full((1, 2, 1, 1, 1), 6.0), "tp", "mm", every=6, accumulation="6h")
    hourly = series([0.001] * 12, name="tp", units="m", every=1, long_name="Total precipitation")
    assert pick(wxlens.score(forecasts, hourly), "bias") == pytest.approx([0, 0], abs=1e-12)
    with pytest.raises(wxlens.InputError, match=r"totals over 1h .* do not add up to the 6h"):
        wxlens.score(forecasts, hourly.isel(time=[5, 11]))


def test_a_truth_of_zeros_is_flagged():
    forecasts = forecast(np.full((1, 2, 1, 1, 1), 6.0), "tp", "mm", every=6, accumulation="6h")
    results = wxlens.score(forecasts, series([0.0, 0.0], name="tp", units="mm", every=6))
    assert any("zero everywhere" in note for note in results.run.notes)


def test_sums_are_not_taken_in_float32():
    forecasts = forecast(np.full((1, 1, 1, 1024, 2048), 280.1, "f4"))
    results = wxlens.score(forecasts, truth(np.full((1, 1024, 2048), 200, "f4")))
    assert pick(results, "bias") == pytest.approx(float(np.float32(280.1)) - 200, rel=1e-12)


@pytest.mark.parametrize("units", ["hours", "hour", "h", None])
def test_lead_as_integer_hours(units):
    forecasts = row([286.0]).assign_coords(lead_time=("lead_time", [6], {"units": units} if units else {}))
    truths = series(280.0 + np.arange(12), every=1, first=0)
    if units:
        results = wxlens.score(forecasts, truths)
        assert (pick(results, "bias"), pick(results, "bias", "lead_hours")) == (0, 6)
    else:
        with pytest.raises(wxlens.InputError, match=r"lead 'lead_time' \(6\) has no unit"):
            wxlens.score(forecasts, truths)


def test_time_is_the_start_in_forecasts_and_the_valid_time_in_truth():
    forecasts = row([272.0], leads=[72]).rename(init_time="time", lead_time="prediction_timedelta")
    assert pick(wxlens.score(forecasts, series(200.0 + np.arange(100), every=1, first=0)), "bias") == 0


def test_climate_data_store_files(tmp_path):
    forecasts = forecast(np.full((2, 1, 1, 1, 1), 282.0))
    new = (
        series([280.0, 281]).rename(time="valid_time").assign_coords(number=0, expver=("valid_time", ["0001", "0005"]))
    )
    new.to_netcdf(tmp_path / "instant.nc")
    series([1e5, 1e5], name="msl", units="Pa").to_netcdf(tmp_path / "other.nc")
    with zipfile.ZipFile(tmp_path / "download.nc", "w") as archive:
        for name in ("instant.nc", "other.nc"):
            archive.write(tmp_path / name, name)
    old = xr.concat([series([280.0, np.nan]), series([np.nan, 281.0])], pd.Index([1, 5], name="expver"))
    for truths in (new, old, tmp_path / "download.nc"):
        results = wxlens.score(forecasts, truths)
        assert (pick(results, "bias"), pick(results, "bias", "cases")) == (1.5, 2)


@pytest.mark.parametrize("kind", ["cf", "fc"])
@pytest.mark.parametrize("order", [1, -1])
def test_control_in_another_grib_type(tmp_path, kind, order):
    control = {"values": 280, "kind": kind, "member": 0 if kind == "cf" else None}
    write_grib(tmp_path / "f.grib2", [control, {"values": 283, "member": 1}, {"values": 283, "member": 2}][::order])
    dataset = wxlens.open_dataset(tmp_path / "f.grib2")
    assert list(dataset.t2m.mean(["lat", "lon"]).squeeze()) == [280, 283, 283]
    assert list(dataset.member) == [0, 1, 2]
    assert pick(wxlens.score(tmp_path / "f.grib2", truth(np.full((1, 5, 8), 280.0))), "bias") == pytest.approx(2)


def test_missing_members():
    results = wxlens.score(forecast(np.reshape([281, 283, np.nan], (1, 1, 3, 1, 1))), series([282.0]))
    assert pick(results, "crps") == 0
    assert np.isnan(pick(results, "rank_histogram")).all()
    assert any("members are missing" in note for note in results.run.notes)


def test_nan_does_not_score_well():
    nothing = wxlens.score(forecast(np.full((1, 1, 3, 1, 2), np.nan)), truth(np.full((1, 1, 2), 280.0)))
    assert nothing.table.value.isna().all()
    assert set(nothing.table.cases) == {0}
    half = wxlens.score(row([281, np.nan]), truth(np.full((1, 1, 2), 280.0)))
    assert (pick(half, "rmse"), pick(half, "rmse", "coverage")) == (1, 0.5)
    assert half.run.forecasts["forecast"].failures[0].share == 0.5
    members = forecast(np.reshape([281.0, 281, 283, 283], (1, 1, 2, 1, 2)))
    assert list(pick(wxlens.score(members, truth([[[282, np.nan]]])), "rank_histogram")) == [0, 1, 0]


def test_ties_in_the_rank_histogram():
    results = wxlens.score(forecast(np.zeros((1, 1, 3, 1, 1)), "tp", "mm"), series([0.0], name="tp", units="mm"))
    assert list(pick(results, "rank_histogram")) == [0.25] * 4


@pytest.mark.parametrize("absent", [True, False])
def test_models_are_compared_on_the_same_cases(absent):
    a, b = (forecast(np.reshape(values, (2, 1, 1, 1, 1))) for values in ([281.0, 289], [282, np.nan]))
    results = wxlens.score({"A": a, "B": b.isel(init_time=[0]) if absent else b}, series([280.0, 280]))
    assert list(pick(results, "mae")) == [1, 2]
    assert set(results.table.cases) == {1}
    assert any("left out" in note for note in results.run.notes)


def test_roots_are_taken_last():
    members = 280 + np.array([1, 3])[:, None] * np.array([0, 1, 2.0])
    results = wxlens.score(forecast(members.reshape(2, 1, 3, 1, 1)), series([280.0, 280]))
    assert (pick(results, "rmse"), pick(results, "spread")) == pytest.approx((np.sqrt(5), np.sqrt(5)))


def test_a_rerun_with_other_settings_equals_a_fresh_run(tmp_path):
    forecasts, truths = forecast(np.reshape([281.0, 283, 288], (1, 1, 3, 1, 1))), series([280.0])
    assert pick(wxlens.score(forecasts, truths, output=tmp_path), "bias") == 4
    wxlens.score({"source": forecasts, "members": 2}, truths, output=tmp_path)
    assert pick(pd.read_csv(tmp_path / "scores.csv"), "bias") == 2


def test_two_accs_with_different_climatologies_differ():
    normals = [series([value]).isel(time=0, drop=True) for value in (279.0, 281.0)]
    results = wxlens.score(row([282.0]), series([280.0]), metrics=[{"acc": {"climatology": each}} for each in normals])
    assert (pick(results, "acc"), pick(results, "acc_2")) == (1, -1)


class Counting(xr.backends.BackendArray):
    def __init__(self, shape):
        self.shape, self.dtype, self.reads = shape, np.dtype("f4"), 0

    def __getitem__(self, key):
        self.reads += 1
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, basic, lambda key: np.broadcast_to(np.float32(280), self.shape)[key].copy()
        )


def test_opening_reads_no_field_and_memory_does_not_grow_with_starts(monkeypatch):
    monkeypatch.setenv("WXLENS_THREADS", "1")
    peaks = []
    for starts in (4, 4, 400):
        forecasts = forecast(np.broadcast_to(np.float32(0), (starts, 1, 8, 180, 360)))
        truths = truth(np.broadcast_to(np.float32(281), (starts, 180, 360)))
        store = Counting(forecasts.t2m.shape)
        forecasts["t2m"] = xr.Variable(forecasts.t2m.dims, indexing.LazilyIndexedArray(store), {"units": "K"})
        wxlens.open_dataset(forecasts)
        assert store.reads == 0
        tracemalloc.start()
        assert pick(wxlens.score(forecasts, truths, metrics=["rmse"]), "rmse") == 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


GROWTH = """
import resource, sys, wxlens
for last in ("2024-01-02", "2024-12-31"):
    wxlens.score(sys.argv[1] + "/f*.nc", sys.argv[1] + "/truth.nc", metrics="rmse", inits={"end": last})
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kB on Linux")
def test_memory_does_not_grow_with_compressed_files(tmp_path):
    """Thirty files of 17 MB each, which the netCDF library would keep decoded."""
    forecasts = forecast(np.broadcast_to(np.float32(280), (30, 1, 64, 180, 360)))
    for start in range(30):
        forecasts.isel(init_time=[start]).to_netcdf(tmp_path / f"f{start}.nc", encoding={"t2m": {"zlib": True}})
    truth(np.full((30, 180, 360), 281, "f4")).to_netcdf(tmp_path / "truth.nc")
    # Through a shell, so that the high-water mark does not begin at this process's.
    words = ["sh", "-c", '"$@"; :', "sh", sys.executable, "-c", GROWTH, tmp_path]
    few, many = map(int, subprocess.check_output(words, env=os.environ | {"WXLENS_THREADS": "1"}).split())
    assert many - few < 200_000


def test_members_in_zip_files_are_named_by_their_own_paths_alone(tmp_path, monkeypatch):
    """Temporary folders have random names, which may look like members."""
    monkeypatch.setattr("tempfile._get_candidate_names", lambda: (f"_m{7 + at}" for at in range(100)))
    for member in range(3):
        row([280.0 + member]).to_netcdf(tmp_path / "f.nc")
        with zipfile.ZipFile(tmp_path / f"mem{member}.zip", "w") as archive:
            archive.write(tmp_path / "f.nc", "f.nc")
    found = wxlens.open_dataset(f"{tmp_path}/*.zip").t2m.squeeze().to_series()
    assert found.to_dict() == {0: 280, 1: 281, 2: 282}


def test_a_zip_file_is_unpacked_once_until_it_changes(tmp_path, monkeypatch):
    unpacked, extract = [], zipfile.ZipFile.extract
    monkeypatch.setattr(zipfile.ZipFile, "extract", lambda *given: unpacked.append(given) or extract(*given))
    for value in (280.0, 281.0):
        series([value]).to_netcdf(tmp_path / "f.nc")
        with zipfile.ZipFile(tmp_path / "f.zip", "w") as archive:
            archive.write(tmp_path / "f.nc", "f.nc")
        assert [wxlens.open_dataset(tmp_path / "f.zip").t2m.values.item() for _ in range(2)] == [value] * 2
    assert len(unpacked) == 2


@pytest.mark.parametrize("template", [9, 10])
def test_a_probability_or_percentile_of_rain_in_grib_is_not_rain(tmp_path, template):
    rain = {"values": 40, "name": 228228, "since": 0}
    handle = eccodes.codes_new_from_message(encode(**rain))
    eccodes.codes_set(handle, "productDefinitionTemplateNumber", template)
    (tmp_path / "f.grib2").write_bytes(eccodes.codes_get_message(handle) + encode(280))
    eccodes.codes_release(handle)
    assert list(wxlens.open_dataset(tmp_path / "f.grib2")) == ["t2m"]


def test_grib_levels_between_whole_hectopascals(tmp_path):
    levels = [(40, 0), (100, 0), (150, 0), (101_320, 0), (85, -3)]
    keys = ("scaledValueOfFirstFixedSurface", "scaleFactorOfFirstFixedSurface")
    field = {"values": 250, "name": "t", "typeOfLevel": "isobaricInhPa"}
    write_grib(tmp_path / "f.grib2", [field | dict(zip(keys, level, strict=True)) for level in levels])
    assert wxlens.open_dataset(tmp_path / "f.grib2").level.values.tolist() == [0.4, 1, 1.5, 850, 1013.2]


def test_two_stations_at_one_position_each_count_once():
    def stations(values, lat):
        coords = {"time": [START], "lat": ("station", lat), "lon": ("station", [5.0] * 3)}
        return xr.Dataset({"t2m": (("time", "station"), [values], {"units": "K"})}, coords)

    results = wxlens.score(stations([281.0, 292, 273], [10, 10, 20]), stations([270.0, 280, 290], [20, 10, 10]))
    assert pick(results, "rmse") == pytest.approx(np.sqrt((1 + 4 + 9) / 3))
