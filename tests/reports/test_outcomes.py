"""From a series or model metric's outcome to the table, the tree, the folder and the terminal."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from reports.studied import GRID, labelled, results_of, score
from wxlens.cli.output import show_results
from wxlens.data import Sites
from wxlens.plugin import Cloud, Lines, Map, Outcome, on_map


def test_scores_become_rows_with_their_own_units_and_counts(study, hostile, tmp_path):
    study.save(tmp_path)
    header, *rows = (tmp_path / "scores.csv").read_text("utf-8").splitlines()
    assert header == "forecast,metric,part,variable,region,group,lead_hours,value,low,high,cases,coverage,units"
    assert rows[:2] == [
        "old,study,bias,t2m,global,,48,-0.5,-0.75,-0.25,5,1.0,K",
        "old,study,share,t2m,global,,48,35.0,,,4,0.5,%",
    ]
    assert [row.partition(",study,")[2] for row in rows[2:]] == [
        "bias,t2m,global,,216,,,,5,1.0,K",
        ",msl,land,DJF,,7.0,,,5,1.0,Pa",
    ]
    assert study.in_training.tolist() == [0.4, 0, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_any_set_of_scores_comes_back_exactly(seed):
    random = np.random.default_rng(seed)
    labels = {
        "forecast": ["old", "new"],
        "variable": "ab",
        "region": "cd",
        "part": ["", "p"],
        "lead_hours": [None, 0, 6],
    }
    cells = {tuple(own[random.integers(len(own))] for own in labels.values()) for _ in range(25)}
    given = {cell: random.normal() for cell in sorted(cells, key=str)}
    table = results_of(
        Outcome([score(**dict(zip(labels, cell, strict=True)), value=own) for cell, own in given.items()])
    ).table
    rows = table[list(labels)].astype(object).where(table.notna(), None).itertuples(index=False, name=None)
    assert (len(table), dict(zip(rows, table["value"], strict=True))) == (len(given), given)


def test_arrays_keep_their_names_and_places(study):
    z = study.tree["study"]["z"]
    assert (list(study.tree.children), z.dims, z.attrs["units"]) == (["study"], ("level", "lat", "lon"), "K per m2 s-2")
    assert (np.diff(z.lat) > 0).all()
    assert z.sel(level=850, lat=-42.5, lon=355) == 710
    assert study.tree["study"]["bias_t2m"].sel(forecast="old", lead_hours_2=216, lat=22.5, lon=0) == 0.5


def test_arrays_with_unlike_labels_are_not_realigned():
    arrays = {
        "a": labelled([1.0, 2], level=[500, 850]),
        "b": labelled([3.0, 4], level=[850, 500]),
        "c": labelled([5.0, 6], level=[500, 850]).assign_coords(step=3),
        "d": on_map([7.0, 8], Sites([1, 2], [3, 4])),
        "e": on_map([9.0, 10], Sites([5, 6], [3, 4])),
    }
    group = results_of(Outcome(arrays=arrays)).tree["study"]
    assert [group[name].dims[0] for name in arrays] == ["level", "level_2", "level", "site", "site_2"]
    assert (group["b"].sel(level_2=850), group["c"].attrs["step"]) == (3, "3")
    assert (group["d"].lat.values.tolist(), group["e"].lat_2.values.tolist()) == ([1, 2], [5, 6])


def test_figures_that_share_an_axis_keep_their_own_titles():
    lines = [labelled([1.0, 2], bin=xr.Variable("bin", [1, 2], {"units": units})) for units in ("K", "Pa")]
    outcome = Outcome(figures=[Lines(name, own, title="", x="bin") for name, own in zip("ab", lines, strict=True)])
    assert [own.values["bin"].attrs["units"] for own in results_of(outcome).figures["study"]] == ["K", "Pa"]


def test_a_folder_gives_everything_back(study, tmp_path):
    study.save(tmp_path / "first")
    wxlens.load(tmp_path / "first").save(tmp_path / "copy")
    loaded = wxlens.load(tmp_path / "copy")
    pd.testing.assert_frame_equal(loaded.table, study.table)
    xr.testing.assert_identical(loaded.tree, study.tree)
    assert list(loaded.tables) == ["study_each", "study_harmful"]
    for name, table in study.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table)
    assert loaded.tables["study_harmful"]["station"].tolist() == ["007", "NA", "=1+1"]
    assert "\n'=1+1," in (tmp_path / "copy/study_harmful.csv").read_text()
    assert pd.read_parquet(tmp_path / "copy/study_each.parquet")["impact"].tolist() == [0.1, -0.2, 0.3]
    assert loaded.figures["study"][1].values.dims == ("snapshot", "site")


def test_a_tables_header_stays_text(tmp_path):
    table = pd.DataFrame({"=A1": [1.5], 850: ["@home"]})
    results_of(Outcome(tables={"wide.csv": table})).save(tmp_path)
    assert (tmp_path / "study_wide.csv").read_text("utf-8") == "'=A1,850\n1.5,'@home\n"
    assert wxlens.load(tmp_path).tables["study_wide"].to_dict("list") == {"=A1": [1.5], "850": ["@home"]}


def test_a_rerun_removes_its_own_tables_and_spares_the_users(study, tmp_path):
    study.save(tmp_path)
    results_of(Outcome([score()])).save(tmp_path)
    assert not list(tmp_path.glob("study_*"))
    (tmp_path / "study_harmful.csv").write_text("mine")
    with pytest.raises(wxlens.InputError, match=r"study_harmful\.csv, which wxlens did not write"):
        study.save(tmp_path)


def test_reports_are_redrawn_even_without_a_table(study, cli, tmp_path):
    study.save(tmp_path / "out")
    (tmp_path / "out/study_harmful.csv").unlink()
    cli("report", "out", "--report", "markdown")
    text = (tmp_path / "out/report.md").read_text("utf-8")
    assert "| surface pressure | −60 (−63 to −56) |" in text
    assert "can no longer be read" in text
    assert len(wxlens.load("out").tables["study_each"]) == 3
    with pytest.raises(wxlens.InputError, match=r"Cannot read .*study_harmful\.csv"):
        wxlens.load("out").tables["study_harmful"]


def test_a_cloud_keeps_a_sample_of_each_panels_pairs():
    x = xr.DataArray(np.arange(20_000.0), dims="point")
    y = xr.concat([2 * x, (3 * x).where(x >= 19_990)], pd.Index(["many", "few"], name="kind"))
    (cloud,) = results_of(Outcome(figures=[Cloud("c", y, x=x, title="")])).figures["study"]
    assert cloud.values.count("point").values.tolist() == [3000, 10]
    assert np.nanmax(np.abs(cloud.values - cloud.x * xr.DataArray([2, 3], dims="kind"))) == 0
    assert cloud.x[0].mean() == pytest.approx(10_000, abs=400)


LINE, FIELD = labelled([1.0, 2], year=[1, 2]), on_map(GRID.lat, GRID)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (Outcome([score(), score(value=2)]), "several scores with the labels"),
        (Outcome([score(), score(region="land", units="%")]), "units differ by region"),
        (Outcome([score()], arrays={"value": LINE}), "array 'value' is taken"),
        (Outcome(tables={"../a.csv": pd.DataFrame()}), "not named like"),
        (Outcome(figures=[Map("m", LINE, title="")]), "lacks the coordinates lat and lon"),
        (Outcome(figures=[Map("m", FIELD, title="")] * 2), "same name and variable"),
        (Outcome(figures=[Map("m", FIELD, title="", captions=FIELD)]), "`captions` .* cannot have the dimension"),
        (Outcome(figures=[Lines("l", LINE, title="", x="day")]), "lacks the dimension 'day'"),
        (Outcome(figures=[Lines("l", LINE, title="", x="year", low=LINE[::-1], high=LINE)]), "cannot align"),
    ],
)
def test_an_author_is_told_what_to_mend(outcome, message):
    with pytest.raises(ValueError, match=f"metric 'study' cannot be stored: .*{message}"):
        results_of(outcome)


def test_the_terminal_shows_parts_intervals_and_training(capsys):
    show_results(results_of(Outcome([score(part="regional", value=17, low=12, high=23, units="years", in_training=1)])))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"study, regional, t2m", "old years 17† 12 to 23 5 1"} <= set(lines)
    assert "† old: 100% of the cases fall in its training years (1979–2018, 2020)." in lines
    show_results(results_of(Outcome(arrays={"line": LINE})))
    assert "without scores: study" in capsys.readouterr().out


def test_a_folder_of_the_first_format_opens_whole(cli, tmp_path):
    """wxlens 0.1.0 wrote it from simulated data, before there were series or model metrics."""
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "old")
    results, written = wxlens.load("old"), pd.read_csv("old/scores.csv")
    for column in ("value", "low", "high", "cases", "lead_hours"):
        np.testing.assert_allclose(results.table[column], written[column])
    assert list(results.tree.children) == ["rmse", "rank_histogram", "maps"]
    assert (len(results.tables), results.figures, results.in_training.max()) == (0, {}, 0)
    cli("report", "old", "--report", "html", "--report", "markdown")
    assert f"| 24 h | {written['value'][0]:.4g} (" in (tmp_path / "old/report.md").read_text("utf-8")
    assert 'data-name="maps"' in (tmp_path / "old/report.html").read_text("utf-8")
