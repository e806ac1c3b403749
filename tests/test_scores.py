"""The core scores against hand calculations and peer libraries, and what they must not depend on."""

import threading

import numpy as np
import pytest
import scores
import scoringrules
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import wxlens
from synthetic import area_mean, area_weights, forecast, pick, random_pair, truth, verifying
from wxlens.engine import limits
from wxlens.plugin import block

CORE = ["bias", "mae", "rmse", "crps", "spread", "spread_skill", "rank_histogram"]


def at_one_point(members, observed, metrics=CORE):
    return wxlens.score(forecast(np.reshape(members, (1, 1, -1, 1, 1))), truth([[[observed]]]), metrics=metrics)


def test_by_hand():
    results = at_one_point([281.0, 282.0, 286.0], 282.5)
    assert pick(results, "bias") == pick(results, "mae") == pick(results, "rmse") == pytest.approx(0.5)
    assert pick(results, "crps") == pytest.approx(5.5 / 3 - 2 * (1 + 5 + 4) / 12)
    assert pick(results, "spread") == pytest.approx(np.sqrt(7))
    assert pick(results, "spread_skill") == pytest.approx(np.sqrt(4 / 3 * 7) / 0.5)
    assert list(pick(results, "rank_histogram")) == [0, 0, 1, 0]
    assert list(pick(results, "rank_histogram", "part")) == ["0", "1", "2", "3"]


def test_crps_of_one_member_is_its_absolute_error():
    assert pick(at_one_point([278.0], 280.5, ["crps"]), "crps") == 2.5


def test_a_partial_tie_is_split_among_the_tied_bins():
    assert pick(at_one_point([279.0, 280, 280, 283], 280.0), "rank_histogram") == pytest.approx(
        [0, 1 / 3, 1 / 3, 1 / 3, 0]
    )


def test_equal_members_have_no_spread():
    assert pick(at_one_point(np.float32([280.1] * 7), np.float32(279.3)), "spread") == 0


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-11), ("f4", 2e-6)])
@pytest.mark.parametrize("members", [2, 3, 4, 5, 8, 9, 31, 50, 129, 1000])
def test_agreement_with_scores_and_scoringrules(members, dtype, tolerance):
    forecasts, truths = random_pair(members, starts=2, members=members, shape=(7, 47), dtype=dtype)
    results = wxlens.score(forecasts, truths, metrics=CORE)
    x, y = forecasts.t2m.astype(float), verifying(forecasts, truths).t2m.astype(float)
    options = {"preserve_dims": ["lead_time"], "weights": xr.DataArray(area_weights(x.lat.values), {"lat": x.lat})}
    fair = y.copy(data=scoringrules.crps_ensemble(y.values, x.values, m_axis=2, estimator="pwm", backend="numpy"))
    below = (x < y).sum("member")
    expected = {
        "bias": scores.continuous.additive_bias(x.mean("member"), y, **options),
        "mae": scores.continuous.mae(x.mean("member"), y, **options),
        "rmse": scores.continuous.rmse(x.mean("member"), y, **options),
        "crps": area_mean(fair),
        "spread": np.sqrt(area_mean(x.var("member", ddof=1))),
    }
    for metric, values in expected.items():
        assert pick(results, metric) == pytest.approx(values.values, rel=tolerance), metric
    if members < 100:
        peer = scores.probability.crps_for_ensemble(x, y, "member", method="fair", **options)
        assert pick(results, "crps") == pytest.approx(peer.values, rel=tolerance)
    if dtype == "f8":
        shares = area_mean(below == xr.DataArray(np.arange(members + 1), dims="rank"), keep=("lead_time", "rank"))
        assert pick(results, "rank_histogram") == pytest.approx(shares.values.ravel(), abs=1e-12)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 14), st.integers(1, 300), st.floats(0, 0.6))
def test_missing_values_and_ties_against_a_loop_over_points(seed, members, points, gaps):
    random = np.random.default_rng(seed)
    x, y = (
        280 + random.integers(4, size=(members, points)).astype(float),
        280 + random.integers(4, size=points).astype(float),
    )
    x[random.random(x.shape) < gaps], y[random.random(points) < gaps] = np.nan, np.nan
    x[:, 0], y[0] = 280 + np.arange(members), 280.25
    results = wxlens.score(forecast(x[None, None, :, None]), truth(y[None, None]), metrics=CORE)

    errors, crps, variances, widened, ranks = [], [], [], [], np.zeros(members + 1)
    for column, observed in zip(x.T, y, strict=True):
        known = column[np.isfinite(column)]
        if np.isfinite(observed) and (m := len(known)):
            errors.append(known.mean() - observed)
            crps.append(
                np.abs(known - observed).mean() - np.abs(known - known[:, None]).sum() / max(2 * m * (m - 1), 1)
            )
            variances += [known.var(ddof=1)] if m > 1 else []
            widened += [known.var(ddof=1) * (m + 1) / m] if m > 1 else []
            if m == members:
                ranks[(known < observed).sum() : (known <= observed).sum() + 1] += 1 / ((known == observed).sum() + 1)
    rmse = np.sqrt(np.mean(np.square(errors)))
    assert pick(results, "rmse") == pytest.approx(rmse)
    assert pick(results, "crps") == pytest.approx(np.mean(crps))
    assert pick(results, "spread") == pytest.approx(np.sqrt(np.mean(variances)))
    assert pick(results, "spread_skill") == pytest.approx(np.sqrt(np.mean(widened)) / rmse)
    assert pick(results, "rank_histogram") == pytest.approx(ranks / ranks.sum())
    assert pick(results, "rmse", "coverage") == pytest.approx(len(errors) / points)


def test_threads_blocks_and_chunks_change_no_digit(monkeypatch, tmp_path):
    forecasts, truths = random_pair(1, starts=9, members=6, shape=(190, 360), dtype="f4")

    def table(source=forecasts):
        return wxlens.score({"f": source}, truths, metrics=CORE, regions=["global", "europe", "tropics"]).table

    expected = table()
    for threads, values in [("1", 1), ("3", 1 << 20), ("7", 1 << 30)]:
        monkeypatch.setenv("WXLENS_THREADS", threads)
        monkeypatch.setattr(limits, "BLOCK_VALUES", values)
        assert table().equals(expected)
    assert table(forecasts.chunk(init_time=2, member=4, lon=100)).equals(expected)
    assert table(forecasts.transpose(..., "member").copy(deep=True)).equals(expected)
    members_last = forecasts.transpose(..., "member")
    assert table(members_last.copy(data={"t2m": np.ascontiguousarray(members_last.t2m)})).equals(expected)
    for chunks in [(1, 1, 1, 190, 360), (4, 2, 6, 50, 77), (9, 1, 4, 190, 360)]:
        forecasts.to_zarr(tmp_path / "f.zarr", mode="w", encoding={"t2m": {"chunks": chunks}}, consolidated=False)
        assert table(tmp_path / "f.zarr").equals(expected)


def test_two_blocks_are_summarised_at_the_same_time(monkeypatch):
    both_inside, summarise = threading.Barrier(2, timeout=30), block.summarise

    def meeting(*arguments):
        both_inside.wait()
        return summarise(*arguments)

    monkeypatch.setenv("WXLENS_THREADS", "2")
    monkeypatch.setattr(block, "summarise", meeting)
    assert pick(wxlens.score(*random_pair(0, starts=2, leads=1), metrics=["rmse"]), "rmse", "cases") == 2


def test_the_users_arrays_are_left_as_they_were():
    forecasts, truths = random_pair(2)
    forecasts.t2m.attrs["units"], forecasts.t2m.values = "degC", forecasts.t2m.values - 273.15
    before = forecasts.copy(deep=True), truths.copy(deep=True)
    wxlens.score({"a": forecasts, "b": forecasts.where(forecasts.lat > 0)}, truths)
    assert forecasts.identical(before[0])
    assert truths.identical(before[1])
    assert forecasts.t2m.values.flags.writeable


def test_a_float64_truth_keeps_its_digits_against_float32():
    results = wxlens.score(forecast(np.full((1, 1, 1, 1, 1), 280, "f4")), truth([[[280.000001]]]), metrics=["bias"])
    assert pick(results, "bias") == pytest.approx(-1e-6, rel=1e-5)


def acc_by_hand(forecasts, truths, normal):
    f, o = forecasts.t2m.mean("member") - normal, verifying(forecasts, truths).t2m - normal
    return (area_mean(f * o) / np.sqrt(area_mean(f * f) * area_mean(o * o))).values


def test_acc_is_uncentred_and_pooled():
    forecasts, truths = random_pair(3)
    normal = (truths.t2m.isel(time=0, drop=True) * 0 + 279).assign_attrs(units="K")
    results = wxlens.score(forecasts, truths, metrics=["acc"], climatology=normal)
    assert pick(results, "acc") == pytest.approx(acc_by_hand(forecasts, truths, normal))


def test_acc_with_a_climatology_by_day_of_year_and_hour():
    forecasts, truths = random_pair(4)
    coords = {"hour": [0, 12], "dayofyear": np.arange(1, 367), "lat": truths.lat, "lon": truths.lon}
    values = np.random.default_rng(0).normal(280, 1, (2, 366, 5, 8))
    normal = xr.DataArray(values, coords, tuple(coords), "2m_temperature")
    results = wxlens.score(forecasts, truths, metrics=[{"acc": {"climatology": normal}}])
    at_valid = normal.sel(hour=0, dayofyear=(forecasts.init_time + forecasts.lead_time).dt.dayofyear, drop=True)
    assert pick(results, "acc") == pytest.approx(acc_by_hand(forecasts, truths, at_valid))


def test_acc_needs_a_named_climatology():
    with pytest.raises(wxlens.InputError, match="climatology"):
        wxlens.score(*random_pair(5), metrics=["acc"])


def test_a_climatology_built_from_the_truth_uses_only_its_past():
    """December is 270 and January 280 in the past, so on 2 January the normal lies between their middles."""
    history = truth(np.zeros((500, 1, 1)), first=-24 * 450)
    history.t2m.values[:] = np.where(history.time.dt.month == 12, 270, 280)[:, None, None]
    history.t2m.values[450:] = 300
    results = wxlens.score("climatology", history, inits="2024-01-01", leads="24h", metrics=["bias"])
    assert pick(results, "bias") == pytest.approx(280 - 10 * 14.5 / 31 - 300)


def test_coverage_shows_the_points_that_a_metric_leaves_out():
    """Of four equal points in two starts, one has only the control, and one lacks it."""
    members = 280 + np.random.default_rng(0).normal(size=(2, 1, 3, 1, 4))
    members[0, 0, 1:, 0, 0] = members[1, 0, 0, 0, 1] = np.nan
    kept = {"rmse": 8, "spread": 7, "mean_gain": 7, "nonlinearity": 6, "rank_histogram": 6, "performance_rank": 6}
    results = wxlens.score(forecast(members), truth(np.full((2, 1, 4), 280.0)), metrics=list(kept))
    for metric, points in kept.items():
        np.testing.assert_allclose(pick(results, metric, "coverage"), points / 8, err_msg=metric)
