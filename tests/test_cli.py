"""The command line, the output folder, and damaged or remote sources."""

import functools
import http.server
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from gribs import write_grib
from synthetic import forecast, pick, random_pair, truth
from wxlens.data.readers import grib_scan


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.fixture
def files(tmp_path):
    forecasts, truths = random_pair(0, starts=10)
    forecasts.to_netcdf(tmp_path / "f.nc")
    truths.to_netcdf(tmp_path / "t.nc")
    return "f.nc", "--truth", "t.nc"


def test_the_output_folder(cli, files):
    shown = cli("score", "A=f.nc", "B=f.nc", *files[1:], "-r", "global,tropics", "--baseline", "A", "-o", "out")
    assert "20/20" in shown
    assert "part by part: rank_histogram" in shown
    assert names_in("out") == [".wxlens", "report.html", "results.nc", "run.json", "scores.csv"]
    header = "forecast,metric,part,variable,region,group,lead_hours,value,low,high,cases,coverage,units\n"
    assert Path("out/scores.csv").read_text().startswith(header + "A,bias,,t2m,global,,24,")
    table, loaded = pd.read_csv("out/scores.csv"), wxlens.load("out")
    assert set(table.metric) == {"bias", "mae", "rmse", "crps", "spread", "spread_skill", "rank_histogram"}
    assert loaded.table.value.to_numpy() == pytest.approx(table.value, rel=1e-14)
    with xr.open_datatree("out/results.nc") as tree:
        stored = tree["rmse"]["value"].sel(forecast="B", region="tropics").values.ravel()
    assert stored == pytest.approx(pick(table, "rmse", forecast="B", region="tropics"))
    rmse = table[table.metric == "rmse"]
    assert ((rmse.low < rmse.value) & (rmse.value < rmse.high)).all()


@pytest.mark.parametrize("owner", ["truth", "climatology"])
def test_settings_of_a_source_that_is_not_named(cli, files, owner):
    shown = cli("score", "f.nc", "-m", "spread", "--set", f"{owner}.missing=-999", status=2)
    assert f"--set describes the {owner}, but none is named" in shown


def test_no_setting_of_a_model_is_dropped(cli, files):
    def members(*words):
        cli("score", *words, *files[1:], "--leads", "1d", "--report", "none", "-o", "out")
        return {name: own.members["t2m"] for name, own in wxlens.load("out").run.forecasts.items()}

    assert members("persistence", "--set", "perturbation=noise", "--set", "members=3") == {"persistence": 3}
    assert members("f.nc", "persistence", "--set", "perturbation=noise") == {"f": 5, "persistence": 10}
    assert members("f.nc", "persistence", "--set", "members=2") == {"f": 2, "persistence": 1}
    shown = cli("score", "persistence", *files[1:], "--leads", "1d", "--set", "perturbaton=noise", status=2)
    assert "Did you mean 'perturbation'" in shown


def test_a_folder_of_weights_may_bear_its_models_name(cli, files):
    Path("pangu").mkdir()
    shown = cli("score", "pangu", *files[1:], "--leads", "1d", "--set", "checkpoint=pangu", status=2)
    assert "pangu_weather_24.onnx is missing" in shown


def test_python_writes_nothing_unless_asked(cli, files):
    wxlens.score("f.nc", "t.nc")
    assert names_in(".") == ["f.nc", "t.nc"]


def test_forecasts_may_be_named_model_or_source():
    forecasts, truths = random_pair(0)
    for names in (["model", "other"], ["source", "other"], ["model"]):
        assert list(wxlens.score(dict.fromkeys(names, forecasts), truths).table.forecast.unique()) == names


def test_dry_run(cli, files):
    shown = cli("score", *files, "--set", "truth.units.t2m=degC", "--inits", "2024-01-01/2024-01-04", "--dry-run")
    assert "4 starts" in shown
    # 8 cases of 5 members and a truth, on 40 points of 8 bytes.
    assert "about 15.4 kB" in shown
    assert "converted from degC to K" in shown
    assert not Path("wxlens-output").exists()


def test_a_rerun_replaces_only_its_own_files(cli, files):
    cli("score", *files, "-o", "out")
    Path("out/notes.txt").write_text("mine")
    cli("score", *files, "-m", "mae", "--report", "none", "-o", "out")
    assert names_in("out") == [".wxlens", "notes.txt", "results.nc", "run.json", "scores.csv"]
    Path("out/report.html").write_text("mine")
    assert "report.html, which wxlens did not write" in cli("score", *files, "-m", "bias", "-o", "out", status=2)
    assert Path("out/report.html").read_text() == "mine"
    assert set(pd.read_csv("out/scores.csv").metric) == {"bias"}


def test_a_report_that_fails_costs_no_result(cli, files):
    assert "scores are saved" in cli("score", *files, "--report", "figures: {regions: alsp}", "-o", "out", status=2)
    assert names_in("out") == [".wxlens", "results.nc", "run.json", "scores.csv"]


@pytest.mark.parametrize(
    "words", ["", "score", "run", "demo", "report", "inspect", "schema", "catalog list", "catalog show", "plugins list"]
)
def test_help(cli, words):
    assert f"{words} [OPTIONS]" in cli(*words.split(), "--help")


@pytest.mark.parametrize("name", ["scores.csv", "results.nc", "run.json"])
def test_someone_elses_file_is_never_replaced(cli, files, name):
    Path(name).write_text("{}")
    assert "did not write" in cli("score", *files, "-o", ".", status=2)
    assert Path(name).read_text() == "{}"


def test_a_listed_file_outside_the_folder_is_never_removed(cli, files):
    cli("score", *files, "-o", "out")
    manifest = json.loads(Path("out/run.json").read_text())
    Path("out/run.json").write_text(json.dumps(manifest | {"files": [*manifest["files"], "../f.nc"]}))
    cli("score", *files, "-o", "out")
    assert Path("f.nc").exists()


def test_report_redraws_without_the_data(cli, files):
    cli("score", *files, "--report", "none", "-o", "out")
    Path("f.nc").unlink()
    cli("report", "out")
    assert "rmse" in Path("out/report.html").read_text()
    assert "holds no wxlens results" in cli("report", ".", status=2)


def test_names_stay_text(cli, files):
    results = wxlens.score({"=1+1": "f.nc", "[bold]": "f.nc"}, "t.nc", metrics="bias", reports=[], output="out")
    assert list(pd.read_csv("out/scores.csv").forecast.unique()) == ["'=1+1", "[bold]"]
    assert list(results.table.forecast.unique()) == ["=1+1", "[bold]"]
    assert "[red]x" in cli("score", "[red]x=f.nc", *files[1:], "--report", "none")


def test_bad_input_exits_2_with_one_message(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "wxlens", "score", "none.nc", "-t", "x"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.strip() == "Error: No file, folder or catalog entry matches 'none.nc'."


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [("--help", {"numpy", "xarray", "pydantic"}), ("plugins list", {"numba", "torch", "matplotlib", "plotly"})],
)
def test_commands_import_no_more_than_they_need(words, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "wxlens", *words.split()], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT", "grib", "zarr"])
@pytest.mark.parametrize("kept", [0.6, 0.995])
def test_a_truncated_file_is_named(cli, files, tmp_path, kind, kept):
    forecasts = xr.load_dataset("f.nc")
    if kind == "grib":
        source = damaged = write_grib(
            tmp_path / "cut", [{"values": 280 + np.eye(5, 8), "step": step} for step in (24, 48)]
        )
    elif kind == "zarr":
        forecasts.to_zarr(source := tmp_path / "cut", zarr_format=2, consolidated=False)
        damaged = next((source / "t2m").glob("0.*"))
    else:
        source = damaged = tmp_path / "cut"
        forecasts.isel(init_time=[0, 1]).to_netcdf(source, format=kind, unlimited_dims=["init_time"])
    damaged.write_bytes(damaged.read_bytes()[: int(kept * damaged.stat().st_size)])
    assert f"{source} is damaged" in cli("score", source, *files[1:], status=2)


def test_an_error_page_saved_as_data_is_named(cli, files):
    Path("f.nc").write_text("<html>404</html>")
    assert "f.nc is neither netCDF nor GRIB" in cli("score", *files, status=2)


def test_a_zarr_store_with_pickle_is_refused(tmp_path):
    random_pair(0)[0].to_zarr(tmp_path, zarr_format=2, consolidated=False)
    metadata = json.loads((tmp_path / "lat/.zarray").read_text())
    (tmp_path / "lat/.zarray").write_text(json.dumps(metadata | {"compressor": {"id": "pickle"}}))
    with pytest.raises(wxlens.InputError, match="pickle"):
        wxlens.open_dataset(tmp_path)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_chunks_never_written_and_packed_values_are_missing(tmp_path, zarr_format):
    forecasts = forecast(np.reshape([281.0, np.nan, 283, np.nan], (2, 1, 1, 1, 2)))
    for name, packing in (("plain", {}), ("packed", {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1})):
        encoding = {"t2m": {"chunks": (1, 1, 1, 1)} | packing}
        forecasts.to_zarr(tmp_path / name, zarr_format=zarr_format, consolidated=False, encoding=encoding)
        results = wxlens.score(tmp_path / name, truth(np.full((2, 1, 2), 280.0)))
        assert (pick(results, "bias"), pick(results, "bias", "coverage")) == (2, 0.5)


def test_grib_headers_are_read_once_until_the_file_changes(tmp_path, monkeypatch):
    scans, scan = [], grib_scan._scan
    monkeypatch.setattr(grib_scan, "_scan", lambda *given: scans.append(given) or scan(*given))
    truths = truth(np.full((2, 5, 8), 280.0))
    path = write_grib(tmp_path / "f.grib2", [{"values": np.where(np.eye(5, 8), np.nan, 281), "step": 24}])
    assert [pick(wxlens.score(path, truths), "bias") for _ in range(2)] == [1, 1]
    assert len(scans) == 1
    write_grib(path, [{"values": np.where(np.eye(5, 8), np.nan, 282), "step": 48}])
    assert pick(wxlens.score(path, truths), "bias", "lead_hours") == 48
    assert names_in(tmp_path) == ["f.grib2"]


def test_the_headers_used_longest_ago_are_forgotten(tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("wxlens.data.cache._HEADER_BYTES", 10 * (32 << 10))
    for number in range(30):
        wxlens.open_dataset(write_grib(tmp_path / f"{number}.grib2", [{"values": 280}]))
    assert 1 < len(list((tmp_path / "cache/headers").glob("*/*"))) <= 10


@pytest.fixture
def server(tmp_path):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_urls_are_read_and_their_signatures_not_recorded(cli, files, server):
    xr.load_dataset("t.nc").to_zarr("t.zarr")
    shown = cli("score", f"{server}/f.nc?signature=hunter2", "--truth", f"{server}/t.zarr", "-o", "out")
    assert pd.read_csv("out/scores.csv").value.to_numpy() == pytest.approx(wxlens.score("f.nc", "t.nc").table.value)
    shown += cli("score", f"{server}/none.nc?signature=hunter2", *files[1:], status=2)
    assert "none.nc" in shown
    assert "hunter2" not in shown + Path("out/run.json").read_text() + Path("out/report.html").read_text()


def test_an_error_spells_its_remedy_as_an_option(cli, real_data):
    shown = cli("score", real_data / "india-rain/aifs", "--truth", real_data / "india-rain/obs", status=2)
    assert "--set rename.day=X" in shown
