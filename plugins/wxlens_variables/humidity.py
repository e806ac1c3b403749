"""Conversions among specific humidity, relative humidity and dew point, through the vapour pressure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wxlens.data import level_name, split_level
from wxlens.plugin import Recipe, Stock, Variable

_EPSILON = 0.621957
"""The molar mass of water over that of dry air."""
_NEAR_SURFACE = {"q": "q2", "r": "r2", "td": "d2m", "t": "t2m"}
_UNITS = {"q": "kg/kg", "r": "%", "td": "K"}


def saturation_pressure(temperature: Any) -> Any:
    """Pa over liquid water, from K (Bolton 1980, equation 10)."""
    return 611.2 * np.exp(17.67 * (temperature - 273.15) / (temperature - 29.65))


def mixed_saturation_pressure(temperature: Any) -> Any:
    """Over water above 0 °C, over ice below -23 °C, and blended between, as in the IFS and so in ERA5's `r`."""
    ice = 611.21 * np.exp(22.587 * (temperature - 273.16) / (temperature + 0.7))
    liquid_share = np.clip((temperature - 250.16) / 23, 0, 1) ** 2
    return ice + liquid_share * (saturation_pressure(temperature) - ice)


def _dew_point(vapour: Any, saturation: Any, pressure: Any) -> Any:
    # Models overshoot to zero and below, where there is no dew point.
    logarithm = np.log(np.maximum(vapour, 1e-6) / 611.2)
    return 273.15 + 243.5 * logarithm / (17.67 - logarithm)


Formula = Callable[[Any, Any, Any], Any]
_TO_VAPOUR: dict[str, Formula] = {
    "q": lambda q, saturation, pressure: q * pressure / (_EPSILON + (1 - _EPSILON) * q),
    "td": lambda td, saturation, pressure: saturation_pressure(td),
    "r": lambda r, saturation, pressure: r / 100 * saturation,
}
_FROM_VAPOUR: dict[str, Formula] = {
    "q": lambda vapour, saturation, pressure: _EPSILON * vapour / (pressure - (1 - _EPSILON) * vapour),
    "td": _dew_point,
    "r": lambda vapour, saturation, pressure: 100 * vapour / saturation,
}


class Humidity(Variable):
    """`q`, `r` and `td` on levels, and `q2`, `r2` and `d2m`, each from either of the others.

    Dew points, `r2` and an observed `r` are over liquid water, and so is `r` that is derived to meet observations.
    Otherwise `r` on levels is over ice in the cold, as models have it.
    """

    name = "humidity"

    def recipe(self, variable: str, stock: Stock) -> Recipe | None:
        near_surface = {name: quantity for quantity, name in _NEAR_SURFACE.items()}
        wanted, level = (near_surface[variable], None) if variable in near_surface else split_level(variable)
        if wanted not in _UNITS or (level is None and variable not in near_surface):
            return None

        def here(quantity: str) -> str:
            return _NEAR_SURFACE[quantity] if level is None else level_name(quantity, level)

        for given in _TO_VAPOUR:
            extras = [here("t")] * ("r" in (given, wanted)) + ["sp"] * ("q" in (given, wanted) and level is None)
            if given != wanted and stock.stores(here(given)) and all(map(stock.has, extras)):
                break
        else:
            return None

        over_water = level is None or (stock.observed if given == "r" else stock.against_observations)
        saturation = saturation_pressure if over_water else mixed_saturation_pressure

        def convert(humidity: Any, *others: Any) -> Any:
            named = dict(zip(extras, others, strict=True))
            with np.errstate(all="ignore"):
                saturated = saturation(named[here("t")]) if here("t") in named else None
                state = saturated, named.get("sp") if level is None else 100 * level
                return _FROM_VAPOUR[wanted](_TO_VAPOUR[given](humidity, *state), *state)

        return Recipe((here(given), *extras), _UNITS[wanted], convert)
