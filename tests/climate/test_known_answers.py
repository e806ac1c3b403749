"""Planted biases are recovered, and none is found where there is none."""

import numpy as np
import pytest
from scipy.stats import norm

import wxlens
from climate.records import dates, figure, issued, map_of, noted, plus, record, red_noise, uniform, winter_of, winters
from synthetic import pick

TIMES = winters(1981, 2025)
LATE = slice("2020-12-01", None)
TREND = 0.04


def warming_truth(seed=0, shape=(6, 8), noise=1.0, trend=TREND):
    return record(
        TIMES, 280 + trend * winter_of(TIMES)[:, None, None] - 80 + noise * red_noise(seed, (len(TIMES), *shape))
    )


def test_a_planted_lag_is_recovered():
    truth = warming_truth(noise=0.2)
    late = truth.sel(time=LATE)
    forecast = late - 20 * TREND + 0.3 * red_noise(1, late.shape)
    results = wxlens.score(issued(forecast, 48), truth, metrics=["climate_lag"])
    assert pick(results, "climate_lag", part="regional") == pytest.approx(20, abs=0.5)
    assert (
        19
        < pick(results, "climate_lag", "low", part="regional")
        < 20
        < pick(results, "climate_lag", "high", part="regional")
        < 21
    )
    assert pick(results, "climate_lag", part="trend") == pytest.approx(10 * TREND, rel=0.02)
    assert pick(results, "climate_lag", part="pointwise") == pytest.approx(20, abs=0.5)
    assert (map_of(results, "climate_lag", "pointwise") == 20).mean() > 0.9


def test_noise_alone_pushes_the_closest_span_back_but_not_the_regional_lag():
    truth = warming_truth(shape=(12, 20), noise=3)
    late = truth.sel(time=LATE)
    results = wxlens.score(issued(late + 3 * red_noise(1, late.shape), 216), truth, metrics=["climate_lag"])
    assert pick(results, "climate_lag", part="pointwise") > 3
    assert abs(pick(results, "climate_lag", part="regional")) < 1.5
    assert (
        pick(results, "climate_lag", "low", part="regional") < 0 < pick(results, "climate_lag", "high", part="regional")
    )


def test_the_intervals_cover_at_their_rate():
    """Each of 120 points is a region, and an experiment of its own."""
    truth = warming_truth(shape=(1, 120))
    late = truth.sel(time=LATE)
    regions = [{"name": f"at {lon}", "lon": [lon, lon]} for lon in truth.lon.values.tolist()]
    forecast = issued(late - 10 * TREND + red_noise(1, late.shape), 48)
    results = wxlens.score(forecast, truth, metrics=["climate_lag", "climate_bias"], regions=regions)
    for metric, part, planted in (("climate_lag", "regional", 10), ("climate_bias", "bias", -10 * TREND)):
        low, high = (pick(results, metric, end, part=part) for end in ("low", "high"))
        assert 0.9 <= np.mean((low < planted) & (planted < high)) < 1, metric


def test_no_regional_lag_without_a_trend():
    truth = warming_truth(trend=0) + 80
    results = wxlens.score(truth.sel(time=LATE) - 1, truth, metrics=["climate_lag"])
    assert np.isnan(pick(results, "climate_lag", part="regional"))
    assert noted(results, "trend there is not significant")


def test_the_starting_analysis_is_taken_out_of_the_lag():
    times = dates("2000-01-01", "2019-12-31 18:00", "6h")
    truth = uniform(times, 280 + 0.1 * (times.year - 2000) + 5 * np.cos(np.radians(15 * times.hour)))
    forecast = issued(truth.sel(time=slice("2015", None)), 0, 6, 12, 18, 48, 54, 60, 66)
    # The analysis is 0.5 K cold, and the model loses a further 1 K in its first step.
    forecast = plus(forecast, -0.5 - (forecast.lead_time > np.timedelta64(0, "h")))
    results = wxlens.score(forecast, truth, metrics=["climate_lag"], leads=["2d"])
    for kind in ("regional", "pointwise"):
        assert pick(results, "climate_lag", part=kind) == pytest.approx(15, abs=0.01)
        assert pick(results, "climate_lag", part=f"{kind}_without_analysis") == pytest.approx(10, abs=0.01)


def test_spans_of_calendar_years_and_a_history_of_other_seasons():
    times = dates("1940-01-01", "2022-12-31")
    truth = uniform(times, 280 + 0.02 * (times.year - 1940) - 15 * np.cos(2 * np.pi * times.day_of_year / 365))
    run = truth.sel(time=slice("1996", "2010")) - 0.02 * 30
    results = wxlens.score(run, truth, metrics=[{"climate_lag": {"span": 15}}], season="DJF")
    assert pick(results, "climate_lag", part="pointwise") == pytest.approx(30)
    assert pick(results, "climate_lag", part="regional") == pytest.approx(30, abs=0.1)
    # Forecasts of January alone are set against earlier Januaries, without being told.
    january = wxlens.score(run.sel(time=run.time.dt.month == 1), truth, metrics=[{"climate_lag": {"span": 15}}])
    assert pick(january, "climate_lag", part="pointwise") == pytest.approx(30)


def test_a_planted_hot_tail_bias_is_recovered():
    truth = warming_truth(trend=0).sel(time=LATE) + 80
    hottest = truth > truth.quantile(0.9, "time").drop_vars("quantile")
    results = wxlens.score(issued(truth + 0.8 * hottest, 216), truth, metrics=["tail_bias"])
    assert pick(results, "tail_bias", part="hot") == pytest.approx(0.8, abs=1e-4)
    assert pick(results, "tail_bias", part="cold") == pytest.approx(0, abs=1e-4)
    assert figure(results, "tail_bias", "hot_map").stipple.all()
    assert not figure(results, "tail_bias", "cold_map").stipple.any()


def test_smoothing_mimics_a_tail_bias_and_shows_in_the_ratio():
    anomaly = red_noise(0, (len(TIMES), 4, 5))
    results = wxlens.score(record(TIMES, 280 + 0.5 * anomaly), record(TIMES, 280 + anomaly), metrics=["tail_bias"])
    normal_tail = norm.pdf(norm.ppf(0.1)) / 0.1
    assert pick(results, "tail_bias", part="cold") == pytest.approx(normal_tail / 2, rel=0.03)
    assert pick(results, "tail_bias", part="hot") == pytest.approx(-normal_tail / 2, rel=0.03)
    assert pick(results, "tail_bias", part="std_ratio") == pytest.approx(0.5, rel=1e-4)
    shares = figure(results, "tail_bias", "distribution").values
    np.testing.assert_allclose(shares.sum("daily_mean"), 1, rtol=1e-6)
    assert shares.sel(forecast="forecast").max() > 1.5 * shares.sel(forecast="truth").max()


def test_tails_are_of_each_member_and_not_of_the_mean():
    times = winters(2001, 2010)
    truth, members = (
        record(times, 280 + red_noise(seed, (len(times), *shape, 6, 8))) for seed, shape in ((0, ()), (1, (8,)))
    )
    results = wxlens.score(members, truth, metrics=["tail_bias"])
    assert abs(pick(results, "tail_bias", part="hot")) < 0.06
    assert pick(results, "tail_bias", part="std_ratio") == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("kind", ["forecast", "free run", "ensemble of free runs"])
def test_the_default_test_rejects_a_tenth_of_unbiased_points(kind):
    times, shape = winters(2021, 2025), (30, 60)
    cycle = 280 - 10 * np.cos(2 * np.pi * (times.day_of_year.values - 15) / 365)[:, None, None]
    truth = record(times, cycle + 3 * red_noise(0, (len(times), *shape)))
    if kind == "forecast":
        forecast = issued(cycle + 0.8 * (truth - cycle) + 0.6 * 3 * red_noise(1, truth.shape), 48)
    else:
        members = 3 if kind.startswith("ensemble") else 1
        forecast = record(times, cycle[:, None] + 3 * red_noise(1, (len(times), members, *shape)))
    metrics = ["climate_bias", "tail_bias", {"climate_bias": {"label": "strict", "false_discovery": True}}]
    results = wxlens.score(forecast, truth, metrics=metrics)
    assert pick(results, "climate_bias", part="significant") == pytest.approx(0.1, abs=0.025)
    assert pick(results, "strict", part="significant") < 0.005
    for tail in ("cold", "hot"):
        assert figure(results, "tail_bias", f"{tail}_map").stipple.mean() == pytest.approx(0.1, abs=0.05)


def test_the_papers_variance_misses_a_bias_that_the_errors_show():
    truth = warming_truth(noise=4)
    late = truth.sel(time=LATE)
    metrics = ["climate_bias", {"climate_bias": {"label": "paper", "test": "paper"}}]
    results = wxlens.score(issued(late - 0.3 + 0.5 * red_noise(1, late.shape), 48), truth, metrics=metrics)
    assert pick(results, "climate_bias", part="significant") == 1
    assert pick(results, "paper", part="significant") == 0


def test_training_exposure_of_a_shifted_normal():
    shift = 0.5 * (winter_of(TIMES) > 2005)[:, None, None]
    truth = record(TIMES, 280 + shift + red_noise(0, (len(TIMES), 6, 8), 0))
    trained = {"source": truth.sel(time=slice("2010", None)), "training_years": [[1979, 1990], [1995, 2004]]}
    results = wxlens.score({"model": trained, "other": trained["source"] + 1}, truth, metrics=["training_exposure"])
    edge = norm.ppf(0.1)
    assert pick(results, "training_exposure", part="cold") == pytest.approx(norm.cdf(edge + 0.5), rel=0.04)
    assert pick(results, "training_exposure", part="hot") == pytest.approx(norm.cdf(edge - 0.5), rel=0.08)
    assert noted(results, "21 of 22 training years")
    assert noted(results, "other (t2m): no training_exposure: it needs the training years")


def test_scores_in_the_training_years_are_marked():
    times = dates("2001-01-01", "2002-12-31")
    truth = uniform(times, 280.0)
    results = wxlens.score({"source": truth + 1, "training_years": [[1990, 2001]]}, truth, metrics=["climate_bias"])
    assert float(results.tree["climate_bias"].in_training.max()) == 0.5


def test_warming_by_season_and_its_pattern_in_the_bias():
    times = dates("1979-12-01", "1999-12-31")
    pattern = np.arange(12.0).reshape(3, 4) / 10
    is_late, is_winter = winter_of(times) >= 1990, times.month.isin([12, 1, 2])
    # Every fifth day is 10 K colder, and in late winters only 8 K.
    cold_spell = (times.day % 5 == 0) * np.where(is_late & is_winter, -8, -10)
    truth = record(times, 280 + cold_spell[:, None, None] + (is_late & is_winter)[:, None, None] * pattern)
    metric = {"warming": {"early": [1980, 1989], "late": [1990, 1998], "seasons": ["JJA"]}}
    results = wxlens.score(truth.sel(time=slice("1995", None)) - pattern, truth, metrics=[metric], season="DJF")
    winter = pattern + 2 / 5
    np.testing.assert_allclose(map_of(results, "warming", "DJF"), winter, atol=0.03)
    np.testing.assert_allclose(map_of(results, "warming", "JJA"), 0, atol=0.03)
    np.testing.assert_allclose(map_of(results, "warming", "DJF_minus_annual"), 0.75 * winter, atol=0.04)
    np.testing.assert_allclose(map_of(results, "warming", "cold_minus_hot"), 2, atol=1e-4)
    assert pick(results, "warming", part="bias_correlation") == pytest.approx(-1, abs=1e-4)


def test_a_correction_is_scored_on_other_years():
    times = winters(2001, 2010)
    weather = red_noise(0, (len(times), 3, 4))
    truth, flip = record(times, 280 + weather), np.where(winter_of(times) > 2005, 1, -1)[:, None, None]
    forecasts = {"offset": truth - 2, "stretched": truth + weather, "flipping": truth + flip}
    results = wxlens.score(
        {name: issued(own, 24) for name, own in forecasts.items()}, truth, metrics=["bias_correction"]
    )

    def removed(forecast, part):
        return pick(results, "bias_correction", forecast=forecast, part=part)

    assert removed("offset", "uncorrected") == pytest.approx(2, rel=1e-4)
    assert removed("offset", "mean") == pytest.approx(1, abs=1e-3)
    assert removed("offset", "quantile") == pytest.approx(1, abs=1e-3)
    assert removed("stretched", "mean") < 0.02
    assert removed("stretched", "quantile") > 0.75
    # A bias of one sign in the years fitted, and of the other in those scored, is doubled.
    assert removed("flipping", "mean") == pytest.approx(-1, abs=1e-3)


def test_bias_against_lead():
    times = dates("2020-01-01", "2020-03-31")
    truth = uniform(times, 280 + red_noise(0, (len(times),)))
    forecast = issued(truth, *range(24, 121, 24))
    results = wxlens.score(
        plus(forecast, -0.1 * (forecast.lead_time / np.timedelta64(1, "D"))), truth, metrics=["climate_bias"]
    )
    curve = figure(results, "climate_bias", "bias_by_lead").values.squeeze()
    np.testing.assert_allclose(curve, -curve.lead_hours / 240, atol=1e-4)
    assert list(figure(results, "climate_bias", "bias_map").values.lead_hours) == [24, 120]


def two_years():
    """A run that is 1 K too warm, and its truth."""
    times = dates("2020-01-01", "2021-12-31")
    truth = record(times, 280 + red_noise(0, (len(times), 1, 2)))
    return {"source": plus(truth, 1), "training_years": [[2020, 2020]]}, truth


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("tail_bias", {"period": ["2021-06-01", "2021-06-01"]}, "needs 10 days for tails of 10%, and has 1"),
        ("tail_bias", {"percentile": 0.2, "per_season": True}, "needs 500 days in a season .* has 366"),
        ("training_exposure", {"period": ["2021-06-01", "2021-06-09"]}, "needs 10 days .* has 9"),
        ("bias_correction", {"period": ["2020-01-03", "2021-01-02"]}, "needs two years"),
        ("bias_correction", {"period": ["2020-07-01", "2021-06-30"]}, "needs two years"),
    ],
)
def test_too_few_days_are_refused(metric, options, message):
    with pytest.raises(wxlens.InputError, match=message):
        wxlens.score(*two_years(), metrics=[{metric: options}])


def test_a_point_with_too_few_days_has_no_tails_and_no_test():
    run, truth = two_years()
    truth[9:, 0, 0] = truth[10:, 0, 1] = np.nan
    short = {"climate_bias": {"period": ["2020-01-01", "2020-01-05"]}}
    results = wxlens.score(run, truth, metrics=["tail_bias", "training_exposure", short])
    np.testing.assert_allclose(map_of(results, "tail_bias", "hot"), [np.nan, 1], atol=1e-4)
    np.testing.assert_allclose(map_of(results, "training_exposure", "hot"), [np.nan, 0.1], atol=1e-6)
    assert np.isnan(pick(results, "climate_bias", part="significant"))


def test_the_halves_of_a_correction_have_the_same_seasons():
    """The error has a yearly cycle and no mean, so removing the mean of a whole year changes nothing."""
    times = dates("2020-07-01", "2022-06-30")
    truth = uniform(times, 280.0)
    forecast = issued(uniform(times, 280 + np.sin(2 * np.pi * np.arange(len(times)) / 365)), 24)
    results = wxlens.score(forecast, truth, metrics=["bias_correction"])
    assert pick(results, "bias_correction", part="mean") == pytest.approx(0, abs=1e-4)
