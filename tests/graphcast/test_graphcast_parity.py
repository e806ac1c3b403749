"""Against DeepMind's code, which ran on random weights at two small sizes."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

from wxlens.data import HOUR, unit_vectors


@pytest.fixture(params=["own graph", "supplied graph", "supplied graph, as if large"])
def network(reference, request):
    if "large" in request.param:
        request.getfixturevalue("as_if_large")
    if "supplied" in request.param:
        return reference.load(graph=reference.folder / "graph.npz")
    angles = np.deg2rad(np.array(reference.network.layout.lon, np.float32))
    if (np.sin(angles) != np.load(reference.folder / "graph.npz")["grid_node_features"][: len(angles), 2]).any():
        pytest.skip("this processor rounds sines differently, and so breaks ties between triangles differently")
    return reference.network


def test_rollout(reference, network):
    given = reference.start(network)
    state = network.start(given.frames, given.statics, given.time)
    assert reference.errors(network, state).abs().max() < 1e-3


def test_the_command_line_forecasts_the_same(references, cli):
    small = references["small"]
    options = ("--checkpoint", small.checkpoint, "--initial", small.folder / "inputs.nc", "--lead", "12h")
    cli("forecast", "graphcast", *options, "--init", small.meta["initial_time"], "-o", "forecast.nc")
    forecast, expected = xr.load_dataset("forecast.nc").isel(init_time=0, lead_time=-1), small.data["rollout"]
    for name in ("t2m", "z", "tp6h"):
        theirs, _, factor = small.theirs(name)
        error = forecast[name.removesuffix("6h")].values / factor - expected[theirs][0, 1]
        assert (abs(error) < 1e-3 * small.data["diffs_stddev_by_level"][theirs]).all(), name


def test_gradient(reference, network):
    layout, state = network.layout, reference.start(network)
    inputs = [tensor.requires_grad_() for tensor in (state.frames, state.forcings, state.statics)]
    t2m = network.step(network.step(state)[0])[1][0, layout.outputs.index("t2m")].reshape(len(layout.lat), -1)
    south, north, west, east = map(int, re.findall(r"\b\d+(?= <=|,|$)", reference.meta["scalar"]))
    lat, lon = torch.tensor(layout.lat), torch.tensor(layout.lon)
    scalar = t2m[(south <= lat) & (lat <= north)][:, (west <= lon) & (lon <= east)].mean()
    assert scalar.item() == pytest.approx(reference.meta["scalar_value"], abs=1e-3)

    groups, checked = (layout.inputs, list(network.forcings), layout.statics), set()
    for names, gradient in zip(groups, torch.autograd.grad(scalar, inputs), strict=True):
        expected = reference.values("gradient", names, power=-1)
        for number, name in enumerate(names):
            theirs, _, factor = reference.theirs(name)
            stored = reference.data["gradient"][theirs]
            # Their progress of the day has no latitude, and that of the year no longitude either.
            spread = [axis for axis, dim in ((1, "lat"), (2, "lon")) if dim not in stored.dims]
            own = gradient[..., number, :].reshape(-1, len(lat), len(lon))
            own = own.sum(spread, keepdim=True) if spread else own
            error = own - expected[:, number].reshape(-1, len(lat), len(lon))
            assert error.abs().max() < 2e-4 * float(abs(stored).max()) / factor, name
            checked.add(theirs)
    assert checked == set(reference.data["gradient"])


def test_forcings(reference):
    network = reference.network
    errors = network.forcings_at(reference.time + 6 * HOUR * np.arange(-1, 4))
    errors -= reference.values("forcings", network.forcings)
    for (name, units), error in zip(network.forcings.items(), errors.abs().amax((0, 2)), strict=True):
        assert error < (500 if units == "J/m²" else 1e-5), name


def test_graph(reference):
    theirs, graph = np.load(reference.folder / "graph.npz"), reference.network.graph
    np.testing.assert_allclose(graph.grid_node_features, theirs["grid_node_features"], atol=1e-5)
    np.testing.assert_allclose(graph.mesh_node_features, theirs["mesh_node_features"], atol=1e-5)
    for name in ("grid2mesh", "mesh", "mesh2grid"):
        edges = getattr(graph, name)
        same = edges.senders == theirs[f"{name}_senders"]
        np.testing.assert_array_equal(edges.receivers, theirs[f"{name}_receivers"])
        np.testing.assert_allclose(edges.features[same], theirs[f"{name}_edge_features"][same], atol=1e-5)
        assert same.all() or name == "mesh2grid"

    # Where the triangles differ, the point must lie on a side or corner that they share.
    layout, vertices = reference.network.layout, theirs["mesh_vertices"].astype(float)
    points = unit_vectors(*np.meshgrid(layout.lat, layout.lon, indexing="ij")).reshape(-1, 3)
    own, expected = graph.mesh2grid.senders.reshape(-1, 3), theirs["mesh2grid_senders"].reshape(-1, 3)
    for point in np.flatnonzero((own != expected).any(1)):
        shared = vertices[np.intersect1d(own[point], expected[point])]
        assert np.linalg.lstsq(shared.T, points[point])[1] < 1e-11


def test_bfloat16_is_close_but_not_float32(reference):
    network = reference.load(precision="bfloat16")
    errors = reference.errors(network, reference.start(network), steps=1)
    assert 1e-3 < errors.square().mean().sqrt() < 0.03


def test_a_member_is_the_same_in_any_batch(reference):
    network, alone = reference.network, reference.start(reference.network)
    other = network.start(alone.frames.flip(1), alone.statics, alone.time + 6 * HOUR)
    both = replace(
        alone,
        frames=torch.cat([alone.frames, other.frames]),
        forcings=torch.cat([alone.forcings, other.forcings]),
        time=np.concatenate([alone.time, other.time]),
    )
    difference = network.step(both)[1] - torch.cat([network.step(alone)[1], network.step(other)[1]])
    assert (difference / network.moments(network.layout.outputs, "step_std")).abs().max() < 1e-4
