"""Daily means, seasons, gaps, calendars and grids, as every series metric gets them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from climate.records import HOUR, dates, issued, map_of, noted, plus, record, red_noise, uniform, winter_of, winters
from synthetic import pick
from wxlens.data import InputError, RegularGrid
from wxlens.data.library import Library
from wxlens.data.regions import Region
from wxlens.plugin import SeriesMetric

SIX_HOURLY = dates("2020-01-01", "2020-01-31 18:00", "6h")
DAILY_CYCLE = uniform(SIX_HOURLY, 280 + SIX_HOURLY.day + 6 * np.cos(np.radians(15 * SIX_HOURLY.hour)))
DAY_2 = (48, 54, 60, 66)


def bias(forecast, truth, column="value", **options):
    return pick(wxlens.score(forecast, truth, metrics=["climate_bias"], **options), "climate_bias", column, part="bias")


class HottestDay(SeriesMetric):
    """Bias of the hottest day."""

    name = "hottest_day"

    def measure(self, tile):
        return {"bias": tile.forecast.max(axis=-1).mean(axis=0) - tile.truth.max(axis=-1)}


def test_a_strangers_metric_gets_maps_regions_and_a_report(tmp_path):
    times = dates("2020-01-01", "2020-01-03")
    truth = record(times, np.full((3, 2, 3), 280.0))
    run = truth.copy()
    run[1, 1] += 4
    regions = ["global", {"name": "north", "lat": [0, 90]}]
    results = wxlens.score(run, truth, metrics=[HottestDay()], regions=regions, output=tmp_path)
    assert list(pick(results, "hottest_day")) == pytest.approx([2, 4])
    assert map_of(wxlens.load(tmp_path), "hottest_day", "bias").values.tolist() == [[0] * 3, [4] * 3]
    assert "hottest day" in (tmp_path / "report.html").read_text()


def test_a_lead_day_is_its_four_leads():
    forecast = issued(DAILY_CYCLE, *range(0, 73, 6))
    forecast = plus(forecast, forecast.lead_time / HOUR / 6)
    results = wxlens.score(forecast, DAILY_CYCLE, metrics=["climate_bias"])
    assert list(pick(results, "climate_bias", "lead_hours", part="bias")) == [0, 24, 48]
    np.testing.assert_allclose(pick(results, "climate_bias", part="bias"), [1.5, 5.5, 9.5], atol=1e-4)
    assert noted(results, "28 days left out on both sides, as some of their hours are missing at the leads 72h")
    assert bias(forecast, DAILY_CYCLE, leads=["2d"]) == pytest.approx(9.5, abs=1e-4)


def test_both_sides_are_averaged_over_the_same_hours():
    assert bias(issued(DAILY_CYCLE, 48), DAILY_CYCLE) == 0
    hours = dates("2020-01-01", "2020-01-31 23:00", "h")
    hourly = DAILY_CYCLE.reindex(time=hours, fill_value=300)
    assert bias(issued(DAILY_CYCLE, *DAY_2), hourly) == 0


@pytest.mark.parametrize("attrs", [{}, {"cell_methods": "time: mean"}])
def test_daily_means_meet_finer_data_on_either_side(attrs):
    means = DAILY_CYCLE.resample(time="1D").mean().assign_attrs(attrs)
    at_noon = means.assign_coords(time=means.time + 12 * HOUR)
    assert bias(issued(DAILY_CYCLE, *DAY_2) + 1, at_noon) == pytest.approx(1, abs=1e-4)
    assert bias(at_noon + 1, DAILY_CYCLE) == pytest.approx(1, abs=1e-4)


def test_persistence_holds_the_starts_whole_day():
    assert bias({"model": "persistence"}, DAILY_CYCLE, leads=["2d", "9d"]) == pytest.approx([-2, -9], abs=1e-4)
    members = xr.concat([plus(DAILY_CYCLE, offset) for offset in (0, 1, 5)], "member").assign_coords(member=[0, 1, 2])
    fewer = {"model": "persistence", "initial": members, "members": 2}
    assert bias(fewer, DAILY_CYCLE, leads="2d") == pytest.approx(-1.5, abs=1e-4)
    with pytest.raises(InputError, match="holds one hour of t2m all day"):
        bias({"model": "persistence", "perturbation": "noise"}, DAILY_CYCLE, leads="2d")


def test_only_starts_at_midnight_count():
    midnight = issued(DAILY_CYCLE, *range(0, 73, 6))
    noon = (midnight + 50).assign_coords(init_time=midnight.init_time + 12 * HOUR)
    results = wxlens.score(
        xr.concat([midnight, noon], "init_time"), DAILY_CYCLE, metrics=["climate_bias"], leads=["1d"]
    )
    assert pick(results, "climate_bias", part="bias") == 0
    assert noted(results, "28 starts left out, as daily means take only those at 00 UTC")


def test_missing_starts_and_hours_are_left_out_on_both_sides():
    whole = issued(DAILY_CYCLE, *DAY_2)
    forecasts = {
        "whole": plus(whole, (whole.init_time == whole.init_time[3]) * 40),
        "gappy": whole.drop_isel(init_time=[3, 4]),
    }
    results = wxlens.score(forecasts, DAILY_CYCLE.drop_isel(time=81), metrics=["climate_bias"])
    assert list(pick(results, "climate_bias", part="bias")) == [0, 0]
    assert set(results.table.cases) == {28}
    assert noted(results, "gappy (t2m): 2 days left out on both sides, as it lacks them")
    assert noted(results, "whole (t2m): 2 days left out on both sides, as another forecast lacks them")
    assert noted(results, "1 incomplete day left out")


def test_december_joins_the_following_winter():
    times = dates("2000-01-01", "2002-12-31")
    truth = uniform(times, 280.0)
    # One winter is 4 K warm throughout. By calendar years, two hot tails in three would be.
    run = uniform(times, 280 + 4 * (winter_of(times) == 2001))
    metric = {"tail_bias": {"per_season": True, "period": ["2000-12-01", "2002-02-28"]}}
    results = wxlens.score(run, truth, metrics=[metric], season="DJF")
    assert pick(results, "tail_bias", part="hot") == pick(results, "tail_bias", part="cold") == 2
    assert set(results.table.cases) == {180}


def test_each_metric_may_have_its_own_season():
    times = dates("2001-01-01", "2001-12-31")
    metrics = ["climate_bias", {"climate_bias": {"label": "summer", "season": "JJA"}}]
    results = wxlens.score(uniform(times, 280 + times.month), uniform(times, 280.0), metrics=metrics, season="JF")
    assert pick(results, "climate_bias", part="bias") == pytest.approx((31 + 2 * 28) / 59)
    assert pick(results, "summer", part="bias") == pytest.approx((6 * 30 + 7 * 31 + 8 * 31) / 92)


@pytest.mark.parametrize(("calendar", "days"), [("360_day", 717), ("noleap", 730)])
def test_other_calendars_are_matched_by_date(calendar, days):
    own = xr.date_range("2000-01-01", "2001-12-30" if calendar == "360_day" else "2001-12-31", calendar=calendar)
    real = dates("1999-01-01", "2002-12-31")
    run, truth = (uniform(times, 250 + 3 * np.asarray(times.month) + times.day) for times in (own, real))
    assert bias(run + 1, truth) == 1
    assert bias(run, truth, "cases") == days


def test_a_free_run_is_compared_by_climate():
    times = winters(2001, 2004)
    truth = record(times, 280 + 5 * red_noise(0, (len(times), 2, 3)))
    shuffled = truth.copy(data=truth.values[::-1] - 1)
    results = wxlens.score(shuffled, truth, metrics=["climate_bias", "tail_bias"])
    assert pick(results, "climate_bias", part="rmse_share") == pytest.approx(1, abs=1e-4)
    assert pick(results, "tail_bias", part="hot") == pytest.approx(-1, abs=1e-4)
    assert results.table.lead_hours.isna().all()


def test_one_start_with_years_of_leads_is_a_free_run():
    truth = uniform(dates("2000-01-01", "2001-12-31"), 280.0)
    assert bias(issued(truth, *range(0, 24 * 731, 24)) + 1, truth, "cases") == 731


def test_rain_belongs_to_the_day_in_which_it_fell():
    ends = SIX_HOURLY + pd.Timedelta(hours=6)
    run = {"source": uniform(ends, 1.0 * (SIX_HOURLY.day == 31), name="tp", units="mm"), "accumulation": "6h"}
    truth = {"source": uniform(ends, 0.0, name="tp", units="mm"), "accumulation": "6h"}
    assert bias(run, truth, "cases") == 31
    assert bias(run, truth) == pytest.approx(1 / 31)


@pytest.mark.parametrize("finer", ["run", "truth", "forecast"])
def test_six_hourly_rain_meets_daily_totals_without_smearing(finer):
    ends, rain = SIX_HOURLY + pd.Timedelta(hours=6), np.random.default_rng(0).gamma(0.3, 3, len(SIX_HOURLY))
    parts = uniform(ends, rain, name="tp", units="mm")
    days = {"source": uniform(ends[3::4], rain.reshape(-1, 4).sum(axis=1), name="tp", units="mm"), "accumulation": "1d"}
    six = {"source": issued(parts, *range(6, 73, 6)) if finer == "forecast" else parts, "accumulation": "6h"}
    results = wxlens.score(*((days, six) if finer == "truth" else (six, days)), metrics=["tail_bias"])
    np.testing.assert_allclose(pick(results, "tail_bias", part="hot"), 0, atol=1e-4)
    np.testing.assert_allclose(pick(results, "tail_bias", part="std_ratio"), 1, atol=1e-4)


def test_stations_as_the_truth():
    sites = {"a": (10.0, 20.0), "b": (-30.0, 200.0)}
    rows = [
        (time + pd.Timedelta(minutes=-7), *place, name, "t2m", 280.0)
        for name, place in sites.items()
        for time in SIX_HOURLY
    ]
    table = pd.DataFrame(rows, columns=["time", "lat", "lon", "station", "variable", "value"])
    assert bias(issued(uniform(SIX_HOURLY, 282.0, (5, 8)), *DAY_2), table) == pytest.approx(2)


def test_coarsening_comes_before_the_tails():
    times = dates("2020-01-01", "2020-02-29")
    lat, lon = np.arange(-89.0, 90, 2), np.arange(1.0, 360, 2)
    chequer = (-1) ** np.add.outer(np.arange(60), np.arange(180))[:, None] * np.ones((90, 1))
    run, truth = record(times, 280 + chequer, lat=lat, lon=lon), uniform(times, 280.0, (90, 180), lat=lat, lon=lon)
    for grid, expected in ((None, 1), (4, 0)):
        assert pick(
            wxlens.score(run, truth, metrics=["tail_bias"], grid=grid), "tail_bias", part="hot"
        ) == pytest.approx(expected, abs=1e-4)


def test_units_orders_and_longitudes_are_reconciled():
    times, lat = dates("2020-01-01", "2020-01-05"), np.array([-60.0, 0, 60])
    values = np.broadcast_to(lat[:, None] / 6 + [0, 1, 2, 3], (5, 3, 4))
    truth = record(times, 273.15 + values, lat=lat, lon=[0, 90, 180, 270])
    run = record(times, values[:, ::-1, [2, 3, 0, 1]], units="degC", lat=lat[::-1], lon=np.float32([-180, -90, 0, 90]))
    np.testing.assert_allclose(
        map_of(wxlens.score(run, truth, metrics=["climate_bias"]), "climate_bias", "bias"), 0, atol=1e-4
    )


def test_a_unit_that_changes_partway_is_refused():
    times = dates("2020-01-01", "2020-03-31")
    with pytest.raises(InputError, match="plainly in degC"):
        bias(uniform(times, np.where(times.month < 3, 288.0, 15)), uniform(times, 288.0))


def test_area_weights_and_a_century_in_float32():
    times, lat = dates("1920-01-01", "2019-12-31"), np.arange(-75.0, 90, 30)
    truth = uniform(times, 280.0, (6, 2), lat=lat).astype("f4")
    assert bias(plus(truth, np.float32(0.25) * (abs(truth.lat) > 60)), truth) == pytest.approx(
        0.25 * (1 - np.sin(np.pi / 3)), rel=1e-6
    )


def test_gaps_are_joint_and_counted_against_their_forecast():
    times = dates("2020-01-01", "2020-01-04")
    truth = uniform(times, 280.0)
    forecasts = {"whole": truth + uniform(times, [1, 1, 1, 9]), "gappy": truth + uniform(times, [2, 2, 2, np.nan])}
    results = wxlens.score(forecasts, truth, metrics=["climate_bias"])
    assert list(pick(results, "climate_bias", part="bias")) == [1, 2]
    assert set(results.table.coverage) == {0.75}
    assert not results.run.forecasts["whole"].failures
    assert results.run.forecasts["gappy"].failures[0].share == 0.25


def test_each_point_uses_the_members_that_it_has():
    times = dates("2020-01-01", "2020-01-20")
    members = record(times, np.broadcast_to(np.array([281, 283, np.nan])[:, None, None], (20, 3, 2, 3)))
    results = wxlens.score(members, uniform(times, 280.0), metrics=["climate_bias", "tail_bias"])
    assert pick(results, "climate_bias", part="bias") == pick(results, "tail_bias", part="hot") == 2


@pytest.mark.parametrize(
    ("forecast", "metric", "message"),
    [
        (uniform(dates("1990-01-01", "1990-01-09"), 280.0), "climate_bias", "no whole day with a truth"),
        (uniform(dates("2020-01-01", "2021-01-01", "MS"), 280.0), "climate_bias", "daily or finer"),
        (uniform(dates("2020-01-01", "2021-01-01", "ME"), 280.0), "climate_bias", "daily or finer"),
        (uniform(dates("2020-01-01", "2021-01-01", "W"), 280.0), "climate_bias", "daily or finer"),
        (DAILY_CYCLE * np.nan, "climate_bias", "no point of the regions has a forecast and a truth"),
        (DAILY_CYCLE.assign_coords(time=DAILY_CYCLE.time + HOUR), "climate_bias", "must be of the same hours"),
        (DAILY_CYCLE, {"climate_bias": {"season": "JJA"}}, "only the months J\n  and the metric asks for JJA"),
        (DAILY_CYCLE, {"climate_bias": {"period": ["2021-01-01", "2020-01-01"]}}, "last day lies before"),
        (DAILY_CYCLE, "climate_lag", "needs 10 years of truth"),
        (DAILY_CYCLE, "training_exposure", "needs the training years"),
        (DAILY_CYCLE, "warming", "each of two periods"),
        (DAILY_CYCLE, {"warming": {"early": [1940, 1979]}}, "give both"),
        (DAILY_CYCLE, "bias_correction", "needs two years"),
        (DAILY_CYCLE, {"tail_bias": {"percentile": 90}}, "50"),
    ],
)
def test_refusals(forecast, metric, message):
    with pytest.raises(InputError, match=message):
        wxlens.score(forecast, DAILY_CYCLE, metrics=[metric])


def test_the_papers_regions():
    grid = RegularGrid(np.arange(-89.75, 90, 0.5), np.arange(0.25, 360, 0.5))
    land, kept, east, south = (
        Region.model_validate(name).select(grid, Library())
        for name in ("land", "land-without-ice-sheets", "eastern-us", "southeastern-us")
    )
    # Greenland has 2.17 million km².
    assert grid.area[land & ~kept & (grid.lat > 0)].sum() * 6371**2 == pytest.approx(2.17e6, rel=0.03)

    def holds(mask, lat, lon):
        return mask[np.argmin(np.hypot(grid.lat - lat, grid.lon - lon % 360))]

    iceland, ellesmere, baffin, patagonia = (65, -19), (80.5, -78), (66.7, -64), (-52, -71)
    assert all(holds(kept, *place) for place in (iceland, ellesmere, baffin, patagonia))
    assert not kept[grid.lat < -60].any()
    atlanta, dallas, atlantic = (33.7, -84.4), (32.8, -96.8), (30, -72)
    assert [holds(east, *place) for place in (atlanta, dallas, atlantic)] == [True, False, False]
    assert [holds(south, *place) for place in (atlanta, dallas)] == [False, True]
