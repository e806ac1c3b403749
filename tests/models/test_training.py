import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
import xarray as xr
import yaml

import wxlens
from synthetic import HOUR, START, area_mean, pick
from toy_models import LAT, LON, Shifting, Stencil
from wxlens.modelling import Layout, ModuleModel, beside


@pytest.fixture
def drifting(tmp_path):
    """A file of simulated t2m that moves one point east in each step, with noise."""
    random, states = np.random.default_rng(0), [np.zeros((len(LAT), len(LON)))]
    for _ in range(99):
        states.append(0.9 * np.roll(states[-1], 1, axis=1) + random.normal(size=states[0].shape))
    coords = {"time": START + 6 * HOUR * np.arange(100), "lat": list(LAT), "lon": list(LON)}
    xr.Dataset({"t2m": (tuple(coords), 280 + np.array(states), {"units": "K"})}, coords).to_netcdf(tmp_path / "data.nc")
    return tmp_path / "data.nc"


def training(data, **options):
    return {"model": Stencil(), "data": data, "iterations": 60, "learning_rate": 0.1} | options


def mix(path):
    return safetensors.numpy.load_file(path)["mix"]


def test_it_learns_the_planted_dynamics_and_beats_persistence(drifting, tmp_path):
    trained = wxlens.train(training(drifting, iterations=120, snapshots=[0, 10]), output=tmp_path / "out")
    np.testing.assert_allclose(mix(trained.checkpoints[0]), [0.9, -1, 0], atol=0.05)
    assert [mix(path).any() for path in trained.snapshots] == [False, True]
    assert trained.history.iteration.tolist() == list(range(12, 121, 12))
    forecasts = {"new": Stencil(checkpoint=trained.checkpoints), "old": "persistence"}
    results = wxlens.score(forecasts, drifting, leads="6h", metrics="rmse")
    assert pick(results, "rmse", forecast="new") == pytest.approx(1, abs=0.05)
    assert results.run.forecasts["new"].training_years == [(2024, 2024)]


def test_the_loss_weighs_by_area_and_takes_statistics_from_the_period_alone(drifting, tmp_path):
    periods = {"period": ["2024-01-01", "2024-01-10"], "validation": ["2024-01-20", "2024-01-25"]}
    trained = wxlens.train(training(drifting, iterations=1, learning_rate=1e-12, **periods), output=tmp_path / "out")
    t2m = xr.load_dataset(drifting).t2m
    learned, checked = (area_mean(t2m.sel(time=slice(*days)).diff("time") ** 2) for days in periods.values())
    assert trained.history.validation_loss.item() == pytest.approx(float(checked / learned), rel=1e-4)


def test_an_interrupted_training_resumes_to_the_same_weights(drifting, tmp_path, monkeypatch):
    spec = {"model": Stencil(), "data": drifting, "schedule": [{"iterations": 20}, {"iterations": 10, "steps": 3}]}
    unbroken = wxlens.train(spec, output=tmp_path / "unbroken")
    forward, calls = Shifting.forward, []

    def interrupted(network, *inputs):
        calls.extend([1] * network.training)
        if len(calls) == 35:
            calls.append(1)
            raise KeyboardInterrupt
        return forward(network, *inputs)

    monkeypatch.setattr(Shifting, "forward", interrupted)
    with pytest.raises(KeyboardInterrupt):
        wxlens.train(spec, output=tmp_path / "broken")
    with pytest.raises(wxlens.InputError, match="is not finished"):
        Stencil(checkpoint=tmp_path / "broken").checkpoints()
    resumed = wxlens.train(spec, output=tmp_path / "broken")
    assert len(calls) == 36 + 6 * 3
    np.testing.assert_array_equal(mix(resumed.checkpoints[0]), mix(unbroken.checkpoints[0]))
    pd.testing.assert_frame_equal(resumed.history, unbroken.history)


def test_a_folder_that_lacks_members_yet_is_no_smaller_ensemble(drifting, tmp_path, monkeypatch):
    create, made = Stencil.create, []

    def interrupted(model, layout):
        if made:
            raise KeyboardInterrupt
        made.append(1)
        return create(model, layout)

    monkeypatch.setattr(Stencil, "create", interrupted)
    with pytest.raises(KeyboardInterrupt):
        wxlens.train(training(drifting, iterations=1, members=2), output=tmp_path / "out")
    with pytest.raises(wxlens.InputError, match="is not finished"):
        Stencil(checkpoint=tmp_path / "out").checkpoints()


def test_fine_tuning_gives_an_ensemble_and_replaces_no_weights(drifting, tmp_path):
    (base,) = wxlens.train(training(drifting), output=tmp_path / "base").checkpoints
    tuning = training(drifting, model=Stencil(checkpoint=base), members=3, iterations=5, learning_rate=0.01)
    tuned = wxlens.train(tuning, output=tmp_path / "tuned").checkpoints
    assert len({mix(path).tobytes() for path in [base, *tuned]}) == 4
    np.testing.assert_allclose([mix(path) for path in tuned], [mix(base)] * 3, atol=0.05)
    ensemble = Stencil(checkpoint=str(tmp_path / "tuned/member-*/model.safetensors"), control_checkpoint=base)
    assert wxlens.forecast(ensemble, drifting, START, "6h").member.values.tolist() == [0, 1, 2, 3]
    by_folder = Stencil(checkpoint=tmp_path / "tuned", control_checkpoint=tmp_path / "base")
    assert by_folder.checkpoints() == [base, *tuned]
    before = base.read_bytes()
    for folder, options in [("base", {"seed": 1}), ("base", {"members": 2}), ("tuned", {})]:
        with pytest.raises(wxlens.InputError, match="will not replace"):
            wxlens.train(training(drifting, **options), output=tmp_path / folder)
    assert base.read_bytes() == before


class Relaxing(Stencil):
    """A published stencil that halves the departure from the mean in `mean.npy`."""

    def load(self, path):
        moments = {"t2m": (float(np.load(beside(path, "mean.npy"))), 1)}
        network = self.create(Layout(lat=LAT, lon=LON, time_step="6h", inputs=["t2m"], moments=moments))
        network.mix.data[1] = -0.5
        return network


@pytest.fixture
def tuning(drifting, tmp_path):
    """So slow that it learns nothing."""
    (tmp_path / "published.pt").touch()
    np.save(tmp_path / "mean.npy", 280)
    return training(drifting, model=Relaxing(checkpoint=tmp_path / "published.pt"), iterations=1, learning_rate=1e-12)


def test_an_experiment_fine_tunes_again_when_the_statistics_change(tuning, drifting, tmp_path):
    forecasts = {"M": {"model": Relaxing(), "training": "fit"}}
    experiment = {"trainings": {"fit": tuning}, "forecasts": forecasts, "truth": drifting, "leads": "6h", "reports": []}
    biases = []
    for mean in (280, 290, 280):
        np.save(tmp_path / "mean.npy", mean)
        biases.append(pick(wxlens.run(experiment, output=tmp_path / "out"), "bias"))
    assert np.diff(biases) == pytest.approx([5, -5], abs=1e-3)
    assert len(list((tmp_path / "out/weights").iterdir())) == 2


def test_a_fine_tuning_depends_on_its_statistics_and_on_no_other_file_beside_them(tuning, tmp_path):
    np.save(tmp_path / "other.npy", 0)
    (weights,) = wxlens.train(tuning, output=tmp_path / "out").checkpoints
    written = weights.stat().st_mtime_ns
    np.save(tmp_path / "other.npy", 1)
    wxlens.train(tuning, output=tmp_path / "out")
    np.save(tmp_path / "mean.npy", 290)
    with pytest.raises(wxlens.InputError, match="will not replace"):
        wxlens.train(tuning, output=tmp_path / "out")
    # As 0.2.0 wrote it.
    manifest = json.loads((tmp_path / "out/training.json").read_text())
    del manifest["statistics"], manifest["moments"]
    (tmp_path / "out/training.json").write_text(json.dumps(manifest))
    wxlens.train(tuning, output=tmp_path / "out")
    assert weights.stat().st_mtime_ns == written


def test_a_fine_tuning_depends_on_the_moments_of_a_wrapped_module(drifting, tmp_path):
    def tune(mean):
        class Wrapped(ModuleModel):
            name = "wrapped"
            layout = Layout(lat=LAT, lon=LON, time_step="6h", inputs=["t2m"], moments={"t2m": (mean, 1)})

            def module(self):
                return torch.nn.Conv2d(1, 1, 1)

        model = Wrapped(checkpoint=tmp_path / "own.pt")
        wxlens.train(training(drifting, model=model, iterations=1), output=tmp_path / "out")

    torch.save(torch.nn.Conv2d(1, 1, 1).state_dict(), tmp_path / "own.pt")
    tune(280)
    tune(280)
    with pytest.raises(wxlens.InputError, match="will not replace"):
        tune(290)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "persistence"}, "no PyTorch model"),
        ({"model": "sfno", "widht": 3}, "Did you mean 'width'"),
        ({"period": ["2020-01-01", "2020-02-01"]}, "nothing to learn from"),
        ({"period": ["2024-01-01", "2024-01-20"], "validation": ["2024-01-20", "2024-01-25"]}, "overlaps"),
        ({"snapshots": [61]}, "no iteration 61"),
        ({"weights": {"z": 2}}, "not forecast"),
        ({"learning_rate": 1e30}, "stopped being finite"),
        ({"learning_rate": np.inf, "iterations": 1}, "finite number"),
        ({"validation": 0.2}, "write its first and last time"),
    ],
)
def test_bad_trainings_are_refused(drifting, tmp_path, options, message):
    with pytest.raises(wxlens.InputError, match=message):
        wxlens.train(training(drifting, **options), output=tmp_path / "out")


def test_ground_with_gaps_is_named(analyses, tmp_path):
    analyses["orog"] = analyses.orog.where(analyses.lat > 0)
    with pytest.raises(wxlens.InputError, match="lacks values of orog"):
        wxlens.train(training(analyses), output=tmp_path)


def test_an_experiment_trains_once_for_its_folder(drifting, tmp_path):
    experiment = {
        "trainings": {"fit": training(drifting, snapshots=[1, 2])},
        "forecasts": {"final": {"model": Stencil(), "training": "fit"}},
        "truth": drifting, "leads": "6h", "reports": [],
    }  # fmt: skip
    first = wxlens.run(experiment, output=tmp_path / "out")
    (weights,) = (tmp_path / "out/weights").glob("*/model.safetensors")
    written = weights.stat().st_mtime_ns
    experiment["forecasts"]["early"] = {"model": Stencil(), "training": "fit", "snapshots": True}
    second = wxlens.run(experiment, output=tmp_path / "out")
    assert weights.stat().st_mtime_ns == written
    assert pick(second, "rmse", forecast="final") == pick(first, "rmse") < pick(second, "rmse", forecast="early")
    assert second.run.forecasts["early"].members == {"t2m": 2}


def test_two_devices_learn_what_one_does(cli, drifting, tmp_path):
    spec = {"model": "sfno", "width": 4, "blocks": 2, "data": "data.nc", "iterations": 4, "batch_size": 4}
    for devices in (1, 2):
        (tmp_path / f"{devices}.yaml").write_text(yaml.safe_dump(spec | {"devices": devices, "device": "cpu"}))
    assert "model.safetensors" in "".join(cli("train", "1.yaml", "-o", "one").split())
    command = [sys.executable, "-m", "wxlens", "train", "2.yaml", "-o", "two"]
    subprocess.run(command, check=True, timeout=200, env=dict(os.environ, GLOO_SOCKET_IFNAME="lo"))
    one, two = (pd.read_csv(f"{folder}/history.csv") for folder in ("one", "two"))
    pd.testing.assert_frame_equal(one, two, rtol=1e-4)
