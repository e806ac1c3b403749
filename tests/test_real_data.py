"""Real forecasts and analyses, through the command line, against values from a separate float64 calculation."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from synthetic import area_mean, pick
from wxlens.data.readers.netcdf_file import open_netcdf_file

pytestmark = pytest.mark.filterwarnings("error")

INDIA_CATALOG = """
version: 2
user_parameters:
  year: {cls: "intake.readers.user_parameters:SimpleUserParameter", dtype: int, default: 2015, description: Year}
data:
  aifs: {datatype: "intake.readers.datatypes:HDF5", kwargs: {url: "FOLDER/aifs/{year}.nc"}}
  ifs: {datatype: "intake.readers.datatypes:HDF5", kwargs: {url: "FOLDER/ifs/{year}.nc"}}
  gauges: {datatype: "intake.readers.datatypes:HDF5", kwargs: {url: "FOLDER/obs/*.nc"}}
entries:
  aifs:
    reader: intake.readers.readers:XArrayDatasetReader
    kwargs: {data: "{data(aifs)}"}
    metadata: &daily
      wxlens: {rename: {day: lead_time}, units: {day: days, tp: mm}, lead_offset: 1d, accumulation: 24h}
  ifs: {reader: "intake.readers.readers:XArrayDatasetReader", kwargs: {data: "{data(ifs)}"}, metadata: *daily}
  gauges:
    reader: intake.readers.readers:XArrayDatasetReader
    kwargs: {data: "{data(gauges)}"}
    metadata: {wxlens: {accumulation: 24h}}
"""


def close(values):
    return pytest.approx(values, rel=1e-4, abs=5e-5)


def test_ifs_hres_grib_files_as_they_are(cli, real_data):
    folder = real_data / "ifs-hres"
    shown = cli("score", f"HRES={folder}/*_fc.grib", "--truth", folder / "msl_20230914.grib", "-o", "out")
    table = pd.read_csv("out/scores.csv")
    assert list(pick(table, "rmse", "lead_hours")) == [48, 120, 240]
    assert pick(table, "rmse") == close([105.916, 325.616, 783.420])
    assert pick(table, "bias") == close([2.9975, 2.8582, 0.3654])
    assert set(table.cases) == {1}
    assert table.low.isna().all()
    assert "105.92" in shown
    assert "9 of 12 cases left out" in shown
    assert not list(folder.glob("*.idx"))


def test_era5_winter_persistence(cli, real_data, tmp_path):
    (tmp_path / "winter.yaml").write_text(f"""
        truth: {real_data}/era5-winter
        forecasts: {{persistence: {{model: persistence}}}}
        inits: {{start: 2026-02-01, end: 2026-02-20, every: 24h}}
        leads: [6h, 24h, 72h, 120h]
        metrics: [rmse]
    """)
    cli("run", "winter.yaml", "-o", "out")
    table = pd.read_csv("out/scores.csv")
    assert pick(table, "rmse") == close([264.710, 604.828, 903.544, 908.464])
    assert set(table.cases) == {20}


def test_india_rain_through_a_catalog(cli, real_data, tmp_path):
    (tmp_path / "india.yaml").write_text(INDIA_CATALOG.replace("FOLDER", str(real_data / "india-rain")))
    shown = cli("score", "aifs", "ifs", "--truth", "gauges", "-c", "india.yaml", "--leads", "1d,3d,7d", "-o", "out")
    table = pd.read_csv("out/scores.csv")
    assert pick(table, "rmse", forecast="aifs") == close([10.0719, 9.6386, 10.9268])
    assert pick(table, "rmse", forecast="ifs") == close([10.8094, 10.5938, 11.7445])
    assert pick(table, "crps", forecast="ifs") == close([3.6346, 3.7701, 4.2327])
    assert pick(table, "spread", forecast="ifs") == close([2.1375, 3.6509, 5.0539])
    assert set(table.cases) == {26}
    assert "from 9 starts left out" in shown


def test_india_rain_without_its_description_is_refused(cli, real_data):
    folder = real_data / "india-rain"
    assert "dimension 'day'" in cli("score", folder / "aifs", "--truth", folder / "obs", status=2)


def test_seas5_monthly_leads(cli, real_data):
    cli("score", real_data / "seas5/seas5_tas.nc", "--truth", real_data / "seas5/era5_tas.nc", "-o", "out")
    table = pd.read_csv("out/scores.csv")
    assert list(pick(table, "rmse", "lead_hours")) == [0, 730, 1460]
    assert pick(table, "rmse") == close([1.78286, 2.24461, 2.07093])
    assert pick(table, "crps") == close([1.01949, 1.27457, 1.12023])


def test_sao_paulo_without_units_or_leads(cli, real_data, tmp_path):
    cli("score", real_data / "sao-paulo/forecast.nc", "--truth", real_data / "sao-paulo/observation.nc", "-o", "out")
    table = pd.read_csv("out/scores.csv")
    assert (pick(table, "rmse"), pick(table, "bias")) == close((1.59060, 0.52802))
    assert table.lead_hours.isna().all()
    assert pick(table, "rmse", "coverage") == pytest.approx(1 - 144 / (72 * 25 * 37), abs=1e-4)
    assert any("taken as degC" in note for note in json.loads((tmp_path / "out/run.json").read_text())["notes"])


def test_spread_needs_no_truth(real_data):
    results = wxlens.score(real_data / "ensembles/era5-levels-members.grib", variables=["t850"])
    assert pick(results, "spread") == close(0.444458)
    assert set(results.table.metric) == {"spread"}


def test_wrf_members_named_by_folder_against_stage_iv(real_data):
    folder = real_data / "wrf-stage4"
    results = wxlens.score(f"{folder}/arw-*", folder / "ST4.2010010112.24h", metrics=["bias", "rank_histogram"])

    def rain(path):
        options = {"indexpath": "", "filter_by_keys": {"shortName": "tp"}}
        return xr.open_dataset(path, engine="cfgrib", backend_kwargs=options, decode_timedelta=True).tp

    observed = rain(folder / "ST4.2010010112.24h")
    error = np.mean([rain(path).values for path in folder.glob("arw-*/*.grib")], axis=0) - observed.values
    # On a polar stereographic plane, a cell's true area goes as (1 + sin(latitude))².
    area = np.isfinite(error) * (1 + np.sin(np.radians(observed.latitude.values))) ** 2
    assert pick(results, "bias") == pytest.approx(np.nansum(area * error) / area.sum(), rel=1e-4)
    assert len(pick(results, "rank_histogram")) == 7


def test_iberia_three_grids_and_two_units(real_data):
    folder = real_data / "iberia"
    results = wxlens.score(
        {"ncep": folder / "ncep_iberia_tas.nc", "cmip5": folder / "cmip5_iberia_tas.nc"}, folder / "eobs_iberia_tas.nc"
    )
    assert sum("regridded conservatively" in note for note in results.run.notes) == 2
    assert set(results.table.cases) == {1805}
    # A reanalysis follows the weather, and a free run does not.
    assert pick(results, "rmse", forecast="ncep") < 3 < pick(results, "rmse", forecast="cmip5") < 5
    assert results.table.coverage.nunique() == 1


GRIDS = {
    "ensembles/z500_ens.grib": ["51 (0, 1, 2, ..., 50), control 0", "leads 96h"],
    "ensembles/ens_storm.grib": ["leads 72h, 78h, 84h", "10fg3", "850"],
    "ensembles/era5-levels-members.grib": ["4 starts", "10 (0,", "500, 850"],
    "ncep-r1": ["5 times", "300, 400, 500, 600, 700, 850, 925, 1000", "converted from m to m²/s²"],
    "formats/gep19.t00z.pgrb2af180": ["number 19", "v10", "totals over 6h"],
    "formats/gefs_p05_prmsl_2006100400_f072.grib2": ["msl", "leads 72h"],
    "formats/gfs_0p25_tmp2m_2026072918_f000.grib2": ["t2m", "721 × 1440, 0.25°, global"],
    "formats/aifs-ens-cf-t500.grib2": ["500", "721 × 1440, 0.25°, global"],
    "formats/data_fc.grib": ["running totals", "lon 290 to 80"],
    "formats/t_n48.grib": ["reduced Gaussian, 96 rows"],
    "formats/data_stream-oper_stepType-accum.nc": ["62 times", "totals over 1h", "Members: one"],
    "formats/data_stream-oper_stepType-instant.nc": ["62 times", "t2m"],
    "formats/era5_uv850_2025120100_2.5x2.5.nc": ["1 time (2025-12-01T00:00)", "850"],
    "formats/cera20c_r_3members_1987.nc": ["24 times", "3 (0, 1, 2)"],
    "formats/era5_tl31_19590102T00.nc": ["Gaussian 32 × 64", "1959-01-02"],
    "formats/A1B_north_america.nc": ["240 times (1860-06-01T00:00 to 2099-06-01T00:00)", "t2m"],
    "formats/tas.sresb1.giss_model_e_r.run1.atm.da.nc": ["7,300 times (2046-01-01T00:00 to 2065-12-31T00:00)", "daily"],
    "formats/tas_Amon_CanESM2_rcp85_r1i1p1_200701-200712.nc": ["12 times", "monthly", "Gaussian 64 × 128"],
    "formats/ref_gfs.landmask.grib1": ["lsm"],
    "wrf-stage4/ST4.2010010112.24h": ["projected", "totals over 24h"],
    "../models/graphcast/small/rollout.nc": ["leads 6h, 12h, 18h", "totals over 6h"],
    "../models/sfno/rollout.nc": ["1 start (2020-01-01T00:00), leads 6h, 12h, 18h"],
    "../models/ace2/output/autoregressive_predictions.nc": ["2 starts", "skt", "Members: one"],
}


@pytest.mark.parametrize("name", GRIDS)
def test_inspect_describes_each_file_and_every_field_reads(cli, real_data, name):
    shown = cli("inspect", real_data / name)
    assert [fact for fact in GRIDS[name] if fact not in shown] == []
    assert "\n!" not in shown
    for variable in wxlens.open_dataset(real_data / name).data_vars.values():
        assert variable.notnull().any(), variable.name


@pytest.mark.parametrize(
    ("name", "variable", "keys", "level"),
    [
        ("formats/gep19.t00z.pgrb2af180", "v", {"shortName": "v"}, 500),
        ("formats/gfs_0p25_tmp2m_2026072918_f000.grib2", "t2m", {}, None),
        ("formats/aifs-ens-cf-t500.grib2", "t", {}, 500),
        ("formats/data_fc.grib", "u", {"shortName": "u"}, 850),
    ],
)
def test_grib_values_and_places_agree_with_cfgrib(real_data, name, variable, keys, level):
    options = {"indexpath": "", "filter_by_keys": keys}
    peer = xr.open_dataset(real_data / name, engine="cfgrib", backend_kwargs=options, decode_timedelta=True)[variable]
    peer = peer.assign_coords(longitude=peer.longitude % 360).sortby(["latitude", "longitude"])
    own = wxlens.open_dataset(real_data / name)[variable]
    if level:
        own, peer = own.sel(level=level), peer.sel(isobaricInhPa=level) if peer.isobaricInhPa.ndim else peer
    np.testing.assert_allclose(own.lat, peer.latitude, atol=1e-6)
    np.testing.assert_allclose(own.lon, peer.longitude, atol=1e-6)
    np.testing.assert_array_equal(own.squeeze(), peer)


def test_the_control_comes_first_though_the_file_has_it_last(real_data):
    path = real_data / "ensembles/z500_ens.grib"
    options = {"indexpath": "", "filter_by_keys": {"dataType": "cf"}}
    control = xr.open_dataset(path, engine="cfgrib", backend_kwargs=options, decode_timedelta=True).z
    assert wxlens.open_dataset(path).z.isel(member=0).mean() == pytest.approx(float(control.mean()), rel=1e-6)


def test_land_agrees_with_the_gfs_land_mask(real_data):
    land = wxlens.open_dataset(real_data / "formats/ref_gfs.landmask.grib1").lsm.squeeze(drop=True).load()
    results = wxlens.score(land, 0 * land, metrics=["bias"], regions=["land", "sea", "global"])
    on_land, at_sea, everywhere = pick(results, "bias")
    assert on_land > 0.97
    assert at_sea < 0.02
    assert everywhere == pytest.approx(float(area_mean(land, keep=())), rel=1e-6)


def test_stations_as_their_own_truth_give_the_persistence_error(real_data):
    path = real_data / "stations/isd_us_3h.parquet"
    results = wxlens.score(
        "persistence", path, variables=["t2m"], leads="12h", metrics=["rmse"], inits={"start": "2020-01-01"}
    )
    table = pd.read_parquet(path).query("variable == 't2m' and time >= '2020-01-01T00:00Z'")
    wide = table.pivot_table("value", "time", "station", observed=True).astype(float)
    expected = np.sqrt(np.nanmean((wide - wide.shift(-12, freq="h")) ** 2))
    assert pick(results, "rmse") == pytest.approx(expected, rel=1e-4)


def test_remembered_netcdf_headers_give_what_xarray_reads(real_data, tmp_path):
    odd = xr.Dataset(
        {"t": (("x", "y"), np.array([[1, np.nan]], ">f4"), {"range": [1, 2], "names": ["a", "b"]}), "one": np.int8(3)},
        {"x": ["Zürich"], "y": np.array([2**63, 1], "u8")},
    )
    odd.to_netcdf(tmp_path / "odd.nc", group="inner")
    files = [(path, None) for path in sorted(real_data.rglob("*.nc"))] + [(tmp_path / "odd.nc", "inner")]
    for path, group in files * 2:
        with xr.open_dataset(path, engine="netcdf4", group=group, decode_cf=False) as expected:
            found = open_netcdf_file(path, group)
            xr.testing.assert_identical(found, expected.drop_indexes(list(expected.indexes)))
            assert dict(found.dtypes) == dict(expected.dtypes)
