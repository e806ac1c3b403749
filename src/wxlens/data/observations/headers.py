"""What a table's headers mean: wxlens's own names, common ones, and the layouts of well-known archives."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from wxlens.data.observations.limits import OBSERVED
from wxlens.data.options import Description
from wxlens.data.quantities import Identity, identify, near_surface_names, numbered_names, split_level
from wxlens.data.units import tidy_units

# Where several headers could serve, the one named first does.
_ROLES = {
    "time": "time valid_time datetime date_time timestamp obs_timestamp valid obs_time observation_time "
    "time_stamp utc ts",
    "date": "date valid_date obs_date observation_date",
    "year": "year yr yyyy",
    "month": "month mon mo",
    "day": "day dy",
    "hour": "hour hr hh hhmm h",
    "minute": "minute min",
    "second": "second sec",
    "zone": "timezone time_zone tz utc_offset",
    "lat": "lat latitude",
    "lon": "lon longitude long lng",
    "height": "elevation elev station_elevation station_height selv height altitude alt",
    "level": "level pressure_level plev isobaricinhpa",
    "pressure": "pressure pres press p",
    "station": "station station_id stationid station_code station_number stid sid site_id site id wmo_id wmo "
    "ghcn_id numer_sta rpid icao usaf station_name name",
    "instrument": "instrument",
    "variable": "variable var parameter param element",
    "value": "value val observation obs obsvalue",
    "units": "units unit",
    "channel": "channel",
    "interval": "interval",
    "zenith": "zenith",
}
ROLES = {alias: (role, rank) for role, aliases in _ROLES.items() for rank, alias in enumerate(aliases.split())}
_DIRECTION = re.compile(r"(?:wd|wdir|wind_?dir|wind_direction|wind_from_direction)(?:_?10m?|_?(\d{3,4}|\d{1,4}hpa))?")
_MORE_NAMES = {
    "brightness_temperature": "bt",
    "air_temp": "t",
    "dewpoint_temperature": "td",
    "humidity": "r",
    "windspeed": "ws",
    "station_pressure": "sp",
    "prcp": "tp",
}
_UNIT_ENDINGS = {
    **{unit.lower(): unit for unit in ("K", "C", "F", "degC", "degF", "°C", "°F", "Pa", "hPa", "kPa", "mb")},
    **{unit: unit for unit in ("m", "ft", "mm", "m/s", "kt", "kts", "knots", "kmh", "km/h", "mph", "pct")},
} | {"%": "%", "ms": "m/s", "mps": "m/s", "in": "inch", "deg": "deg", "utc": "UTC", "local": "local"}
# Headers come in any letter case, and to a units library MM is megamolar.
_ANY_CASE = {
    unicodedata.normalize("NFKC", unit).lower().replace(" ", ""): unit
    for unit in (
        *("m", "dam", "km", "ft", "feet", "mm", "cm", "inch", "inches", "mm/h", "kg/m²", "kg m-2", "m²/s²"),
        *("Pa", "hPa", "kPa", "inHg", "mmHg", "m/s", "km/h", "knot", "mph", "g/kg", "kg/kg", "degC", "degF"),
        OBSERVED["radiance"].units,
    )
} | {"in": "inch", "°c": "degC", "°f": "degF", "oc": "degC", "of": "degF"}


@dataclass(frozen=True)
class Layout:
    """An archive's own column names. Each means a name that wxlens knows, with its unit."""

    title: str = ""
    signature: tuple[str, ...] = ()
    """A table has this layout if it has one of these sets of headers."""
    columns: Mapping[str, str] = field(default_factory=dict)
    instrument: str = "surface"
    zero_is_no_direction: bool = False
    rain_resets_hourly: bool = False


ISD = Layout("NOAA ISD", ("station date wnd tmp",))
_LAYOUTS = (
    ISD,
    Layout(
        "Météo-France SYNOP",
        ("numer_sta date",),
        {"t": "t2m K", "td": "d2m K", "u": "r2 %", "pmer": "msl Pa", "pres": "sp Pa", "ff": "ws10 m/s"}
        | {"dd": "wd"}
        | {f"rr{hours}": f"tp{hours}h mm" for hours in (1, 3, 6, 12, 24)},
        zero_is_no_direction=True,
    ),
    Layout(
        "Iowa Mesonet ASOS",
        tuple(f"station valid {name}" for name in ("tmpf", "tmpc", "dwpf", "dwpc", "sknt", "p01i", "p01m")),
        {"tmpf": "t2m degF", "tmpc": "t2m degC", "dwpf": "d2m degF", "dwpc": "d2m degC", "relh": "r2 %"}
        | {"sknt": "ws10 knot", "sped": "ws10 mph", "drct": "wd", "mslp": "msl hPa"}
        | {"p01i": "tp1h inch", "p01m": "tp1h mm"},
        instrument="metar",
        zero_is_no_direction=True,
        rain_resets_hourly=True,
    ),
    Layout(
        "GHCNh",
        (
            "temperature temperature_quality_code",
            "station date latitude longitude elevation temperature dew_point_temperature",
        ),
        {"temperature": "t2m degC", "dew_point_temperature": "d2m degC", "relative_humidity": "r2 %"}
        | {"sea_level_pressure": "msl hPa", "station_level_pressure": "sp hPa", "wind_speed": "ws10 m/s"}
        | {"precipitation": "tp1h mm"}
        | {f"precipitation_{hours}_hour": f"tp{hours}h mm" for hours in range(3, 25, 3)},
        rain_resets_hourly=True,
    ),
)


@dataclass(frozen=True)
class Meaning:
    """What a header, or a name in a long table's `variable` column, stands for."""

    name: str
    """As wxlens spells it, after any renaming."""
    role: str | None = None
    """A key of `_ROLES`, `direction`, `measurement`, or None if unknown."""
    identity: Identity | None = None
    units: str | None = None
    units_given: bool = False
    """The user gave the units, so they replace any label."""


def find_layout(headers: Sequence[str]) -> Layout:
    keys = {_key(split_label(header)[0]) for header in headers}
    matches = (layout for layout in _LAYOUTS if any(set(names.split()) <= keys for names in layout.signature))
    return next(matches, Layout())


def meanings(headers: Sequence[str], description: Description, layout: Layout) -> list[Meaning]:
    """Of a table's headers, or of its variables. t10 may be 10 cm down and ws80 80 m up, so they are read together."""
    each = [meaning(header, description, layout) for header in headers]
    stated = [_key(name) for name in description.rename.values() if split_level(name)[1] is not None]
    # A direction is where its speed is.
    names = [match.expand(r"ws\1") if (match := _DIRECTION.fullmatch(m.name)) else m.name for m in each]
    numbered = numbered_names(names, stated)
    return [
        replace(means, role=means.role if numbered[name] else None, identity=numbered[name])
        if name in numbered
        else means
        for name, means in zip(names, each, strict=True)
    ]


def meaning(header: str, description: Description, layout: Layout) -> Meaning:
    bare, label = split_label(header)
    name, implied = _key(bare), None
    if (renamed := _look_up(description.rename, header, bare)) is not None:
        name = _key(renamed)
    elif name in layout.columns:
        name, _, implied = layout.columns[name].partition(" ")
    role, identity = _recognise(name)
    stem, _, ending = name.rpartition("_")
    if role is None and ending in _UNIT_ENDINGS and _recognise(stem)[0]:
        name, implied, (role, identity) = stem, _UNIT_ENDINGS[ending], _recognise(stem)
    new_names = [name, role or name]
    if identity:
        new_names = [name, identity.name, identity.quantity.name, *near_surface_names(identity.name)[:1]]
    given = _look_up(description.units, header, bare, *new_names)
    units = table_units(given) or table_units(label) or table_units(implied)
    return Meaning(name, role, identity, units, units_given=given is not None)


def table_units(label: str | None) -> str | None:
    key = unicodedata.normalize("NFKC", label or "").lower().replace(" ", "")
    return tidy_units(_ANY_CASE.get(key, label))


def _recognise(name: str) -> tuple[str | None, Identity | None]:
    if name in ROLES:
        return ROLES[name][0], None
    if match := _DIRECTION.fullmatch(name):
        return "direction", identify(f"ws{match[1] or ''}")
    name = _MORE_NAMES.get(name, name)
    identity = Identity(OBSERVED[name]) if name in OBSERVED else identify(name)
    return ("measurement", identity) if identity and identity.quantity.name in OBSERVED else (None, None)


def split_label(header: str) -> tuple[str, str | None]:
    """`t2m (°C)` is a name and a unit."""
    header = unicodedata.normalize("NFKC", header).replace("【", "[").replace("】", "]")
    match = re.fullmatch(r"\s*(.+?)\s*[(\[](.*)[)\]]\s*", header, re.DOTALL)
    return (match[1], match[2].strip()) if match else (header, None)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("#").strip(" *:").lower()).replace("date/", "date_")


def _look_up(settings: Mapping[str, str], *names: str) -> str | None:
    by_key = {_key(name): value for name, value in settings.items()}
    return next((by_key[_key(name)] for name in names if _key(name) in by_key), None)
