"""Each diagnostic on a few points along the equator, which weigh equally."""

import numpy as np
import pytest
import xarray as xr

import synthetic
import wxlens
from synthetic import forecast, pick, truth
from wxlens.data import InputError

MEMBERS = np.array([[1.0, 4, 0, 2], [2, 0, 0, 2], [6, 2, 3, 2]])
"""The means are 3, 2, 1, 2 and the variances 7, 4, 3, 0."""
TRUTH = np.array([2.0, 1, 3, 3])
"""The members' absolute errors are 1 3 3 1, 0 1 3 1 and 4 1 0 1, and the mean's errors 1, 1, -2, -1."""
SPREAD = np.sqrt([7, 4, 3, 0])


def ensemble(*starts, name="t2m"):
    return forecast(280 + np.array(starts)[:, None, :, None], name)


def observed(*starts, name="t2m"):
    return truth(280 + np.array(starts)[:, None], name)


def score(metric, members=MEMBERS, **labels):
    name = metric if isinstance(metric, str) else next(iter(metric))
    return pick(wxlens.score(ensemble(members), observed(TRUTH), metrics=[metric]), name, **labels)


def pearson(x, y):
    return np.corrcoef(x, y)[0, 1]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("consistency", (7 / 14) ** 0.5),
        ({"consistency": {"average": "deviation"}}, (7 / 4) ** 0.5 / SPREAD.mean()),
        ("nonlinearity", (2 / 7**0.5 + 2 / 2 + 1 / 3**0.5) / 3),
        ("mean_gain", 100 * (1 - 5 / 8)),
        ("performance_rank", [1 / 12, (1 + 1 / 2 + 1 / 3) / 4, (1 / 2 + 1 + 1 / 3) / 4]),
        ("best_member", 2 / 4),
        ("worst_member", 11 / 4),
        ({"worst_member": {"relative": True}}, 11 / SPREAD.sum()),
        ("spatial_std", (35**0.5 / 4 + 1 + 43**0.5 / 4) / 3),
        ({"spatial_std": {"relative": True}}, (35**0.5 + 4 + 43**0.5) / 3 / 11**0.5),
        ("spread_error_correlation", pearson(SPREAD, [1, 1, 2, 1])),
        ({"field_correlation": {"other_field": "mean"}}, pearson([1, 4, 0, 2], [3, 2, 1, 2])),
        # The ranks at the four points are 2 1 3, 3 1.5 1.5, 2.5 2.5 1 and 2 2 2. The last is paired with the first.
        ({"prvs": {"distances_km": [10_000]}}, (3 + 2 + 2 + 2) / 4 / 9),
    ],
    ids=str,
)
def test_by_hand(metric, expected):
    assert score(metric) == pytest.approx(expected)


def test_two_variables():
    other = np.array([[2.0, 1, 3, 0], [0, 0, 0, 3], [5, 5, 5, 5]])
    results = wxlens.score(
        xr.merge([ensemble(MEMBERS), ensemble(other, name="t850")]),
        xr.merge([observed(TRUTH), observed(TRUTH, name="t850")]),
        metrics=["field_correlation", "performance_rank_correlation"],
    )
    for pair in ({"variable": "t2m", "part": "t850"}, {"variable": "t850", "part": "t2m"}):
        assert pick(results, "field_correlation", **pair) == pytest.approx(pearson(MEMBERS[0], other[0]))
        assert pick(results, "performance_rank_correlation", **pair) == pytest.approx(pearson([2, 11, 11], [3, 1, 0]))


def test_two_spreads_need_no_truth():
    wide = np.array([[0.0, 0, 0, 0], [1, 2, 3, 5]])
    forecasts = {"A": ensemble(MEMBERS), "B": ensemble(wide), "single": ensemble(wide[1:])}
    results = wxlens.score(forecasts, metrics=[{"field_correlation": {"field": "spread"}}])
    assert results.table[["forecast", "part"]].values.tolist() == [["A", "B"], ["B", "A"]]
    assert results.table.value.values == pytest.approx(pearson(SPREAD, wide[1]))


@pytest.mark.parametrize("flat", [np.tile([[0.1], [0.2], [0.7]], 4), MEMBERS * np.nan])
def test_a_start_without_variance_leaves_a_correlation_alone(flat):
    results = wxlens.score(
        ensemble(MEMBERS, flat), observed(TRUTH, TRUTH), metrics=["spread_error_correlation", "spatial_std"]
    )
    assert pick(results, "spread_error_correlation") == pytest.approx(score("spread_error_correlation"))
    assert pick(results, "spatial_std") == pytest.approx(score("spatial_std") / (1 + np.isfinite(flat).all()))


def test_correlations_are_averaged_not_pooled():
    results = wxlens.score(
        ensemble(MEMBERS, 5 * MEMBERS), observed(TRUTH, 5 * TRUTH), metrics=["spread_error_correlation"]
    )
    assert pick(results, "spread_error_correlation") == pytest.approx(pearson(SPREAD, [1, 1, 2, 1]))


def test_maps():
    data = ensemble(MEMBERS, 3 * MEMBERS), observed(TRUTH, 3 * TRUTH)
    one = {"label": "first", "start": "2024-01-01T00", "show": ["truth"], "members": [2]}
    tree = wxlens.score(*data, metrics=["maps", {"maps": one}]).tree
    both, first = (tree[label].t2m.squeeze() for label in ("maps", "first"))
    assert list(both.part) == ["mean", "spread", "error", "member 0"]
    assert list(both.signed) == [False, False, True, False]
    expected = [[286, 284, 282, 284], 5**0.5 * SPREAD, [2, 2, -4, -2], [282, 288, 280, 284]]
    np.testing.assert_allclose(both, expected, rtol=1e-6)
    np.testing.assert_allclose(first.sel(part=["truth", "member 2"]) - 280, [TRUTH, MEMBERS[2]])


def test_maps_of_a_single_forecast_have_no_spread():
    tree = wxlens.score(ensemble(MEMBERS[:1]), observed(TRUTH), metrics=["maps"]).tree
    assert list(tree["maps"].part) == ["mean", "error"]


def test_the_control_can_be_named():
    source = {"source": ensemble(MEMBERS), "control": 2}
    results = wxlens.score(source, observed(TRUTH), metrics=["mean_gain", "performance_rank"])
    assert pick(results, "mean_gain") == pytest.approx(100 * (1 - 5 / 6))
    assert pick(results, "performance_rank", part="0") == pytest.approx(1 / 12)


@pytest.mark.parametrize("metric", ["nonlinearity", "mean_gain", "field_correlation"])
def test_metrics_that_need_a_control_say_so(metric):
    with pytest.raises(InputError, match=f"'{metric}' needs a control"):
        wxlens.score(ensemble(MEMBERS).assign_coords(member=[1, 2, 3]), observed(TRUTH), metrics=[metric])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("field_correlation", "name `other_variables`"),
        ("performance_rank_correlation", "name `other_variables`"),
        ({"field_correlation": {"other_variables": ["msl"]}}, "needs msl too"),
        ({"field_correlation": {"other_forecasts": ["GEFS"]}}, "names the forecast 'GEFS'"),
        ({"maps": {"members": [7]}}, "needs a member '7'"),
        ({"maps": {"start": "2020-01-01"}}, "needs the start 2020-01-01"),
        ({"prvs": {"distances_km": [25]}}, "from the grid's spacing"),
        ({"prvs": {"distances_km": [-1]}}, "distances_km"),
    ],
    ids=str,
)
def test_what_cannot_be_taken_is_explained(metric, message):
    with pytest.raises(InputError, match=message):
        score(metric)


def test_a_start_without_a_correlation_is_not_counted():
    forecasts, truths = synthetic.random_pair(0, starts=4, leads=1)
    forecasts.t2m[0] = 280 + np.arange(5.0)[:, None, None]
    row = wxlens.score(forecasts, truths, metrics="spread_error_correlation").table
    assert (row.cases.item(), row.coverage.item()) == (3, 0.75)
