"""What the benchmarks share: timing two sides in turn, and simulated fields."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import eccodes
import numpy as np
import xarray as xr

from wxlens.data.parallel import thread_count

LAT, LON = np.linspace(90, -90, 721), np.arange(1440) / 4
START, DAY = np.datetime64("2024-01-01", "ns"), np.timedelta64(24, "h")


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    peer_figure: float
    own_figure: float
    target: float | None = None
    """The least that `peer_figure / own_figure` must be."""
    unit: str = "s"

    @property
    def ratio(self):
        return self.peer_figure / self.own_figure


def race(*sides, repeats=3):
    """Each side's best time over a few rounds, after one to compile and warm the caches, and its result."""
    results, best = [side() for side in sides], [np.inf] * len(sides)
    for _ in range(repeats):
        for number, side in enumerate(sides):
            # BLAS's threads spin for a while after their work, and would take a core from the next side.
            time.sleep(0.2)
            began = time.perf_counter()
            side()
            best[number] = min(best[number], time.perf_counter() - began)
    return list(zip(best, results, strict=True))


def on_all_cores(function, items):
    """How a peer that uses one core gets them all: a share of the fields each."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))


def simulated(starts, members, lat=LAT, lon=LON, dtype=np.float32, seed=0):
    """A forecast of `t2m` at one lead and its truth, both DataArrays: a smooth field plus noise."""
    random = np.random.default_rng(seed)
    climate = (250 + 50 * np.cos(np.radians(lat))[:, None] + 5 * np.sin(np.radians(3 * lon))).astype(dtype)
    values = random.standard_normal((starts, 1, members, len(lat), len(lon)), dtype)
    values += climate
    space, inits, attrs = {"lat": lat, "lon": lon}, START + DAY * np.arange(starts), {"units": "K"}
    coords = {"init_time": inits, "lead_time": [DAY], "member": np.arange(members)} | space
    forecast = xr.DataArray(values, coords, tuple(coords), "t2m", attrs)
    observed = climate + random.standard_normal((starts, len(lat), len(lon)), dtype)
    truth = xr.DataArray(observed, {"time": inits + DAY} | space, ("time", *space), "t2m", attrs)
    return forecast.squeeze("member", drop=True) if members == 1 else forecast, truth


def write_grib(path, fields, start, step):
    """Complex packing with spatial differencing, as NCEP writes it. The grid is global, from the north pole."""
    rows, columns = fields.shape[1:]
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    keys = {"productDefinitionTemplateNumber": int(step > 0), "Ni": columns, "Nj": rows, "shortName": "2t"}
    keys |= {"latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90}
    keys |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 360 - 360 / columns}
    keys |= {"iDirectionIncrementInDegrees": 360 / columns, "jDirectionIncrementInDegrees": 180 / (rows - 1)}
    keys |= {"dataDate": int(str(start)[:10].replace("-", "")), "dataTime": 0, "step": step}
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, fields[0].astype(float).ravel())
    eccodes.codes_set(handle, "packingType", "grid_complex_spatial_differencing")
    with path.open("wb") as file:
        for member, field in enumerate(fields):
            eccodes.codes_set(handle, "bitsPerValue", 16)
            if step:
                eccodes.codes_set(handle, "perturbationNumber", member)
            eccodes.codes_set_values(handle, field.astype(float).ravel())
            eccodes.codes_write(handle, file)
    eccodes.codes_release(handle)


def area_weights(lat):
    half = abs(lat[1] - lat[0]) / 2
    bands = np.sin(np.radians(np.minimum(lat + half, 90))) - np.sin(np.radians(np.maximum(lat - half, -90)))
    return xr.DataArray(bands / bands.mean(), {"lat": lat})


def values_of(results, *metrics):
    return np.concatenate([results.table.value[results.table.metric == metric] for metric in metrics])


def matmul_rate():
    """The machine's float32 GFLOP/s on 40960 x 512 by 512 x 512, by which times become costs."""
    import torch

    left, right, out = torch.randn(40960, 512), torch.randn(512, 512), torch.empty(40960, 512)
    ((seconds, _),) = race(lambda: torch.mm(left, right, out=out), repeats=10)
    return 2 * 40960 * 512 * 512 / seconds / 1e9


def _with_peak(function, arguments):
    result = function(*arguments)
    # Unlike getrusage's, this high-water mark does not begin at the parent's.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return result, int(peak.split()[1]) * 1024 / 1e9


def in_subprocess(function, *arguments):
    """A top-level function's result in a fresh process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()
