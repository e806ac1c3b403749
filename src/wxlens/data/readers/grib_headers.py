"""What ecCodes reads in the headers of GRIB fields."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from wxlens.data.errors import InputError
from wxlens.data.times import MONTH, parse_time

_PARAMETER_KEYS = {
    1: ("centre", "table2Version", "indicatorOfParameter", "indicatorOfTypeOfLevel"),
    2: ("centre", "discipline", "parameterCategory", "parameterNumber", "productDefinitionTemplateNumber"),
}
_WINDS_ALONG_AXES = 8
_COMMON_TEMPLATES = (0, 1, 2, 8, 11, 12, 60, 61)
_PROBABILITY_AND_PERCENTILE_TEMPLATES = (5, 6, 9, 10)


class Header(NamedTuple):
    name: str
    units: str
    level_type: str
    level: float
    step_type: str
    init: int
    first_step: int
    last_step: int
    month: int | None
    """The lead of a seasonal forecast's monthly mean."""
    member: str
    grid: str
    grid_relative: bool
    offset: int = 0
    length: int = 0
    part: int | None = None
    """The field's number within a message that holds several."""


@contextlib.contextmanager
def released(handle: Any) -> Iterator[Any]:
    import eccodes

    try:
        yield handle
    finally:
        eccodes.codes_release(handle)


def header_of(handle: Any, names: dict[Any, tuple[str, str]]) -> Header:
    import eccodes

    getters = {int: eccodes.codes_get_long, float: eccodes.codes_get_double, str: eccodes.codes_get_string}

    def get(key: str, kind: type = int, default: Any = None) -> Any:
        try:
            return getters[kind](handle, key)
        except eccodes.KeyValueNotFoundError:
            return default

    eccodes.codes_set(handle, "stepUnits", "s")
    first_step, last_step = get("startStep"), get("endStep")
    level_type, level, step_type = get("typeOfLevel", str), get("level", float, 0.0), get("stepType", str)
    if (edition := get("edition")) == 2 and level_type == "isobaricInhPa":
        # ecCodes cuts 1.5 hPa to 1.
        digits, factor = get("scaledValueOfFirstFixedSurface"), get("scaleFactorOfFirstFixedSurface")
        level = level if factor == eccodes.CODES_MISSING_LONG else float(f"{digits}e{-2 - factor}")
    # Naming a parameter takes ten times as long as all the rest, so each is looked up once.
    codes = tuple(get(key) for key in _PARAMETER_KEYS[edition])
    parameter = (codes, level_type, level, step_type, last_step - first_step)
    if (named := names.get(parameter)) is None or (edition == 2 and codes[-1] not in _COMMON_TEMPLATES):
        name = get("shortName", str)
        if name in ("unknown", "~"):
            name = "_".join(map(str, ("param", *codes[1:4])))
        named = names[parameter] = name, get("units", str)

    number, kind = get("number"), get("dataType", str, "")
    if edition == 2 and codes[-1] in _PROBABILITY_AND_PERCENTILE_TEMPLATES:
        member = "statistic"
    elif kind in ("em", "es") or get("derivedForecast") is not None:
        member = "mean" if kind == "em" or get("derivedForecast") in (0, 1) else "statistic"
    else:
        member = "0" if kind == "cf" else "" if number is None else str(number)
    month = get("forecastMonth") if get("verifyingMonth") else None
    return Header(
        *named,
        level_type,
        level,
        step_type,
        parse_time(f"{get('dataDate'):08}{get('dataTime'):04}"),
        first_step,
        last_step,
        (month - 1) * MONTH if month else None,
        member,
        get("md5GridSection", str),
        # ecCodes has no `uvRelativeToGrid` for polar stereographic and some other grids.
        bool(get("resolutionAndComponentFlags", default=0) & _WINDS_ALONG_AXES),
    )


@contextlib.contextmanager
def opened(message: bytes, place: str, only_header: bool = False) -> Iterator[Any]:
    """An ecCodes handle on one field. `place` says where it lies."""
    import eccodes

    try:
        with released(eccodes.codes_new_from_message(message, partial=only_header)) as handle:
            yield handle
    except eccodes.CodesInternalError as error:
        raise InputError(f"{place} cannot be read: {error}.") from None
