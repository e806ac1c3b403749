"""Observation impact and denial, against the errors of forecasts made by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest

import wxlens
from sensitivity.toys import LAT, MOMENTS, STATIONS, TYPES, fields, parts, reports, run
from wxlens.data import InputError
from wxlens.engine.probing import ModelStudy
from wxlens_sensitivity import path

LONS = np.repeat([lon for _, lon in STATIONS.values()], 2)
MATRIX = np.maximum(0, 1 - np.abs(LONS[:, None] - LONS) / 50) * np.tile([0.3, 0.15], 6)
"""The linear smoother's step, on a window's rows."""
MEANS, STDS = (np.tile([getattr(kind, name) for kind in TYPES], 6) for name in ("mean", "std"))
SURFACE = np.arange(12) % 2 == 0


def scores(table):
    """`[window, row]`."""
    return (table.value.to_numpy().reshape(-1, 12) - MEANS) / STDS


def equation_3(table, steps=1, norm=1):
    """`[start, row]`, and each start's true change."""
    values, model = scores(table), np.linalg.matrix_power(MATRIX, steps)
    analysis, background, truth = values[1:-steps], values[: -steps - 1] @ MATRIX.T, values[steps + 1 :]
    after, before = (norm * (state @ model.T - truth) for state in (analysis, background))
    return (analysis - background) * ((after + before) @ model), (after**2 - before**2).sum(axis=1)


def test_each_observation_gets_its_term_of_equation_3(smoother, tmp_path):
    table = reports()
    run(smoother(), table, "fsoi", output=tmp_path / "out")
    results, (expected, change) = wxlens.load(tmp_path / "out"), equation_3(table)
    rows = pd.read_parquet(tmp_path / "out" / "fsoi_observations.parquet")
    rows = rows.sort_values(["init_time", "station", "data_type"])
    np.testing.assert_allclose(rows.impact, expected.ravel(), atol=1e-5)
    np.testing.assert_allclose(rows.value, table.value[12:-12], rtol=1e-6)
    innovations = (scores(table)[:-2] @ MATRIX.T - scores(table)[1:-1]) * STDS
    np.testing.assert_allclose(rows.innovation, innovations.ravel(), atol=1e-3)

    by_type = np.array([expected[:, SURFACE], expected[:, ~SURFACE]]).reshape(2, -1)
    for metric, values in {
        "fsoi": by_type.sum(axis=1),
        "fsoi_mean": by_type.mean(axis=1),
        "fsoi_share": 100 * by_type.sum(axis=1) / abs(change.sum()),
        "fsoi_beneficial": 100 * (by_type < 0).mean(axis=1),
        "fsoi_count": [18, 18],
    }.items():
        assert parts(results, metric)[["surface t2m", "sonde t850"]].tolist() == pytest.approx(values, rel=1e-4)
    assert parts(results, "fsoi_closure").item() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("options", "norm"),
    [
        ({"variable": "t2m"}, SURFACE),
        ({"level": 850}, ~SURFACE),
        ({"instrument": "sonde", "stations": ["s[01]", "s4"]}, ~SURFACE & np.isin(LONS, [0, 20, 80])),
        ({"region": {"name": "east", "lon": [50, 100]}}, LONS > 50),
    ],
)
def test_the_norm_selects_what_is_verified(smoother, options, norm):
    table = reports(6)
    results = run(smoother(), table, {"fsoi": options | {"lead": ["12h", "36h"]}})
    for steps in (1, 3):
        expected, _ = equation_3(table, steps, norm)
        found = parts(results, "fsoi", lead_hours=12 * steps)
        assert found["surface t2m"] == pytest.approx(expected[:, SURFACE].sum(), rel=1e-4)
        assert set(results.table.cases[results.table.lead_hours == 12 * steps]) == {len(expected)}


def test_the_matrix_has_a_row_for_each_norm_however_they_are_batched(smoother, monkeypatch):
    monkeypatch.setattr(path, "_BATCH_VALUES", 1)
    table = reports()
    results = run(smoother(), table, {"fsoi": {"split": True}})
    matrix = results.tree["fsoi"]["matrix"].squeeze()
    for row, norm in enumerate((SURFACE, ~SURFACE)):
        expected, change = equation_3(table, norm=norm)
        shares = [100 * expected[:, kind].sum() / abs(change.sum()) for kind in (SURFACE, ~SURFACE)]
        np.testing.assert_allclose(matrix[row], shares, rtol=1e-4)
    assert parts(results, "fsoi", variable="all").sum() == pytest.approx(equation_3(table)[1].sum(), rel=1e-4)


def test_maps_keep_cells_with_enough_observations(smoother):
    table = reports()
    results = run(smoother(), table, {"fsoi": {"cell": 45, "min_count": 4, "show": "t2m"}})
    expected, change = equation_3(table)
    cells = results.tree["fsoi"]["map_surface_t2m"].squeeze(drop=True).to_series().dropna()
    # The first cell holds s0 to s2, and the next s3 and s4. In the third, s5 alone reports only three times.
    shares = 100 * expected[:, SURFACE].sum(axis=0) / abs(change.sum())
    assert cells.to_dict() == pytest.approx({(22.5, 22.5): shares[:3].sum(), (22.5, 67.5): shares[3:5].sum()}, rel=1e-4)
    sparse = run(smoother(), table, {"fsoi": {"cell": 45, "min_count": 10, "show": "t2m"}})
    assert "map_surface_t2m" not in sparse.tree["fsoi"]
    assert any("no cell has `min_count: 10`" in note for note in sparse.run.notes)


def test_the_residual_is_cubic_and_more_nodes_close_it(smoother):
    model, table = smoother(curvature=2), reports(3)
    latent = MATRIX @ scores(table)[0]
    background, increment = latent + 2 * np.sin(latent), np.random.default_rng(1).standard_normal(12)

    def residual(size, **options):
        table.loc[12:23, "value"] = MEANS + STDS * (background + size * increment)
        results = run(model, table, {"fsoi": options})
        return parts(results, "fsoi").sum() * (1 - 1 / parts(results, "fsoi_closure").item())

    sizes = np.array([residual(size) for size in (0.1, 0.05, 0.025)])
    np.testing.assert_allclose(sizes[:-1] / sizes[1:], 8, rtol=0.1)
    assert abs(residual(4, nodes=9)) < 1e-4 * abs(residual(4))
    closures = run(model, table, "fsoi", "fsoi_closure", {"fsoi_closure": {"label": "closed", "nodes": "auto"}})
    assert abs(parts(closures, "fsoi_closure").item() - 1) > 0.1
    assert parts(closures, "closed").item() == pytest.approx(1, abs=0.01)


def test_gridded_impacts_are_by_variable_and_level(drift):
    data = fields()
    results = run(drift(), data, {"fsoi": {"variable": "z850"}}, {"denial": {"variable": "z850"}})
    mean, std = MOMENTS["z850"]
    values, weights = (data.z.sel(level=850).values - mean) / std, np.cos(np.radians(LAT))[:, None]

    def step(before, now):
        return 0.8 * np.roll(now, 1, axis=-1) + 0.1 * before

    def error(now):
        return (weights / weights.mean() * (step(values[1:-2], now) - values[3:]) ** 2).sum()

    expected = {"t2m": 0, "z500": 0, "z850": error(values[2:-1]) - error(step(values[:-3], values[1:-2]))}
    assert parts(results, "fsoi").to_dict() == pytest.approx(expected, rel=1e-4)
    assert parts(results, "denial").to_dict() == pytest.approx(expected, rel=1e-4)
    assert parts(results, "fsoi_closure").item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("fill", ["nothing", "background"])
def test_denial_gives_the_real_change_beside_the_estimate(smoother, fill):
    table, withhold = reports(), ["sonde", {"stations": ["s0", "s1"], "name": "west"}]
    results = run(smoother(), table, {"denial": {"withhold": withhold, "fill": fill}})
    values = scores(table)
    stand_in = values[:-2] @ MATRIX.T * (fill == "background")
    for part, rows in {"sonde": ~SURFACE, "west": LONS < 30}.items():
        states = values[1:-1], np.where(rows, stand_in, values[1:-1])
        present, absent = (((state @ MATRIX.T - values[2:]) ** 2).sum() for state in states)
        assert parts(results, "denial")[part] == pytest.approx(present - absent, rel=1e-4)
        assert parts(results, "denial_fsoi")[part] == pytest.approx(equation_3(table)[0][:, rows].sum(), rel=1e-4)


def test_only_the_faulty_station_is_listed_as_harmful(smoother):
    clean = reports(40, weather=1)
    faulty = clean.assign(value=clean.value + 25 * ((clean.station == "s3") & (clean.instrument == "surface")))
    results = run(smoother(), faulty, "fsoi", truth=clean)
    stations = results.tables["fsoi_harmful"].query("station != ''")
    assert stations[["data_type", "station"]].values.tolist() == [["surface t2m", "s3"]]
    assert 0 < stations.low.item() < stations.impact.item() < stations.high.item()
    assert not len(run(smoother(), clean, "fsoi").tables["fsoi_harmful"])


def test_a_start_can_be_measured_on_another_machine(smoother, monkeypatch):
    def elsewhere(method, jobs, at_once):
        return (pickle.loads(pickle.dumps(method(job))) for job in jobs)

    metrics = "fsoi", "denial", "adjoint_test", {"sensitivity": {"variable": "t2m"}}
    here = run(smoother(), reports(), *metrics).table
    monkeypatch.setattr(ModelStudy, "spread", staticmethod(elsewhere))
    pd.testing.assert_frame_equal(run(smoother(), reports(), *metrics).table, here)


def test_groups_share_out_the_total(smoother):
    table = reports(22)
    results = run(smoother(), table, "fsoi", group_by="hour")
    rows = results.table.query("metric == 'fsoi' and part == 'surface t2m'").set_index("group")
    by_start = equation_3(table)[0][:, SURFACE].sum(axis=1)
    assert rows.value.to_dict() == pytest.approx({"12 UTC": by_start[::2].sum(), "00 UTC": by_start[1::2].sum()}, 1e-4)
    assert ((rows.low < rows.value) & (rows.value < rows.high)).all()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ({"fsoi": {"lead": "4d"}}, "a truth 96h after it"),
        ({"fsoi": {"instrument": "sond"}}, "Did you mean 'sonde'"),
        ({"fsoi": {"instrument": "surface", "level": 850}}, "finds no 'surface 850hPa'"),
        ({"fsoi": {"stations": "x*"}}, "knows no station"),
        ({"fsoi": {"region": "antarctic"}}, "finds no truth of all in antarctic"),
        ({"fsoi": {"nodes": 1}}, "nodes"),
        ({"denial": {"withhold": "atms 6"}}, "finds no 'atms 6'"),
        ({"denial": {"withhold": ["sonde", "sonde"]}}, "two things of one name"),
    ],
)
def test_bad_options_are_refused(smoother, metric, message):
    with pytest.raises(InputError, match=message):
        run(smoother(), reports(), metric)


def test_a_regional_truth_verifies_a_global_model_in_its_area(drift):
    data, north = fields(), {"name": "global", "lat": [30, 60]}
    expected = parts(run(drift(), data, "fsoi", regions=[north]), "fsoi")
    results = run(drift(), data, "fsoi", truth=data.sel(lat=[60, 30]))
    np.testing.assert_allclose(parts(results, "fsoi"), expected, rtol=1e-4)
    assert any("errors are measured only where" in note for note in results.run.notes)
