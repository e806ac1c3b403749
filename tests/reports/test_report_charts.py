"""What the charts show, before any back end draws them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import synthetic
import wxlens
from wxlens_reports import style
from wxlens_reports.chart import pick
from wxlens_reports.coastlines import coastlines
from wxlens_reports.contents import contents
from wxlens_reports.raster import regular_raster, scattered_raster


def sheet(results, name, key="t2m", **choice):
    (chart,) = (own for own in contents(results).charts if own.name == name)
    return pick(chart.sheets[key], {"region": 0, "group": 0, "lead": 0, "part": 0} | choice)


def series(results, name, **choice):
    return {own.name: own for own in sheet(results, name, **choice).picture.panels[0].series}


def test_importing_the_plugin_loads_no_drawing_library():
    code = "import sys, wxlens_reports; sys.exit(bool({'matplotlib', 'plotly', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_curve_shows_the_tables_numbers_and_its_ideal(results, hostile):
    drawn = series(results, "levels", region=1, part=1)
    labels = {"forecast": "good", "variable": "t2m", "region": hostile, "part": "../<high>"}
    assert drawn["good"].x.tolist() == [24, 48, 72]
    for shown, column in (("y", "value"), ("low", "low"), ("high", "high")):
        assert getattr(drawn["good"], shown) == pytest.approx(synthetic.pick(results, "levels", column, **labels))
    assert drawn["perfect"].y.tolist() == [1, 1]
    assert sheet(results, "rmse", "msl").picture.y.title == "rmse (Pa)"


def test_a_forecast_keeps_its_colour(results):
    colours = [series(results, name)["good"].colour for name in ("rmse", "bins", "waves", "pairs")]
    assert set(colours) == {sheet(results, "Scorecard", "rmse").picture.blocks[0].colour}
    assert series(results, "rmse")["base"].colour != colours[0]


def test_each_histogram_has_its_own_bins_and_ideal(results):
    good, base, _ = sheet(results, "bins").picture.panels
    assert [name for _, name in good.x.names] == ["m0", "m1", "m2"]
    assert len(base.series[0].y) == 2
    assert (good.series[1].y[0], base.series[1].y[0]) == pytest.approx((1 / 3, 1 / 2))


def test_only_metrics_that_depend_on_members_are_marked(results):
    cautions = {chart.name: chart.caution for chart in contents(results).charts}
    assert "(2, 3)" in cautions["bins"]
    assert not cautions["waves"]


def test_a_profile_is_sorted_and_draws_the_truth_once(results, hostile):
    drawn, waves = series(results, "waves"), sheet(results, "waves")
    assert list(drawn) == ["truth", "good", "base", hostile]
    assert drawn["good"].x.tolist() == [0, 1, 10, 100]
    assert drawn["good"].y.round().tolist() == [0, 2, 1, 3]
    assert (drawn["truth"].y > waves.picture.y.floor).tolist() == [True, True, True, False]
    assert waves.tables[1].labels == ["slope"]


def test_a_scatter_pairs_the_chosen_series_and_tabulates_the_rest(results):
    good, others = series(results, "pairs", part=1)["good"], sheet(results, "pairs", part=1).tables[1]
    assert (good.x.round().tolist(), good.y.round().tolist()) == ([5, 6], [7, 8])
    assert (others.labels, others.entries[0].value.round().tolist()) == (["area"], [9])


def test_the_scorecard_marks_real_differences_and_names_failures(results, hostile):
    good, equal = sheet(results, "Scorecard", "rmse").picture.blocks
    assert good.rows[0].percent == pytest.approx(-50)
    assert (good.rows[0].shade > len(style.PERCENT_STEPS)).all()
    assert good.rows[0].significant.all()
    assert not equal.rows[0].significant.any()
    assert (good.failed, equal.forecast, equal.failed) == ("", hostile, "failures in msl")


def test_where_higher_is_better_a_rise_is_blue(results, monkeypatch):
    monkeypatch.setitem(results.tree["rmse"].attrs, "better", "higher")
    good, _ = sheet(results, "Scorecard", "rmse").picture.blocks
    assert (good.rows[0].shade < len(style.PERCENT_STEPS)).all()


def test_without_a_baseline_there_are_headlines_and_advice():
    results = wxlens.score(*synthetic.random_pair(0), metrics=["bias", "rmse"])
    assert "--baseline" in contents(results).opening.reading
    first, _ = sheet(results, "Headline scores").tables[0].entries
    assert first.name == "rmse (K), forecast"
    assert first.value == pytest.approx(synthetic.pick(results, "rmse"))


def test_data_without_leads_is_a_point_or_runs_along_its_groups():
    values = 280 + np.random.default_rng(0).normal(size=(2, 30, 5, 8))
    pair = synthetic.truth(values[0]), synthetic.truth(values[1])
    point = series(wxlens.score(*pair, metrics=["rmse"]), "rmse")["forecast"]
    assert point.mark == "points"
    assert point.low < point.y < point.high
    (panel,) = sheet(wxlens.score(*pair, metrics=["rmse"], group_by="start"), "rmse").picture.panels
    assert (panel.x.title, panel.x.ticks[0][1], len(panel.series[0].y)) == ("time (UTC)", "2024-01-02", 30)


def test_grouped_leads_are_drawn_both_ways():
    results = wxlens.score(*synthetic.random_pair(0), metrics=["rmse"], group_by="start")
    by_start, by_lead = series(results, "rmse by start", lead=1), series(results, "rmse", group=2)
    assert by_start["forecast"].y == pytest.approx(synthetic.pick(results, "rmse", lead_hours=48))
    assert by_lead["forecast"].y == pytest.approx(synthetic.pick(results, "rmse", group="2024-01-03T00:00"))


def test_maps_share_a_scale_that_is_symmetric_where_signed(results):
    mean, error = (sheet(results, "places", part=part).picture for part in (0, 1))
    assert error.scale.limits[0] == -error.scale.limits[1]
    assert (tuple(error.scale.colours), tuple(mean.scale.colours)) == (style.DIVERGING, style.SEQUENTIAL)
    assert 278 < mean.scale.limits[0] < 280 < mean.scale.limits[1] < 282
    assert (mean.fields.shape, error.scale.title) == ((3, 5, 8), "error (K)")


@pytest.mark.parametrize(
    ("lon", "expected"),
    [
        ([0, 10, 20, 340, 350], [340, 350, 0, 10, 20]),
        ([170, 180, 190], [170, 180, 190]),
        ([0, 90, 180, 270], [180, 270, 0, 90]),
        ([10, 20, 50, 60], [10, 20, None, None, 50, 60]),
    ],
)
def test_longitudes_run_from_west_to_east(lon, expected):
    raster = regular_raster(np.array([0.0]), np.array(lon, float), 1000)
    assert [lon[at] if at >= 0 else None for at in raster.points[0]] == expected
    edges = np.linspace(*raster.lon, len(expected) + 1)
    assert (edges[0] + edges[1]) / 2 % 360 == pytest.approx(expected[0])


def test_a_large_map_is_thinned():
    raster = regular_raster(np.linspace(-90, 90, 721), np.arange(1440) / 4, 20_000)
    assert raster.thinned
    assert 10_000 < raster.points.size <= 20_000
    assert raster.points.min() >= 0


def test_a_projected_grids_pixels_show_the_points_beneath_them():
    y, x = np.mgrid[-20:21, -20:21] / 4
    lat, lon = 50 + y + x / 2, (x - y / 2) % 360
    raster = scattered_raster(lat, lon, 10_000)
    rows, columns = np.nonzero(raster.points >= 0)
    shown = raster.points[rows, columns]
    pixel_lat = np.interp(rows + 0.5, [0, raster.points.shape[0]], raster.lat)
    pixel_lon = np.interp(columns + 0.5, [0, raster.points.shape[1]], raster.lon)
    assert np.abs(lat.flat[shown] - pixel_lat).max() < 0.3
    assert np.abs((lon.flat[shown] - pixel_lon + 180) % 360 - 180).max() < 0.4
    assert raster.points[0, 0] == -1


def test_stations_are_dots(places):
    forecasts, _ = synthetic.random_pair(0, starts=1, leads=1)
    time = synthetic.START + 24 * synthetic.HOUR
    table = pd.DataFrame({"time": time, "lat": [40, 50], "lon": [-5, 10], "variable": "t2m", "value": 280.0})
    atlas = sheet(wxlens.score(forecasts, table, metrics=[places]), "places").picture
    assert sorted(zip(*np.round(atlas.earth.dots), strict=True)) == [(-5, 40), (10, 50)]


def test_coastlines_lie_on_coasts_and_have_no_seams():
    lon, lat = coastlines(-12, 40, 30, 60)
    assert np.nanmin(np.hypot(lon + 5.6, lat - 36)) < 0.2  # Tarifa
    assert np.nanmin(np.hypot(lon + 3.7, lat - 40.4)) > 2  # Madrid
    lon, lat = coastlines(-180, 180, -90, 90)
    assert np.nanmin(lat) > -86
    assert np.nanmax(np.abs(np.diff(lon))) < 40
    assert np.nanmax(coastlines(160, 200, 50, 75)[0]) > 195
