"""The headers of a GRIB file's fields, read through ecCodes once and then kept in the user's cache."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from wxlens.data.errors import InputError
from wxlens.data.readers.remembering import remembered
from wxlens.data.times import MONTH, parse_time

_INDEX_VERSION = 1
# ecCodes' switch for messages with several fields is global, and so is its place within such a message.
_MULTI_FIELD_LOCK = threading.RLock()
_PARAMETER_KEYS = {
    1: ("centre", "table2Version", "indicatorOfParameter", "indicatorOfTypeOfLevel"),
    2: ("centre", "discipline", "parameterCategory", "parameterNumber", "productDefinitionTemplateNumber"),
}
_COMMON_TEMPLATES = (0, 1, 2, 8, 11, 12, 60, 61)


class Header(NamedTuple):
    offset: int
    length: int
    part: int | None
    """The field's number within a message that holds several."""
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


def read_index(path: Path) -> list[Header]:
    return [Header(*row) for row in remembered("grib", path, _INDEX_VERSION, lambda: _scan(path))]


def _scan(path: Path) -> list[Header]:
    import eccodes

    headers: list[Header] = []
    names: dict[Any, tuple[str, str]] = {}
    try:
        with _MULTI_FIELD_LOCK, path.open("rb") as file:
            while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
                with released(handle):
                    offset, length = (eccodes.codes_get_long(handle, key) for key in ("offset", "totalLength"))
                    if has_more_fields(handle, length):
                        with contextlib.closing(_fields_of(path, offset)) as parts:
                            headers += [header_of(part, offset, length, n, names) for n, part in enumerate(parts)]
                    else:
                        headers.append(header_of(handle, offset, length, None, names))
    except (eccodes.CodesInternalError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or cut short after {len(headers)} GRIB fields: {error}. Fetch it again."
        ) from None
    return headers


def has_more_fields(handle: Any, length: int) -> bool:
    import eccodes

    if eccodes.codes_get_long(handle, "edition") != 2:
        return False
    data_end: int = eccodes.codes_get_long(handle, "offsetSection7") + eccodes.codes_get_long(handle, "section7Length")
    return data_end + len("7777") < length


@contextlib.contextmanager
def released(handle: Any) -> Iterator[Any]:
    import eccodes

    try:
        yield handle
    finally:
        eccodes.codes_release(handle)


def _fields_of(path: Path, offset: int) -> Any:
    """A handle on each field of the message at `offset`, valid until the next is asked for."""
    import eccodes

    file: BinaryIO
    with _MULTI_FIELD_LOCK, path.open("rb") as file:
        file.seek(offset)
        eccodes.codes_grib_multi_support_on()
        eccodes.codes_grib_multi_support_reset_file(file)
        try:
            while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
                with released(handle):
                    if eccodes.codes_get_long(handle, "offset") != offset:
                        return
                    yield handle
        finally:
            eccodes.codes_grib_multi_support_reset_file(file)
            eccodes.codes_grib_multi_support_off()


def header_of(handle: Any, offset: int, length: int, part: int | None, names: dict[Any, tuple[str, str]]) -> Header:
    import eccodes

    def get(key: str, kind: type = int, default: Any = None) -> Any:
        return eccodes.codes_get(handle, key, kind) if eccodes.codes_is_defined(handle, key) else default

    eccodes.codes_set(handle, "stepUnits", "s")
    first_step, last_step = get("startStep"), get("endStep")
    level_type, level, step_type = get("typeOfLevel", str), get("level", float, 0.0), get("stepType", str)
    # Naming a parameter takes ten times as long as all the rest, so each is looked up once.
    edition = get("edition")
    codes = tuple(get(key) for key in _PARAMETER_KEYS[edition])
    parameter = (codes, level_type, level, step_type, last_step - first_step)
    if parameter not in names or (edition == 2 and codes[-1] not in _COMMON_TEMPLATES):
        name = get("shortName", str)
        if name in ("unknown", "~"):
            name = "_".join(map(str, ("param", *codes[1:4])))
        names[parameter] = name, get("units", str)

    number, kind = get("number"), get("dataType", str, "")
    if kind in ("em", "es") or get("derivedForecast") is not None:
        member = "mean" if kind == "em" or get("derivedForecast") in (0, 1) else "statistic"
    else:
        member = "0" if kind == "cf" else "" if number is None else str(number)
    month = get("forecastMonth") if get("verifyingMonth") else None
    return Header(
        offset,
        length,
        part,
        *names[parameter],
        level_type,
        level,
        step_type,
        parse_time(f"{get('dataDate'):08}{get('dataTime'):04}"),
        first_step,
        last_step,
        (month - 1) * MONTH if month else None,
        member,
        get("md5GridSection", str),
        bool(get("uvRelativeToGrid")),
    )


def read_message(path: Path, header: Header) -> bytes:
    """One field, as a message of its own."""
    import eccodes

    if header.part is not None:
        with contextlib.closing(_fields_of(path, header.offset)) as parts:
            return bytes(next(eccodes.codes_get_message(h) for n, h in enumerate(parts) if n == header.part))
    with path.open("rb") as file:
        file.seek(header.offset)
        message = file.read(header.length)
    if len(message) < header.length or not is_whole(message):
        raise InputError(f"{path} has changed since it was opened. Run again.")
    return message


def is_whole(message: bytes) -> bool:
    return message.startswith(b"GRIB") and b"7777" in message[-128:]


@contextlib.contextmanager
def opened(message: Callable[[], bytes], place: str, only_header: bool = False) -> Iterator[Any]:
    """An ecCodes handle on one field. `place` says where it lies."""
    import eccodes

    try:
        with released(eccodes.codes_new_from_message(message(), partial=only_header)) as handle:
            yield handle
    except (eccodes.CodesInternalError, OSError) as error:
        raise InputError(f"{place} cannot be read: {error}.") from None
