"""One column of dates, times or times of day, however they are spelled."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wxlens.data.errors import InputError
from wxlens.data.observations.form import calendar_seconds
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.sheet import Sheet
from wxlens.data.times import DAY, HOUR, NONE, Seconds, parse_time, to_seconds, unit_seconds

_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTH_NUMBERS = {
    name[:letters]: number for number, name in enumerate(_MONTHS.split(), 1) for letters in (3, 4, len(name))
}
_ZONE = r" ?(?P<utc>Z|UTC|GMT)? ?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:H]?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:\.\d+)?))?)?H?"
    r"(?: ?(?P<half>[AP])\.?M\.?)?"
)
_DATE = r"(?P<a>\d{1,4})(?P<mark>[-/. ]) ?(?P<b>\d\d?|[A-Z]+)[-/. ] ?(?P<c>\d{1,4})\.?"
_COMPACT = r"^((?:1[89]|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T _]?(\d\d.*)|Z?)$"
_TO_YEAR_FIRST = {
    r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? ": "",
    r"^(\d\d?)(?:ST|ND|RD|TH)?[-/. ]*([A-Z]{3,})[-/., ]*(\d{4})": r"\3-\2-\1",
    r"^([A-Z]{3,})[-/. ]*(\d\d?)(?:ST|ND|RD|TH)?[-/., ]+(\d{4})": r"\3-\1-\2",
    _COMPACT: r"\1-\2-\3 \4",
}
_HOW = "Write times as 2024-02-01T12:00, or give the source a `time_format` such as '%d/%m/%y %H:%M'."


def utc_seconds(moments: pd.DatetimeIndex) -> Seconds:
    return to_seconds((moments if moments.tz is None else moments.tz_convert(None)).to_numpy())


def shifted(times: Seconds, seconds: Any) -> Seconds:
    return np.where((times == NONE) | np.isnan(seconds), NONE, times + np.nan_to_num(seconds).astype(np.int64))


def _fields(texts: pd.Series, pattern: str) -> dict[str, Any]:
    """The pattern's groups as texts. All are empty where it does not match."""
    groups = pc.extract_regex(pa.array(texts), f"^{pattern}$")
    return {group.name: pd.Series(pc.struct_field(groups, group.name).fill_null("")) for group in groups.type}


def _number(texts: pd.Series, empty: float = np.nan) -> Any:
    codes, distinct = pd.factorize(texts)
    return np.array([float(_MONTH_NUMBERS.get(t, "nan") if t.isalpha() else t or empty) for t in distinct])[codes]


def _time_of_day(fields: dict[str, Any]) -> tuple[Any, Any]:
    """Seconds since midnight, NaN if impossible, and the zone's offset, NaN if not given."""
    hour, minute, second = (_number(fields[name], 0) for name in ("hour", "minute", "second"))
    half = fields["half"].to_numpy()
    hour = np.where((half != "") & (hour <= 12), hour % 12 + 12 * (half == "P"), hour)
    seconds = calendar_seconds(1970, 1, 1, hour, minute, second)
    return np.where(seconds == NONE, np.nan, seconds), _offset(fields)


def _offset(fields: dict[str, Any]) -> Any:
    size = _number(fields["zone_hour"], 0) * HOUR + _number(fields["zone_minute"], 0) * 60
    given = (fields["utc"] != "") | (fields["sign"] != "")
    return np.where(given, np.where(fields["sign"] == "-", -size, size), np.nan)


def read_clock(sheet: Sheet, column: int) -> tuple[Any, Any]:
    """Seconds since midnight, and the offset from UTC of those that state one."""
    codes, texts = sheet.distinct(column)
    texts = texts.str.upper().str.replace(r"^0 DAYS |\.0+$", "", regex=True)
    # Among times such as 1230, 30 is half past midnight.
    digits = texts.str.fullmatch(r"\d+")
    if digits.any() and (width := int(texts[digits].str.len().max())) > 2:
        texts = texts.mask(digits, texts.str.zfill(width + width % 2))
    fields = _fields(texts, _CLOCK + _ZONE)
    seconds, offset = _time_of_day(fields)
    seconds[fields["hour"] == ""] = np.nan
    if (wrong := (np.isnan(seconds) & (texts != "").to_numpy(bool))[codes]).any():
        raise sheet.error(column, wrong, "is not a time of day such as 6, 0630 or 06:30.")
    return seconds[codes], offset[codes]


def read_stamps(sheet: Sheet, column: int, notes: Notes) -> tuple[Seconds, Any]:
    """Times as written, and the offset from UTC of those that state one."""
    cells, label = sheet.columns[column], sheet.meanings[column].units or ""
    if cells.dtype.kind == "M":
        moments = pd.DatetimeIndex(cells)
        return utc_seconds(moments), np.array(np.nan if moments.tz is None else 0)
    if "since" in label:
        return _counted(sheet, column, label), np.array(0.0)
    codes, texts = sheet.distinct(column)
    given = (texts != "").to_numpy(bool)
    if spelling := sheet.description.time_format:
        try:
            moments = pd.DatetimeIndex(pd.to_datetime(texts, format=spelling, errors="coerce", utc=True))
        except (ValueError, re.error) as error:
            raise InputError(f"The time_format '{spelling}' is not valid: {error}") from None
        local, offset = utc_seconds(moments), np.full(len(texts), 0 if "%z" in spelling else np.nan)
        problem = f"does not follow the time_format '{spelling}'."
    elif given.any() and texts[given].str.fullmatch(r"1\d{9}(?:\d{3})?").all() and not texts.str.match(_COMPACT).any():
        notes.add(f"Took the column '{sheet.headers[column]}' as Unix time.")
        local = np.where(given, np.nan_to_num(_number(texts.str[:10])).astype(np.int64), NONE)
        offset, problem = np.zeros(len(texts)), ""
    else:
        (local, offset), problem = _spelled(sheet, column, codes, texts, notes), f"is not a time. {_HOW}"
    if (wrong := ((local == NONE) & given)[codes]).any():
        raise sheet.error(column, wrong, problem)
    return local[codes], offset[codes]


def _counted(sheet: Sheet, column: int, label: str) -> Seconds:
    unit, _, origin = label.partition("since")
    try:
        start, length = parse_time(origin), unit_seconds(unit) or np.nan
    except ValueError:
        start, length = 0, np.nan
    if not length <= DAY:
        raise InputError(f"{sheet.name}: '{label}' is not a unit of time such as 'hours since 2024-02-01'.")
    return shifted(np.array(start), np.round(sheet.numbers(column) * length))


def _spelled(sheet: Sheet, column: int, codes: Any, texts: pd.Series, notes: Notes) -> tuple[Seconds, Any]:
    texts = texts.str.upper()
    for pattern, replacement in _TO_YEAR_FIRST.items():
        texts = texts.str.replace(pattern, replacement, regex=True)
    fields = _fields(texts.str.strip(), f"{_DATE}(?:[T_, ]+{_CLOCK})?{_ZONE}")
    a, b, c = (_number(fields[name]) for name in "abc")
    year_last = (c >= 1000) & (np.bincount(codes % len(texts), minlength=len(texts)) > 0)
    day_first, month_first = year_last & (a > 12), year_last & (b > 12)
    if day_first.any() and month_first.any():
        odd = min(day_first[codes], month_first[codes], key=np.sum)
        raise sheet.error(column, odd, f"has day and month in another order than other rows. {_HOW}")
    doubtful = year_last & (a != b) & (fields["mark"] != ".").to_numpy()
    if doubtful.any() and not (day_first | month_first).any():
        raise sheet.error(column, doubtful[codes], f"may put the day or the month first. {_HOW}")
    if year_last.any():
        notes.add(f"Read dates with the {'month' if month_first.any() else 'day'} first.")
    day, month = (b, a) if month_first.any() else (a, b)
    year = np.where(year_last, c, np.where(a >= 1000, a, np.nan))
    midnight = calendar_seconds(year, np.where(year_last, month, b), np.where(year_last, day, c), 0)
    seconds, offset = _time_of_day(fields)
    return shifted(midnight, seconds), offset


def stated_offset(zone: str) -> float:
    """Seconds ahead of UTC of a zone such as `UTC` or `+05:30`. NaN for any other text."""
    return float(_offset(_fields(pd.Series([zone.upper()]), _ZONE))[0])
