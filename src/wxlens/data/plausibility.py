"""Whether values can be in the unit that their label claims, and which unit unlabelled values are in.

The bounds are far wider than any weather. They only have to tell one unit from another.
"""

import math
from dataclasses import dataclass

from wxlens.data.errors import InputError
from wxlens.data.quantities import Quantity
from wxlens.data.times import DAY, HOUR
from wxlens.data.units import GRAVITY, conversion

_FILL_VALUES = (-99.9, -999, -999.9, -9999, 9999, -99999, -32767, -32768, -9.99e8, 1e20, 9.999e20, 9.96921e36)


@dataclass(frozen=True)
class Bounds:
    """Every value of a real field lies from `low` to `high`, and its largest reaches `least_peak`."""

    low: float = -math.inf
    high: float = math.inf
    least_peak: float = -math.inf

    def hold(self, smallest: float, largest: float) -> bool:
        return self.low <= smallest and self.least_peak <= largest <= self.high


def bounds(quantity: Quantity, level: float | None = None, interval: int | None = None) -> Bounds:
    """In the quantity's canonical unit. `level` is in hPa, and `interval` in seconds."""
    moist = level is None or level >= 500
    match quantity.name:
        case "t2m" | "d2m" | "skt" | "sst" | "t" | "td":
            return Bounds(150, 360)
        case "msl":
            return Bounds(80_000, 115_000)
        case "sp":
            return Bounds(25_000, 115_000)
        case "r" | "r2":
            return Bounds(-30, 200, 1.6 if moist else -math.inf)
        case "q" | "q2":
            return Bounds(-0.005, 0.06, 4e-5 if moist and quantity.name == "q" else 1e-7)
        case "lsm":
            return Bounds(-0.01, 1.01)
        case "orog":
            return Bounds(-600, 9000)
        case "tp":
            # World records grow as the root of their duration, from about 400 mm in an hour.
            return Bounds(-20, 400 * math.sqrt(max(interval or DAY, HOUR) / HOUR))
        case "z" if level is not None:
            height = 7400 * math.log(1013.25 / level)
            return Bounds(GRAVITY * (0.7 * height - 1100), GRAVITY * (1.25 * height + 700))
    return Bounds()


def fitting_units(quantity: Quantity, limits: Bounds, smallest: float, largest: float) -> list[str]:
    """The usual units of `quantity` in which these extremes could be real."""
    return [
        units
        for units in (quantity.units, *quantity.rival_units)
        if limits.hold(*(conversion(units, quantity.units)(x) for x in (smallest, largest)))
    ]


def refuse_fill_value(limits: Bounds, smallest: float, largest: float, where: str) -> None:
    """Stop at an impossible extreme that is a customary mark for missing data."""
    for extreme in (smallest, largest):
        marks_missing = any(math.isclose(extreme, fill, rel_tol=1e-6) for fill in _FILL_VALUES)
        if marks_missing and (abs(extreme) > 1e8 or not limits.low <= extreme <= limits.high):
            raise InputError(
                f"{where} holds {extreme:g}, which looks like a mark for missing data that the file does not "
                f"declare. If it is one, give the source `missing: {extreme:g}`."
            )
