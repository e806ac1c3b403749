"""A table's times in UTC, put together from its columns of dates, hours and zones."""

import re
from typing import Any

import numpy as np
import pandas as pd

from wxlens.data.errors import InputError, listing
from wxlens.data.observations.form import calendar_seconds
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.sheet import Sheet
from wxlens.data.observations.time_spellings import read_clock, read_stamps, shifted, stated_offset, utc_seconds
from wxlens.data.times import DAY, NONE, Seconds, as_dates


def read_times(sheet: Sheet, notes: Notes) -> tuple[Seconds, list[int]]:
    """Seconds since 1970 in UTC, and the columns that they came from."""
    found, parts = _columns(sheet, "time", "date"), _columns(sheet, "year", "month", "day")
    clocks = [column for column in found if len(found) + len(parts) > 1 and _is_clock(sheet, column)]
    if used := [column for column in found if column not in clocks][:1]:
        local, offset = read_stamps(sheet, used[0], notes)
    elif len(parts) == 3:
        used, (year, month, day) = parts, map(sheet.numbers, parts)
        local, offset = calendar_seconds(year, month, day, 0), np.array(np.nan)
        if (wrong := ((local == NONE) | (year < 1000)) & ~np.isnan(year + month + day)).any():
            raise sheet.error(parts[2], wrong, "makes no date with its month and its year of four digits.")
    else:
        raise InputError(
            f"{sheet.name} has no column of dates among {listing(sheet.headers, 20)}. "
            "Name it, as in `rename: {NAME: time}`."
        )
    clocks += _columns(sheet, "hour")
    if clocks and not (local[local != NONE] % DAY).any():
        clock, clock_offset = read_clock(sheet, clocks[0])
        used, offset = [*used, clocks[0]], np.where(np.isnan(clock_offset), offset, clock_offset)
        for role, length in (("minute", 60), ("second", 1)):
            if (column := sheet.find(role)) is not None and not np.nansum(clock % (60 * length)):
                part = sheet.numbers(column)
                if (wrong := (part < 0) | (part > 60)).any():
                    raise sheet.error(column, wrong, f"is not a {role}. If it is no part of the time, rename it.")
                used, clock = [*used, column], clock + part * length
        local = shifted(local, clock)
    if (column := sheet.find("zone")) is not None:
        used, zones = [*used, column], sheet.labels(column)
        for code, zone in enumerate(zones.names):
            rows = (zones.codes == code) & np.isnan(offset)
            offset = np.where(rows, _zone_offset(sheet, column, zone, np.where(rows, local, NONE)), offset)
    for column in used:
        label = sheet.meanings[column].units
        if label and np.isnan(offset).any() and not re.search(r"(?i)since|iso|yy|hh|dd|^(h|hour|min|m?s)$", label):
            offset = np.where(np.isnan(offset), _zone_offset(sheet, column, label, local), offset)
    if not sheet.description.time_offset and np.isnan(offset).any() and (local != NONE)[np.isnan(offset)].any():
        notes.add("Took times without a zone as UTC.")
    return shifted(local, -np.nan_to_num(offset)) if np.nan_to_num(offset).any() else local, used


def _columns(sheet: Sheet, *roles: str) -> list[int]:
    return [column for column in map(sheet.find, roles) if column is not None]


def _is_clock(sheet: Sheet, column: int) -> bool:
    """The column holds times of day without dates."""
    meaning = sheet.meanings[column]
    if meaning.role == "date" or sheet.columns[column].dtype.kind == "M" or "since" in (meaning.units or ""):
        return False
    texts = sheet.distinct(column)[1]
    short = texts.str.fullmatch(r"(?i)(?:0 days )?(?:\d{1,4}|\d\d?[:h][\d:.]*)[ a-z.]*(?:[+-][\d:]+)?|\d{6}")
    return bool(short.sum() > (texts != "").sum() / 2)


def _zone_offset(sheet: Sheet, column: int, zone: str, local: Seconds) -> Any:
    """Abbreviations are refused: CST is three zones, and CET may or may not mean summer time too."""
    if not np.isnan(offset := stated_offset(zone)):
        return offset
    if re.fullmatch(r"\w+(?:/[\w+-]+)+", zone):
        try:
            moments = pd.DatetimeIndex(as_dates(local)).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        except (KeyError, OSError):
            raise InputError(f"{sheet.name}: '{zone}' is not a time zone such as Europe/Paris.") from None
        if (wrong := moments.isna() & (local != NONE)).any():
            raise sheet.error(column, wrong, f"falls in a change of clocks in {zone}. Write times with offsets.")
        return local - utc_seconds(moments)
    if sheet.description.time_offset:
        return 0
    raise InputError(
        f"{sheet.name}: the column '{sheet.headers[column]}' gives the time zone '{zone}', which leaves the "
        "offset open. Give the source `time_offset`, what to add to reach UTC, or the zone's full name, "
        "as in `units: {time: Europe/Paris}`."
    )
