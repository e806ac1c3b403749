"""NNJA-AI, GHCNh and IGRA2, on simulated replicas."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens

DAY = pd.Timestamp("2024-03-02")
NCEI = "www.ncei.noaa.gov"
GHCNH = f"{NCEI}/oa/global-historical-climatology-network/hourly/access/by-year/2024/parquet"


def errors(truth, **options):
    """Of a forecast for 2 March that is the same everywhere, by variable."""
    coords = {"init_time": [DAY - pd.Timedelta("1D")], "lead_time": [pd.Timedelta("1D")]}
    ones = xr.DataArray(np.ones((1, 1, 5, 8)), coords | {"lat": np.linspace(-60, 60, 5), "lon": np.arange(8) * 45.0})
    fields = {"t2m": (280, "K"), "u10": (1, "m/s"), "t500": (250, "K"), "z500": (55_000, "m2 s-2")}
    forecast = xr.Dataset({name: (value * ones).assign_attrs(units=units) for name, (value, units) in fields.items()})
    table = wxlens.score(forecast, truth, **{"inits": ["2024-03-01"], "metrics": "bias"} | options).table
    return dict(zip(table.variable, table.value, strict=True))


def serve_nnja(mirror, folder, station, **columns):
    place = {"OBS_TIMESTAMP": [DAY.tz_localize("UTC")], "LAT": 40.0 + station, "LON": -100.0, "SELV": 0.0}
    key = f"gcp-nnja-ai/data/v1/conv/{folder}/OBS_DATE=2024-03-02/gdas.20240302.{folder[-8:]}.parquet"
    unused = {"REMARKS": np.random.default_rng(0).bytes(500_000)}
    mirror.objects[key] = pd.DataFrame(place | unused | columns).to_parquet(write_statistics=False)


def test_synop_joins_both_kinds_of_report_and_reads_only_their_columns(mirror):
    old = {"RPID": "72001", "TMPSQ1.TMDB": 279.0, "WNDSQ1.WSPD": 4.0, "WNDSQ1.WDIR": 270.0}
    new = {"RPID": "72002", "TEMHUMDA.TMDB": 277.0, "BSYWND1.WSPD": 2.0, "BSYWND1.WDIR": 90.0}
    serve_nnja(mirror, "adpsfc/NC000001", 1, **old)
    serve_nnja(mirror, "adpsfc/NC000101", 2, **new)
    assert errors("nnja.synop") == pytest.approx({"t2m": 2, "u10": 0}, abs=1e-4)
    assert mirror.bytes_sent() < 300_000


def test_metar_and_sondes(mirror):
    serve_nnja(mirror, "adpsfc/NC000007", 1, **{"MTRID.RPID": "KORD", "MTRTMP.TMDB": 275.0})
    serve_nnja(
        mirror, "adpupa/NC002001", 1, RPID="72001", TMDB_PRLC50000=253.0, TMDB_PRLC5000=210.0, GP10_PRLC50000=54_900.0
    )
    assert errors("nnja.metar") == pytest.approx({"t2m": 5})
    assert errors("nnja.sondes") == pytest.approx({"t500": -3, "z500": 100})


def test_ghcnh_names_the_stations_that_it_lacks(mirror, cli):
    place = {"STATION": ["USW00094846"], "DATE": "2024-03-02T00:00:00", "LATITUDE": 42.0, "LONGITUDE": -87.9}
    table = pd.DataFrame(place | {"ELEVATION": 0.0, "temperature": 5.85, "dew_point_temperature": 1.0})
    mirror.objects[f"{GHCNH}/GHCNh_USW00094846_2024.parquet"] = table.to_parquet()
    assert errors({"source": "ncei.ghcnh", "parameters": {"ids": "USW00094846"}}) == pytest.approx({"t2m": 1}, abs=1e-4)
    settings = ("ids=USW00094846,USW00000001", "start=2024-01-01", "end=2024-12-31")
    shown = cli("inspect", "ncei.ghcnh", *(f"--set=parameters.{each}" for each in settings))
    assert "lacks 1 of 2 files: GHCNh_USW00000001_2024.parquet" in shown


def test_igra2(mirror):
    lines = (
        "#AUM00011035 2024 03 02 00 2330    1 ncdc-gts ncdc-gts  482486   163564\n"
        "10 -9999  50000  5500B -250B-9999 -9999 -9999 -9999\n"
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("AUM00011035-data.txt", lines)
    key = f"{NCEI}/data/integrated-global-radiosonde-archive/access/data-por/AUM00011035-data.txt.zip"
    mirror.objects[key] = content.getvalue()
    found = errors({"source": "ncei.igra2", "parameters": {"ids": "AUM00011035"}})
    assert found == pytest.approx({"t500": 250 - 248.15, "z500": 55_000 - 5500 * 9.80665}, abs=0.01)


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        ("ncei.ghcnh", {}, "Name the stations"),
        ({"source": "ncei.igra2", "parameters": {"ids": "../x"}}, {}, "Name the stations"),
        ("nnja.synop", {"inits": None}, "which days to fetch"),
        ({"source": "nnja.metar", "parameters": {"start": "2000-01-01", "end": "2000-01-02"}}, {}, "covers 2005-01-01"),
    ],
)
def test_what_cannot_be_fetched_is_refused_first(mirror, truth, options, message):
    with pytest.raises(wxlens.InputError, match=message):
        errors(truth, **options)
    assert not mirror.seen


def test_a_damaged_table_is_an_error(mirror):
    serve_nnja(mirror, "adpsfc/NC000007", 1, **{"MTRTMP.TMDB": 275.0})
    mirror.objects = {key: content[:-100] for key, content in mirror.objects.items()}
    with pytest.raises(wxlens.InputError, match="truncated or damaged"):
        errors("nnja.metar")
