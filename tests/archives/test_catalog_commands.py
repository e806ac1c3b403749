"""What the shipped entries state, their coverage, and `wxlens catalog add` and `check`."""

import shutil
from pathlib import Path

import intake
import pandas as pd
import pytest

import wxlens
from archives.layouts import GFS, maker, usual_ncep
from synthetic import pick, random_pair
from wxlens.api import library

LEARNED = ("graphcast", "pangu", "gencast", "neuralgcm", "mlgefs", "aifs", "fourcastnet")


def test_every_entry_states_its_coverage_licence_and_training_years(mirror, cli):
    known = library()
    names = [name for name in known.entry_names() if not name.startswith("sandbox.")]
    assert {name.partition(".")[0] for name in names} == {
        "wb2",
        "arco",
        "noaa",
        "aiwp",
        "ecmwf",
        "nnja",
        "ncei",
        "ace2",
    }
    for name in names:
        catalog, entry = known.entry(name)
        assert catalog.coverage(entry), name
        assert catalog.metadata(entry)["licence"], name
        assert bool(catalog.description(entry).training_years) == entry.startswith(LEARNED), name
    assert "2025-04-29 to 2025-12-17" in cli("catalog", "show", "noaa.mlgefs")
    assert "ecmwf.aifs-ens" in cli("catalog", "list")
    assert not mirror.seen


def test_intake_itself_opens_the_catalogs():
    for catalog in library().installed:
        opened = intake.from_yaml_file(str(catalog.path))
        assert list(opened) == catalog.entries
        for entry in opened if catalog.name != "sandbox" else ():
            assert opened[entry].kwargs["data"].url == catalog.resolve(entry, {}).urls[0]


@pytest.mark.parametrize(
    ("forecasts", "truth", "inits", "message"),
    [
        (["noaa.gefs", "noaa.mlgefs"], "noaa.gdas", "2024-02-27", "noaa.mlgefs covers 2025-04-29 to 2025-12-17"),
        (["aiwp.pangu"], "wb2.era5", "2024-01-01/2024-02-01", "wb2.era5 covers 1959-01-01 to 2023-01-10"),
        (["wb2.graphcast"], "wb2.era5", "2018-01-01,2022-01-01", "wb2.graphcast covers 2019-11-16"),
        (["ecmwf.aifs"], "wb2.era5", None, "wb2.era5 covers"),
        (["wb2.pangu", "noaa.gfs"], "arco.era5", None, "Name the starts"),
        (["aiwp.pangu"], "arco.era5", "2024-01-01T06", "at the hours 0, 12"),
        (["noaa.gfs"], "noaa.gdas", "2200-01-01", "covers 2021-01-01 on"),
    ],
)
def test_a_request_outside_the_coverage_is_refused_before_any_download(mirror, cli, forecasts, truth, inits, message):
    shown = cli("score", *forecasts, "--truth", truth, *["--inits", inits] * bool(inits), status=2)
    assert message in " ".join(shown.split())
    assert not mirror.seen


def test_starts_partly_outside_the_coverage_are_left_out_with_a_note(mirror):
    mirror.makers.append(maker(GFS.replace("atmos/", ""), usual_ncep))
    results = wxlens.score("noaa.gfs", "noaa.gdas", inits=["2020-12-31", "2021-01-01"], leads="1d", variables="t2m")
    assert pick(results, "bias", "cases") == 1
    assert "leaves out 1 start asked for" in str(results.run.notes)
    assert not any("20201231" in each.key for each in mirror.seen)


def test_check_tries_every_entry_and_fails_if_one_does(mirror, cli):
    mirror.makers.append(maker(GFS, usual_ncep))
    assert "t2m at 2024-05-01T06:00 is 271.56 to 271.56 K" in cli("catalog", "check", "noaa.gfs", "--day", "2024-05-01")
    lines = cli("catalog", "check", "noaa", status=1).splitlines()
    verdicts = {line.split()[1]: line.split()[0] for line in lines if line.startswith(("ok", "FAILED"))}
    assert len(verdicts) == 6
    assert [name for name in verdicts if verdicts[name] == "ok"] == ["noaa.gfs:", "noaa.gdas:"]
    assert "Did you mean 'noaa.gfs'" in cli("catalog", "check", "noaa.gsf", status=2)


@pytest.fixture
def files(cli):
    """A forecast in °C without a label, which is 2 K too warm, and its truth."""
    _, truth = random_pair(0, starts=3)
    Path("project/data").mkdir(parents=True)
    truth.to_netcdf("project/data/truth.nc")
    (truth.t2m - 271.15).drop_attrs().rename("warmth").to_netcdf("project/data/{run}.nc")
    return ["project/data/{run}.nc", "--set", "rename.warmth=t2m", "--set", "units.warmth=degC", "-c", "project/c.yaml"]


def test_added_entries_keep_their_description_and_move_with_their_files(cli, files):
    cli("catalog", "add", "mine", *files, "--set", "training_years=1979-2017", "--licence", "CC0")
    cli("catalog", "add", "era", "project/data/tru*.nc", "-c", "project/c.yaml")
    shutil.move("project", "moved")
    assert pick(wxlens.score("moved/c.yaml:mine", "moved/c.yaml:era", metrics="bias"), "bias") == pytest.approx(
        2, abs=1e-4
    )
    shown = cli("catalog", "show", "moved/c.yaml:mine")
    assert all(fact in shown for fact in ("licence: CC0", "training years: 1979-2017", "variables: t2m", "coverage: "))
    assert intake.from_yaml_file("moved/c.yaml")["mine"].kwargs["data"].url.endswith("moved/data/{run}.nc")


@pytest.mark.parametrize(
    "text",
    [
        "# ours\n",
        "version: 2  # ours\nentries: {}",
        "\ufeff# ours\r\nversion: 2\r\ndata:\r\nentries:\r\n",
        "{version: 2, entries: {}}  # ours\n",
        (Path(__file__).parents[2] / "catalogs/nnja.yaml").read_text("utf-8") + "# ours\n",
    ],
    ids=["empty", "short", "windows", "flow", "anchors"],
)
def test_adding_keeps_what_a_catalog_holds(cli, files, text):
    (path := Path("project/c.yaml")).write_bytes(text.encode())
    cli("catalog", "add", "mine", *files)
    assert "# ours" in path.read_text("utf-8")
    assert ("synop" in cli("catalog", "list", path).replace("nnja.synop", "")) == ("synop" in text)
    assert "ok" in cli("catalog", "check", f"{path}:mine")


def test_a_refused_entry_leaves_the_catalog_alone(mirror, cli, files):
    cli("catalog", "add", "mine", *files)
    before = Path("project/c.yaml").read_bytes()
    assert "already" in cli("catalog", "add", "mine", *files, status=2)
    assert "cannot name an entry" in cli("catalog", "add", "a.b", *files, status=2)
    assert "No file" in cli("catalog", "add", "other", "none.nc", *files[1:], status=2)
    mirror.objects["t.nc"] = Path("project/data/truth.nc").read_bytes()
    assert "signature" in cli("catalog", "add", "other", f"{mirror.url}/t.nc?sig=hunter2", *files[-2:], status=2)
    assert Path("project/c.yaml").read_bytes() == before


def test_a_table_of_stations_is_added(cli):
    pd.DataFrame({"time": ["01/02/2024"], "lat": 1, "lon": 2, "station": "a", "t2m (K)": 280}).to_csv(
        "s.csv", index=False
    )
    cli("catalog", "add", "stations", "s.csv", "--set", "time_format=%d/%m/%Y")
    assert "t2m at 2024-02-01T00:00 is 280" in cli("catalog", "check", "catalog.yaml:stations")
