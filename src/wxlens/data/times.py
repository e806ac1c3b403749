"""Times and durations. Inside wxlens both are whole seconds in int64 arrays, times counted from 1970 in UTC."""

import datetime as dt
import re
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

Seconds = NDArray[np.int64]

HOUR = 3600
DAY = 24 * HOUR
MONTH = 730 * HOUR
NONE = int(np.iinfo(np.int64).min)
"""Stands for no time or no lead. It is the bit pattern of NumPy's NaT."""

_UNIT_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1e-9: "ns nanosecond nanoseconds",
        1e-6: "us microsecond microseconds",
        1e-3: "ms millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
        MONTH: "mo month months",
    }.items()
    for spelling in spellings.split()
}
_TERM = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"


def unit_seconds(unit: str) -> float | None:
    return _UNIT_SECONDS.get(unit.strip().lower())


def parse_duration(value: object) -> int:
    """Seconds in a duration such as `6h`, `10 days` or `1d12h`."""
    if isinstance(value, dt.timedelta | np.timedelta64):
        delta = np.timedelta64(value)
        if np.datetime_data(delta.dtype)[0] in "MY":
            return int(delta.astype("timedelta64[M]").astype(np.int64)) * MONTH
        return int(delta / np.timedelta64(1, "s"))
    text = str(value).strip().lower()
    if text == "0":
        return 0
    terms = re.findall(_TERM, text)
    if not re.fullmatch(f"[+-]?(?:{_TERM})+", text) or any(unit not in _UNIT_SECONDS for _, unit in terms):
        raise ValueError(f"'{value}' is not a duration. Write a number and its unit, such as 30min, 6h or 10d")
    seconds = round(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in terms))
    if seconds > 10_000 * 366 * DAY:
        raise ValueError(f"'{value}' is longer than the limit of 10,000 years")
    return -seconds if text.startswith("-") else seconds


def parse_time(value: object) -> int:
    """Seconds since 1970 of a date or time written year first. Without a zone it is UTC."""
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[s]").astype(np.int64))
    text = re.sub(r"\s*(?:UTC|GMT|Z)$", "", str(value).strip().upper())
    text = re.sub(r"^(\d{8})(\d{2}|\d{4})$", r"\1T\2", text)
    if match := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T|\s+)(\d\d?)(?!\d))?(.*)", text):
        year, month, day, hour, rest = match.groups()
        text = f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}" if hour else "") + rest
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"'{value}' is not a time. Write the year first, such as 2024-02-01 or 2024-02-01T12:00"
        ) from None
    return round(moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp())


def parse_end(value: object) -> int:
    """Like `parse_time`, but a date without an hour includes that whole day."""
    date_only = re.fullmatch(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8}", str(value).strip())
    return parse_time(value) + (DAY - 1 if date_only else 0)


def format_duration(seconds: int) -> str:
    for unit, length in (("h", HOUR), ("min", 60)):
        if seconds % length == 0:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def format_time(seconds: int) -> str:
    return str(np.datetime_as_string(np.datetime64(int(seconds), "s"), unit="s" if seconds % 60 else "m"))


def to_seconds(values: NDArray[Any]) -> Seconds:
    """NumPy times or durations, to the nearest second: files store them as floats that just miss."""
    kind = "datetime64" if values.dtype.kind == "M" else "timedelta64"
    if np.datetime_data(values.dtype)[0] == "s":
        return values.astype(np.int64)
    unit, size = np.datetime_data(values.dtype)
    per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(unit) if size == 1 else None
    ticks = (values if per_second else values.astype(f"{kind}[ms]")).astype(np.int64)
    return np.where(ticks == NONE, NONE, (ticks + (per_second or 1000) // 2) // (per_second or 1000))


def as_dates(seconds: Seconds) -> NDArray[np.datetime64]:
    return np.asarray(seconds).astype("datetime64[s]")


def month_number(seconds: Seconds) -> NDArray[np.int64]:
    """Months since January 1970."""
    return as_dates(seconds).astype("datetime64[M]").astype(np.int64)


def month_start(months: NDArray[np.int64]) -> Seconds:
    return np.asarray(months).astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)


def period_start(seconds: Seconds, period: str) -> Seconds:
    """The first instant of each time's `day` or `month`."""
    return month_start(month_number(seconds)) if period == "month" else seconds - seconds % DAY


def smallest_step(seconds: Seconds) -> int:
    """The least gap between distinct values, or 0 if there is only one."""
    gaps = np.diff(np.unique(seconds))
    return int(gaps.min()) if gaps.size else 0


_TEXT_OR_0 = WithJsonSchema({"anyOf": [{"type": "string"}, {"const": 0}]})
_TEXT_OR_DIGITS = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 1000_01_01}]})
Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(format_duration), _TEXT_OR_0]
Time = Annotated[int, BeforeValidator(parse_time), PlainSerializer(format_time), _TEXT_OR_DIGITS]
EndTime = Annotated[int, BeforeValidator(parse_end), PlainSerializer(format_time), _TEXT_OR_DIGITS]
