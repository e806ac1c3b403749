"""The published network against its makers' code, on a small checkpoint with random weights."""

import json
import pathlib
import shutil

import numpy as np
import pytest
import torch
import xarray as xr

import wxlens
from wxlens.data import InputError, split_level
from wxlens.modelling.weights import save_network
from wxlens_sfno import Sfno, layers
from wxlens_sfno.fourcastnet import VARIABLES

NO_STATICS = torch.empty(0, 37 * 72)


@pytest.fixture(scope="module")
def folder(real_data):
    return real_data.parent / "models" / "sfno"


@pytest.fixture(scope="module")
def stds(folder):
    return torch.from_numpy(np.load(folder / "global_stds.npy")[0, :73, 0]).float()


@pytest.fixture
def copied(folder, tmp_path):
    for name in ("weights.tar", "global_means.npy", "global_stds.npy"):
        shutil.copyfile(folder / name, tmp_path / name)
    return tmp_path / "weights.tar"


def channels(data):
    """`[time, channel, point]`."""
    parts = (data[name].sel(level=level) if level else data[name] for name, level in map(split_level, VARIABLES))
    return torch.from_numpy(np.stack([part.values.reshape(-1, 37 * 72) for part in parts], 1)).float()


def rollout(network, initial):
    state, outputs = network.start(initial[:, None], NO_STATICS, np.zeros(len(initial), int)), []
    for _ in range(3):
        state, output = network.step(state)
        outputs.append(output)
    return torch.cat(outputs)


@pytest.mark.parametrize(("name", "in_pieces"), [("weights.tar", False), ("weights_plain.tar", True)])
def test_rollout_and_gradient_match_the_reference(folder, stds, name, in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(layers, "_CPU_PIECE", 4000)
    network = Sfno(scale_factor=3).network(folder / name)
    initial = channels(xr.load_dataset(folder / "input.nc")).requires_grad_()
    outputs = rollout(network, initial)
    assert ((outputs - channels(xr.load_dataset(folder / "rollout.nc"))) / stds).abs().max() < 5e-5

    lat, lon = network.layout.grid.lat, network.layout.grid.lon
    weights = torch.from_numpy(np.cos(np.radians(lat)) * ((lat >= 30) & (lat <= 60) & (lon <= 60)))
    box_mean = (outputs[2, VARIABLES.index("t2m")] * weights).sum() / weights.sum()
    assert box_mean.item() == pytest.approx(json.loads((folder / "fixture.json").read_text())["scalar"]["value"])
    expected = channels(xr.load_dataset(folder / "gradient.nc")) * stds
    assert (torch.autograd.grad(box_mean, initial)[0] * stds - expected).norm() < 1e-4 * expected.norm()


def test_the_forecast_command_writes_the_reference(folder, stds, cli):
    source = ("--initial", folder / "input.nc", "--init", "2020-01-01", "--lead", "18h", "-o", "out.nc")
    cli("forecast", "sfno", *source, "--checkpoint", folder / "weights.tar", "--set", "scale_factor=3")
    written = xr.load_dataset("out.nc").sel(lead_time=np.array([6, 12, 18], "m8[h]")).sortby("lat", ascending=False)
    assert ((channels(written) - channels(xr.load_dataset(folder / "rollout.nc"))) / stds).abs().max() < 5e-5


def test_bfloat16_stays_near(folder, stds):
    network = Sfno(scale_factor=3, precision="bfloat16").network(folder / "weights.tar")
    outputs = rollout(network, channels(xr.load_dataset(folder / "input.nc")))
    errors = (outputs - channels(xr.load_dataset(folder / "rollout.nc"))) / stds
    assert 1e-4 < errors[0].square().mean().sqrt() < 0.02


def test_the_scale_factor_is_the_published_one_and_only_weights_are_saved(folder):
    network = Sfno().network(folder / "weights.tar")
    assert (network.architecture["scale_factor"], network.inner.columns) == (6, 12)
    shapes = json.loads((folder / "fixture.json").read_text())["keys"]
    used = sum(np.prod(shape) for key, shape in shapes.items() if "activation" not in key)
    assert sum(tensor.numel() for tensor in network.state_dict().values()) == used
    assert network.layout.training_years == ((1979, 2015),)


def test_a_fine_tuned_network_comes_back_and_leaves_the_published_file_alone(folder, copied):
    network = Sfno(scale_factor=3).network(copied)
    for weight in network.parameters():
        weight.mul_(1.01)
    settings = {"architecture": network.architecture, "layout": network.layout.model_dump(mode="json")}
    save_network(copied.with_name("tuned.safetensors"), "sfno", network, settings)
    initial = channels(xr.load_dataset(folder / "input.nc"))
    again = Sfno().network(copied.with_name("tuned.safetensors"))
    torch.testing.assert_close(rollout(again, initial), rollout(network, initial))
    assert copied.read_bytes() == (folder / "weights.tar").read_bytes()


def test_bare_keys_and_unused_ones_are_accepted(folder, copied):
    state = torch.load(folder / "weights_plain.tar")["model_state"]
    bare = {key.removeprefix("module."): tensor for key, tensor in state.items()}
    torch.save(bare | {"n_averaged": torch.ones(()), "module.ged": 1, "module.norm.bias": torch.ones(16)}, copied)
    assert torch.equal(Sfno().network(copied).position, state["module.pos_embed"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"module.pos_embed": None}, "not a checkpoint of FourCastNet V2: its position embedding"),
        ({"module.blocks.1.norm0.bias": None}, "'blocks.1.norm0.bias' is missing"),
        ({"module.encoder.fwd.0.bias": torch.ones(3)}, "another shape"),
        ({"module.decoder.fwd.2.weight": torch.ones(26, 16, 1, 1)}, "forecasts 26 fields"),
        ({"module.origin": pathlib.PurePosixPath("x")}, "would run `pathlib.*PurePosixPath`"),
    ],
)
def test_other_weights_are_refused(folder, copied, changes, message):
    state = torch.load(folder / "weights_plain.tar")["model_state"] | changes
    torch.save({"model_state": {key: value for key, value in state.items() if value is not None}}, copied)
    with pytest.raises(InputError, match=message):
        Sfno().network(copied)


def test_bad_statistics_and_options_are_refused(copied):
    def refused(message, path=copied, **options):
        with pytest.raises(InputError, match=message):
            Sfno(**options).network(path)

    refused("has `width: 16`, not 32", width=32)
    refused("leaves too little", scale_factor=30)
    refused("is a folder", copied.parent)
    stds = copied.with_name("global_stds.npy")
    refused("not a PyTorch checkpoint", stds)
    for values in (np.ones((1, 20, 1, 1)), np.zeros((1, 73, 1, 1))):
        np.save(stds, values)
        refused("one usable value for each of the 73")
    stds.write_text("<html>")
    refused("damaged or not a NumPy array")
    stds.unlink()
    refused("global_stds.npy is in none of")


def test_no_weights_give_no_forecast(folder):
    with pytest.raises(InputError, match=r"has no weights.*small"):
        wxlens.forecast("sfno", folder / "input.nc", "2020-01-01", "6h")
