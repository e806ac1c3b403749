"""ACE's variables under wxlens' names and units. Those that wxlens does not know keep their names."""

import re
from dataclasses import dataclass

from wxlens.data import GRAVITY, HOUR, QUANTITIES, level_name

_KNOWN = {
    "PRESsfc": "sp",
    "surface_temperature": "skt",
    "TMP2m": "t2m",
    "Q2m": "q2",
    "UGRD10m": "u10",
    "VGRD10m": "v10",
}
_OTHER_UNITS = {
    r"air_temperature_\d+": "K",
    r"specific_total_water_\d+": "kg/kg",
    r"(east|north)ward_wind_\d+": "m/s",
    r"[LS]HTFLsfc|[UD][LS]WRF(sfc|toa)": "W/m²",
    r"tendency_of_total_water_path_due_to_advection": "kg/m²/s",
}


@dataclass(frozen=True)
class Translation:
    name: str
    units: str
    scale: float = 1
    """From ACE's value to wxlens'."""


def translate(name: str, time_step: int) -> Translation:
    if name in _KNOWN:
        return Translation(_KNOWN[name], QUANTITIES[_KNOWN[name]].units)
    if name == "PRATEsfc":
        # The step's mean rate in kg/m²/s, where a kilogram on a square metre is a millimetre.
        return Translation(f"tp{time_step // HOUR}h", QUANTITIES["tp"].units, time_step)
    if match := re.fullmatch(r"(h|TMP)(\d+)", name):
        quantity, scale = ("z", GRAVITY) if match[1] == "h" else ("t", 1)
        return Translation(level_name(quantity, int(match[2])), QUANTITIES[quantity].units, scale)
    return Translation(
        name, next((units for pattern, units in _OTHER_UNITS.items() if re.fullmatch(pattern, name)), "")
    )
