"""DeepMind's files, wrong files, and the checkpoints that training writes."""

import shutil
from urllib.parse import unquote

import numpy as np
import pytest
import torch
import xarray as xr

from wxlens.data import InputError
from wxlens.modelling.weights import save_network
from wxlens_graphcast import GraphCast

DECODER = "params:mesh2grid_gnn/~_networks_builder/decoder_nodes_grid_nodes_mlp/~/linear_1:b"


@pytest.fixture
def altered(references, tmp_path):
    """Writes the small checkpoint with some entries changed, or left out if None, beside its statistics."""
    small = references["small"]
    shutil.copytree(small.folder / "stats", tmp_path / "stats", copy_function=shutil.copyfile)
    (tmp_path / "stats").chmod(0o755)

    def write(changes=None, name="params.npz"):
        arrays = dict(np.load(small.checkpoint)) | (changes or {})
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.savez(tmp_path / name, **{key: value for key, value in arrays.items() if value is not None})
        return tmp_path / name

    return write


def test_the_layout_has_canonical_names(references):
    small, operational = (references[name].network.layout for name in ("small", "operational"))
    assert {"t2m", "z500", "u100hPa", "tp6h"} < set(small.inputs)
    assert set(operational.outputs) - set(operational.inputs) == {"tp6h"}
    assert (len(small.outputs), small.statics, small.frames, small.training_years) == (83, ("orog", "lsm"), 2, ())


@pytest.mark.parametrize(("name", "last"), [("small", 2015), ("operational", 2021), ("full", 2017)])
def test_a_download_finds_its_statistics_and_training_years(altered, tmp_path, name, last):
    files = GraphCast.published[name].files
    checkpoint, *statistics = files
    assert all((tmp_path / file).is_file() for file in statistics)
    assert unquote(files[checkpoint]).endswith(f"/dm_graphcast/graphcast/{checkpoint}")
    assert GraphCast().load(altered(name=checkpoint)).layout.training_years == ((1979, last),)


def test_a_renamed_file_has_the_years_of_its_description(altered):
    path = altered({"description": "Trained from 1979 to 2017, tuned on 2016-2021; test on 2022."}, "2024-2025.npz")
    assert GraphCast().load(path).layout.training_years == ((1979, 2017), (2016, 2021))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({DECODER: None}, "it lacks `params:mesh2grid"),
        ({DECODER: np.zeros(5, np.float32)}, r"shape \(5,\), where its configuration needs \(83,\)"),
        ({DECODER: np.full(83, np.nan)}, "finite"),
        ({DECODER: np.array([{}], object)}, "refused: it holds pickled objects"),
        ({"model_config:mesh_size": 30}, "`mesh_size` is 30"),
        ({"model_config:latent_size": 4096}, r"needs \(186, 4096\)"),
        ({"model_config:latent_size": "wide"}, "is not one float"),
        ({"model_config:gnn_msg_steps": 2}, "more rounds"),
        ({"model_config:resolution": 0.0}, "resolution of 0"),
        ({"model_config:resolution": None}, "it lacks `model_config:resolution`"),
        ({"task_config:input_variables:0": "ozone"}, "`ozone`"),
        ({"task_config:target_variables:10": None}, "q1000, which can be neither"),
        ({"task_config:input_duration": "24h"}, "24h"),
        ({"task_config:pressure_levels:0": 51}, "no usable value for geopotential at 51 hPa"),
    ],
)
def test_a_wrong_checkpoint_is_explained(altered, changes, message):
    with pytest.raises(InputError, match=message):
        GraphCast().load(altered(changes))


def test_damaged_files_are_named(altered, tmp_path):
    path = altered()
    whole = path.read_bytes()
    for damaged in (b"", b"<html>", whole[:-100], whole[:5000] + bytes(100) + whole[5100:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"params\.npz is damaged"):
            GraphCast().load(path)
    path.write_bytes(whole)
    means = tmp_path / "stats/mean_by_level.nc"
    xr.Dataset({"other": 1}).to_netcdf(means)
    with pytest.raises(InputError, match="none of the checkpoint's variables"):
        GraphCast().load(path)
    means.write_bytes(b"")
    with pytest.raises(InputError, match=r"mean_by_level\.nc is damaged"):
        GraphCast().load(path)
    means.unlink()
    with pytest.raises(InputError, match="needs its statistics"):
        GraphCast().load(path)


def test_options_cannot_resize_a_checkpoint(references):
    assert references["small"].load(latent_size=32).width == 32
    with pytest.raises(InputError, match="`steps: 3`, not 16"):
        references["small"].load(steps=16)


def test_a_fine_tuned_network_comes_back_the_same(reference, tmp_path):
    network, path = reference.load().requires_grad_(), tmp_path / "tuned.safetensors"
    state = reference.start(network)
    reference.errors(network, state, steps=1).add(1).square().mean().backward()
    torch.optim.SGD(network.parameters(), 0.1).step()
    settings = {"architecture": network.architecture, "layout": network.layout.model_dump(mode="json")}
    save_network(path, "graphcast", network, settings)
    with torch.no_grad():
        restored = GraphCast(device="cpu").network(path).step(state)[1]
        assert torch.equal(restored, network.step(state)[1])
    assert not torch.equal(restored, reference.network.step(state)[1])
    graph = reference.folder / "graph.npz"
    assert GraphCast(graph=graph).network(path).graph is reference.load(graph=graph).graph
