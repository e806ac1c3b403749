"""The latent grid, and what a report's place and time become."""

import numpy as np
import pandas as pd
import pytest

from wxlens.data import InputError
from wxlens_graphdop.architecture import Box
from wxlens_graphdop.mesh import Mesh, box_around, inside, octahedral
from wxlens_graphdop.reports import Reports


def test_o96_is_ecmwfs_grid():
    lat, lon = octahedral(96)
    rows, counts = (part[::-1] for part in np.unique(lat, return_counts=True))
    assert (len(lat), len(rows)) == (40_320, 192)
    assert counts[[0, 1, 95, 96, 191]].tolist() == [20, 24, 400, 400, 20]
    assert rows[[0, 1, 95, 191]] == pytest.approx([89.28422753, 88.35700352, 0.46753089, -89.28422753], abs=1e-8)
    assert (np.diff(lat) <= 0).all()
    assert lon[:21].tolist() == [*range(0, 360, 18), 0]


def test_a_region_across_greenwich_keeps_its_rows_in_order():
    mesh = Mesh(32, Box(lat=(35, 60), lon=(-20, 30)))
    lon = (mesh.lon + 180) % 360 - 180
    assert (np.diff(lon)[np.diff(mesh.lat) == 0] > 0).all()
    assert [lon.min(), lon.max(), mesh.lat.min(), mesh.lat.max()] == pytest.approx([-20, 30, 35, 60], abs=1.5)
    with pytest.raises(InputError, match="Raise `resolution`"):
        Mesh(8, Box(lat=(50, 51), lon=(0, 1)))


@pytest.mark.parametrize("seed", range(10))
def test_the_default_region_holds_its_observations_and_little_else(seed):
    random = np.random.default_rng(seed)
    lat, lon = random.uniform(-90, 60) + random.uniform(0, 30, 50), (seed * 40 + random.uniform(-30, 30, 50)) % 360
    box = box_around(lat, lon)
    assert inside(box, lat, lon).all()
    assert not inside(box, lat, (lon + 70) % 360).any()
    assert box_around(random.uniform(-60, 70, 200), random.uniform(0, 360, 200)) == Box()


def test_links_go_to_the_nearest_nodes_by_haversine():
    random, mesh = np.random.default_rng(0), Mesh(8, Box())
    lat, lon = np.r_[90, -90, random.uniform(-90, 90, 50)], random.uniform(0, 360, 52)
    north, east = np.radians(lat[:, None] - mesh.lat), np.radians(lon[:, None] - mesh.lon)
    cosines = np.cos(np.radians(lat[:, None])) * np.cos(np.radians(mesh.lat))
    degrees = np.degrees(2 * np.arcsin(np.sqrt(np.sin(north / 2) ** 2 + cosines * np.sin(east / 2) ** 2)))
    nodes, edges = mesh.links(lat, lon)
    assert np.take_along_axis(degrees, nodes, 1) == pytest.approx(np.sort(degrees)[:, :3])
    assert edges[..., 2] * mesh.spacing == pytest.approx(np.sort(degrees)[:, :3])
    _, due_north = mesh.links(mesh.lat[[200]] + 1, mesh.lon[[200]])
    assert due_north[0, 0] * mesh.spacing == pytest.approx([0, 1, 1], abs=1e-3)


def test_the_sun_stands_over_the_tropic_at_the_solstice():
    rows = pd.DataFrame({"lat": [-66.56, 23.44], "lon": 90.0, "height": np.nan, "zenith": np.nan})
    reports, _ = Reports.of(rows.assign(time=np.datetime64("2024-06-21T06:00", "s")), Mesh(4, Box()))
    sun = reports.graph(slice(None), np.ones(2), 0, seasons=True).features[:, -3] / 2
    assert sun.tolist() == pytest.approx([0, 1], abs=0.005)
