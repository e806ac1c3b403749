"""Experiment files, catalogs, and what their mistakes are answered with."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml

import wxlens
from synthetic import forecast, pick, truth
from wxlens.data import SourceSpec, bundled_folder
from wxlens.experiment import Experiment
from wxlens.plugin import Metric
from wxlens.plugin.registry import installed

BASE = "truth: truth.nc\nforecasts: {mine: f2024.nc}\n"
CATALOG = """
version: 2
metadata: {}
aliases: {run: token123}
user_parameters:
  year: {cls: "intake.readers.user_parameters:SimpleUserParameter", dtype: int, default: 2024, description: The year}
data:
  files:
    datatype: intake.readers.datatypes:HDF5
    kwargs: {url: "{CATALOG_DIR}/f{year}.nc", storage_options: null}
    metadata: {}
    user_parameters: {}
entries:
  token123:
    reader: intake.readers.readers:XArrayDatasetReader
    kwargs: {data: "{data(files)}", engine: netcdf4, open_local: true}
    output_instance: xarray:Dataset
    metadata: {description: My run}
    user_parameters: {}
"""


@pytest.fixture
def folder(tmp_path):
    """Forecasts that are 1 K too warm in f2024.nc and 2 K in f2025.nc, away from the working directory."""
    folder = tmp_path / "my data"
    folder.mkdir()
    for year in (2024, 2025):
        forecast(np.full((2, 2, 1, 5, 8), year - 1743.0)).to_netcdf(folder / f"f{year}.nc")
    truth(np.full((3, 5, 8), 280.0)).to_netcdf(folder / "truth.nc")
    (folder / "mine.yaml").write_text(CATALOG)
    return folder


def run(folder, text, encoding="utf-8"):
    (folder / "e.yaml").write_bytes(text.encode(encoding))
    return wxlens.run(folder / "e.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metrcs: [rmse]", "unknown key 'metrcs'. Did you mean 'metrics'?"),
        ("metrics: [rmse, crsp]", "metrics[1]: unknown metric 'crsp'. Did you mean 'crps'?"),
        ("metrics: [{acc: {climatolgy: x}}]", "metrics[0]: acc: unknown key 'climatolgy'. Did you mean 'climatology'?"),
        ("inits: {strat: 2024-01-01}", "unknown key 'inits.strat'. Did you mean 'start'?"),
        ("inits: [01/02/2024]", "'01/02/2024' is not a time. Write the year first"),
        ("inits: {start: 2024-02-30}", "'2024-02-30' is not a time"),
        ("inits: {start: 2024-02-01, end: 2024-01-01}", "inits: its end lies before its start"),
        ("leads: [24]", "'24' is not a duration"),
        ("leads: {to: 1000d, every: 1s}", "limit of 1,000,000 leads"),
        ("regions: [eruope]", "regions[0]: unknown region 'eruope'. Did you mean 'europe'?"),
        ("regions: [{name: a, lats: [0, 1]}]", "unknown key 'regions[0].lats'. Did you mean 'lat'?"),
        ("regions: [{name: a, lat: [0, 100]}]", "regions[0].lat[1]: Input should be less than or equal to 90, not 100"),
        ("regions: [europe, europe]", "two are named 'europe'"),
        ("baseline: mien", "'mien' is not a forecast. Did you mean 'mine'?"),
        ("season: winter", "not a season"),
        ("grid: 0", "grid: a step must be from 0.01 to 90 degrees"),
        ("reports: [pdf]", "unknown report 'pdf'"),
        ("truth: other.nc", "line 3: the key 'truth' is given twice"),
        ("regions:\n\t- global", "Indent with spaces"),
        ("name: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
    ],
)
def test_an_error_gives_the_file_the_key_and_the_nearest_name(folder, text, message):
    with pytest.raises(wxlens.InputError) as error:
        run(folder, BASE + text)
    assert str(error.value).startswith(str(folder / "e.yaml"))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{sorce: f2024.nc}", "forecasts.mine: unknown key 'sorce'. Did you mean 'source'?"),
        ("{model: persistance}", "forecasts.mine: unknown model 'persistance'. Did you mean 'persistence'?"),
        ("{model: persistence, inital: x}", "unknown key 'inital'. Did you mean 'initial'?"),
        ("f2023.nc", "Did you mean 'f202"),
        ("sandbox.ensembel", "Did you mean 'sandbox.ensemble'?"),
        ("{source: f2024.nc, rename: {t2n: t2m}}", "has no 't2n', which its `rename` names. Did you mean 't2m'?"),
        ("{source: f2024.nc, units: {t2m: parsecs}}", "cannot be converted to 'K'"),
        ("{source: f2024.nc, units: {t2m: 9**9**9**9}}", "not a unit"),
        ("mine.yaml", "is a catalog. Name one of its entries (run)"),
    ],
)
def test_mistakes_in_a_forecast(folder, spec, message):
    with pytest.raises(wxlens.InputError) as error:
        run(folder, f"truth: truth.nc\nforecasts: {{mine: {spec}}}")
    assert message in str(error.value)


def test_aliases_that_multiply_are_refused(folder):
    bomb = "a0: &a0 [x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(wxlens.InputError, match="past the limit"):
        run(folder, bomb)


@pytest.mark.parametrize(
    "spelling",
    [
        "inits: [2024-01-02]\nleads: [24h]\nmetrics: [bias]",
        "inits: 2024010200\nleads: 1 day\nmetrics: BIAS",
        "inits: {start: 2024/1/2, end: 2024-01-02}\nleads: {start: 1d, to: 1d}\nmetrics:\n- bias:\nreports: none",
        "inits: ['2024-01-02 01:00+01:00']\nleads: [1440min]\nmetrics: bias\nvariables: T2M\nregions:\nbaseline:",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_experiment_as_people_type_and_save_it(folder, spelling, encoding):
    table = run(folder, (BASE + spelling).replace("\n", "\r\n"), encoding).table
    assert table[["metric", "region", "lead_hours", "value", "cases"]].to_numpy().tolist() == [
        ["bias", "global", 24, 1, 1]
    ]


def test_catalog_parameters_and_paths_relative_to_each_file(folder):
    text = (
        "catalogs: [mine.yaml]\ntruth: truth.nc\nforecasts: {a: run, b: {source: mine.run, parameters: {year: '2025'}}}"
    )
    assert pick(run(folder, text), "bias", lead_hours=24) == pytest.approx([1, 2])
    for parameters, message in (("{yaer: 1}", "Did you mean 'year'"), ("{year: x}", "must be a valid int")):
        with pytest.raises(wxlens.InputError, match=message):
            run(folder, text.replace("{year: '2025'}", parameters))


def test_a_catalog_that_intake_wrote(folder):
    import intake

    catalog = intake.readers.entry.Catalog()
    catalog["run"] = intake.readers.readers.XArrayDatasetReader(
        intake.readers.datatypes.HDF5(str(folder / "f2025.nc")), engine="netcdf4"
    )
    catalog.to_yaml_file(str(folder / "written.yaml"))
    assert pick(wxlens.score(f"{folder}/written.yaml:run", folder / "truth.nc"), "bias") == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("intake.readers.readers:XArrayDatasetReader", "planted:Reader"),
        ("intake.readers.datatypes:HDF5", "planted:Data"),
        ("intake.readers.user_parameters:SimpleUserParameter", "planted:Parameter"),
        ("output_instance: xarray:Dataset", "cls: planted:Entry"),
        ("dtype: int", "dtype: eval"),
        ("dtype: int, default: 2024", "dtype: str, default: env(WXLENS_SECRET)"),
        ("dtype: int, default: 2024", "dtype: str, default: func(planted:x)"),
        ("f{year}", "{env(WXLENS_SECRET)}"),
        ("f{year}", "{year.__class__.__mro__}"),
        ("f{year}", "{year:{year}}"),
        ("engine: netcdf4", 'preprocess: "{func(planted:x)}"'),
        ("storage_options: null", "storage_options: {profile: default}"),
        ("{CATALOG_DIR}/f", "reference://f"),
        ("version: 2", "sources: {x: {driver: planted.Driver}}"),
    ],
)
def test_a_strangers_catalog_runs_no_code_and_reads_no_environment(folder, monkeypatch, old, new):
    (folder / "planted.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("WXLENS_SECRET", "truth")
    (folder / "mine.yaml").write_text(CATALOG.replace(old, new))
    with pytest.raises(wxlens.InputError, match=r"mine\.yaml|addresses only") as error:
        wxlens.score(f"{folder}/mine.yaml:run", folder / "truth.nc")
    assert not (folder / "ran").exists()
    assert "truth" not in str(error.value)


def test_catalog_commands(cli, folder):
    listed = cli("catalog", "list", folder / "mine.yaml")
    assert "My run" in listed
    assert "sandbox.ensemble" in listed
    shown = cli("catalog", "show", "run", "-c", folder / "mine.yaml")
    assert "The year" in shown
    assert "f{year}.nc" in shown
    assert "Did you mean 'sandbox.truth'" in cli("catalog", "show", "sandbox.truht", status=2)


def test_the_schema_accepts_the_examples_and_refuses_a_wrong_key(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema")))
    for path in bundled_folder("examples").glob("*.yaml"):
        # Editors read dates as text.
        document = json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
        if "forecasts" in document:
            validator.validate(document)
    good = yaml.safe_load(BASE)
    for short in (
        "leads: 0",
        "leads: [0, 6h]",
        "leads: {start: 0, to: 1d}",
        "inits: [20240101, 2024010112]",
        "inits: {end: 20240101}",
        "metrics: [{rmse: }, {maps: {leads: [0]}}]",
        "reports: {html: }",
        "regions:",
        "forecasts: {a: {source: f.nc, training_years: 2020, lead_offset: 0, missing: -999}}",
        "forecasts: {a: {model: persistence, training_years: 2020}}",
    ):
        Experiment.model_validate(good | yaml.safe_load(short))
        validator.validate(good | yaml.safe_load(short))
    for wrong in (
        {"leads": [6]},
        {"inits": 2024},
        {"forecasts": None},
        {"metrcs": []},
        {"metrics": ["rmes"]},
        {"metrics": [{"acc": {"x": 1}}]},
        {"forecasts": {"a": {"model": "x"}}},
    ):
        assert not validator.is_valid(good | wrong)


def test_run_json_holds_an_experiment_that_runs_again(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "e.yaml").write_text("""
        truth: truth.nc
        forecasts: {mine: f2025.nc, p: {model: persistence}}
        inits: {start: 2024-01-02, end: 2024-01-02}
        leads: [1d]
        regions: [europe, {name: b, lon: [0, 90]}]
    """)
    first = wxlens.run("e.yaml", output=tmp_path / "out")
    recorded = json.loads((tmp_path / "out/run.json").read_text())
    assert recorded["format_version"] == 1
    assert recorded["sources"][0]["fingerprints"][0]["size"] == (folder / "f2025.nc").stat().st_size
    pd.testing.assert_frame_equal(wxlens.run(recorded["experiment"]).table, first.table)


@pytest.mark.parametrize(
    ("stated", "years"),
    [
        (None, ()),
        (np.int64(2020), ((2020, 2020),)),
        (["1979 - 2017", [2020, 2021]], ((1979, 2017), (2020, 2021))),
    ],
)
def test_training_years_in_their_spellings(stated, years):
    assert SourceSpec(source="any.nc", training_years=stated).training_years == years


@pytest.mark.parametrize("stated", [1979.2017, "1979 to 2017", "2017-1979", [[]], np.datetime64("1979-01-01")])
def test_training_years_that_are_no_range(stated):
    with pytest.raises(ValueError, match="each range is FIRST-LAST"):
        SourceSpec(source="any.nc", training_years=stated)


def test_a_repeated_metric_does_not_take_the_label_of_another():
    metrics = [{"bias": {"label": "mae_2"}}, "mae", "mae"]
    results = wxlens.score(forecast(np.full((1, 1, 1, 5, 8), 278.0)), truth(np.full((2, 5, 8), 280.0)), metrics=metrics)
    assert dict(zip(results.table.metric, results.table.value.round(6), strict=True)) == {
        "mae_2": -2,
        "mae": 2,
        "mae_3": 2,
    }


@pytest.mark.parametrize(
    ("metric", "option", "item"),
    [
        ("rmse", "variables", "t2m"),
        ("maps", "leads", "24h"),
        ("maps", "show", "mean"),
        ("maps", "members", 3),
        ("prvs", "distances_km", 100),
        ("warming", "seasons", "DJF"),
        ("climate_bias", "map_leads", "2d"),
        ("field_correlation", "other_variables", "z500"),
        ("fsoi", "forecasts", "A"),
    ],
)
def test_one_item_stands_for_a_list_of_one(metric, option, item):
    plugin = installed().find(Metric, metric)
    assert plugin(**{option: item}) == plugin(**{option: [item]})
