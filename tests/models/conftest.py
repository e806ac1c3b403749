import numpy as np
import pytest
import xarray as xr

from synthetic import HOUR, START
from toy_models import LAT, LON


@pytest.fixture
def analyses():
    """Simulated t2m and rain, 6-hourly from 18 UTC before `START`, over ground that is 1 km high."""
    random, space = np.random.default_rng(0), {"lat": list(LAT), "lon": list(LON)}
    dims, shape = ("time", "lat", "lon"), (24, len(LAT), len(LON))
    return xr.Dataset(
        {
            "t2m": (dims, random.normal(280, 3, shape).astype("f4"), {"units": "K"}),
            "tp": (dims, random.gamma(1, 2, shape).astype("f4"), {"units": "mm", "accumulation": "6h"}),
            "orog": (dims[1:], np.full(shape[1:], 1000.0), {"units": "m"}),
        },
        {"time": START + 6 * HOUR * np.arange(-1, 23)} | space,
    )
