"""The charts of series and model metrics, and the marks for training years."""

from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr

import synthetic
import wxlens
from reports.studied import GRID, KINDS, labelled, results_of, score
from wxlens.cli.output import show_results
from wxlens.data import RegularGrid, Sites
from wxlens.plugin import InTraining, Lines, Map, Outcome, on_map
from wxlens_reports import Figures, Html, Markdown, style
from wxlens_reports.chart import pick
from wxlens_reports.contents import contents


def sheet(results, name, key=None, pixels=np.inf, **choice):
    (chart,) = (own for own in contents(results, pixels).charts if own.name == name)
    own = chart.sheets[key] if key else next(iter(chart.sheets.values()))
    return pick(own, {selector.name: 0 for selector in own.selectors} | choice)


def drawn(figure, **choice):
    return sheet(results_of(Outcome(figures=[figure])), f"study: {figure.name}", **choice)


def test_two_dimensions_make_rows_and_columns_of_maps(study, hostile):
    atlas = sheet(study, "study: bias").picture
    assert (atlas.columns, atlas.scale.title) == (2, "bias (K)")
    assert atlas.titles[1:3].tolist() == ["old †, lead 216 h\nmean 0.00 K", f"{hostile}, lead 48 h\nmean 0.00 K"]
    assert atlas.fields[:, -1, 0] == pytest.approx(np.array([1, 2, -1, -2]) * 87.5 / 90)
    assert atlas.scale.limits[0] == -atlas.scale.limits[1]
    _, lat, shown = atlas.earth.stipple
    assert (lat[shown[0]].min(), lat[shown[3]].max()) == pytest.approx((47.5, -27.5))
    assert (np.nanmin(atlas.earth.boxes[0]), np.nanmax(atlas.earth.boxes[0])) == (-95, -70)


def test_a_map_is_cut_to_where_it_has_values():
    inside = (np.abs(GRID.lat - 40) < 10) & ((GRID.lon <= 10) | (GRID.lon >= 350))
    atlas = drawn(Map("m", on_map(np.where(inside, GRID.lon, np.nan), GRID), title="")).picture
    assert (*atlas.x.limits, *atlas.y.limits) == pytest.approx((-12.5, 12.5, 30, 50))
    assert atlas.fields[0, 0].tolist() == [350, 355, 0, 5, 10]


def test_thinned_dots_keep_every_maps_strongest():
    random = np.random.default_rng(0)
    sites, values = Sites(random.uniform(-80, 80, 50_000), random.uniform(0, 360, 50_000)), np.zeros((2, 50_000))
    values[0, 123], values[1, 40_000:40_005], values[1, :40_000] = -1e-6, 5, np.nan
    figure = Map("m", on_map(values, sites, forecast=["old", "new"]), title="", signed=True)
    thinned = drawn(figure, pixels=0)
    fields, (lon, lat) = thinned.picture.fields[:, 0], thinned.picture.earth.dots
    assert (fields.shape, (fields[1] == 5).sum(), thinned.remark[:7]) == ((2, 1000), 5, "Thinned")
    assert (lon[fields[0].argmin()] % 360, lat[fields[0].argmin()]) == pytest.approx((sites.lon[123], sites.lat[123]))


def test_many_large_maps_leave_the_page_small(tmp_path):
    grid = RegularGrid(np.arange(-90.0, 91), np.arange(360.0))
    values = on_map(np.random.default_rng(0).random((83, grid.size), "f4"), grid, input=range(83))
    Html().write(results_of(Outcome(figures=[Map("m", values, title="", panels=("input",))])), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 11e6


def test_lines_keep_the_forecasts_colours_and_their_intervals(study, hostile):
    truth, old, other = sheet(study, "study: spread").picture.panels[0].series
    assert [own.colour for own in (truth, old, other)] == [style.TRUTH, style.look(0).colour, style.look(1).colour]
    assert (old.x[old.y.argmax()], other.name) == (284, hostile)
    (panel,) = sheet(study, "study: by lead").picture.panels
    assert (panel.x.title, panel.series[1].x.tolist()) == ("lead (days)", [1, 2, 9])
    assert panel.series[1].high == pytest.approx([0, -0.1, -0.3])


def test_other_dimensions_become_dashes_selectors_and_sheets():
    labels = {"variable": ["t2m", "skt"], "year": [1, 2], "tail": ["cold", "hot"], "season": ["DJF", "JJA"]}
    values = labelled(np.arange(32.0).reshape(2, 2, 2, 2, 2), **labels, forecast=["new", "old"])
    chosen = drawn(Lines("l", values, title="T", x="year", series=("forecast", "tail")), key="skt", season=1)
    series = chosen.picture.panels[0].series
    assert [(own.name, own.dash) for own in series[:2]] == [("new, cold", "solid"), ("new, hot", "dash")]
    assert (series[1].y.tolist(), series[1].colour) == ([22, 30], style.look(1).colour)
    assert chosen.subtitle({"season": 1}) == "JJA"


def test_lone_bars_are_coloured_by_sign(study):
    (panel,) = sheet(study, "study: share").picture.panels
    below, above, _ = panel.series
    assert [name for _, name in panel.x.ticks] == KINDS
    assert (below.colour, above.colour) == (style.NEGATIVE, style.POSITIVE)
    np.testing.assert_equal([below.y, above.y], [[-60, -30, -15, np.nan], [np.nan] * 3 + [5]])


def test_a_heat_map_has_its_first_row_on_top(study):
    atlas = sheet(study, "study: matrix").picture
    assert (atlas.y.ticks[-1][1], atlas.fields[1, -1].tolist()) == ("t250", [0, 1, 2, 3])


def test_scores_without_figures_are_drawn_unit_by_unit():
    scores = [score(part="bias", lead_hours=lead, value=lead / 24) for lead in (48, 24)]
    results = results_of(Outcome([*scores, *(score(part=part, value=35, units="%") for part in "ab")]))
    assert sheet(results, "study", "t2m (K)").picture.panels[0].series[0].y.tolist() == [1, 2]
    assert sheet(results, "study", "t2m (%)").picture.panels[0].series[0].y.tolist() == [35, 35]
    assert sheet(results, "study: scores").tables[0].labels == ["bias (K), 24 h", "bias (K), 48 h", "a (%)", "b (%)"]


def test_an_outcome_can_stay_out_of_sight(capsys):
    results = results_of(Outcome([score(value=123)], shown=False))
    show_results(results)
    text = capsys.readouterr().out
    assert (contents(results).charts, results.table["value"].tolist()) == ([], [123])
    assert ("123" in text, "Also in scores.csv, part by part: study" in text) == (False, True)


def test_a_long_table_of_scores_has_its_lead_chosen():
    scores = [score(part=f"p{part}", lead_hours=lead, value=part + lead) for part in range(40) for lead in (100, 200)]
    (table,) = sheet(results_of(Outcome(scores)), "study: scores", lead=1).tables
    assert table.entries[0].value.tolist() == list(range(200, 240))


@pytest.mark.filterwarnings("error")
def test_every_figure_becomes_a_file(study, hostile, tmp_path):
    Figures(format="svg", others={"snapshot": 9000}).write(study, tmp_path)
    texts = {path.stem: " ".join(ElementTree.parse(path).getroot().itertext()) for path in tmp_path.rglob("*.svg")}
    stems = ("bias_t2m", "pull_9000", "by-lead", "spread", "share", "grouped", "matrix", "cloud")
    assert set(texts) == {f"study_{stem}" for stem in stems}
    assert all("simulated data" in text for text in texts.values())
    assert ["† old: 40%" in texts[f"study_{stem}"] for stem in ("bias_t2m", "cloud")] == [True, False]
    assert hostile[:18] in texts["study_bias_t2m"]
    with pytest.raises(wxlens.InputError, match=r"'season' under `others`.*They leave: snapshot"):
        Markdown(others={"season": "DJF"}).write(study, tmp_path)


@pytest.mark.filterwarnings("error")
def test_figures_without_a_value_are_drawn_empty(tmp_path):
    field, line = on_map([np.nan], Sites([10], [20])), labelled([np.nan], year=[2000])
    figures = [Map("m", field, title="", signed=True), Lines("l", line, title="", x="year", captions=xr.DataArray("c"))]
    Figures(format="svg").write(results_of(Outcome(figures=figures)), tmp_path)
    assert ["no values" in path.read_text("utf-8") for path in tmp_path.rglob("*.svg")] == [True, True]


def test_case_scores_in_training_years_are_marked_where_they_are(tmp_path, capsys):
    (first, truth), (second, _) = synthetic.random_pair(0), synthetic.random_pair(1)
    scored = wxlens.score({"a": first, "b": second}, truth, baseline="b", metrics=["rmse", "maps"])
    scored.run.forecasts["a"].training_years = [(2000, 2024)]
    scored.run.forecasts["a"].in_training = [InTraining(variable="t2m", lead_hours=[24], share=0.5)]
    scored.save(tmp_path, [Markdown()])
    results, note = wxlens.load(tmp_path), "† a: 50% of the cases fall in its training years (2000–2024)"
    assert results.table[results.in_training > 0][["forecast", "lead_hours"]].to_numpy().tolist() == [["a", 24]]
    card, curve = sheet(results, "Scorecard"), sheet(results, "rmse")
    assert (card.picture.blocks[0].rows[0].in_training.tolist(), card.remark) == ([True, False], note)
    assert [own.name for own in curve.picture.panels[0].series] == ["a †", "b"]
    assert sheet(results, "maps").picture.titles.tolist() == ["a †", "b"]
    show_results(results)
    value = synthetic.pick(results, "rmse", forecast="a", lead_hours=24)
    for text, shown in ((capsys.readouterr().out, ".5g"), ((tmp_path / "report.md").read_text("utf-8"), ".4g")):
        assert note in text
        assert f"{value:{shown}}†" in text


def test_thresholds_are_shown_with_their_unit():
    results = wxlens.score(*synthetic.random_pair(0), metrics=[{"brier": {"thresholds": [281]}}])
    assert sheet(results, "brier").subtitle({"region": 0, "group": 0, "part": 0}) == "global · threshold: 281 K"
