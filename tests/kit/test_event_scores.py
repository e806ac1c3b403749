import operator

import numpy as np
import pytest
import scores
import scores.spatial
import xarray as xr
import xskillscore
from numpy.testing import assert_allclose
from scores.categorical import BinaryContingencyManager
from scores.plotdata import roc

import synthetic
import wxlens
from synthetic import pick
from wxlens.data import InputError

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN", "ignore:`prob_dry`")
BY_LEAD = {"preserve_dims": ["lead_time"]}
CONTINGENCY = ("pod", "far", "csi", "ets", "frequency_bias")


def reaches(values, threshold):
    return (values >= threshold).where(values.notnull())


def from_table(hits, misses, false_alarms, negatives):
    chance = (hits + misses) * (hits + false_alarms) / (hits + misses + false_alarms + negatives)
    return {
        "pod": hits / (hits + misses),
        "far": false_alarms / (hits + false_alarms),
        "csi": hits / (hits + misses + false_alarms),
        "ets": (hits - chance) / (hits + misses + false_alarms - chance),
        "frequency_bias": (hits + false_alarms) / (hits + misses),
    }


def along_equator(members, observed, metrics, dtype="f8"):
    """One case of a variable without a known range, whose points weigh equally."""
    forecast = synthetic.forecast(np.array(members, dtype)[None, None, :, None], "index", "1")
    return wxlens.score(forecast, synthetic.truth(np.array([[observed]], dtype), "index", "1"), metrics=metrics)


@pytest.mark.parametrize("fair", [True, False])
@pytest.mark.parametrize(("tail", "comparison"), [("upper", operator.ge), ("lower", operator.le)])
def test_brier(rain, fair, tail, comparison):
    results = rain.score({"brier": {"fair": fair, "tail": tail}})
    for region, weights in rain.weights():
        expected = scores.probability.brier_score_for_ensemble(
            rain.members, rain.observed, "member", [1, 10],
            fair_correction=fair, event_threshold_operator=comparison, weights=weights, **BY_LEAD,
        )  # fmt: skip
        for threshold in (1, 10):
            assert_allclose(
                pick(results, "brier", region=region, part=str(threshold)), expected.sel(threshold=threshold)
            )


def test_percentiles_are_each_points_own_and_must_be_passed(rain):
    results = rain.score({"brier": {"percentiles": [20, 92.5], "fair": False}})
    for percent in (20, 92.5):
        limit = rain.history.quantile(percent / 100, "time").drop_vars("quantile")
        probability = (rain.members > limit).where(rain.members.notnull()).mean("member")
        errors = ((probability - (rain.observed > limit)) ** 2).where(rain.observed.notnull() & limit.notnull())
        assert_allclose(pick(results, "brier", region="global", part=f"p{percent}"), synthetic.area_mean(errors))


@pytest.mark.parametrize("metric", ["brier", "pod", "roc_area", "reliability", "twcrps", "fss"])
def test_points_without_a_percentile_lower_the_coverage(rain, metric):
    rain.history.values[:, 1:3] = np.nan
    known = rain.members.notnull().any("member") & rain.observed.notnull() & rain.history.notnull().any("time")
    coverage = pick(rain.score({metric: {"percentiles": 80}}), metric, "coverage", region="global")
    assert_allclose(np.unique(coverage), np.unique(synthetic.area_mean(known)))


@pytest.mark.parametrize("tail", ["upper", "lower"])
def test_twcrps(rain, tail):
    # `scores` has no fair score of a lone member.
    rain.members.values[1, 1, :2, 4, 2] = 3, 5
    results = rain.score({"twcrps": {"thresholds": 4, "percentiles": 80, "tail": tail}})
    for part, limit in (("4", 4), ("p80", rain.history.quantile(0.8, "time").drop_vars("quantile"))):
        for region, weights in rain.weights():
            expected = scores.probability.tail_tw_crps_for_ensemble(
                rain.members, rain.observed, "member", limit, tail=tail, method="fair", weights=weights, **BY_LEAD
            )
            assert_allclose(pick(results, "twcrps", region=region, part=part), expected)


def test_roc_and_its_area(rain):
    results = rain.score("roc", "roc_area")
    probability = np.floor(reaches(rain.members, 10).mean("member") * 6 + 1e-9) / 6
    for region, weights in rain.weights():
        curve = roc(probability, reaches(rain.observed, 10), np.arange(7) / 6, weights=weights, **BY_LEAD)
        assert_allclose(pick(results, "roc_area", region=region, part="10"), curve.AUC)
        for axis, rates in (("x", curve.POFD), ("y", curve.POD)):
            own = [pick(results, "roc", region=region, part=f"10:{axis}:{point}") for point in range(8)]
            assert_allclose(own, rates.transpose("threshold", ...)[::-1])


def test_reliability():
    random = np.random.default_rng(2)
    members, observed = random.normal(size=(7, 300)) + (signal := random.normal(size=300)), signal
    members[random.random(members.shape) < 0.05] = np.nan
    results = along_equator(members, observed, [{"reliability": {"thresholds": -0.5, "bins": 4}}])
    probability = reaches(xr.DataArray(members, dims=("member", "x")), -0.5).mean("member")
    expected = xskillscore.reliability(
        xr.DataArray(observed >= -0.5, dims="x"), probability, probability_bin_edges=np.linspace(0, 1, 5)
    )
    own = {
        axis: [pick(results, "reliability", part=f"−0.5:{axis}:{k}") for k in range(4)] for axis in ("x", "y", "share")
    }
    assert_allclose(own["y"], expected)
    assert_allclose(own["share"], expected.samples / 300)
    assert_allclose(own["x"], probability.groupby(np.minimum(np.floor(4 * probability), 3).rename("bin")).mean())


def test_contingency_scores_of_one_forecast():
    members, observed = np.random.default_rng(3).normal(size=(2, 200))
    observed += members
    results = along_equator([members], observed, [{name: {"thresholds": 0.3}} for name in CONTINGENCY])
    table = BinaryContingencyManager(*(xr.DataArray(1.0 * (each >= 0.3)) for each in (members, observed)))
    expected = (
        table.probability_of_detection(), table.false_alarm_ratio(), table.critical_success_index(),
        table.equitable_threat_score(), table.frequency_bias(),
    )  # fmt: skip
    assert_allclose([pick(results, name) for name in CONTINGENCY], expected)


@pytest.mark.parametrize("probability", [None, 0.5])
def test_contingency_scores_of_an_ensemble(rain, probability):
    results = rain.score(*({name: {"thresholds": 1, "probability": probability}} for name in CONTINGENCY))
    yes, happened = reaches(rain.members, 1).mean("member"), reaches(rain.observed, 1)
    yes = yes if probability is None else reaches(yes, probability)
    for region, weights in rain.weights():
        cells = (yes * happened, (1 - yes) * happened, yes * (1 - happened), (1 - yes) * (1 - happened))
        expected = from_table(*((cell * weights).sum(["init_time", "lat", "lon"]) for cell in cells))
        for name in CONTINGENCY:
            assert_allclose(pick(results, name, region=region), expected[name])


def test_a_float32_value_reaches_the_threshold_that_it_was_written_as():
    assert pick(along_equator([[0.7, 0]], [0.7, 0], [{"csi": {"thresholds": 0.7}}], "f4"), "csi") == 1


def test_infinite_members_are_missing():
    metrics = [{"brier": {"thresholds": 1}}, {"twcrps": {"thresholds": 1}}]
    results = along_equator([[np.inf, -np.inf], [0, 3]], [0, 3], metrics)
    assert pick(results, "brier") == pick(results, "twcrps") == 0


def test_more_members_than_a_byte_counts():
    members = np.ones((300, 2))
    members[:30] = 0
    results = along_equator(members, [1, 1], [{"pod": {"thresholds": 1}}])
    assert pick(results, "pod") == pytest.approx(0.9)


def test_an_event_that_never_happens_has_no_score():
    names = (*CONTINGENCY, "roc_area", "fss")
    results = along_equator([[0, 1, 2]], [0, 1, 2], [{name: {"thresholds": 5}} for name in names])
    assert results.table.value.isna().all()


@pytest.mark.parametrize("size", [126, 127, 300])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_brier_of_ensembles_whose_outcomes_outgrow_a_byte(size, gaps):
    random = np.random.default_rng(size)
    members = random.normal(280, 1, (2, 1, size, 1, 40)) + np.linspace(-6, 6, 40)
    members[random.random(members.shape) < gaps] = np.nan
    observed = random.normal(280, 1, (2, 1, 40))
    metric = {"brier": {"thresholds": 280, "fair": False}}
    results = wxlens.score(synthetic.forecast(members), synthetic.truth(observed), metrics=[metric])
    probability = (members >= 280).sum(axis=2) / np.isfinite(members).sum(axis=2)
    assert pick(results, "brier") == pytest.approx(np.mean((probability[:, 0] - (observed >= 280)) ** 2))


def test_seeps(rain):
    # Rounding would decide a tie with an interpolated bound.
    rain.history.values[rain.history > 0.2] += 0.001
    results = rain.score("seeps")
    dry = (rain.history <= 0.2).where(rain.history.notnull()).mean("time")
    heavy = rain.history.where(rain.history > 0.2).quantile(2 / 3, "time").drop_vars("quantile")
    by_point = scores.categorical.seeps(rain.members, rain.observed, dry, heavy, preserve_dims="all").mean("member")
    for region, weights in rain.weights():
        expected = by_point.weighted(weights).mean(["init_time", "lat", "lon"])
        assert_allclose(pick(results, "seeps", region=region), expected)
        share = by_point.notnull().weighted(weights).mean(["init_time", "lat", "lon"])
        assert_allclose(pick(results, "seeps", "coverage", region=region), share)


def test_fss_within_a_regional_grid_across_greenwich():
    random = np.random.default_rng(4)
    lat, lon = np.linspace(0.01, -0.01, 11), np.arange(-7.0, 8) / 100
    forecast = synthetic.forecast(random.normal(280, 1, (3, 1, 1, 11, 15)), lat=lat, lon=lon)
    truth = synthetic.truth(random.normal(280, 1, (3, 11, 15)), lat=lat, lon=lon)
    inner = {"name": "inner", "lat": [-0.006, 0.006], "lon": [-0.05, 0.05]}
    metric = {"fss": {"thresholds": 281, "windows": 5}}
    results = wxlens.score(forecast.sortby(forecast.lon % 360), truth, metrics=[metric], regions=[inner])
    expected = scores.spatial.fss_2d(
        forecast.t2m, synthetic.verifying(forecast, truth).t2m,
        event_threshold=281, window_size=(5, 5), spatial_dims=("lat", "lon"), reduce_dims="all",
    )  # fmt: skip
    assert pick(results, "fss", part="281:5") == pytest.approx(float(expected), rel=1e-6)


@pytest.mark.parametrize("width", [1, 3, 11, 41])
def test_fss_wraps_and_skips_gaps(rain, width):
    results = rain.score({"fss": {"thresholds": 10, "windows": width}})
    rows, columns = (np.abs(np.subtract.outer(range(size), range(size))) for size in (7, 12))
    near_rows, near_columns = 1.0 * (rows <= width // 2), 1.0 * (np.minimum(columns, 12 - columns) <= width // 2)
    known = rain.observed.notnull()

    def shares(event):
        total, points = (near_rows @ each.values @ near_columns for each in (event.where(known, 0), known))
        return known.copy(data=total / np.maximum(points, 1)).where(known)

    forecast, observed = shares(reaches(rain.members, 10).mean("member")), shares(reaches(rain.observed, 10))
    for region, weights in rain.weights():
        error, worst = (
            (each * weights).sum(["init_time", "lat", "lon"])
            for each in ((forecast - observed) ** 2, forecast**2 + observed**2)
        )
        assert_allclose(pick(results, "fss", region=region), 1 - error / worst, rtol=1e-6)


def test_fss_of_a_region_does_not_depend_on_the_others():
    forecast, truth = synthetic.random_pair(5)
    forecasts = {"whole": forecast, "holed": forecast.where(forecast.lat != 30)}
    own = [
        pick(
            wxlens.score(forecasts, truth, metrics=[{"fss": {"thresholds": 281}}], regions=regions),
            "fss",
            region="tropics",
        )
        for regions in (["tropics"], ["tropics", "global"])
    ]
    assert_allclose(*own)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("brier", r"needs the option `thresholds` \(in K\) or `percentiles`"),
        ("seeps", "is for rain"),
        ({"pod": {"percentiles": 90}}, "needs a climatology"),
        ({"pod": {"percentiles": 100}}, "less than 100"),
        ({"pod": {"thresholds": float("nan")}}, "finite"),
        ({"fss": {"thresholds": 280, "windows": [4]}}, "must be odd"),
        ({"fss": {"thresholds": 280, "windows": []}}, "at least 1"),
        ({"seeps": {"dry_probability": [0.8, 0.2]}}, "lower bound comes first"),
    ],
)
def test_bad_options(metric, message):
    with pytest.raises(InputError, match=message):
        wxlens.score(*synthetic.random_pair(0), metrics=[metric])
