"""Gradients and tangents of strangers' models, against values worked out by hand."""

import numpy as np
import pytest

import wxlens
from sensitivity.toys import LAT, STATIONS, fields, parts, reports, run
from wxlens.data import InputError

START = "2024-01-01T06"
AT_POINT = {"variable": "t2m", "point": [30, 90], "start": START}


def nonzero(array):
    series = array.squeeze(drop=True).to_series()
    return series[series.abs() > 1e-12].to_dict()


def test_every_input_gets_its_gradient_in_physical_units(drift, tmp_path):
    run(drift(), fields(), {"sensitivity": AT_POINT}, output=tmp_path / "out")
    results = wxlens.load(tmp_path / "out")
    group = results.tree["sensitivity"]
    assert group["z"].dims == ("forecast", "init_time", "lead_hours", "input_hours", "level", "lat", "lon")
    assert nonzero(group["t2m"]) == pytest.approx({(0, 30, 45): 0.8, (-6, 30, 90): 0.1})
    assert nonzero(group["z"]) == pytest.approx({(0, 500, 30, 90): 5 / 2000})
    assert nonzero(group["orog"]) == pytest.approx({(30, 90): -0.0065})
    assert nonzero(group["sun"]) == pytest.approx({(0, 30, 90): 3})
    assert group["z"].units == "K per m²/s²"

    # The western neighbour is 45° away along the 30th parallel.
    distance = 2 * 6371 * np.arcsin(np.cos(np.radians(30)) * np.sin(np.radians(22.5)))
    found = parts(results, "sensitivity", region="30N 90E")
    assert found[["reach", "west", "south edge", "north edge"]].tolist() == pytest.approx([distance, 100, 30, 30])


def test_gradients_pass_through_steps_and_older_frames(drift):
    results = run(drift(), fields(), {"sensitivity": AT_POINT | {"lead": ["12h", "6h"]}})
    group = results.tree["sensitivity"].sel(lead_hours=12)
    assert nonzero(group["t2m"]) == pytest.approx({(0, 30, 0): 0.64, (0, 30, 90): 0.1, (-6, 30, 45): 0.08})
    assert nonzero(group["orog"]) == pytest.approx({(30, 90): -0.0065, (30, 45): -0.0065 * 0.8})


def test_a_region_is_an_area_mean_and_a_point_is_interpolated(drift):
    region = {"name": "box", "lat": [0, 60], "lon": [90, 90]}
    results = run(
        drift(),
        fields(),
        {"sensitivity": {"variable": "z850", "region": region}},
        {"sensitivity": {"label": "between", "variable": "z850", "point": {"lat": 30, "lon": -11.25}}},
        inits=[START],
    )
    areas = np.cos(np.radians(LAT[:3]))
    newest = {label: results.tree[label]["z"].sel(input_hours=0, level=850) for label in ("sensitivity", "between")}
    assert nonzero(newest["sensitivity"]) == pytest.approx(
        {(lat, 45): 0.8 * area / areas.sum() for lat, area in zip(LAT[:3], areas, strict=True)}
    )
    assert nonzero(newest["between"]) == pytest.approx({(30, 270): 0.2, (30, 315): 0.6})


def test_observations_snapshots_and_one_valid_time(smoother):
    options = {"variable": "t2m", "point": "s2", "lead": ["12h", "24h"], "valid": "2024-01-02T12"}
    results = run(smoother(10, 30), reports(), {"sensitivity": options})
    table = results.tables["sensitivity_observations"]
    starts = table.groupby("lead_hours").init_time.unique().explode().astype(str).to_dict()
    assert starts == {12: "2024-01-02 00:00:00", 24: "2024-01-01 12:00:00"}

    felt = table[table.sensitivity != 0].set_index(["snapshot", "lead_hours", "data_type", "station"]).sensitivity
    # A kelvin at 850 hPa is twice as many z-scores as one at 2 m. The second step reads both types' forecasts.
    assert felt["reach-10"].to_dict() == pytest.approx(
        {(lead, kind, "s2"): gain for lead, gain in ((12, 0.3), (24, 0.135)) for kind in ("surface t2m", "sonde t850")}
    )
    assert felt["reach-30", 12, "surface t2m"].to_dict() == pytest.approx({"s1": 0.1, "s2": 0.3, "s3": 0.1})
    edges = [parts(results, "sensitivity", group=own, lead_hours=12)["south edge"] for own in ("reach-10", "reach-30")]
    assert edges == [STATIONS["s2"][0], STATIONS["s3"][0]]


def test_gradients_match_finite_differences_of_whole_runs(smoother):
    model, table = smoother(curvature=2), reports()
    metric = {"sensitivity": {"variable": "t850", "point": [5, 50], "lead": "36h", "start": "2024-01-01T12"}}
    gradient = run(model, table, metric).tables["sensitivity_observations"]
    change = np.random.default_rng(0).standard_normal(len(table))
    above, below = (
        parts(run(model, table.assign(value=table.value + step * change), metric), "sensitivity")["forecast"]
        for step in (0.01, -0.01)
    )
    names = np.where(table.instrument == "sonde", "sonde t850", "surface t2m")
    both = gradient.astype({"data_type": str}).merge(
        table.assign(data_type=names, change=change), on=["time", "station", "data_type"]
    )
    assert len(both) == 12
    assert (above - below) / 0.02 == pytest.approx(both.sensitivity @ both.change, rel=5e-3)


@pytest.mark.parametrize("flaw", ["", "backward only"])
def test_the_tangent_carries_a_change_forward(drift, flaw):
    options = {"variable": "z500", "point": [28, 95], "size": 100}
    results = run(drift(flaw=flaw), fields(), {"tangent_linear": options}, inits=[START])
    group = results.tree["tangent_linear"]
    assert nonzero(group["z"]) == pytest.approx({(500, 30, 135): 80})
    assert nonzero(group["t2m"]) == pytest.approx({(30, 90): 0.25})
    assert parts(results, "tangent_linear").to_dict() == pytest.approx(
        {"growth": np.hypot(0.8, 0.5), "nonlinearity": 0}, abs=1e-3
    )


def test_the_adjoint_test_passes_sound_models_and_finds_a_cut_gradient(drift, smoother):
    for model, initial in ((drift(), fields()), (smoother(curvature=2), reports())):
        found = parts(run(model, initial, {"adjoint_test": {"lead": "24h"}}), "adjoint_test")
        assert found["adjoint"] < 1e-5
        assert found["finite differences"] < 1e-3
    found = parts(run(drift(flaw="detached"), fields(), "adjoint_test"), "adjoint_test")
    assert found["finite differences"] > 0.05


def test_forecasts_without_gradients_are_left_out_or_refused(drift):
    forecasts = {"old": {"model": "persistence"}, "opaque": {"model": drift(flaw="numpy")}}
    experiment = {"truth": fields(), "metrics": [{"sensitivity": AT_POINT}]}
    results = wxlens.run(experiment | {"forecasts": forecasts | {"toy": {"model": drift()}}})
    assert set(results.table.forecast) == {"toy"}
    assert sum("no sensitivity" in note for note in results.run.notes) == 2
    with pytest.raises(InputError, match=r"For old, it needs a model in PyTorch.*For opaque, it gets no gradient"):
        wxlens.run(experiment | {"forecasts": forecasts})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "t2n"}, "Did you mean 't2m'"),
        ({"variable": "z"}, "takes one variable, but 'z' is z500, z850"),
        ({"variable": None}, "name one of t2m, z500, z850"),
        ({"lead": "9h"}, "multiples of the model's step of 6h"),
        ({"start": "2024-01-01T00"}, "needs a start at 2024-01-01T00:00, for which there are no inputs"),
        ({"region": "europe"}, "not both"),
        ({"point": [89, 0]}, "none of the model's points"),
        ({"point": "s1"}, "reads grids"),
        ({"point": None, "region": {"name": "gap", "lat": [1, 2]}}, "none of the model's points"),
    ],
)
def test_bad_options_are_refused(drift, options, message):
    with pytest.raises(InputError, match=message):
        run(drift(), fields(), {"sensitivity": AT_POINT | options})


def test_the_season_selects_valid_times(drift):
    initial = fields().assign_coords(time=lambda data: data.time - np.timedelta64(1, "D"))
    results = run(drift(), initial, {"sensitivity": {"variable": "t2m", "lead": ["6h", "12h"]}}, season="ND")
    assert results.table.groupby("lead_hours").cases.max().to_dict() == {6: 2, 12: 1}


def test_missing_initial_values_give_no_gradient(drift):
    initial = fields()
    initial["t2m"][1, 1, 1] = np.nan
    options = AT_POINT | {"start": None}
    results = run(drift(), initial, {"sensitivity": options}, inits=[START, "2024-01-02T00"])
    assert set(results.table.cases) == {1}
    with pytest.raises(InputError, match="no finite forecast"):
        run(drift(), initial, {"sensitivity": AT_POINT})
