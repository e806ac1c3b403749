"""Graphs and sunlight, at sizes and times that the reference files do not cover."""

import numpy as np
import pytest
import trimesh

from wxlens.data import HOUR, InputError, cache_folder
from wxlens_graphcast import graph_files
from wxlens_graphcast.forcings import forcings
from wxlens_graphcast.graphs import Blueprint, build_graph
from wxlens_graphcast.mesh import Mesh, Places


def regular(degrees):
    return tuple(np.arange(-90, 90.1, degrees)), tuple(np.arange(0, 360, degrees))


@pytest.mark.parametrize("mesh_size", [0, 1, 4])
def test_triangles_are_those_that_trimesh_picks(mesh_size):
    mesh = Mesh(mesh_size)
    points = np.concatenate([Places.of_grid(*regular(5)).positions(), mesh.vertices[:50]])
    expected = trimesh.proximity.closest_point(trimesh.Trimesh(mesh.vertices, mesh.faces), points)[2]
    np.testing.assert_array_equal(mesh.nearest_faces(points), expected)


def test_the_graph_of_graphcast_small_has_the_published_size():
    graph = build_graph(Blueprint(*regular(1), 5, 0.6, None))
    assert (len(graph.mesh_node_features), len(graph.grid2mesh.senders)) == (10_242, 101_892)


def test_a_graph_is_built_once_and_again_if_its_file_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("WXLENS_CACHE", str(tmp_path))
    built, blueprint = [], Blueprint(*regular(30), 1, 0.6, None)
    monkeypatch.setattr(graph_files, "build_graph", lambda plan: built.append(plan) or build_graph(plan))
    in_a_new_process = graph_files.own_graph.__wrapped__
    first, second = in_a_new_process(blueprint), in_a_new_process(blueprint)
    assert len(built) == 1
    for part in ("senders", "receivers", "features"):
        np.testing.assert_array_equal(getattr(first.mesh2grid, part), getattr(second.mesh2grid, part))
    (file,) = cache_folder("graphcast").iterdir()
    file.write_bytes(file.read_bytes()[:2000])
    in_a_new_process(blueprint), in_a_new_process(blueprint)
    assert len(built) == 2
    monkeypatch.setenv("WXLENS_CACHE", str(file))
    assert len(in_a_new_process(blueprint).mesh_node_features) == 42


def test_a_supplied_graph_must_fit(references, tmp_path):
    small, path = references["small"], tmp_path / "graph.npz"
    arrays = dict(np.load(small.folder / "graph.npz"))
    with pytest.raises(InputError, match="Cannot read"):
        small.load(graph=path)
    with pytest.raises(InputError, match="no graph for this model's 19 x 36 grid"):
        small.load(graph=references["operational"].folder / "graph.npz")
    for name, array, message in [
        ("mesh_senders", arrays["mesh_senders"] + 1, "from 0 to 161"),
        ("grid_node_features", arrays["grid_node_features"][::-1], "another order"),
    ]:
        np.savez(path.with_stem(name), **arrays | {name: array})
        with pytest.raises(InputError, match=message):
            small.load(graph=path.with_stem(name))


def test_the_globe_gets_a_quarter_of_the_solar_constant():
    lat, lon = regular(3)
    # At the start of April the Earth is one astronomical unit from the sun, and in early January 0.9833.
    dates = np.array(["1940-04-03T03", "2020-04-03T17", "2050-01-03"], "datetime64[s]").astype(np.int64)
    fluxes = forcings(dates, lat, lon)[:, -1] / HOUR
    means = np.average(fluxes, 1, np.cos(np.radians(lat)).repeat(len(lon)))
    np.testing.assert_allclose(4 * means, [1361, 1361, 1361 / 0.9833**2], rtol=2e-3)
    assert not fluxes[2, -len(lon) :].any()
