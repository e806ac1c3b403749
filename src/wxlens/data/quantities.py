"""The physical quantities that wxlens knows, and the names that data sets give them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from wxlens.data.times import HOUR, parse_duration


@dataclass(frozen=True)
class Quantity:
    name: str
    description: str
    units: str
    rival_units: tuple[str, ...] = ()
    """Other units that files commonly hold it in."""
    on_levels: bool = False


_HEAT = ("degC",)
_PRESSURE = ("hPa", "kPa")
_SPEED = ("knot", "km/h")

QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("t2m", "2 m temperature", "K", _HEAT),
        Quantity("d2m", "2 m dew point", "K", _HEAT),
        Quantity("skt", "skin temperature", "K", _HEAT),
        Quantity("sst", "sea surface temperature", "K", _HEAT),
        Quantity("msl", "sea-level pressure", "Pa", _PRESSURE),
        Quantity("sp", "surface pressure", "Pa", _PRESSURE),
        Quantity("u10", "10 m eastward wind", "m/s", _SPEED),
        Quantity("v10", "10 m northward wind", "m/s", _SPEED),
        Quantity("ws10", "10 m wind speed", "m/s", _SPEED),
        Quantity("u100", "100 m eastward wind", "m/s", _SPEED),
        Quantity("v100", "100 m northward wind", "m/s", _SPEED),
        Quantity("ws100", "100 m wind speed", "m/s", _SPEED),
        Quantity("r2", "2 m relative humidity", "%", ("1",)),
        Quantity("q2", "2 m specific humidity", "kg/kg", ("g/kg",)),
        Quantity("tp", "precipitation", "mm", ("m",)),
        Quantity("tcwv", "total column water vapour", "kg/m²"),
        Quantity("orog", "height of the ground", "m", ("m²/s²",)),
        Quantity("lsm", "land fraction", "1", ("%",)),
        Quantity("z", "geopotential", "m²/s²", ("m", "dam"), on_levels=True),
        Quantity("t", "temperature", "K", _HEAT, on_levels=True),
        Quantity("td", "dew point", "K", _HEAT, on_levels=True),
        Quantity("q", "specific humidity", "kg/kg", ("g/kg",), on_levels=True),
        Quantity("r", "relative humidity", "%", ("1",), on_levels=True),
        Quantity("u", "eastward wind", "m/s", _SPEED, on_levels=True),
        Quantity("v", "northward wind", "m/s", _SPEED, on_levels=True),
        Quantity("ws", "wind speed", "m/s", _SPEED, on_levels=True),
        Quantity("w", "vertical velocity", "Pa/s", on_levels=True),
    )
}

# Lower-case names from ECMWF, CF, CMIP, NCEP, AIWP and ACE2. A name marked * belongs to a convention
# (WeatherBench 2, GraphCast, earth2studio) that leaves units out and always means ERA5's.
_ALIASES = {
    "t2m": "2t t2 tas tmp2m tmp_2m tmp_2maboveground t_2m air2m temperature_2m 2m_temperature*",
    "d2m": "2d d2 tdps dpt2m dpt_2maboveground td_2m dew_point_temperature_2m 2m_dewpoint_temperature*",
    "skt": "ts tmpsfc tmp_surface surface_temperature skin_temperature*",
    "sst": "tos sea_surface_temperature*",
    "msl": "psl slp mslp prmsl pmsl prmsl_meansealevel air_pressure_at_mean_sea_level "
    "air_pressure_at_sea_level sea_level_pressure mean_sea_level_pressure*",
    "sp": "ps pressfc psfc pres_surface surface_air_pressure surface_pressure*",
    "u10": "10u uas ugrd10m ugrd_10maboveground u_10m wind_u_10m u10m* 10m_u_component_of_wind*",
    "v10": "10v vas vgrd10m vgrd_10maboveground v_10m wind_v_10m v10m* 10m_v_component_of_wind*",
    "ws10": "10si si10 sfcwind wind_speed_10m ws10m* 10m_wind_speed*",
    "u100": "100u u100m* 100m_u_component_of_wind*",
    "v100": "100v v100m* 100m_v_component_of_wind*",
    "ws100": "100si si100 wind_speed_100m ws100m* 100m_wind_speed*",
    "r2": "2r r2m rh2m hurs rh_2maboveground relative_humidity_2m 2m_relative_humidity",
    "q2": "2sh sh2 q2m huss spfh2m spfh_2maboveground 2m_specific_humidity",
    "tp": "pr apcp apcp_surface prate pratesfc precip precipitation rain rainfall rr tprate mtpr avg_tprate "
    "precipitation_amount precipitation_flux lwe_thickness_of_precipitation_amount total_precipitation*",
    "tcwv": "pwat prw pr_wtr atmosphere_mass_content_of_water_vapor total_column_water_vapour*",
    "orog": "orography hgtsfc hgt_surface surface_altitude surface_geopotential geopotential_at_surface*",
    "lsm": "land sftlf landmask land_fraction land_area_fraction land_binary_mask land_sea_mask*",
    "z": "gh zg hgt h geopotential_height geopotential*",
    "t": "ta air tmp temp temperatura air_temperature temperature*",
    "td": "dpt dewpoint dew_point dew_point_temperature",
    "q": "hus shum spfh specific_humidity*",
    "r": "hur rhum rh relative_humidity",
    "u": "ua uwnd ugrd eastward_wind u_component_of_wind*",
    "v": "va vwnd vgrd northward_wind v_component_of_wind*",
    "ws": "wspd wind_speed",
    "w": "wap omega vvel lagrangian_tendency_of_air_pressure vertical_velocity*",
}
_BY_ALIAS = {
    alias.rstrip("*"): (QUANTITIES[name], alias.endswith("*"))
    for name, aliases in _ALIASES.items()
    for alias in (name, *aliases.split())
}
_AT_HEIGHT = {
    2: {"t": "t2m", "td": "d2m", "r": "r2", "q": "q2"},
    10: {"u": "u10", "v": "v10", "ws": "ws10"},
    100: {"u": "u100", "v": "v100", "ws": "ws100"},
}
_LEVEL_SUFFIX = r"_?([1-9]\d{0,3}|\d+\.\d+)(?:hpa|mb)?"
_ERA5_LEVELS = {1, 2, 3, 5, 7, 10, 20, 30, 50, 70, *range(100, 250, 25), *range(250, 750, 50), *range(750, 1001, 25)}
_MODEL_LEVELS = {*_ERA5_LEVELS, 15, 40, *range(25, 1001, 25)}
"""With those of GFS and HRRR."""
_HUB = 200
"""Metres up to which files commonly give winds and temperatures at heights."""


@dataclass(frozen=True)
class Identity:
    """What a variable's name says about it."""

    quantity: Quantity
    level: float | None = None
    """Pressure in hPa."""
    interval: int | None = None
    """Seconds over which it accumulates."""
    implied_units: str | None = None

    @property
    def name(self) -> str:
        return self.quantity.name if self.level is None else level_name(self.quantity.name, self.level)


def _may_be_height(name: str, number: float) -> bool:
    return name not in ("z", "gh") and 1 <= number <= _HUB


def _reads_as_height(name: str, number: float) -> bool:
    return _may_be_height(name, number) and number not in _ERA5_LEVELS


def level_name(name: str, level: float) -> str:
    """`z500`. Where that would name something else, as `u10` and `u80` do, the unit is added: `u10hPa`."""
    plain = f"{name}{level:g}"
    return f"{plain}hPa" if plain in _BY_ALIAS or name[-1].isdigit() or _reads_as_height(name, level) else plain


def split_level(name: str) -> tuple[str, float | None]:
    """The inverse of `level_name`."""
    match = re.fullmatch(r"(.*?[^\d.])(\d+(?:\.\d+)?)(hPa)?", name)
    if match is None or name in QUANTITIES or (not match[3] and _reads_as_height(match[1], float(match[2]))):
        return name, None
    return match[1], float(match[2])


def rain_interval(variable: str) -> int | None:
    """For `tp24h` its seconds, for `tp` 0, and for anything else None."""
    match = re.fullmatch(r"tp([1-9]\d*[hd])?", variable)
    return None if match is None else parse_duration(match[1] or "0")


def identify(name: str) -> Identity | None:
    """The quantity that a name from any known convention stands for, a bare number taken as a pressure.

    For the names in a file, `numbered_names` says where that holds.
    """
    text = _plain(name)
    if text in _BY_ALIAS:
        quantity, era5_units = _BY_ALIAS[text]
        units = "m" if quantity.name == "tp" else "m²/s²" if quantity.name == "orog" else quantity.units
        return Identity(quantity, implied_units=units if era5_units else None)
    if (match := re.fullmatch(r"(.+?)_?(\d{1,4})(h|hr)?", text)) and match[1] in _BY_ALIAS:
        quantity, era5_units = _BY_ALIAS[match[1]]
        if quantity.name == "tp" and int(match[2]) > 0:
            earth2studio = match[1] == "tp" and not match[3]
            implied = "m" if era5_units or earth2studio else None
            return Identity(quantity, interval=int(match[2]) * HOUR, implied_units=implied)
    return _on_level(text)


def _plain(name: str) -> str:
    return re.sub(r"\s+", "_", name.strip().lower())


def _on_level(text: str) -> Identity | None:
    if (match := re.fullmatch(f"(.+?){_LEVEL_SUFFIX}", text)) and match[1] in _BY_ALIAS:
        quantity, era5_units = _BY_ALIAS[match[1]]
        level = float(match[2])
        # ACE2 numbers its model layers `air_temperature_0` to `_7`, and `u_10` may mean 10 m.
        layer_number = level <= 100 and text[len(match[1])] == "_" and text[-1].isdigit()
        if quantity.on_levels and level <= 1100 and not layer_number:
            earth2studio = match[1] in ("u", "v") and text[-1].isdigit()
            return Identity(quantity, level, implied_units=quantity.units if era5_units or earth2studio else None)
    return None


def numbered_names(names: Iterable[str], stated: Collection[str] = ()) -> dict[str, Identity | None]:
    """What a file's names mean that end in a bare number, which may be hPa or metres. None where it is in doubt.

    `stated` are those known otherwise to be on a pressure level. Failing evidence, `u100` and the like are at the
    height that ECMWF means by them.
    """
    texts = {name: _plain(name) for name in names}
    found = {name: identity for name, text in texts.items() if (identity := _on_level(text))}
    numbers, sure = defaultdict[str, set[float]](set), set[str]()
    for name, identity in found.items():
        if texts[name] not in _BY_ALIAS:
            numbers[identity.quantity.name].add(identity.level or 0)
    # earth2studio writes every height of a wind with its unit.
    metres_are_marked = any(re.fullmatch(r"(u|v|ws)\d+m", text) for text in texts.values())
    for name, identity in found.items():
        quantity, level = identity.quantity.name, identity.level or 0
        ladder = _ladder(quantity, numbers[quantity], level)
        if texts[name] in _BY_ALIAS:
            # ERA5's u10 and u100 may well stand beside u200 and u850, but not between u7 and u20, or u50 and u150.
            below = any(level / 2 <= number < level for number in numbers[quantity] & _ERA5_LEVELS)
            ladder = ladder and below and any(level < number <= 1.5 * level + 5 for number in numbers[quantity])
        marked = metres_are_marked and quantity in ("u", "v", "ws") and level >= 50 and level in _ERA5_LEVELS
        if ladder or marked or name in stated or not texts[name][-1].isdigit():
            sure.add(name)
    levels = {found[name].level for name in sure}
    return {
        name: identity
        if name in sure or (identity.level in levels & _ERA5_LEVELS and texts[name] not in _BY_ALIAS)
        else (identify(name) if texts[name] in _BY_ALIAS else None)
        for name, identity in found.items()
    }


def _ladder(quantity: str, numbers: set[float], level: float) -> bool:
    """Whether `level` is a pressure, given the numbers in all of this quantity's names."""
    if quantity == "z" or level < 1:
        return True
    low = {number for number in numbers | {level} if number <= _HUB}
    top = max(numbers | {level})
    # Wind atlases go up to 500 m, but through heights such as 75 or 120 that are none of ERA5's levels.
    if level not in _MODEL_LEVELS or (low and top < 500) or (top == 500 and not low <= _ERA5_LEVELS):
        return False
    if level > _HUB:
        return level in _ERA5_LEVELS or len(numbers) > 1
    if not (above := {number for number in numbers & _MODEL_LEVELS if number > level}):
        return False
    # The widest step in a model's levels is from 50 to 150, where `u100` is not counted.
    rung = min(above)
    return (level == _HUB or rung <= 3 * level) and _ladder(quantity, numbers, rung)


def at_height(quantity: Quantity, metres: float) -> Quantity | None:
    """The near-surface quantity that `quantity` is at this height. Screens stand at 1.25 to 2 m."""
    name = _AT_HEIGHT.get(2 if 1.2 <= metres <= 2 else round(metres), {}).get(quantity.name)
    return QUANTITIES[name] if name else None


def near_surface_names(name: str) -> list[str]:
    return [names[name] for names in _AT_HEIGHT.values() if name in names]
