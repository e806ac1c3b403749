"""The columns that say to what level, channel or interval a row's values belong."""

import numpy as np
import pandas as pd

from wxlens.data.grids.base import Floats
from wxlens.data.observations.form import Integers, Reports
from wxlens.data.observations.groups import Groups
from wxlens.data.observations.measures import scaled_column
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.sheet import Sheet
from wxlens.data.times import parse_duration

_STANDARD_LEVELS = (1000, 975, 950, 925, 900, 850, 800, 750, 700, 650, 600, 550)


def report_numbers(reports: Reports) -> Integers:
    """The same number for all rows of one time and place."""
    return Groups.of(reports.station.codes, reports.lat, reports.lon, reports.time).labels.astype(np.int64)


def pressure_levels(sheet: Sheet, column: int | None, reports: Reports, notes: Notes) -> Floats | None:
    """In hPa, or None if the column holds no levels."""
    if column is None or not ((raw := sheet.numbers(column)) > 0).any():
        return None
    in_pascals = np.median(raw[raw > 0]) > 1100
    pressure = scaled_column(sheet, column, "hPa", "Pa" if in_pascals else "hPa")
    if sheet.meanings[column].role == "pressure" and not sheet.is_long and _is_barometer(pressure, reports):
        notes.add(
            f"Left out '{sheet.headers[column]}': with one value per report, it seems a barometer's. "
            "Rename it to sp or msl, or to level if it is one."
        )
        return None
    if (wrong := (pressure <= 0) | (pressure > 1100)).any() or (not in_pascals and np.nanmax(pressure) <= 11):
        raise sheet.error(column, wrong, "is not a pressure level in its unit. Give the source its `units`.")
    if in_pascals and not sheet.meanings[column].units:
        notes.add(f"'{sheet.headers[column]}' has no unit. Its values fit only Pa.")
    return pressure


def _is_barometer(pressure: Floats, reports: Reports) -> bool:
    """A station's `pressure` is something it measured, and a sonde's says where the rest was measured."""
    known = pressure > 0
    if not known.any() or np.isin(pressure[known], _STANDARD_LEVELS).all():
        return False
    per_report = pd.Series(pressure[known]).groupby(report_numbers(reports)[known]).nunique()
    return bool(np.quantile(pressure[known], 0.05) > 550 and per_report.median() == 1)


def channels(sheet: Sheet, column: int | None) -> Integers | None:
    if column is None:
        return None
    channel = sheet.numbers(column)
    if (wrong := (channel < 1) | (channel > 1e6) | (np.floor(channel) < channel)).any():
        raise sheet.error(column, wrong, "is not a channel. They are numbered from 1.")
    return np.nan_to_num(channel).astype(np.int64)


def intervals(sheet: Sheet, column: int | None) -> Integers | None:
    if column is None:
        return None
    codes, texts = sheet.distinct(column)
    seconds = np.array([_seconds(text or "0", sheet.meanings[column].units or "s") for text in texts])[codes]
    # A bare 6 means hours to some and is no interval in seconds.
    if (wrong := (seconds != 0) & (seconds < 60)).any():
        raise sheet.error(column, wrong, "is not an interval. Write seconds, or a unit as in 6h.")
    return np.asarray(seconds)


def _seconds(text: str, unit: str) -> int:
    try:
        return parse_duration(text + unit if text[-1].isdigit() else text)
    except ValueError:
        return -1
