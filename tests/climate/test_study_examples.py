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


def test_the_docs_name_a_metric_for_every_figure():
    rows = re.findall(r"^\| (\d)\w?[^|]*\|.*?\| `(\w+)`", (ROOT / "docs" / "climate-study.md").read_text(), re.M)
    assert {int(figure) for figure, _ in rows} == {1, 2, 3, 4, 5}
    examples = "".join(path.read_text() for path in (ROOT / "examples").glob("climate-*.yaml"))
    assert all(f"- {metric}" in examples for _, metric in rows)
