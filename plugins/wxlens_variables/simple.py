"""Height from geopotential, and wind speed from its components."""

import numpy as np

from wxlens.data import GRAVITY, level_name, split_level
from wxlens.plugin import Recipe, Stock, Variable


class GeopotentialHeight(Variable):
    """`gh500` and the like: geopotential in metres."""

    name = "geopotential_height"

    def recipe(self, variable: str, stock: Stock) -> Recipe | None:
        quantity, level = split_level(variable)
        if quantity != "gh":
            return None
        geopotential = "z" if level is None else level_name("z", level)
        return Recipe((geopotential,), "m", lambda z: z / GRAVITY)


class WindSpeed(Variable):
    """`ws10`, `ws100`, and `ws850` and the like: wind speed from `u` and `v`."""

    name = "wind_speed"

    def recipe(self, variable: str, stock: Stock) -> Recipe | None:
        if variable not in ("ws10", "ws100") and split_level(variable)[0] != "ws":
            return None
        where = variable.removeprefix("ws")
        return Recipe((f"u{where}", f"v{where}"), "m/s", lambda u, v: np.sqrt(u * u + v * v))
