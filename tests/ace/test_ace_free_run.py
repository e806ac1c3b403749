"""A free run of ACE, scored by its climate."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import wxlens
from wxlens.engine import series_free_run, series_logbook
from wxlens_ace.emulator import Emulator

START, DAYS = "2020-12-30", 4


class Killed(BaseException):
    pass


def test_the_published_layout_of_monthly_starts(folder, checkpoint, initial, tmp_path):
    first = xr.load_dataset(initial).drop_encoding().isel(time=0, drop=True)
    first.expand_dims(time=pd.date_range("2020-01-01", periods=12, freq="MS")).to_netcdf(tmp_path / "monthly.nc")
    first.expand_dims(time=[pd.Timestamp("2020-02-01")]).to_netcdf(tmp_path / "one.nc")
    forcing = xr.load_dataset(folder / "forcing_data" / "forcing_2020.nc").drop_encoding().isel(time=[0, 1])
    forcing.assign_coords(time=pd.date_range("2020-02-01", periods=2, freq="6h")).to_netcdf(tmp_path / "forcing.nc")
    options = {"checkpoint": checkpoint, "forcing": tmp_path / "forcing.nc", "variables": ["skt"]}
    runs = [wxlens.forecast("ace", tmp_path / name, "2020-02-01", "6h", **options) for name in ("monthly.nc", "one.nc")]
    xr.testing.assert_equal(*runs)


def test_a_stopped_ensemble_resumes_to_the_mean_of_its_steps(folder, checkpoint, initial, tmp_path, monkeypatch):
    stored = xr.load_dataset(folder / "forcing_data" / "forcing_2020.nc").drop_encoding()
    times = pd.date_range(START, periods=4 * DAYS, freq="6h")
    forcing = stored.isel(time=np.arange(len(times)) % 8).assign_coords(time=times)
    forcing.to_netcdf(tmp_path / "forcing.nc")
    truth = xr.full_like(forcing[["surface_temperature"]], 280.0)
    options = {"checkpoint": checkpoint, "forcing": tmp_path / "forcing.nc", "members": 2}
    steps = wxlens.forecast("ace", initial, START, f"{24 * DAYS - 6}h", variables=["skt"], **options).skt
    edges = np.radians([-90, *(steps.lat.values[1:] + steps.lat.values[:-1]) / 2, 90])
    weights = xr.DataArray(np.diff(np.sin(edges)), {"lat": steps.lat})
    expected = float((steps - 280).weighted(weights).mean())

    truth.to_netcdf(tmp_path / "truth.nc")
    model = {"model": "ace", "initial": initial, "free_run": [START, "2021-01-02"]} | options
    experiment = {"truth": tmp_path / "truth.nc", "forecasts": {"ACE2": model}, "variables": ["skt"]}
    experiment |= {"metrics": ["climate_bias"], "regions": ["global"], "reports": []}
    count, step = itertools.count(1), Emulator.step

    def step_but_once(*arguments):
        if next(count) == 28:
            raise Killed
        return step(*arguments)

    monkeypatch.setattr(Emulator, "step", step_but_once)
    monkeypatch.setattr(series_logbook, "_WORK_PER_SAVE", 0)
    monkeypatch.setattr(series_free_run, "_MOST_DAYS", 1)
    with pytest.raises(Killed):
        wxlens.run(experiment, output=tmp_path / "out")
    table = wxlens.run(experiment, output=tmp_path / "out").table
    assert table.value[table.part == "bias"].item() == pytest.approx(expected, abs=1e-3)
    # Starting again would take 34 steps or more.
    assert next(count) < 28 + 25
