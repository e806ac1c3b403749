"""examples/mlgefs-gefs.yaml, on a simulated replica of its archives."""

import re
import zlib
from pathlib import Path

import numpy as np
import pytest
import yaml

import wxlens
from archives.layouts import GFS, MLGEFS, gefs, maker, ncep_file
from archives.replica import mirrored
from synthetic import pick

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "mlgefs-gefs.yaml"
MEMBERS = ("c00", "p01", "p02")
LEVELS = {("gh", 500): (5600, 30), ("t", 1000): (288, 2), ("t", 850): (280, 2), ("t", 700): (272, 2)}
HUMIDITY = {"q": (0.004, 0.0005), "r": (60, 5)}


def files(step, humidity, warmth=0):
    lat, lon = np.arange(42, 37.9, -step), np.arange(260, 264.1, step)
    fields = {("2t", None): (285 + warmth, 2), ("prmsl", None): (101_000, 300)} | LEVELS
    fields |= {(humidity, level): HUMIDITY[humidity] for level in (1000, 850, 700)}
    fields |= {("sp", None): (97_000, 300)} if humidity == "r" else {}

    def make(key, start, lead, member):
        random = np.random.default_rng(zlib.crc32(key.encode()))
        values = [(*name, random.normal(*size, (len(lat), len(lon)))) for name, size in fields.items()]
        return ncep_file(key, start, lead, values, lat=lat, lon=lon)

    return make


def test_one_file_gives_every_figure(monkeypatch, tmp_path):
    """With three of the members and two of the leads."""
    experiment = yaml.safe_load(EXAMPLE.read_text("utf-8")) | {"leads": ["6h", "7d"]}
    experiment["forecasts"] = {name: {"source": entry, "members": 3} for name, entry in experiment["forecasts"].items()}
    with mirrored(monkeypatch, tmp_path) as mirror:
        mirror.makers += [maker(GFS, files(0.25, "r")), maker(MLGEFS, files(0.25, "q", warmth=3))]
        mirror.makers += [maker(gefs("pgrb2ap5", r"pgrb2a\.0p50"), files(0.5, "r", warmth=-2))]
        results = wxlens.run(experiment)
    assert pick(results, "bias", variable="t2m") == pytest.approx([3] * 4 + [-2] * 4, abs=0.5)
    assert len(results.tree.children) == len(experiment["metrics"])
    for label, node in results.tree.children.items():
        assert list(node.forecast) == ["MLGEFS", "GEFS"], label
        if "value" not in node:
            assert all(np.isfinite(field).all() for field in node.data_vars.values()), label
    table = results.table
    assert np.isfinite(table.value).all()
    assert (table.groupby("metric").group.nunique() == 2).all()
    assert set(pick(table, "performance_rank", "part")) == set(MEMBERS)
    assert set(pick(table, "prvs", "part")) == {"50", "100", "200", "300", "400"}

    rows = re.findall(r"^\| (\d+) \|.*?\| `(\w+)`", (ROOT / "docs" / "ensemble-study.md").read_text(), re.M)
    assert [int(figure) for figure, _ in rows] == list(range(1, 21))
    assert {metric for _, metric in rows} == {node.attrs["metric"] for node in results.tree.children.values()}
