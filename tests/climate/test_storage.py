"""Neither the source's chunks, nor the tiles, nor the threads change a result."""

import collections
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from climate.records import issued, record, red_noise, winters
from wxlens.data import InputError
from wxlens.data.readers import arrays, spill, zarr_store
from wxlens.engine import series_batches, series_store
from wxlens_climate import statistics

TIMES = winters(2011, 2020)
TRUTH = record(TIMES, 280 + np.arange(len(TIMES))[:, None, None] / 300 + red_noise(0, (len(TIMES), 10, 14))).astype(
    "f4"
)
TRUTH[::7, 2, 3] = np.nan
FORECAST = issued(TRUTH[-270:] - 1 + red_noise(1, (270, 10, 14)), 24, 48).astype("f4")
METRICS = ["climate_bias", "climate_lag", "tail_bias", "warming", "bias_correction"]


def scores(forecast=FORECAST, truth=TRUTH):
    return wxlens.score({"model": forecast}, truth, metrics=METRICS, regions=["global", "tropics"]).table


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(arrays, "SLAB_BYTES", 40_000)
    monkeypatch.setattr(spill, "_BOX_BYTES", 60_000)
    monkeypatch.setattr(spill, "_PART_BYTES", 150_000)
    monkeypatch.setattr(series_batches, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(series_store, "_TILE_BYTES", 300_000)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("chunks", [(100, 10, 14), (len(TIMES), 4, 4), (400, 3, 14)])
def test_any_chunking_gives_the_same_and_decodes_each_chunk_once(chunks, tmp_path, monkeypatch, request):
    expected, decoded, decode = scores(), collections.Counter(), zarr_store._Chunks._place
    TRUTH.transpose("lon", "time", "lat").to_zarr(
        tmp_path / "truth.zarr", encoding={"t2m": {"chunks": np.roll(chunks, 1).tolist()}}
    )
    FORECAST.to_zarr(tmp_path / "model.zarr", encoding={"t2m": {"chunks": (200, 2, 5, 5)}})
    request.getfixturevalue("little_memory")
    monkeypatch.setattr(
        zarr_store._Chunks, "_place", lambda self, at, *rest: (decoded.update([(self, at)]), decode(self, at, *rest))
    )
    pd.testing.assert_frame_equal(scores(tmp_path / "model.zarr", tmp_path / "truth.zarr"), expected, rtol=1e-9)
    assert set(decoded.values()) == {1}


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("options", [{}, {"grid": 30}, {"variables": "baroclinicity850"}])
def test_chunks_outside_the_regions_are_skipped_only_where_nothing_needs_them(options, tmp_path, monkeypatch, request):
    box = {"name": "box", "lat": [0, 40], "lon": [40, 130]}
    options = {"metrics": "climate_bias", "regions": [box]} | options
    members = xr.concat([FORECAST, FORECAST[::-1].assign_coords(init_time=FORECAST.init_time)], "member")
    forecast, truth = members.rename("t850"), TRUTH[:, ::-1].transpose("lon", "time", "lat").rename("t850")
    expected, decoded, decode = wxlens.score({"A": forecast}, truth, **options).table, set(), zarr_store._Chunks._place
    truth.to_zarr(tmp_path / "truth.zarr", encoding={"t850": {"chunks": (2, len(TIMES), 2)}})
    forecast.to_zarr(tmp_path / "A.zarr", encoding={"t850": {"chunks": (1, 300, 2, 2, 2)}})
    request.getfixturevalue("little_memory")
    monkeypatch.setattr(spill, "_BOX_BYTES", 1)
    monkeypatch.setattr(
        zarr_store._Chunks, "_place", lambda self, at, *rest: (decoded.add(at), decode(self, at, *rest))
    )
    found = wxlens.score(tmp_path / "A.zarr", tmp_path / "truth.zarr", **options).table
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)
    assert (sum(len(at) == 3 for at in decoded) < 35) == (len(options) == 2)


@pytest.mark.usefixtures("little_memory")
def test_threads_change_no_digit(monkeypatch):
    tables = []
    for threads in ("1", "3"):
        monkeypatch.setenv("WXLENS_THREADS", threads)
        tables.append(scores())
    assert tables[0].equals(tables[1])


def test_nothing_is_left_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path))
    scores()
    with pytest.raises(InputError):
        scores(FORECAST.where(FORECAST.init_time < FORECAST.init_time[-1], 15))
    assert [path.name for path in tmp_path.rglob("*")] == ["scratch"]


def test_a_full_disk_is_refused_before_anything_is_read(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="Choose another output folder"):
        scores()


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_and_their_mapping_against_numpy(seed):
    random = np.random.default_rng(seed)
    values = random.normal(280, 5, (6, random.integers(30, 200))).astype("f4")
    values[random.random(values.shape) < 0.1] = np.nan
    levels = np.linspace(0, 1, 11)
    knots = statistics.quantiles(values, levels)
    np.testing.assert_allclose(knots, np.nanquantile(values.astype(float), levels, axis=1))
    knots, shifts = knots[1:-1], random.normal(size=(9, 6))
    expected = [row + np.interp(row, own, shift) for row, own, shift in zip(values, knots.T, shifts.T, strict=True)]
    np.testing.assert_allclose(statistics.quantile_mapped(values, knots, knots + shifts), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_tail_means_against_sorting(seed):
    random = np.random.default_rng(seed)
    days, percentile = [1, 2, 11, 91, 451, 2000, 37, 300][seed], random.choice([1, 10, 20, 50])
    noise = random.standard_normal((30, days))
    rain, outlier = np.maximum(noise - 0.5, 0) ** 3, np.where(np.arange(days) == 0, 1e4, noise)
    for values in (280 + 5 * noise, np.round(280 + noise), rain, -rain, outlier, 1e-6 * noise, 0 * noise + 280.1):
        values = np.where(random.random(noise.shape) < 0.1 * (days > 20), np.nan, values).astype("f4")
        expected = []
        for row in values.astype(float):
            ordered = np.sort(row[~np.isnan(row)])
            ranks = np.arange(len(ordered))
            count = max(1, (ranks < np.round(np.percentile(ranks, percentile), 6)).sum())
            holds_a_day = len(ordered) * percentile >= 100
            expected.append([ordered[:count].mean(), ordered[-count:].mean()] if holds_a_day else [np.nan] * 2)
        found = statistics.tails_by_season(values, percentile, (0, days))[1][..., 0].T
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7 * np.nanmax(abs(values)))
