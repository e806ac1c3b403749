"""Gradients through `wxlens.run`, against those that the publishers' own code gave for small checkpoints."""

import numpy as np
import pytest
import xarray as xr

import wxlens

GRAPHCAST_NAMES = {
    "2m_temperature": "t2m",
    "mean_sea_level_pressure": "msl",
    "10m_u_component_of_wind": "u10",
    "10m_v_component_of_wind": "v10",
    "total_precipitation_6hr": "tp6h",
    "temperature": "t",
    "geopotential": "z",
    "u_component_of_wind": "u",
    "v_component_of_wind": "v",
    "vertical_velocity": "w",
    "specific_humidity": "q",
    "geopotential_at_surface": "orog",
    "land_sea_mask": "lsm",
}
PER_PUBLISHED_UNIT = {"tp6h": 1000, "orog": 1 / 9.80665}


def sensitivities(model, checkpoint, initial, lead, regions, **options):
    metrics = [
        {"sensitivity": {"label": own["name"], "variable": "t2m", "lead": lead, "region": own}} for own in regions
    ]
    forecasts = {model: {"model": model, "checkpoint": checkpoint, "initial": initial, **options}}
    return wxlens.run({"forecasts": forecasts, "metrics": metrics})


def test_graphcast(real_data):
    folder = real_data.parent / "models/graphcast/small"
    # The published mean is not weighted by area, so it is the mean of its rows' means.
    rows = [{"name": f"row{lat}", "lat": [lat, lat], "lon": [0, 40]} for lat in (30, 40, 50, 60)]
    results = sensitivities("graphcast", folder / "params.npz", folder / "inputs.nc", "12h", rows)
    published = xr.load_dataset(folder / "gradient.nc", decode_timedelta=True).squeeze("batch")
    assert results.table.query("part == 'forecast'").value.mean() == pytest.approx(published.scalar_value, abs=1e-3)
    for name, expected in published.items():
        own = GRAPHCAST_NAMES.get(name, name)
        found = sum(results.tree[row["name"]][own].squeeze(drop=True) for row in rows) / len(rows)
        found = found.rename({"input_hours": "time"} if "time" in expected.dims else {})
        found = found.sum(set(found.dims) - set(expected.dims)).transpose(*expected.dims)
        scale = PER_PUBLISHED_UNIT.get(own, 1)
        np.testing.assert_allclose(found * scale, expected, atol=2e-4 * float(abs(expected).max()), err_msg=name)


def test_sfno(real_data):
    folder = real_data.parent / "models/sfno"
    box = {"name": "box", "lat": [30, 60], "lon": [0, 60]}
    results = sensitivities("sfno", folder / "weights.tar", folder / "input.nc", "18h", [box], scale_factor=3)
    published = xr.load_dataset(folder / "gradient.nc").sortby("latitude")
    assert results.table.query("part == 'forecast'").value.item() == pytest.approx(published.scalar_value, abs=1e-3)
    for name, expected in published.items():
        found = results.tree["box"][name].squeeze().values
        assert np.linalg.norm(found - expected.values) < 1e-4 * np.linalg.norm(expected), name
