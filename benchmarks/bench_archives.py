"""Reading ahead from a simulated archive on loopback, which answers each request after 50 ms."""

import os
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr

import wxlens
from harness import Row, race

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from archives.layouts import aiwp_file, aiwp_key, ncep_file, zarr_objects
from archives.replica import client_environment, serving

LAT, LON = np.linspace(90, -90, 181), np.arange(360.0)
STARTS, LEADS = pd.date_range("2024-01-01", periods=16, freq="D"), range(6, 121, 6)


def noise(*shape):
    return np.random.default_rng(0).normal(280, 2, (*shape, len(LAT), len(LON))).astype("f4")


def grib(server, folder):
    """Each layout gives its source, and the bytes that hold the fields to be scored."""
    fields, needed = [("gh", 500, 20 * noise()), ("2t", None, noise()), ("t", 850, noise())], 0
    for start in STARTS:
        for lead in LEADS:
            key = f"noaa-gfs-bdp-pds/gfs.{start:%Y%m%d}/00/atmos/gfs.t00z.pgrb2.0p25.f{lead:03}"
            server.objects |= ncep_file(key, start, lead, fields, lat=LAT, lon=LON)
            _, first, stop = (int(line.split(b":")[1]) for line in server.objects[f"{key}.idx"].splitlines())
            needed += stop - first
    return "noaa.gfs", needed


def zarr(server, folder):
    coords = {"time": STARTS, "prediction_timedelta": pd.to_timedelta(LEADS, "h"), "lat": LAT, "lon": LON}
    array = xr.DataArray(noise(len(STARTS), len(LEADS)), coords, attrs={"units": "K"})
    objects = zarr_objects(array.to_dataset(name="t2m"), {"time": 1, "prediction_timedelta": 1})
    server.put("bucket/forecast.zarr", objects)
    return "gs://bucket/forecast.zarr", sum(len(chunk) for key, chunk in objects.items() if key.startswith("t2m/"))


def netcdf(server, folder):
    import pyfive

    for start in STARTS:
        content = aiwp_file(folder / "one.nc", start, {"t2": ("K", noise(41))}, LAT, LON)
        server.objects[aiwp_key("PANG_v100_GFS", start)] = content
    with pyfive.File(str(folder / "one.nc")) as file:
        return "aiwp.pangu", len(STARTS) * sum(file["t2"].id.index[lead // 6, 0, 0].size for lead in LEADS)


def measure(folder):
    coords = {"time": pd.date_range(STARTS[0], periods=4 * len(STARTS) + len(LEADS), freq="6h"), "lat": LAT, "lon": LON}
    truth = xr.DataArray(noise(len(coords["time"])) + 1, coords, name="t2m", attrs={"units": "K"})
    options = {"inits": STARTS, "leads": [f"{lead}h" for lead in LEADS], "variables": "t2m", "metrics": "rmse"}
    for name, layout in (("GRIB by its index", grib), ("Zarr", zarr), ("netCDF by chunk", netcdf)):
        with serving() as server:
            source, needed = layout(server, folder)

            def score(latency, server=server, source=source, **settings):
                server.latency, server.seen = latency, []
                with mock.patch.dict(os.environ, client_environment(server.url) | settings, WXLENS_CACHE_GB="0"):
                    return wxlens.score(source, truth, **options).table

            ((ahead, table),) = race(lambda score=score: score(0.05), repeats=2)
            moved = server.bytes_sent()
            began = time.perf_counter()
            assert score(0.05, WXLENS_CONNECTIONS="1").equals(table)
            in_turn = time.perf_counter() - began
        assert set(table.cases) == {len(STARTS)}
        work = f"{len(STARTS) * len(LEADS)} fields at 1° from {name}, at 50 ms a request"
        yield Row(work, "One request at a time", in_turn, ahead, 8)
        yield Row("The bytes moved for them", "The fields' own bytes", needed / 1e6, moved / 1e6, 1 / 1.1, "MB")
