"""Long runs on simulated data: reruns, two workers, planning, small fields and very large ensembles."""

import logging
import shutil
import time
from functools import partial

import dask.array
import netCDF4
import numpy as np
import xarray as xr

import wxlens
from harness import DAY, LAT, LON, START, Row, area_weights, in_subprocess, race, simulated, values_of
from untuned import Case
from wxlens.data.documents import validate
from wxlens.engine import Plan
from wxlens.experiment import Experiment

SCORES = ["rmse", "crps", "spread_skill", "rank_histogram"]
SIX_HOURS = DAY // 4


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def archive(folder, starts):
    """One compressed file per start of 31 members at 0.5°. They differ only in their dates."""
    forecast, truth = simulated(1, 31, LAT[::2], LON[::2])
    (folder / "forecasts").mkdir()
    forecast.to_netcdf(first := folder / "forecasts/0.nc", encoding={"t2m": {"zlib": True, "complevel": 1}})
    truth.isel(time=[0] * starts).assign_coords(time=START + DAY * np.arange(1, starts + 1)).to_netcdf(
        folder / "truth.nc"
    )

    for start in range(1, starts):
        with netCDF4.Dataset(shutil.copy(first, folder / f"forecasts/{start}.nc"), "a") as file:
            file["init_time"][0] = start
    return {"forecasts": {"F": str(folder / "forecasts")}, "truth": str(folder / "truth.nc"), "metrics": SCORES}


def reruns(work, experiment, folder, first_start=START):
    def up_to(starts):
        return experiment | {"inits": {"start": first_start, "end": first_start + DAY * (starts - 1)}}

    wxlens.run(up_to(1), output=folder / "warm")
    first, expected = timed(wxlens.run, up_to(100), output=folder / "out")
    again, results = timed(wxlens.run, up_to(100), output=folder / "out")
    assert results.table.equals(expected.table)
    yield Row(f"Rerun of {work}, with its report", "The first run", first, again, 10)
    more, results = timed(wxlens.run, up_to(110), output=folder / "out")
    assert set(results.table.cases) == {110}
    yield Row("The same with a tenth more starts", "The first run", first, more, 4)


def model_reruns(folder):
    """A small SFNO at 1.5°, with steps of a day."""
    Case.free_run(1, 1, 121).truth.to_netcdf(truth := folder / "daily.nc")
    training = {"model": "sfno", "data": truth, "iterations": 1, "validation": False}
    model = {"model": "sfno", "checkpoint": wxlens.train(training, output=folder / "sfno").checkpoints}
    for metric, lead in (("climate_bias", "5d"), ("fsoi", "1d")):
        experiment = {"forecasts": {"M": model}, "truth": truth, "leads": lead, "metrics": metric}
        yield from reruns(f"`{metric}` at {lead} from 100 starts of a model", experiment, folder / metric, START + DAY)


def workers(experiment):
    from distributed import LocalCluster

    times, tables = [], []
    for count in (1, 2):
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
        with LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster:
            ((seconds, results),) = race(partial(wxlens.run, experiment, scheduler=cluster), repeats=2)
        times.append(seconds)
        tables.append(results.table)
    assert tables[0].equals(tables[1])
    yield Row("110 starts × 31 on two single-core workers", "One worker", *times, 1.7)


def weatherbench(path, names, lat, lon, starts, leads=None, written=False):
    """In WeatherBench 2's layout. Unless `written`, only the metadata is."""
    times = {
        "time": START + 2 * SIX_HOURS * np.arange(starts),
        "prediction_timedelta": SIX_HOURS * np.arange(1, (leads or 0) + 1),
    }
    coords = (times if leads else {"time": START + SIX_HOURS * np.arange(starts)}) | {"longitude": lon, "latitude": lat}
    shape = [len(values) for values in coords.values()]
    chunks = (*((4, -1) if leads else (100,)), -1, -1)
    random = dask.array.random.default_rng(len(path.name))
    fields = {
        name: (tuple(coords), 280 + random.standard_normal(shape, chunks=chunks, dtype="f4"), {"units": "K"})
        for name in names
    }
    xr.Dataset(fields, coords).to_zarr(path, compute=written, zarr_format=2)
    return str(path)


def plan(experiment):
    seconds, made = timed(Plan, validate(Experiment, experiment, "bench"))
    return seconds, sum(int(work.has.sum()) for work in made.work)


def planning(folder):
    names = [f"t{level}" for level in (250, 300, 400, 500, 600, 700, 850, 925)]
    forecasts = {name: weatherbench(folder / f"{name}.zarr", names, LAT, LON, 730, 40) for name in "ABCD"}
    truth = weatherbench(folder / "era.zarr", names, LAT, LON, 1500)
    (seconds, cases), peak = in_subprocess(plan, {"forecasts": forecasts, "truth": truth})
    assert cases == 730 * 40 * 8 * 4
    yield Row("Planning 730 starts × 40 leads × 8 variables × 4 forecasts", "The limit", 10, seconds, 1)
    yield Row("Its peak memory", "The limit", 1, peak, 1, "GB")


def small_fields(folder):
    names, lat, lon = ["t500", "t850"], np.linspace(-87.1875, 87.1875, 32), np.arange(64) * 5.625
    forecast = weatherbench(folder / "small.zarr", names, lat, lon, 730, 40, written=True)
    truth = weatherbench(folder / "small-truth.zarr", names, lat, lon, 1500, written=True)

    def peer():
        predicted, observed = xr.open_zarr(forecast), xr.open_zarr(truth).load()
        valid = observed.sel(time=predicted.time + predicted.prediction_timedelta).assign_coords(time=predicted.time)
        error, weights = predicted - valid, area_weights(lat).rename(lat="latitude").astype("f4")
        means = [
            (each * weights).mean(("time", "latitude", "longitude"), skipna=False)
            for each in (error, abs(error), error**2)
        ]
        bias, mae, squared = dask.compute(*means)
        return np.concatenate([each.to_dataarray().values.ravel() for each in (bias, mae, np.sqrt(squared))])

    (peer_time, expected), (own_time, results) = race(peer, lambda: wxlens.score(forecast, truth))
    np.testing.assert_allclose(values_of(results, "bias", "mae", "rmse"), expected, rtol=1e-4, atol=1e-5)
    yield Row("Three scores of 730 starts × 40 leads × 2 at 64 × 32", "xarray with Dask", peer_time, own_time, 2)


def spread_of(forecast, truth):
    return (
        timed(wxlens.score, forecast, truth, metrics=[*SCORES, "spread"])[1]
        .table.query("metric == 'spread'")
        .value.item()
    )


def large_ensemble(folder):
    forecast, truth = simulated(1, 10)
    members = dask.array.tile(dask.array.from_array(forecast.values, chunks=(1, 1, 1, -1, -1)), (1, 1, 100, 1, 1))
    coords = dict(forecast.coords) | {"member": np.arange(1000)}
    xr.DataArray(members, coords, forecast.dims, "t2m", forecast.attrs).to_zarr(
        folder / "large.zarr", encoding={"t2m": {"compressors": None}}
    )
    spread, peak = in_subprocess(spread_of, str(folder / "large.zarr"), truth)
    # Ten members of unit variance, each a hundred times.
    np.testing.assert_allclose(spread, np.sqrt(0.9 * 1000 / 999), rtol=2e-3)
    yield Row("Peak memory for 1,000 members at 0.25°", "The limit", 4, peak, 1, "GB")


def measure(scratch):
    experiment = archive(scratch, 110)
    yield from reruns("100 starts × 31 at 0.5°", experiment, scratch)
    yield from workers(experiment)
    shutil.rmtree(scratch / "forecasts")
    for rows in (model_reruns, planning, small_fields, large_ensemble):
        yield from rows(scratch)
