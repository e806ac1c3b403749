"""Data after users have selected, averaged, differenced or joined it, when its labels no longer tell all."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from synthetic import HOUR, START, forecast, pick, random_pair, truth

CFGRIB_RAIN = {"GRIB_stepType": "accum", "long_name": "Total precipitation"}


def rain(seed=0, shape=(6, 4, 1, 4, 6)):
    """Six-hourly totals from daily starts, and the truth that they equal."""
    totals = np.random.default_rng(seed).gamma(1, 3, shape)
    return totals, truth(totals.reshape(-1, *shape[-2:]), "tp", "mm", every=6, accumulation="6h")


def daily_starts(totals, units="mm", **attrs):
    return forecast(totals, "tp", units, leads=[6, 12, 18, 24], **attrs)


def perfect(forecasts, truths, **options):
    return np.allclose(wxlens.score(forecasts, truths, metrics=["rmse"], **options).table.value, 0, atol=1e-6)


def test_the_values_decide_whether_ecmwf_rain_is_still_a_running_total():
    totals, truths = rain()
    assert perfect(daily_starts(totals.cumsum(axis=1) / 1000, "m", **CFGRIB_RAIN), truths)
    assert perfect(daily_starts(totals / 1000, "m", **CFGRIB_RAIN), truths)


def test_a_coarsely_packed_running_total_is_still_one():
    totals, _ = rain(shape=(2, 4, 1, 20, 30))
    running = (
        np.where(totals > 4, totals, 0).cumsum(axis=1) + 30 + np.random.default_rng(1).uniform(-0.1, 0.1, totals.shape)
    )
    dataset = wxlens.open_dataset(daily_starts(running))
    np.testing.assert_allclose(dataset.tp[:, 1:], np.diff(running, axis=1)[:, :, 0], atol=1e-4)


@pytest.mark.parametrize("early", [[0, 0, 1, 3], [0, 0, 0, 0]])
@pytest.mark.parametrize("running", [True, False])
def test_one_point_whose_first_starts_mislead(early, running):
    totals, _ = rain(shape=(6, 4, 1, 1, 1))
    totals[:3, :, 0, 0, 0] = early
    truths = truth(totals.reshape(-1, 1, 1), "tp", "mm/6h", every=6)
    assert perfect(daily_starts(totals.cumsum(axis=1) if running else totals), truths)


def test_one_lead_of_an_unlabelled_running_total_is_refused():
    totals, truths = rain()
    with pytest.raises(wxlens.InputError, match="does not say what tp is summed over"):
        wxlens.score(
            daily_starts(totals.cumsum(axis=1)).isel(lead_time=3),
            truths.drop_attrs().assign(tp=truths.tp.drop_attrs().assign_attrs(units="mm")),
        )


@pytest.fixture
def monthly():
    months = pd.date_range("2020-01-01", periods=14, freq="MS")
    return truth(280.0 + np.arange(14)[:, None, None]).assign_coords(time=months)


def test_persistence_of_monthly_means_steps_by_calendar_months(monthly):
    results = wxlens.score("persistence", monthly, leads=["1mo", "2mo"])
    assert pick(results, "rmse") == pytest.approx([1, 2])
    assert list(pick(results, "rmse", "cases")) == [13, 12]
    with pytest.raises(wxlens.InputError, match="multiples of 1mo"):
        wxlens.score("persistence", monthly, leads="10d")


def test_month_leads_that_may_count_from_0_or_1(monthly):
    seasonal = forecast(np.reshape([281.0, 282], (1, 2, 1, 1, 1))).assign_coords(init_time=monthly.time.values[:1])
    seasonal = seasonal.rename(lead_time="lead").assign_coords(lead=("lead", [1, 2], {"units": "months"}))
    with pytest.raises(wxlens.InputError, match="counts months from 1"):
        wxlens.score(seasonal, monthly)
    assert perfect({"source": seasonal, "lead_offset": "0mo"}, monthly)
    assert perfect({"source": seasonal - 1, "lead_offset": "-1mo"}, monthly)
    assert perfect((seasonal - 1).rename(lead="lead_month"), monthly)


@pytest.mark.parametrize("selection", [{"lat": 2, "lon": 3}, {"lat": [2], "lon": [3]}, {"lat": 2}, {"lon": [3]}])
def test_a_point_row_or_column_is_compared_where_it_lies(selection):
    fine = truth(np.random.default_rng(0).normal(280, 3, (2, 6, 8)), lat=np.arange(6) / 4, lon=np.arange(8) / 4)
    assert perfect(fine.isel(selection), fine)
    assert perfect(fine, fine.isel(selection))


def test_a_valid_time_left_over_from_one_file_is_ignored():
    forecasts, truths = random_pair(0)
    assert wxlens.score(forecasts.assign_coords(valid_time=START + 24 * HOUR), truths).table.equals(
        wxlens.score(forecasts, truths).table
    )


def test_starts_whose_lead_was_dropped_need_it_back():
    forecasts, truths = random_pair(0)
    dropped = forecasts.isel(lead_time=1, drop=True)
    with pytest.raises(wxlens.InputError, match="but no lead"):
        wxlens.score(dropped, truths)
    assert pick(wxlens.score({"source": dropped, "lead_offset": "48h"}, truths), "rmse") == pick(
        wxlens.score(forecasts, truths), "rmse", lead_hours=48
    )


@pytest.mark.parametrize(
    ("forecast_attrs", "truth_options", "message"),
    [
        ({"cell_methods": "time: mean"}, {"every": 1}, "time means of t2m, but the truth holds values every 1h"),
        (
            {"cell_methods": "time: point"},
            {"cell_methods": "time: mean"},
            "daily means of t2m, but forecast holds instants",
        ),
        ({"cell_methods": "time: maximum"}, {}, "forecast has t2m_maximum"),
    ],
)
def test_means_maxima_and_instants_are_not_mixed(forecast_attrs, truth_options, message):
    with pytest.raises(wxlens.InputError, match=message):
        wxlens.score(
            forecast(np.full((1, 2, 1, 1, 1), 280.0), **forecast_attrs),
            truth(np.full((60, 1, 1), 280.0), **truth_options),
        )


def test_temperature_on_another_kind_of_level_is_not_t2m():
    with pytest.raises(wxlens.InputError, match="has t_tropopause"):
        wxlens.score(forecast(np.full((1, 1, 1, 1, 1), 210.0), "t", GRIB_typeOfLevel="tropopause"), truth([[[280.0]]]))


def test_a_climatology_counts_only_where_and_when_it_has_values():
    forecasts, truths = random_pair(0)
    normal = truths.isel(time=0, drop=True)
    for limited, message in (
        (normal.isel(lon=[0, 1]), "only part of the regions"),
        (normal.assign_coords(dayofyear=200), "season or hour"),
    ):
        with pytest.raises(wxlens.InputError, match=message):
            wxlens.score(forecasts, truths, metrics=["acc"], climatology=limited)
    results = wxlens.score(forecasts, truths, metrics=["acc", "rmse"], climatology=normal.where(normal.lon < 90))
    assert list(results.table.coverage) == [0.25, 0.25, 1, 1]


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times.to_period("D"),
        lambda times: times.date,
        lambda times: times.tz_localize("UTC").tz_convert("Asia/Tokyo"),
    ],
)
@pytest.mark.filterwarnings("error:DatetimeIndex.values")
def test_times_as_pandas_and_python_hold_them(spell):
    _, truths = random_pair(0)
    assert perfect(truths.assign_coords(time=spell(truths.indexes["time"])), truths)


def test_a_comparison_serves_as_a_mask():
    forecasts, truths = random_pair(0)
    north = (truths.t2m.isel(time=0, drop=True) * 0 + truths.lat > 0).rename("t2m")
    results = wxlens.score(
        forecasts, truths, regions=[{"name": "mask", "mask": north}, {"name": "box", "lat": [1, 90]}]
    )
    assert pick(results, "rmse", region="mask") == pytest.approx(pick(results, "rmse", region="box"))


def test_stations_in_an_array_that_report_before_the_hour():
    times = START + HOUR * np.arange(24, 73) - np.timedelta64(7, "m")
    coords = {"time": times, "lat": ("station", [0.0]), "lon": ("station", [10.0])}
    reports = xr.DataArray(250.0 + np.arange(49)[:, None], coords, ("time", "station"), "t2m")
    assert pick(wxlens.score(forecast(np.full((1, 1, 1, 5, 8), 251.0)), reports), "bias") == pytest.approx(1)
    results = wxlens.score("persistence", reports, inits={"every": "24h"}, leads="6h")
    assert (pick(results, "bias"), pick(results, "bias", "cases")) == (-6, 2)


def test_results_written_among_the_data_are_not_read_as_data(tmp_path, monkeypatch):
    forecasts, truths = random_pair(0)
    forecasts.to_netcdf(tmp_path / "f.nc")
    monkeypatch.setenv("HOME", str(tmp_path))
    first = wxlens.score({"f": "~"}, truths, output="~")
    assert (tmp_path / "scores.csv").exists()
    assert wxlens.score({"f": "~"}, truths).table.equals(first.table)


def test_an_unquoted_glob_gets_a_hint(cli):
    forecasts, truths = random_pair(0)
    truths.to_netcdf("t.nc")
    for start in (0, 1):
        forecasts.isel(init_time=[start]).to_netcdf(f"f{start}.nc")
    assert "quote the glob" in cli("score", "f0.nc", "f1.nc", "--truth", "t.nc", status=2)


def named(names, **attrs):
    """Each variable holds 200 plus its position, so a value shows where it came from."""
    units = {"t": "K", "z": "m"}
    return xr.merge(
        truth(np.full((1, 3, 4), 200.0 + at), name, units.get(name[0], "m/s"), **attrs) for at, name in enumerate(names)
    )


def where_found(source):
    """For each input in turn, its variable and pressure level in canonical form."""
    found = {}
    for name, array in wxlens.open_dataset(source).items():
        for level in array.level.values.tolist() if "level" in array.dims else [None]:
            if np.isfinite(value := float((array.sel(level=level) if level else array).values.flat[0])):
                found[value / (9.80665 if name == "z" else 1)] = f"{name}@{level:g}" if level else name
    return " ".join(found[value] for value in sorted(found))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("u80 v80 t80 ws120", "u80 v80 t80 ws120"),
        ("u10 u80 u500 u850", "u10 u80 u@500 u@850"),
        ("ws40 ws60 ws100 ws140 wind_speed_200", "ws40 ws60 ws100 ws140 wind_speed_200"),
        ("u80hPa t_50mb u100hPa", "u@80 t@50 u@100"),
        ("t850 u250 z50", "t@850 u@250 z@50"),
        ("u200 u850 t200", "u@200 u@850 t@200"),
        ("u10 u100 u200 u500 u850", "u10 u100 u@200 u@500 u@850"),
        ("u100 z100", "u100 z@100"),
        ("u10m u100m u50 u100 u150 u200 u250 u500", "u10 u100 u@50 u@100 u@150 u@200 u@250 u@500"),
        ("u10 u50 u100 u150 u200 u850", "u10 u@50 u@100 u@150 u@200 u@850"),
        ("u10m u100", "u10 u@100"),
        ("t2 t50 t75 t100 t125 t200 t275 t1000", "t2m t@50 t@75 t@100 t@125 t@200 t@275 t@1000"),
        ("t2m t1 t2 t3 t7 t20 t50 t100 t200 t500", "t2m t@1 t@2 t@3 t@7 t@20 t@50 t@100 t@200 t@500"),
    ],
)
def test_a_bare_number_is_a_pressure_only_beyond_doubt(names, expected):
    dataset = named(names.split())
    assert where_found(dataset) == expected
    if "z" not in names and "t" not in names:
        assert where_found(dataset.to_dataarray("variable").assign_attrs(units="m/s")) == expected


def test_attributes_say_what_a_bare_number_is():
    assert where_found(named(["u80"], long_name="Eastward wind at 80 hPa")) == "u@80"
    assert where_found(named(["u100"], GRIB_typeOfLevel="isobaricInhPa")) == "u@100"
    assert where_found(named(["u200"], long_name="200 metre U wind component")) == "u_200m"
    assert where_found(named(["u500"], description="wind 500 m above ground")) == "u_500m"
    assert where_found(named(["t100", "u100"]).assign_coords(level=100)) == "t@100 u100"
    assert where_found({"source": named(["x"]), "rename": {"x": "u200"}}) == "u@200"


def test_a_height_is_not_scored_against_a_pressure_level():
    levels = named(["u"]).expand_dims(level=[50, 80])
    at_80_m, at_50 = (forecast(np.full((1, 1, 1, 3, 4), 203.0), name, "m/s") for name in ("u80", "u50"))
    with pytest.raises(wxlens.InputError, match="share no variable"):
        wxlens.score(at_80_m, levels)
    assert pick(wxlens.score(at_80_m, named(["u80"])), "bias", variable="u80") == pytest.approx(3)
    assert pick(wxlens.score(at_80_m.rename(u80="u80mb"), levels), "bias", variable="u80hPa") == pytest.approx(3)
    with pytest.raises(wxlens.InputError, match=r"50 hPa or at 50 m.*u50: u50hPa"):
        wxlens.score(at_50, levels)
    results = wxlens.score({"source": at_50, "rename": {"u50": "u50hPa"}}, levels)
    assert pick(results, "bias", variable="u50") == pytest.approx(3)


def test_the_heights_of_a_wind_atlas_are_no_ladder_of_levels():
    atlas = named(["ws75", "ws100", "ws50", "ws150", "ws200", "ws250", "ws500"])
    assert where_found(atlas) == "ws75 ws100"


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("limits", [{}, {"valid_range": np.int16([-3000, 3000])}, {"valid_max": np.int16(3000)}])
def test_packed_gaps_without_a_fill_value_are_those_of_the_netcdf_library(tmp_path, form, limits):
    observed = truth(np.zeros((3, 4, 6))).drop_vars("t2m")
    observed.to_netcdf(tmp_path / "packed.nc", format=form)
    with netCDF4.Dataset(tmp_path / "packed.nc", "a") as file:
        t2m = file.createVariable("t2m", "i2", ("time", "lat", "lon"))
        t2m[:2] = np.arange(48).reshape(2, 4, 6) * 100
        t2m.setncatts({"units": "K", "scale_factor": 0.002, "add_offset": 280.0} | limits)
        expected = t2m[:].filled(np.nan)
    assert np.isnan(expected).sum() == 24 + 17 * bool(limits)
    with xr.open_dataset(tmp_path / "packed.nc") as opened:
        for source in (tmp_path / "packed.nc", opened):
            found = wxlens.open_dataset(source).t2m.sel(lat=observed.lat)
            np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_least_packed_value_and_a_stale_range_drop_nothing(tmp_path):
    totals = np.zeros((2, 4, 6))
    totals[0, 1:] = 20
    packing = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 32.767, "_FillValue": None}
    data = truth(totals, "tp", "mm", accumulation="24h", valid_range=[0, 1])
    with pytest.warns(xr.SerializationWarning):
        data.to_netcdf(tmp_path / "rain.nc", encoding={"tp": packing})
    np.testing.assert_allclose(wxlens.open_dataset(tmp_path / "rain.nc").tp.sel(lat=data.lat), totals, atol=1e-4)
