"""CMIP5 and NCEP against E-OBS, beside a direct calculation in xarray."""

import numpy as np
import pytest
import xarray as xr
from scipy.stats import linregress, norm

import wxlens
from climate.records import figure, map_of
from synthetic import area_mean, pick

METRICS = [
    "climate_bias",
    {"climate_bias": {"label": "errors", "test": "errors"}},
    {"climate_bias": {"label": "paper", "test": "paper"}},
    {"climate_lag": {"period": ["1997-12-01", "2002-02-28"]}},
    "tail_bias",
    {"tail_bias": {"label": "each_winter", "per_season": True, "percentile": 20}},
    {"training_exposure": {"period": ["1997-12-01", "2002-02-28"]}},
    "warming",
    "bias_correction",
]
pytestmark = pytest.mark.filterwarnings("ignore:All-NaN|Degrees of freedom|invalid value")


def overlaps(source, target, measure):
    """`[target, source]`: the share of each target cell that a source cell covers."""

    def edges(centres):
        middles = (centres[1:] + centres[:-1]) / 2
        return measure(np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]]))

    own, other = edges(target), edges(source)
    shared = np.minimum.outer(own[1:], other[1:]) - np.maximum.outer(own[:-1], other[:-1])
    return shared.clip(0) / np.diff(own)[:, None]


def regridded(field, like):
    rows = overlaps(field.lat.values, like.lat.values, lambda lat: np.sin(np.radians(lat)))
    columns = overlaps(field.lon.values, like.lon.values, lambda lon: lon)
    total, cover = (rows @ own.values @ columns.T for own in (field.fillna(0), field.notnull()))
    return like.copy(data=total / np.where(cover >= 0.5, cover, np.nan))


@pytest.fixture(scope="module")
def iberia(real_data):
    paths = {name: real_data / "iberia" / f"{name}_iberia_tas.nc" for name in ("eobs", "ncep", "cmip5")}
    forecasts = {name: {"source": paths[name], "training_years": [[1983, 1992]]} for name in ("ncep", "cmip5")}
    results = wxlens.score(forecasts, paths["eobs"], metrics=METRICS)
    eobs, ncep, cmip5 = (xr.load_dataarray(path).astype(float) for path in paths.values())
    truth = regridded(eobs, ncep) + 273.15
    runs = xr.concat([ncep + 273.15, regridded(cmip5, ncep)], "forecast").where(truth.notnull())
    winter = truth.time.dt.year + (truth.time.dt.month == 12)
    return results, runs.assign_coords(winter=winter), truth.assign_coords(winter=winter)


def check(results, label, part, expected):
    ours = map_of(results, label, part).sel(lon=expected.lon % 360)
    np.testing.assert_allclose(ours, expected.broadcast_like(ours.assign_coords(lon=expected.lon.values)), atol=2e-4)
    np.testing.assert_allclose(pick(results, label, part=part), area_mean(expected, ["forecast"]), atol=1e-4)


def tails(values, share):
    # NCEP is rounded, and a hair of drift parts the days that tie at a percentile.
    values = values + 1e-10 * xr.DataArray(np.arange(values.sizes["time"]), dims="time")
    low, high = (values.quantile(level, "time").drop_vars("quantile") for level in (share, 1 - share))
    return xr.Dataset(
        {"cold": values.where(values < low).mean("time"), "hot": values.where(values > high).mean("time")}
    )


def test_bias(iberia):
    results, runs, truth = iberia
    bias = (runs - truth).mean("time")
    assert bias.notnull().sum() > 30
    check(results, "climate_bias", "bias", bias)
    share = abs(area_mean(bias, ["forecast"])) / np.sqrt(area_mean(bias**2, ["forecast"]))
    np.testing.assert_allclose(pick(results, "climate_bias", part="rmse_share"), share, rtol=1e-4)
    assert set(pick(results, "climate_bias", "cases")) == {1805}


def test_stippling(iberia):
    results, runs, truth = iberia

    def effective_size(values):
        anomaly = values - values.mean("time")
        in_a_row = values.time.diff("time") == np.timedelta64(1, "D")
        r = (anomaly * anomaly.shift(time=1)).where(in_a_row).mean("time") / (anomaly**2).mean("time")
        return values.count("time") * (1 - r) / (1 + r)

    error = runs - truth
    within = (truth.groupby("winter") - truth.groupby("winter").mean()).var("time")
    variances = {
        "errors": error.var("time", ddof=1) / effective_size(error),
        "paper": within / runs.groupby("winter").map(effective_size).sum("winter"),
    }
    for label, variance in variances.items():
        expected = abs(error.mean("time")) / np.sqrt(variance) > norm.ppf(0.95)
        assert 0 < expected.sum() < variance.notnull().sum()
        np.testing.assert_array_equal(figure(results, label, "bias_map").stipple.sel(lon=truth.lon % 360), expected)


def test_lag(iberia):
    results, runs, truth = iberia
    spans = truth.groupby(((2002 - truth.winter) // 5 * 5).rename("age")).mean()
    late = runs.sel(time=slice("1997-12", None)).mean("time")
    check(results, "climate_lag", "pointwise", abs(spans - late).idxmin("age"))
    trend = linregress(range(20), area_mean(truth.groupby("winter").mean(), ["winter"]))
    np.testing.assert_allclose(pick(results, "climate_lag", part="trend"), 10 * trend.slope, rtol=1e-4)
    # Twenty Iberian winters hold no significant trend.
    assert trend.pvalue > 0.05
    assert np.isnan(pick(results, "climate_lag", part="regional")).all()


def test_tails(iberia):
    results, runs, truth = iberia
    whole = tails(runs, 0.1) - tails(truth, 0.1)
    winters = runs.groupby("winter").map(tails, args=(0.2,)) - truth.groupby("winter").map(tails, args=(0.2,))
    for tail in ("cold", "hot"):
        check(results, "tail_bias", tail, whole[tail])
        check(results, "each_winter", tail, winters[tail].weighted(truth.time.groupby("winter").count()).mean("winter"))
    ratio = np.sqrt(area_mean(runs.var("time"), ["forecast"]) / area_mean(truth.var("time")))
    np.testing.assert_allclose(pick(results, "tail_bias", part="std_ratio"), ratio, rtol=1e-4)


def test_training_exposure(iberia):
    results, _, truth = iberia
    training, limits = (
        truth.sel(time=slice("1983", "1992")),
        truth.sel(time=slice("1997-12", None)).quantile([0.1, 0.9], "time"),
    )
    for tail, beyond in (("cold", training < limits[0]), ("hot", training > limits[1])):
        check(results, "training_exposure", tail, beyond.where(training.notnull()).mean("time"))


def test_warming(iberia):
    results, runs, truth = iberia
    early, late = truth.sel(time=slice("1992-03")), truth.sel(time=slice("1992-12", None))
    change, by_tail = late.mean("time") - early.mean("time"), tails(late, 0.1) - tails(early, 0.1)
    check(results, "warming", "DJF", change)
    check(results, "warming", "cold_minus_hot", by_tail.cold - by_tail.hot)
    correlation = xr.corr((runs - truth).mean("time"), change, ["lat", "lon"], weights=np.cos(np.radians(truth.lat)))
    np.testing.assert_allclose(pick(results, "warming", part="bias_correlation"), correlation, atol=1e-3)
    assert "annual" not in set(results.table.part)


def test_correction(iberia):
    results, runs, truth = iberia
    halves, levels = (slice("1992-03"), slice("1992-12", None)), np.arange(1, 20) / 20
    before = after = 0
    for scored, fitted in (halves, halves[::-1]):
        error = runs.sel(time=scored).quantile(levels, "time") - truth.sel(time=scored).quantile(levels, "time")
        days = truth.sel(time=scored).sizes["time"]
        before += days * area_mean(error**2, ["forecast"])
        after += days * area_mean((error - (runs - truth).sel(time=fitted).mean("time")) ** 2, ["forecast"])
    np.testing.assert_allclose(pick(results, "bias_correction", part="mean"), 1 - np.sqrt(after / before), atol=1e-4)
