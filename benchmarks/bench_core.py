"""The six core scores on 31 x 721 x 1440 float32 fields, memory, and start-up."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numcodecs
import numpy as np
import scores
import scoringrules
import xarray as xr
import xskillscore

import wxlens
from harness import DAY, LAT, LON, START, Row, area_weights, on_all_cores, race, simulated, values_of, write_grib
from wxlens.data.parallel import thread_count

SIX = ["bias", "mae", "rmse", "crps", "spread", "rank_histogram"]
MEMBERS = 31
STARTS = 2 * thread_count()
BLOSC = {"chunks": (1, 1, 1, 721, 1440), "compressors": numcodecs.Blosc("lz4", 5, numcodecs.Blosc.SHUFFLE)}
REGIONS = {"global": (-90, 90), "northern-hemisphere": (20, 90), "tropics": (-20, 20)}


def peer_field(members, observed):
    """The fastest mix of public libraries found: scoringrules' numba CRPS, and NumPy for the rest."""
    weights = np.broadcast_to(area_weights(LAT).values[:, None], observed.shape) / observed.size
    error = members.mean(axis=0) - observed
    crps = scoringrules.crps_ensemble(observed, members, m_axis=0, estimator="pwm", backend="numba")
    means = [np.vdot(weights, field) for field in (error, np.abs(error), error**2, crps, members.var(axis=0, ddof=1))]
    ranks = np.bincount((members < observed).sum(axis=0, dtype=np.int16).ravel(), weights.ravel(), MEMBERS + 1)
    return np.concatenate([means, ranks])


def finished(per_start):
    means = np.mean(per_start, axis=0)
    means[[2, 4]] **= 0.5
    return means


def peer_on_arrays(forecast, truth):
    return finished(
        on_all_cores(lambda start: peer_field(forecast[start, 0].values, truth[start].values), range(STARTS))
    )


def with_scores(forecast, truth, start):
    members, observed, options = forecast[start, 0], truth[start], {"weights": area_weights(LAT)}
    mean = members.mean("member")
    means = [
        scores.continuous.additive_bias(mean, observed, **options),
        scores.continuous.mae(mean, observed, **options),
        scores.continuous.mse(mean, observed, **options),
        scores.probability.crps_for_ensemble(members, observed, "member", method="fair", **options),
        members.var("member", ddof=1).weighted(options["weights"]).mean(),
    ]
    return np.concatenate([means, scores.probability.rank_histogram(members, observed, "member", **options)])


def with_xskillscore(forecast, truth, start):
    """Its CRPS is not the fair one and its ranks are not weighted, so only the other four are compared."""
    members, observed = forecast[start, 0], truth[start]
    mean, options = (
        members.mean("member"),
        {"dim": ["lat", "lon"], "weights": area_weights(LAT).broadcast_like(observed)},
    )
    means = [function(mean, observed, **options) for function in (xskillscore.me, xskillscore.mae, xskillscore.mse)]
    means += [
        xskillscore.crps_ensemble(observed, members, **options),
        members.var("member", ddof=1).weighted(options["weights"]).mean(),
    ]
    return np.concatenate([means, xskillscore.rank_histogram(observed, members)])


def compared(work, peer_name, peer, own, target=None, checked=slice(None), repeats=3):
    (peer_time, expected), (own_time, results) = race(peer, own, repeats=repeats)
    np.testing.assert_allclose(values_of(results, *SIX)[checked], expected[checked], rtol=1e-3, atol=1e-4)
    return Row(work, peer_name, peer_time / STARTS, own_time / STARTS, target, "s per field")


def peer_on_grib(folder, start):
    members, observed = (xr.open_dataset(folder / f"{kind}{start}.grib2", engine="cfgrib").t2m.values for kind in "ft")
    return peer_field(members, observed)


def ensembles(scratch):
    forecast, truth = simulated(STARTS, MEMBERS)
    work, mix = "Six scores, 31 × 721 × 1440", "scoringrules + NumPy"
    own = partial(wxlens.score, forecast, truth, metrics=SIX)
    yield compared(f"{work}, in memory", mix, partial(peer_on_arrays, forecast, truth), own, 10)
    for name, peer, checked in (("scores", with_scores, slice(None)), ("xskillscore", with_xskillscore, [0, 1, 2, 4])):
        whole = partial(lambda peer: finished(on_all_cores(partial(peer, forecast, truth), range(STARTS))), peer)
        yield compared(f"{work}, in memory", name, whole, own, checked=checked, repeats=1)

    stores = scratch / "forecast.zarr", scratch / "truth.zarr"
    forecast.to_zarr(stores[0], zarr_format=2, encoding={"t2m": BLOSC})
    truth.to_zarr(stores[1], zarr_format=2, encoding={"t2m": BLOSC | {"chunks": BLOSC["chunks"][2:]}})

    def peer_on_zarr():
        return peer_on_arrays(*(xr.open_zarr(store, chunks=None).t2m for store in stores))

    yield compared(f"{work}, Zarr", mix, peer_on_zarr, partial(wxlens.score, *stores, metrics=SIX), 4)

    for start in range(STARTS):
        write_grib(scratch / f"f{start}.grib2", forecast.values[start, 0], START + start * DAY, 24)
        write_grib(scratch / f"t{start}.grib2", truth.values[start, None], START + (start + 1) * DAY, 0)
    # cfgrib holds a lock while it decodes, so only processes give it all cores. They start before the clock does.
    with ProcessPoolExecutor(thread_count(), multiprocessing.get_context("spawn")) as pool:
        own = partial(wxlens.score, f"{scratch}/f*.grib2", f"{scratch}/t*.grib2", metrics=SIX)
        peer = partial(lambda: finished(list(pool.map(partial(peer_on_grib, scratch), range(STARTS)))))
        # Packing makes ties, which the peer does not split.
        yield compared(f"{work}, GRIB2", f"cfgrib + {mix}", peer, own, 2, checked=slice(5))


def other_shapes():
    """No cliff: the same number of values with other sizes, orders and precisions, against the usual case."""
    usual = partial(wxlens.score, *simulated(STARTS, MEMBERS), metrics=SIX)
    for label, members, rows, dtype in (
        ("2 members", 2, 721, "f4"),
        ("200 members", 200, 112, "f4"),
        ("1,000 members", 1000, 22, "f4"),
        ("float64", 31, 721, "f8"),
        ("members last", 31, 721, "f4"),
    ):
        forecast, truth = simulated(
            STARTS * max(1, MEMBERS // members), members, LAT[:rows], dtype=np.dtype(dtype).type
        )
        if label == "members last":
            forecast = forecast.transpose(..., "member")
            forecast = forecast.copy(data=np.ascontiguousarray(forecast))
        (usual_time, _), (time, _) = race(usual, partial(wxlens.score, forecast, truth, metrics=SIX))
        per_value = 1e9 * usual_time / (STARTS * MEMBERS * LAT.size * LON.size), 1e9 * time / forecast.size
        yield Row(f"Six scores, {label}", "wxlens on 31 × 721 × 1440", *per_value, unit="ns per value")


def deterministic():
    forecast, truth = simulated(40, 1)

    def peer(starts):
        totals = []
        fields = forecast[starts, 0].rename(init_time="time").drop_vars("time"), truth[starts].drop_vars("time")
        for south, north in REGIONS.values():
            inside = [field.sel(lat=slice(north, south)) for field in fields]
            weights = area_weights(LAT).sel(lat=slice(north, south)).broadcast_like(inside[1][0])
            functions = (xskillscore.me, xskillscore.mae, xskillscore.mse)
            totals.append([function(*inside, dim=["lat", "lon"], weights=weights).mean() for function in functions])
        return np.transpose(totals)

    def in_shares(size):
        return on_all_cores(peer, [slice(first, first + size) for first in range(0, 40, size)])

    # The peer is given the cores in whichever way suits it best.
    *peers, (own_time, results) = race(
        *(partial(in_shares, size) for size in (1, 5, 20)),
        lambda: wxlens.score(forecast, truth, metrics=SIX[:3], regions=list(REGIONS)),
        repeats=2,
    )
    expected = np.mean(peers[0][1], axis=0) ** np.array([[1], [1], [0.5]])
    np.testing.assert_allclose(values_of(results, *SIX[:3]), expected.ravel(), rtol=1e-4, atol=1e-6)
    yield Row("bias, mae and rmse, 3 regions, 40 fields", "xskillscore", min(time for time, _ in peers), own_time, 20)


def memory(scratch):
    """Forty starts that are links to the first's chunks, so that the disk need not hold them."""
    forecast, truth = (xr.open_zarr(scratch / name) for name in ("forecast.zarr", "truth.zarr"))
    for name, data, dim in (("f", forecast, "init_time"), ("t", truth, "time")):
        many = data.isel({dim: [0] * 40}).assign_coords({dim: data[dim].values[0] + DAY * np.arange(40)})
        many.to_zarr(scratch / f"{name}40.zarr", zarr_format=2, compute=False)
        for chunk in Path(data.encoding["source"], "t2m").glob("0.*"):
            for start in range(40):
                os.link(chunk, scratch / f"{name}40.zarr/t2m/{start}{chunk.name[1:]}")
    peaks = []
    for starts in (4, 40):
        program = f"""if True:
            import re, wxlens
            last = '{START + (starts - 1) * DAY!s:.10}'
            results = wxlens.score('f40.zarr', 't40.zarr', metrics={SIX}, inits={{'end': last}})
            assert set(results.table.cases) == {{{starts}}}
            print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"""
        peaks.append(int(subprocess.check_output([sys.executable, "-c", program], cwd=scratch)) * 1024 / 1e9)
    yield Row("Peak memory, 40 starts from Zarr", "the limit", 1.5, peaks[1], 1, "GB")
    yield Row("Peak memory, 40 starts from Zarr", "wxlens on 4 starts", *peaks, 0.9, "GB")


def start_up():
    commands = [sys.executable, "-c", "import xarray"], [Path(sys.executable).with_name("wxlens"), "--help"]
    (peer, _), (own, _) = race(
        *(partial(subprocess.run, each, check=True, capture_output=True) for each in commands), repeats=5
    )
    yield Row("`wxlens --help`", "`import xarray`", peer, own, 1)


def measure(scratch):
    yield from ensembles(scratch)
    yield from other_shapes()
    yield from deterministic()
    yield from memory(scratch)
    yield from start_up()
