"""examples/climate-*.yaml, on small simulated files that are laid out as in the archives."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import wxlens
from climate.records import dates, noted
from synthetic import pick

ROOT = Path(__file__).parents[2]
LAT, LON = np.arange(34, 31.9, -1), np.arange(266.0, 269)


def weather(times, lat=LAT, lon=LON):
    """A daily cycle and a trend of 0.05 K a year, with a little noise that depends on the time alone."""
    noise = 0.2 * np.sin(times.as_unit("s").asi8 // 86400 % 1009 * 7.0)
    series = 280 + 0.05 * (times.year + (times.month > 6) - 2000) + 4 * np.cos(np.radians(15 * times.hour)) + noise
    return (series.values[:, None, None] + np.zeros((len(lat), len(lon)))).astype("f4")


def write_era5(data, name, times, lat=LAT, lon=LON):
    (data / "era5").mkdir(parents=True)
    for number, part in enumerate(np.array_split(np.arange(len(times)), 2)):
        field = (("valid_time", "latitude", "longitude"), weather(times[part], lat, lon), {"units": "K"})
        coords = {"valid_time": times[part], "latitude": lat, "longitude": lon, "number": 0}
        xr.Dataset({name: field}, coords).to_netcdf(data / "era5" / f"{name}_{number}.nc")


def test_the_aiwp_archive(tmp_path):
    write_era5(tmp_path / "data", "t2m", dates("1979-01-01", "2025-02-28 18:00", "6h", (11, 12, 1, 2)))
    starts = pd.DatetimeIndex([f"{year}-01-{day}" for year in (2021, 2023, 2025) for day in (10, 11, 12, 13)])
    for model, bias in (("FOUR_v200_GFS", -1), ("PANG_v100_GFS", -0.5)):
        for start in [*starts[model.startswith("PANG") :], pd.Timestamp("2025-01-10 12:00")]:
            times = pd.date_range(start, periods=41, freq="6h")
            path = (
                tmp_path / f"data/noaa-oar-mlwp-data/{model}/{start:%Y/%m%d}/{model}_{start:%Y%m%d%H}_f000_f240_06.nc"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            field = (
                ("time", "latitude", "longitude"),
                weather(times) + bias * (times > start)[:, None, None],
                {"units": "K"},
            )
            xr.Dataset({"t2": field}, {"time": times, "latitude": LAT, "longitude": LON}).to_netcdf(path)
    example = ROOT / "examples" / "climate-aiwp.yaml"
    results = wxlens.run(shutil.copy(example, tmp_path))
    assert len(results.tree.children) == len(yaml.safe_load(example.read_text())["metrics"])
    assert noted(results, "as another forecast lacks them")
    for forecast, bias in (("FourCastNet", -1), ("Pangu", -0.5), ("persistence", 0)):
        found = {"forecast": forecast, "lead_hours": 216}
        assert pick(results, "climate_bias", part="bias", **found) == pytest.approx([bias] * 3, abs=0.1)
        for part in ("regional", "regional_without_analysis"):
            assert pick(results, "climate_lag", part=part, **found) == pytest.approx([-bias / 0.05] * 3, abs=2)
    assert pick(results, "training_exposure", part="hot").max() == 0


def test_ace2_for_three_days(real_data, tmp_path):
    """With a small ACE2 of random weights. Three days of spring and winter stand in for the 71 years."""
    given, folder = real_data.parent / "models" / "ace2", tmp_path / "data" / "ACE2-ERA5"
    for name in ("forcing_data", "initial_conditions"):
        (folder / name).mkdir(parents=True)
    shutil.copy(given / "ace2_tiny_ckpt.tar", folder / "ace2_era5_ckpt.tar")
    times = dates("2010-02-27", "2010-03-01 18:00", "6h")
    for source, target, own in (
        ("forcing_data/forcing_2020.nc", "forcing_data/forcing_2010.nc", times),
        ("initial_conditions/ic_2020.nc", "initial_conditions/ic_1940.nc", times[:1]),
    ):
        stored = xr.load_dataset(given / source).drop_encoding()
        stored.isel(time=np.arange(len(own)) % 4).assign_coords(time=own).to_netcdf(folder / target)
    write_era5(tmp_path / "data", "skt", dates("1940-01-01", "2022-12-31 18:00", "6h"), [45.0, 25], [260.0, 285])
    text = (ROOT / "examples" / "climate-ace2.yaml").read_text()
    text = text.replace("[1940-01-01, 2010-12-31]", "[2010-02-27, 2010-03-01]").replace("season: JJA", "season: MAM")
    (tmp_path / "ace2.yaml").write_text(text)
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
    rows = re.findall(r"^\| (\d)\w?[^|]*\|.*?\| `(\w+)`", (ROOT / "docs" / "climate-study.md").read_text(), re.M)
    assert {int(figure) for figure, _ in rows} == {1, 2, 3, 4, 5}
    examples = "".join(path.read_text() for path in (ROOT / "examples").glob("climate-*.yaml"))
    assert all(f"- {metric}" in examples for _, metric in rows)
