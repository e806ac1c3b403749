"""A user's own stores and files on a server: their faults, their secrets, the cache and the reuse of sums."""

import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from archives.layouts import zarr_objects
from synthetic import pick
from wxlens.data.cache import cached
from wxlens.data.remote.addresses import Access

STORE, CHUNK = "bucket/f.zarr", "bucket/f.zarr/t2m/1.0.0.0"
TIMES = pd.date_range("2025-07-07", periods=5, freq="D")
SPACE = {"lat": np.linspace(60, -60, 5), "lon": np.arange(8) * 45.0}


def forecast(*errors):
    values = 270 + np.multiply.outer(np.array(errors, "f4"), np.ones((1, 5, 8), "f4"))
    coords = {"init_time": TIMES[: len(errors)], "lead_time": [pd.Timedelta("1D")]} | SPACE
    return xr.DataArray(values, coords, attrs={"units": "K"}).to_dataset(name="t2m")


def serve(mirror, *errors):
    mirror.put(STORE, zarr_objects(forecast(*errors), {"init_time": 1}))


@pytest.fixture
def truth(tmp_path):
    array = xr.DataArray(np.full((5, 5, 8), 270.0), {"time": TIMES} | SPACE, name="t2m", attrs={"units": "K"})
    array.to_netcdf(tmp_path / "truth.nc")
    return tmp_path / "truth.nc"


@pytest.fixture
def bias(truth):
    return lambda source, **options: pick(
        wxlens.score(source, truth, metrics="bias", reports="none", **options), "bias"
    )


def catalog(folder, url, **options):
    (folder / "mine.yaml").write_text(
        f"""version: 2
user_parameters: {{key: {{dtype: str, default: none}}}}
data: {{f: {{datatype: "intake.readers.datatypes:Zarr", kwargs: {{url: "{url}", storage_options: {options}}}}}}}
entries: {{f: {{reader: "intake.readers.readers:XArrayDatasetReader", kwargs: {{data: "{{data(f)}}"}}}}}}
"""
    )
    return f"{folder}/mine.yaml:f"


def test_buckets_have_their_usual_addresses(monkeypatch):
    """Nothing is asked of them."""
    monkeypatch.delenv("WXLENS_MIRROR")
    assert [Access().address(url) for url in ("s3://a-b/x=1/y z", "s3://a.b/c", "gs://a/b")] == [
        "https://a-b.s3.amazonaws.com/x=1/y%20z",
        "https://s3.amazonaws.com/a.b/c",
        "https://storage.googleapis.com/a/b",
    ]


def test_a_private_store_is_named_by_the_catalog_or_the_environment(mirror, bias, tmp_path, monkeypatch):
    serve(mirror, 1, 2)
    monkeypatch.setenv("WXLENS_MIRROR", f"{mirror.url}/elsewhere")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "hunter2")
    assert bias(catalog(tmp_path, f"s3://{STORE}", endpoint_url=mirror.url, anon=False)) == 1.5
    monkeypatch.setenv("AWS_ENDPOINT_URL", mirror.url)
    assert bias(f"s3://{STORE}") == 1.5
    assert not any("hunter2" in str(each) for each in mirror.seen)


def test_globs_stores_without_an_outline_and_classic_files(mirror, bias):
    for number in range(4):
        one = forecast(1, 2, 3, 4).isel(init_time=[number])
        mirror.objects[f"bucket/runs/{number}/f.nc"] = bytes(one.to_netcdf(engine="scipy"))
    assert bias("gs://bucket/runs/*/*.nc") == 2.5
    serve(mirror, 1, 2)
    del mirror.objects[f"{STORE}/.zmetadata"]
    assert bias(f"s3://{STORE}") == 1.5
    for url, message in {
        "gs://bucket/**/f.nc": "for each folder",
        "gs://bucket/no.zarr": "nothing at",
        "ftp://127.0.0.1/f.nc": "http, https, s3 and gs",
    }.items():
        with pytest.raises(wxlens.InputError, match=message):
            bias(url)


@pytest.mark.parametrize(
    ("fault", "message"),
    [(500, "in 3 tries"), (403, "must be public"), ("short", "broke off"), ("short without length", "broke off")],
)
def test_a_chunk_that_fails_is_an_error_and_is_not_kept(mirror, bias, fault, message):
    serve(mirror, 1, 2)
    mirror.fault = lambda key: fault if key == CHUNK else None
    with pytest.raises(wxlens.InputError, match=message):
        bias(f"gs://{STORE}")
    mirror.fault = lambda key: None
    assert bias(f"gs://{STORE}") == 1.5


def test_sums_are_reused_until_a_chunk_changes_goes_or_comes(mirror, bias, tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE_GB", "0")

    def rerun(**options):
        mirror.seen.clear()
        value = bias(f"gs://{STORE}", output=tmp_path / "out", **options)
        return value, sum(each.size > 1 for each in mirror.seen if "/t2m/" in each.key and each.status < 300)

    serve(mirror, 1, 2, 3)
    assert rerun(inits=TIMES[:2]) == (1.5, 2)
    assert rerun() == (2, 1)
    assert rerun() == (2, 0)
    serve(mirror, 1, 5, 3)
    assert rerun() == (3, 3)
    del mirror.objects[CHUNK]
    assert rerun() == (2, 2)
    serve(mirror, 1, 8, 3)
    assert rerun() == (4, 3)


def test_a_change_is_seen_in_what_a_cluster_read(mirror, bias, tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "local_directory": tmp_path}
    options |= {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, **options) as cluster, pytest.MonkeyPatch.context() as patch:
        patch.setenv("WXLENS_THREADS", "1")
        serve(mirror, 1, 2)
        assert bias(f"gs://{STORE}", output=tmp_path / "out", scheduler=cluster) == 1.5
    serve(mirror, 1, 4)
    assert bias(f"gs://{STORE}", output=tmp_path / "out") == 2.5


def test_the_cache_keeps_what_was_used_last_within_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE_GB", "0.001")
    for number in range(60):
        cached((number,), lambda: bytes(50_000))
        assert cached((0,), lambda: b"fetched again") == bytes(50_000)
        entries = list((tmp_path / "cache/remote").glob("*/*"))
        assert sum(path.stat().st_size for path in entries) <= 1e6
    assert cached((1,), lambda: b"fetched again") == b"fetched again"
    for path in filter(Path.exists, entries):
        path.write_bytes(path.read_bytes()[:-1])
    assert cached((0,), lambda: b"fetched again") == b"fetched again"


def test_a_catalog_with_a_bad_template_does_not_show_its_signature(mirror, cli, tmp_path):
    shown = cli("inspect", catalog(tmp_path, f"{mirror.url}/{{key:x}}.zarr?sig=hunter2"), status=2)
    assert "not accepted" in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("form", ["password", "signature", "parameter", "endpoint", "file"])
def test_secrets_are_sent_but_never_shown_or_written(mirror, truth, cli, tmp_path, form):
    serve(mirror, 1, 2)
    mirror.objects["bucket/f.nc"] = bytes(forecast(1, 2).to_netcdf(engine="scipy"))
    logged_in = mirror.url.replace("//", "//me:hunter2@")
    source = {
        "password": lambda: [f"{logged_in}/{STORE}"],
        "signature": lambda: [f"{mirror.url}/{STORE}?X-Amz-Signature=hunter2"],
        "parameter": lambda: [catalog(tmp_path, f"{mirror.url}/{STORE}?sig={{key}}"), "--set=parameters.key=hunter2"],
        "endpoint": lambda: [catalog(tmp_path, f"s3://{STORE}", endpoint_url=logged_in)],
        "file": lambda: [f"{logged_in}/bucket/f.nc?sig=hunter2"],
    }[form]()
    shown = cli("score", *source, "--truth", truth, "-m", "bias", "-o", "out") + cli("inspect", *source)
    login = base64.b64encode(b"me:hunter2").decode()
    assert all(re.search(f"hunter2|{login}", str(each)) for each in mirror.seen)
    for status in (403, 404, 503):
        mirror.fault = lambda key, status=status: status
        shown += cli("score", *source, "--truth", truth, status=2)
    written = [path for folder in ("out", "cache") for path in Path(folder).rglob("*") if path.is_file()]
    assert Path("out/run.json") in written
    assert "hunter2" not in shown + "".join(f"{path}{path.read_bytes()}" for path in written)


def test_a_listing_goes_on_past_an_empty_page(mirror, bias):
    """S3 sends such pages where many objects were deleted."""
    for number in range(4):
        one = forecast(1, 2, 3, 6).isel(init_time=[number])
        mirror.objects[f"bucket/{number}.nc"] = bytes(one.to_netcdf(engine="scipy"))
    mirror.page_sizes = [3, 0, 3]
    assert bias("s3://bucket/*.nc") == 3


def test_a_large_table_that_breaks_off_between_rows_is_an_error(mirror, monkeypatch):
    monkeypatch.setattr("wxlens.data.remote.single_files._PIECE_BYTES", 20_000)
    rows = "".join(f"2025-07-08,{number:05},10,{number / 100:06.2f},t2m,280.5\n" for number in range(1999))
    mirror.objects["bucket/t.csv"] = f"time,station,lat,lon,variable,value  \n{rows}".encode()
    mirror.fault = lambda key: "short without length" if mirror.seen else None
    with pytest.raises(wxlens.InputError, match="broke off"):
        wxlens.score(forecast(1), "s3://bucket/t.csv", metrics="bias")
    mirror.fault = lambda key: None
    assert pick(wxlens.score(forecast(1), "s3://bucket/t.csv", metrics="bias"), "bias") == -9.5
