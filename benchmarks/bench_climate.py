"""The five climate metrics at the cold-bias study's size, and at ten times its points.

The data is simulated: 45 winters of daily truth at 1°, and five winters of two forecasts at two leads, in Zarr.
The larger case takes up to 25 GB of disk.
"""

import os
import shutil
import time

import numcodecs
import numpy as np
import pandas as pd
import xarray as xr
import zarr

import wxlens
from harness import DAY, Row, area_weights, in_subprocess, on_all_cores, race
from wxlens.data.parallel import thread_count

DATES = pd.date_range("1980-12-01", "2025-02-28")
DATES = DATES[DATES.month.isin([12, 1, 2])].values
EVALUATED = DATES[np.datetime64("2020-12-01") <= DATES]
LEADS = np.array([2, 9]) * DAY
MODELS = {"first": -0.4, "second": -0.2}
METRICS = [
    "climate_bias", "climate_lag", "tail_bias", "training_exposure",
    {"warming": {"early": [1981, 2002], "late": [2003, 2025]}},
]  # fmt: skip
PAPERS_REGIONS = ["land-without-ice-sheets", "eastern-us", "southeastern-us"]
BLOCK = 30


def write_store(path, coords, years, offset, rows, by_space):
    """Noise about a trend. Each block is cut from one pool of random numbers, which is quicker than drawing it."""
    space = {"lat": (np.arange(rows) + 0.5) * 180 / rows - 90, "lon": (np.arange(2 * rows) + 0.5) * 180 / rows}
    shape = (*years.shape, rows, 2 * rows)
    chunks = (*years.shape, BLOCK, BLOCK) if by_space else (*[1] * years.ndim, rows, 2 * rows)
    xr.Dataset(coords=coords | space).to_zarr(path, zarr_format=2, consolidated=False)
    array = zarr.open_group(path, mode="a", zarr_format=2).create_array(
        "t2m",
        shape=shape,
        chunks=chunks,
        dtype="f4",
        fill_value=np.nan,
        compressors=numcodecs.Blosc("lz4"),
        attributes={"_ARRAY_DIMENSIONS": [*coords, *space], "units": "K"},
    )
    random = np.random.default_rng(list(path.name.encode()))
    pool = 3 * random.standard_normal(2 * max(np.prod(chunks), 1 << 22), "f4")
    climate = np.broadcast_to((280 + offset + 0.03 * (years - 2000)).astype("f4")[..., None, None], shape)
    places = list(np.ndindex(array.cdata_shape))

    def write(job):
        place, first = job
        box = tuple(slice(at * size, (at + 1) * size) for at, size in zip(place, chunks, strict=True))
        array[box] = climate[box] + pool[first : first + climate[box].size].reshape(climate[box].shape)

    on_all_cores(write, list(zip(places, random.integers(len(pool) // 2, size=len(places)), strict=True)))


def write_case(folder, rows, by_space):
    def years(times):
        return times.astype("datetime64[Y]").astype(int) + 1970

    write_store(folder / "truth.zarr", {"time": DATES}, years(DATES), 0, rows, by_space)
    starts = np.unique(EVALUATED[:, None] - LEADS)
    for name, offset in MODELS.items():
        coords = {"init_time": starts, "lead_time": LEADS}
        write_store(folder / f"{name}.zarr", coords, years(starts[:, None] + LEADS), offset, rows, by_space)
    # Or the timed run would share the disk with the writing of its own input.
    os.sync()
    return folder


def with_wxlens(folder, regions):
    forecasts = {name: {"source": folder / f"{name}.zarr", "training_years": [[1980, 2015]]} for name in MODELS}
    return wxlens.score(forecasts, folder / "truth.zarr", metrics=METRICS, season="DJF", regions=regions).table


def tail_means(values):
    low, high = values.quantile([0.1, 0.9], "time", skipna=False).astype("f4").drop_vars("quantile")
    return values.where(values < low).mean("time"), values.where(values > high).mean("time"), low, high


def direct_maps(truth, forecasts):
    """The maps of one band of latitudes. It leaves out the tails' tests and all intervals."""
    winter = (truth.time.dt.year + (truth.time.dt.month == 12)).rename("winter")
    late = truth.sel(time=EVALUATED)
    cold, hot, low, high = tail_means(late)
    training, halves = (
        truth.sel(time=slice("2015")),
        (truth.sel(time=slice("2002-03")), truth.sel(time=slice("2002-12", None))),
    )
    (early_cold, early_hot, *_), (late_cold, late_hot, *_) = map(tail_means, halves)
    spans = truth.groupby((2025 - winter) // 5 * 5).mean()
    error = forecasts - late
    bias = error.mean("time")
    r = ((error - bias) * (error - bias).shift(time=1)).mean("time") / error.var("time")
    own_cold, own_hot, *_ = tail_means(forecasts)
    return xr.Dataset(
        {
            "bias": bias,
            "z": bias / np.sqrt(error.var("time") / (len(EVALUATED) * (1 - r) / (1 + r))),
            "rmse_share": abs(bias) / np.sqrt((error**2).mean("time")),
            "pointwise": abs(spans - forecasts.mean("time")).idxmin("winter"),
            "trend": truth.groupby(winter).mean().polyfit("winter", 1).polyfit_coefficients.sel(degree=1, drop=True),
            "cold": own_cold - cold,
            "hot": own_hot - hot,
            "std_ratio": forecasts.std("time") / late.std("time"),
            "colder": (training < low).mean("time"),
            "hotter": (training > high).mean("time"),
            "DJF": halves[1].mean("time") - halves[0].mean("time"),
            "cold_minus_hot": (late_cold - early_cold) - (late_hot - early_hot),
        }
    )


def with_xarray(folder):
    def load(name):
        return xr.open_zarr(folder / f"{name}.zarr", consolidated=False, chunks=None, decode_timedelta=True).t2m.load()

    truth, times = load("truth"), xr.DataArray(EVALUATED, {"time": EVALUATED})
    forecasts = xr.concat([load(name) for name in MODELS], "forecast")
    forecasts = forecasts.sel(init_time=times - forecasts.lead_time).drop_vars("init_time")
    bands = [slice(rows[0], rows[-1] + 1) for rows in np.array_split(range(len(truth.lat)), 2 * thread_count())]
    maps = xr.concat(
        on_all_cores(lambda band: direct_maps(truth.isel(lat=band), forecasts.isel(lat=band)), bands), "lat"
    )
    return maps.weighted(area_weights(maps.lat.values)).mean(["lat", "lon"])


def timed(folder, regions):
    ((seconds, _),) = race(lambda: with_wxlens(folder, regions), repeats=2)
    return seconds


def measure(scratch, rows=180):
    for by_space in (False, True):
        chunked = f"chunked by {'space' if by_space else 'time'}"
        folder = write_case(scratch / "case", rows, by_space)
        if not by_space:
            [(own, table)] = race(lambda: with_wxlens(scratch / "case", ["global"]), repeats=2)
            began = time.perf_counter()
            expected = with_xarray(folder)
            peer = time.perf_counter() - began
            for metric, part in (("climate_bias", "bias"), ("tail_bias", "hot"), ("climate_lag", "pointwise")):
                found = table.value[(table.metric == metric) & (table.part == part)]
                np.testing.assert_allclose(found, expected[part].transpose("forecast", ...).values.ravel(), rtol=0.01)
            yield Row("Five climate metrics at the study's size, every point", "xarray", peer, own, 5)
            peak = in_subprocess(timed, folder, ["global"])[1]
            yield Row("Their peak memory", "the limit", 2, peak, 1, "GB")
        once = in_subprocess(timed, folder, PAPERS_REGIONS)[0]
        shutil.rmtree(folder)
        tenfold, peak = in_subprocess(timed, write_case(folder, round(rows * 10**0.5), by_space), PAPERS_REGIONS)
        shutil.rmtree(folder)
        yield Row(
            f"The same on land, at ten times the points, {chunked}", "12 × the study's size", 12 * once, tenfold, 1
        )
        yield Row(f"Their peak memory, {chunked}", "the limit", 2, peak, 1, "GB")
