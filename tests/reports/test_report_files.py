"""The figures and the Markdown."""

import re
import sys
from xml.etree import ElementTree

import pytest

import synthetic
import wxlens
from wxlens_reports import Figures, Markdown
from wxlens_reports.contents import contents
from wxlens_reports.figures import _free_name

pytestmark = pytest.mark.filterwarnings("error")


def test_every_view_becomes_a_labelled_figure_with_a_safe_name(results, hostile, tmp_path):
    had_pyplot = "matplotlib.pyplot" in sys.modules
    Figures(format="svg", variables="t2m", parts=["../<high>", "dry", "error"]).write(results, tmp_path)
    files = {path.relative_to(tmp_path).as_posix(): path for path in tmp_path.rglob("*.*")}
    assert set(files) == {
        f"figures/{stem}.svg"
        for stem in (
            "scorecard_rmse_global", "rmse_t2m_global", "levels_t2m_global_--lthighgt", "bins_t2m_global_24-h",
            "waves_t2m_global_24-h", "pairs_t2m_global_24-h_dry", "places_t2m_72-h_error",
        )
    }  # fmt: skip
    for name, path in files.items():
        text = " ".join(own.text for own in ElementTree.parse(path).iterfind(".//{*}text") if own.text)
        assert "simulated data" in text, name
        assert hostile[:18] in text, name
        assert ("of its values are missing" in text) == ("scorecard" in name)
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_formats_through_the_command_line(cli, tmp_path, kind, start):
    wxlens.score(*synthetic.random_pair(0), metrics=["rmse"], output=tmp_path / "out")
    cli("report", "out", "--report", f"{{figures: {{format: {kind}}}}}")
    assert (tmp_path / f"out/figures/rmse_t2m_global.{kind}").read_bytes().startswith(start)


def test_a_users_file_named_figures_leaves_the_folder_whole(results, tmp_path):
    results.save(tmp_path)
    (tmp_path / "figures").write_text("mine")
    with pytest.raises(wxlens.InputError, match="figures, which wxlens did not write"):
        results.save(tmp_path, [Figures(metrics="rmse", dpi=30)], only_reports=True)
    assert (tmp_path / "figures").read_text() == "mine"
    assert len(wxlens.load(tmp_path).table) == len(results.table)


@pytest.mark.parametrize("name", ["part", "u/v"])
def test_maps_that_cannot_be_stored_are_not_dropped_in_silence(name):
    pair = (own.rename(t2m=name) for own in synthetic.random_pair(0))
    with pytest.raises(wxlens.InputError, match=f"under the name '{name}'"):
        wxlens.score(*pair, metrics=["maps"])


def test_file_names_differ_even_where_case_is_ignored():
    taken = set()
    names = [_free_name(["rmse", word], taken) for word in ("a/b", "A b", "../..", "北", "x" * 300)]
    assert names == ["rmse_a-b", "rmse_A-b_2", "rmse_-", "rmse_-_2", "rmse_" + "x" * 40]


def test_options_choose_the_states(results, hostile):
    (bins,) = (chart for chart in contents(results).charts if chart.name == "bins")

    def chosen(**options):
        return [state.labels for state in Figures(**options).states(bins)]

    assert chosen() == [["t2m", "global", "24 h"], ["msl", "global", "24 h"]]
    assert chosen(variables="msl", regions="all", leads="3d") == [["msl", "global", "72 h"], ["msl", hostile, "72 h"]]
    assert chosen(metrics="rmse") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [({"regions": "alps"}, "region 'alps'.*They have: global"), ({"leads": "5h"}, "lead '5 h'.*24 h, 48 h, 72 h")],
)
def test_asking_for_what_the_results_lack_is_an_error(results, tmp_path, options, message):
    with pytest.raises(wxlens.InputError, match=message):
        Markdown(**options).write(results, tmp_path)


def test_markdown_holds_the_tables_and_keeps_names_as_text(results, tmp_path):
    Markdown(regions="all").write(results, tmp_path)
    text = (tmp_path / "report.md").read_text("utf-8")
    labels = {"forecast": "good", "variable": "t2m", "region": "global", "lead_hours": 48}
    value, low, high = (synthetic.pick(results, "rmse", column, **labels) for column in ("value", "low", "high"))
    assert f"| 48 h | {value:.4g} ({low:.4g} to {high:.4g}) |" in text
    assert r"| good | t2m | −50\* | −50\* | −50\* |" in text
    for expected in ("**Simulated data.**", "**Failure:**", "## Which level?", "24 cases, coverage 100%", "(2, 3)"):
        assert expected in text
    assert not re.search(r"<|(?<!\\)\$", text)
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
