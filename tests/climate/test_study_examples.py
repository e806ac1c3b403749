"""examples/climate-*.yaml, on simulated replicas of their archives."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import wxlens
from archives.layouts import ARCO, aiwp_file, aiwp_key, arco_objects
from archives.replica import mirrored
from climate.records import dates, noted
from synthetic import pick

ROOT = Path(__file__).parents[2]
LAT, LON = np.arange(34, 31.9, -1), np.arange(266.0, 269)


def weather(times, lat=LAT, lon=LON):
    """A daily cycle and a trend of 0.05 K a year, with a little noise that depends on the time alone."""
    noise = 0.2 * np.sin(times.as_unit("s").asi8 // 86400 % 1009 * 7.0)
    series = 280 + 0.05 * (times.year + (times.month > 6) - 2000) + 4 * np.cos(np.radians(15 * times.hour)) + noise
    return (series.values[:, None, None] + np.zeros((len(lat), len(lon)))).astype("f4")


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    with mirrored(monkeypatch, tmp_path / "cache") as server:
        yield server


def serve_era5(mirror, name, times, lat=LAT, lon=LON):
    """In longer chunks than ARCO's, to save requests."""
    mirror.put(ARCO, arco_objects(times, {name: ("K", weather(times, lat, lon))}, lat, lon, hours_per_chunk=10_000))


def test_the_aiwp_archive(mirror, tmp_path):
    serve_era5(mirror, "2m_temperature", dates("1979-01-01", "2025-02-28 23:00", "h", (11, 12, 1, 2)))
    starts = pd.DatetimeIndex([f"{year}-01-{day}" for year in (2021, 2023, 2025) for day in (10, 11, 12, 13)])
    for model, bias in (("FOUR_v200_GFS", -1), ("PANG_v100_GFS", -0.5)):
        for start in [*starts[model.startswith("PANG") :], pd.Timestamp("2025-01-10 12:00")]:
            times = pd.date_range(start, periods=41, freq="6h")
            field = {"t2": ("K", weather(times) + bias * (times > start)[:, None, None])}
            mirror.objects[aiwp_key(model, start)] = aiwp_file(tmp_path / "one.nc", start, field, LAT, LON)
    text = (ROOT / "examples" / "climate-aiwp.yaml").read_text("utf-8")
    # A winter of three days has no thinner tails.
    example = yaml.safe_load(text.replace("per_season: true", "per_season: true, percentile: 50"))
    results = wxlens.run(example | {"inits": [*starts, "2025-01-10T12", "2025-01-20"]})
    assert len(results.tree.children) == len(example["metrics"])
    assert set(pick(results, "climate_bias", "cases")) == {11}
    assert not noted(results, "00, 01, 02")
    assert not any(record.failures for record in results.run.forecasts.values())
    assert noted(results, "as another forecast lacks them")
    for forecast, bias in (("FourCastNet", -1), ("Pangu", -0.5), ("persistence", 0)):
        found = {"forecast": forecast, "lead_hours": 216}
        assert pick(results, "climate_bias", part="bias", **found) == pytest.approx([bias] * 3, abs=0.1)
        for part in ("regional", "regional_without_analysis"):
            assert pick(results, "climate_lag", part=part, **found) == pytest.approx([-bias / 0.05] * 3, abs=2)
    assert pick(results, "training_exposure", part="hot").max() == 0


def test_ace2_for_three_days(mirror, real_data, tmp_path):
    """With a small ACE2 of random weights. Three days of spring and winter stand in for the 71 years."""
    given, repository = real_data.parent / "models" / "ace2", "huggingface.co/allenai/ACE2-ERA5/resolve/main"
    mirror.objects[f"{repository}/ace2_era5_ckpt.tar"] = (given / "ace2_tiny_ckpt.tar").read_bytes()
    times = dates("2010-02-27", "2010-03-01 18:00", "6h")
    for source, target, own in (
        ("forcing_data/forcing_2020.nc", "forcing_data/forcing_2010.nc", times),
        ("initial_conditions/ic_2020.nc", "initial_conditions/ic_1940.nc", times[:1]),
    ):
        stored = xr.load_dataset(given / source).drop_encoding()
        stored.isel(time=np.arange(len(own)) % 4).assign_coords(time=own).to_netcdf(tmp_path / "one.nc")
        mirror.objects[f"{repository}/{target}"] = (tmp_path / "one.nc").read_bytes()
    serve_era5(mirror, "skin_temperature", dates("1940-01-01", "2022-12-31 18:00", "6h"), [45.0, 25], [260.0, 285])
    text = (ROOT / "examples" / "climate-ace2.yaml").read_text()
    text = text.replace("[1940-01-01, 2010-12-31]", "[2010-02-27, 2010-03-01]").replace("season: JJA", "season: MAM")
    # Two days have no thinner tails.
    (tmp_path / "ace2.yaml").write_text(re.sub(r"(tail_bias|training_exposure): \{", r"\g<0>percentile: 50, ", text))
    results = wxlens.run(tmp_path / "ace2.yaml")
    assert list(results.tree.children) == [
        "climate_bias",
        "climate_lag",
        "tail_bias",
        "warming",
        "summer_bias",
        "training_exposure",
    ]
    assert results.run.forecasts["ACE2"].members == {"skt": 5}
    assert set(pick(results, "climate_bias", "cases")) == {2}
    assert np.isfinite(pick(results, "climate_bias", part="bias")).all()
    assert pick(results, "warming", part="JJA") == pytest.approx([0.05 * (2001 - 1959.5)] * 2, abs=0.02)
    assert pick(results, "climate_lag", part="trend") == pytest.approx([0.5] * 2, abs=0.02)


def test_the_docs_name_a_metric_for_every_figure():
    rows = re.findall(r"^\| (\d[^|]*)\|.*?\| `(\w+)`", (ROOT / "docs" / "climate-study.md").read_text(), re.M)
    assert {int(figure) for figures, _ in rows for figure in re.findall(r"\d", figures)} == {1, 2, 3, 4, 5}
    examples = "".join(path.read_text() for path in (ROOT / "examples").glob("climate-*.yaml"))
    assert all(f"- {metric}" in examples for _, metric in rows)
