"""What a variable's attributes say about it, beyond its name."""

import re
from collections.abc import Mapping
from typing import Any

import xarray as xr

from wxlens.data.errors import InputError
from wxlens.data.fields import Field
from wxlens.data.quantities import Identity, identify
from wxlens.data.times import HOUR, parse_duration

_PLAIN_LEVELS = ("isobaricInhPa", "isobaricInPa", "heightAboveGround", "surface")


def named_by_attributes(name: str, variable: xr.Variable) -> tuple[str, Identity | None]:
    """A daily maximum, a mask or a field at the tropopause often keeps the name of the plain quantity."""
    attrs = variable.attrs
    identity = identify(name)
    if identity is None and (standard := identify(str(attrs.get("standard_name", "")))):
        identity = Identity(standard.quantity)
    if identity is None or (variable.dtype.kind == "b" and identity.quantity.name != "lsm"):
        return name, None
    if statistic := re.search(r"maximum|minimum|standard_deviation|variance", str(attrs.get("cell_methods", ""))):
        return f"{name}_{statistic[0]}" if identify(name) else name, None
    level_type = attrs.get("GRIB_typeOfLevel", "surface")
    if identity.quantity.on_levels and identity.level is None and level_type not in _PLAIN_LEVELS:
        return f"{name}_{level_type}", None
    return name, identity


def stated_height(attrs: Mapping[Any, Any]) -> float | None:
    """NCEP's reanalyses call 2 m temperature `air`, and say the height in an attribute."""
    return {"2 m": 2.0, "10 m": 10.0}.get(str(attrs.get("level_desc")))


def unit_of_number(name: str, attrs: Mapping[Any, Any]) -> str | None:
    """`hPa` or `m`, where a variable's attributes say which the number that ends its name is in."""
    if (number := re.search(r"\d+(?:\.\d+)?$", name)) is None:
        return None
    words = " ".join(str(attrs.get(key, "")) for key in ("long_name", "description", "level", "level_desc"))
    level_type = str(attrs.get("GRIB_typeOfLevel"))
    for unit, spellings, kind in (("hPa", "hpa|mb|mbar|millibars?", "isobaric"), ("m", "m|metres?|meters?", "height")):
        if level_type.startswith(kind) or re.search(
            rf"(?i)(?<![\d.]){re.escape(number[0])}[ _-]?({spellings})\b", words
        ):
            return unit
    return None


def with_stated_span(field: Field, name: str, identity: Identity, attrs: Mapping[Any, Any]) -> Field:
    """Apply what a variable's name, unit and attributes say of the interval that its rain is summed over."""
    cases, step_type = field.cases, str(attrs.get("GRIB_stepType", ""))
    stated = str(attrs.get("accumulation", "")).strip()
    if per_interval := re.fullmatch(r"(mm|m)\s*/\s*\(?(\d+\s*h\w*)\)?", field.units):
        field, stated = field.view(units=per_interval[1]), per_interval[2]
    if field.period == "month" and step_type in ("avgad", "avgas") and field.units == "m":
        return field.view("ERA5's monthly rain is read as metres per day", units="m/day")
    if cases.span.any() or field.period == "month":
        return field
    if cases.has_leads and stated == "since_start":
        return field.view(cases=cases.with_span(cases.lead))
    if stated or identity.interval:
        try:
            return field.view(cases=cases.with_span(parse_duration(stated) if stated else identity.interval or 0))
        except ValueError as error:
            raise InputError(f"in its attribute 'accumulation', {error}") from None
    era5_marks = (
        step_type == "accum" or attrs.get("long_name") == "Total precipitation" or name == "total_precipitation"
    )
    if era5_marks and field.units in ("m", "") and not cases.has_leads:
        return field.view(likely_span=HOUR)
    return field
