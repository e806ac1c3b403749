"""Decoding a data set's dates and leads, in any CF calendar."""

import datetime as dt
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from wxlens.data.errors import InputError, listing
from wxlens.data.readers.roles import units_of
from wxlens.data.times import (
    DAY,
    MONTH,
    NONE,
    Seconds,
    as_dates,
    month_number,
    month_start,
    parse_time,
    to_seconds,
    unit_seconds,
)

_UNIT_IN_NAME = {"hour": "h", "fhr": "h", "day": "d", "month": "month"}


def decode_dates(name: str, variable: xr.Variable) -> NDArray[Any]:
    """NumPy dates, or cftime's where the calendar is not the real one."""
    if isinstance(variable.dtype, pd.DatetimeTZDtype):
        return np.asarray(pd.DatetimeIndex(variable.to_index()).tz_convert(None))
    values, units = variable.values, units_of(variable)
    try:
        if values.dtype.kind in "US" or (values.dtype.kind == "O" and isinstance(values.flat[0], str)):
            return as_dates(np.vectorize(parse_time, otypes=[np.int64])(values.astype(str)))
        if values.dtype.kind == "O" and not hasattr(values.flat[0], "calendar"):
            # Python's dates and pandas' periods and zoned times.
            moments = [each.start_time if isinstance(each, pd.Period) else each for each in values.flat]
            return np.asarray(pd.to_datetime(moments, utc=True).tz_convert(None)).reshape(values.shape)
        if values.dtype.kind in "MO":
            return values
        if match := re.fullmatch(r"months? since (.+)", units):
            first = month_number(np.array(parse_time(match[1].split()[0])))
            return as_dates(month_start(first + np.floor(values).astype(np.int64)))
        if " since " in units:
            numbers = values.astype(np.float64) if values.dtype.kind == "f" else values
            attrs = {"units": units, "calendar": str(variable.attrs.get("calendar", "standard")).lower()}
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                coder = xr.coders.CFDatetimeCoder(time_unit="us")
                return np.asarray(coder.decode(xr.Variable(variable.dims, numbers, attrs)).values)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the times in '{name}' cannot be read: {str(error).split('. Try')[0]}") from None
    raise InputError(
        f"'{name}' holds numbers ({listing(values.ravel().tolist(), 4)}) with no date to count from. "
        f"Give the source `units: {{{name}: hours since 2024-01-01}}` with its real origin"
    )


def by_date(dates: NDArray[Any], later: Seconds | int = 0) -> Seconds:
    """Seconds of the same dates in the real calendar, after adding `later` in their own.

    A date that the real calendar lacks, such as 30 February, is `NONE`.
    """
    if dates.dtype.kind == "M":
        seconds = to_seconds(dates)
        return np.where(seconds == NONE, NONE, seconds + later)
    dates, delays = np.broadcast_arrays(dates, later)
    half = 0.5  # rounds to the nearest second
    moments = (
        date + dt.timedelta(seconds=int(delay) + half) for date, delay in zip(dates.flat, delays.flat, strict=True)
    )
    parts = np.array([(t.year * 12 + t.month, t.day, t.hour * 3600 + t.minute * 60 + t.second) for t in moments])
    months = parts[:, 0] - 1970 * 12 - 1
    seconds = month_start(months) + (parts[:, 1] - 1) * DAY + parts[:, 2]
    return np.where(seconds < month_start(months + 1), seconds, NONE).reshape(dates.shape)


def lead_unit(name: str, variable: xr.Variable) -> float | None:
    """Seconds in one unit of a lead, from its label or else its name."""
    if variable.dtype.kind == "m":
        return 1
    named = next((unit for word, unit in _UNIT_IN_NAME.items() if word in name.lower()), "")
    return unit_seconds(units_of(variable)) or unit_seconds(named)


def decode_leads(variable: xr.Variable, unit: float) -> Seconds:
    values = variable.values
    if values.dtype.kind == "m":
        return to_seconds(values)
    values = np.floor(values) if unit == MONTH else values
    seconds = np.rint(np.nan_to_num(values).astype(np.float64) * unit)
    return np.where(np.isfinite(values), seconds, NONE).astype(np.int64)
