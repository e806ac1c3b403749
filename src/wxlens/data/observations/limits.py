"""What an instrument can report. The limits are tighter than a forecast's, which may be merely bad."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data.grids.base import Floats
from wxlens.data.observations.groups import Groups
from wxlens.data.plausibility import bounds
from wxlens.data.quantities import QUANTITIES, Quantity

OBSERVED = {
    **{name: quantity for name, quantity in QUANTITIES.items() if name not in ("lsm", "orog")},
    "bt": Quantity("bt", "brightness temperature", "K"),
    "radiance": Quantity("radiance", "spectral radiance", "W/(m² sr m⁻¹)"),
}

_LIMITS = {
    name: limits
    for names, limits in {
        "t2m": (178, 335),
        "d2m": (170, 315),
        "sst": (265, 315),
        "td": (120, 315),
        "bt": (40, 400),
        "r r2": (0, 120),
        "ws10 ws100": (0, 95),
        "u10 v10 u100 v100": (-95, 95),
        "ws": (0, 200),
        "u v": (-200, 200),
    }.items()
    for name in names.split()
}


def possible(variable: str, values: Floats, pressure: Floats | float, interval: Any) -> NDArray[np.bool_]:
    """Which values, in the canonical unit, could have been measured."""
    quantity = OBSERVED[variable]
    low: Floats | float
    high: Floats | float
    if variable == "z":
        low, high = _by_value(pressure, lambda level: bounds(quantity, level))
    elif variable == "tp":
        low, high = 0, _by_value(interval, lambda seconds: bounds(quantity, interval=seconds))[1]
    else:
        low, high = _LIMITS.get(variable) or (bounds(quantity).low, bounds(quantity).high)
    return np.isfinite(values) & (low <= values) & (values <= high)


def is_trace(rain: Floats) -> NDArray[np.bool_]:
    """The WMO marks a trace of rain as -0.1 mm."""
    return np.abs(rain + 0.1) < 1e-6


def _by_value(keys: Any, limits_of: Callable[[Any], Any]) -> tuple[Floats, Floats]:
    keys = np.atleast_1d(keys)
    groups = Groups.of(keys)
    limits, index = [limits_of(key) for key in keys[groups.firsts].tolist()], groups.labels
    return np.array([each.low for each in limits])[index], np.array([each.high for each in limits])[index]
