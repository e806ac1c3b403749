"""Training and forecasting as users do, on a simulated wave that travels east past a few stations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

import wxlens
from synthetic import pick
from wxlens.data import InputError
from wxlens.modelling import Windows
from wxlens_graphdop import GraphDop

ROOT = Path(__file__).parents[2]
START = pd.Timestamp("2023-03-10 12:00")
SIZES = {"model": "graphdop", "features": 16, "width": 16, "layers": 1, "node_features": 8}


@pytest.fixture(scope="module")
def table():
    random, times = np.random.default_rng(0), pd.date_range("2023-01-01", "2023-03-20", freq="6h")
    stations = pd.DataFrame({"station": list("abcdefgh"), "lat": [42.0, 51.0] * 4, "lon": np.arange(8) * 6.0 - 12})
    rows = pd.DataFrame({"time": times, "phase": random.normal(0.7, 0.05, len(times)).cumsum()}).merge(
        stations, "cross"
    )
    wave = np.radians(5 * rows.lon) - rows.pop("phase")
    columns = {"t2m (K)": 280 + 5 * np.sin(wave), "msl (Pa)": 101_000 + 800 * np.cos(wave)}
    return rows.assign(elevation=100.0, **columns).mask(lambda rows: gaps(rows, random))


def gaps(rows, random):
    return (random.random(rows.shape) < 0.03) & rows.columns.str.contains("(", regex=False)


def train(table, folder, **options):
    training = SIZES | {"data": table, "period": ["2023-01-01", "2023-02-28"], "validation": False, "iterations": 2}
    return wxlens.train(training | options, output=folder)


@pytest.fixture(scope="module")
def checkpoint(table, tmp_path_factory):
    return train(table, tmp_path_factory.mktemp("graphdop"), iterations=150, learning_rate=0.01).checkpoints[0]


def forecast(checkpoint, table, **options):
    return wxlens.forecast("graphdop", table, START, "36h", checkpoint=checkpoint, **options).load()


def test_it_learns_and_is_scored_at_stations_within_and_beyond_a_window(table, checkpoint):
    forecasts = {"dop": {"model": "graphdop", "checkpoint": checkpoint}, "persistence": {"model": "persistence"}}
    options = {"leads": ["6h", "12h", "18h", "24h"], "inits": {"start": "2023-03-10", "end": "2023-03-15"}}
    results = wxlens.run({"truth": table, "forecasts": forecasts, "metrics": ["rmse"]} | options)
    for variable in ("t2m", "msl"):
        learned, persisted = (pick(results, "rmse", forecast=name, variable=variable) for name in forecasts)
        assert len(learned) == 4
        assert (learned < 0.5 * persisted).all()


def test_forecasts_on_a_grid_use_nothing_after_the_start(table, checkpoint):
    whole = forecast(checkpoint, table)
    assert whole.t2m.notnull().all()
    assert 3 < float(whole.t2m.std()) * 2**0.5 < 7
    assert whole.equals(forecast(checkpoint, table[table.time <= START]))
    changed = table.assign(**{"t2m (K)": table["t2m (K)"] + (table.time == START)})
    assert not whole.equals(forecast(checkpoint, changed))


def test_training_uses_nothing_outside_its_period(table, tmp_path):
    later = table.time >= "2023-03-01"
    changed = table.assign(**{"t2m (K)": table["t2m (K)"] + 20 * later, "lat": table.lat - 30 * later})
    # So large a batch takes in every start.
    options = {"schedule": [{"iterations": 1, "steps": 2}], "batch_size": 240}
    training = SIZES | {"period": ["2023-01-01", "2023-02-28"], "validation": False} | options
    first, second = (
        wxlens.train(training | {"data": data}, output=tmp_path / name).checkpoints[0].read_bytes()
        for name, data in {"first": table, "second": changed}.items()
    )
    assert first == second
    t2m = next(
        kind for kind in GraphDop().network(tmp_path / "first/model.safetensors").types if kind.variable == "t2m"
    )
    assert (t2m.mean, t2m.std) == pytest.approx(table["t2m (K)"][~later].agg(["mean", "std"]).tolist())


def test_a_checkpoint_restores_and_trains_on(table, checkpoint, tmp_path):
    network = GraphDop().network(checkpoint)
    torch.testing.assert_close(network.state_dict(), safetensors.torch.load_file(checkpoint))
    moved = table.assign(time=table.time + pd.DateOffset(years=2))
    tuning = {"model": "graphdop", "checkpoint": checkpoint, "data": moved, "iterations": 2}
    tuned = GraphDop().network(wxlens.train(tuning, output=tmp_path).checkpoints[0])
    assert tuned.types == network.types
    assert tuned.training_years == ((2023, 2023), (2025, 2025))
    assert 0 < (tuned.nodes - network.nodes).abs().max() < 1e-3
    with pytest.raises(InputError, match="trained with `features` 16, not 32"):
        GraphDop(features=32).network(checkpoint)


def test_the_loss_is_the_weighted_mean_square_of_z_scores(table, checkpoint, tmp_path):
    start = int(START.timestamp())
    held_out = [START - pd.Timedelta("12h"), START + pd.Timedelta("12h")]
    trained = train(table, tmp_path, weights={"t2m": 3}, validation=held_out)
    network = GraphDop().network(trained.checkpoints[0])
    windows = Windows(network, wxlens.api.open_source(table).table)
    before, after = windows.ending(start), windows.ending(start + network.time_step)
    errors = network.forecast(before, network.values(before), after) - network.values(after)
    expected = np.average(errors**2, weights=np.where(after.rows.variable == "t2m", 3, 1))
    assert trained.history.validation_loss.iloc[-1] == pytest.approx(expected, rel=1e-5)


def test_an_excluded_station_is_not_read(table, checkpoint, tmp_path):
    (tmp_path / "harmful.csv").write_text("data_type,station\n,c\n")
    excluding = forecast(checkpoint, table, exclude=tmp_path / "harmful.csv")
    assert excluding.t2m.values == pytest.approx(forecast(checkpoint, table[table.station != "c"]).t2m.values)
    assert excluding.t2m.values != pytest.approx(forecast(checkpoint, table).t2m.values)


def test_an_excluded_station_that_matches_nothing_is_named(table, checkpoint, tmp_path):
    (listed := tmp_path / "harmful.csv").write_text("data_type,station\n,c\n,C\nsurface msl,d\nsurface t2m,d\n,7\n")
    table = table.assign(**{"msl (Pa)": table["msl (Pa)"].mask(table.station == "d")}).replace(
        {"station": {"e": "007"}}
    )
    model = {"model": "graphdop", "checkpoint": checkpoint, "exclude": listed}
    gradients = {"inits": START, "metrics": [{"fsoi": {"variable": "t2m"}}]}
    for use in (
        lambda: forecast(checkpoint, table, exclude=listed),
        lambda: train(table, tmp_path / "out", exclude=listed),
        lambda: wxlens.score(model, table, **gradients),
    ):
        with pytest.warns(UserWarning, match="match no report: 'C', 'd' for surface msl.$"):
            use()


def test_what_a_training_excludes_stays_excluded(table, tmp_path):
    (listed := tmp_path / "harmful.csv").write_text("data_type,station\nsurface msl,\n,c\n")
    faulty = table.assign(**{"t2m (K)": table["t2m (K)"] + 20 * (table.station == "c")})
    (trained,) = train(faulty, tmp_path / "out", exclude=listed).checkpoints
    (kind,) = GraphDop().network(trained).types
    sound = table["t2m (K)"][(table.station != "c") & (table.time < "2023-03-01")]
    assert (kind.name, kind.mean) == ("surface t2m", pytest.approx(sound.mean()))
    expected = forecast(trained, table[table.station != "c"]).t2m.values
    for options in ({}, {"exclude": listed}):
        assert forecast(trained, faulty, **options).t2m.values == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heads": 3}, "must divide"),
        ({"variables": ["t2n"]}, "Did you mean 't2m'"),
        ({"weights": {"sonde": 2}}, "`weights` names 'sonde'"),
        ({"weights": {"surface": 0}}, "no data type to learn from"),
        ({"region": {"lat": [-60, -20]}}, "no observations"),
        ({"grid": 5}, "give `resolution`"),
    ],
)
def test_a_bad_training_is_refused(table, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(table, tmp_path, **options)


def test_observations_that_it_cannot_read_are_refused(table, checkpoint):
    with pytest.raises(InputError, match="nothing that this checkpoint reads"):
        forecast(checkpoint, table.assign(lat=-table.lat))
