"""From a table's numbers to values in a canonical unit, past marks for missing data and wrong labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wxlens.data.errors import InputError
from wxlens.data.grids.base import Floats
from wxlens.data.observations.form import Readings
from wxlens.data.observations.limits import OBSERVED, is_trace, possible
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.sheet import Sheet
from wxlens.data.plausibility import bounds
from wxlens.data.units import conversion

_TABLE_RIVALS = {"K": ("degF",), "Pa": ("inHg",), "m/s": ("mph",), "mm": ("inch",)}
_FILLS = np.array([-99, -99.9, -99.99, -999, -999.9, -999.99, -8888, -9999, -9999.9, -32767, -32768, -99999])
_HIGH_FILLS = np.array([99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 32767, 99999, 99999.9, 999999])
_COORDINATE_FILLS = np.array([*_FILLS[_FILLS < -99], 9999, 9999.9, 99999], np.float32)
_OUTLIER_SHARE = 0.1


@dataclass(frozen=True)
class Measured:
    """Readings still in the unit of the file."""

    readings: Readings
    column: int
    name: str
    """In the file."""
    units: str | None


def in_canonical_units(sheet: Sheet, measured: Measured, notes: Notes) -> Readings:
    readings = _without_fills(measured, notes)
    quantity = OBSERVED[readings.variable]
    if not readings.value.size:
        return readings
    usual = (quantity.units, *quantity.rival_units)
    usual += _TABLE_RIVALS.get(quantity.units, ()) if quantity.rival_units else ()
    units = measured.units
    converted = None if units is None else _converted(sheet, measured, readings, units)
    if converted is None or not _fits(converted):
        fitting = [each for each in usual if _fits(_converted(sheet, measured, readings, each))]
        # Nothing bounds some quantities, so their values say nothing about their unit.
        if units is not None or len(fitting) != 1 or quantity.name in ("w", "tcwv", "radiance"):
            raise _refusal(sheet, measured, readings, fitting)
        units, converted = fitting[0], _converted(sheet, measured, readings, fitting[0])
        notes.add(f"'{measured.name}' has no unit. Its values fit only {units}.")
    if units != quantity.units:
        notes.add(f"Converted '{measured.name}' from {units} to {quantity.units}.")
    return converted


def _without_fills(measured: Measured, notes: Notes) -> Readings:
    """A customary mark is taken as one, unless the variable often has such a value in some usual unit."""
    readings = measured.readings.only(~np.isnan(measured.readings.value))
    variable, values = readings.variable, readings.value
    low, high = _FILLS, _HIGH_FILLS
    if variable == "z":
        low, high = low[low < -500], high[:0]
    elif variable in ("msl", "sp"):
        high = high[~np.isin(high, (99.9, 99.99, 999, 999.9, 999.99, 99999, 99999.9))]
    elif variable not in ("ws10", "u10", "v10"):
        high = high[high > 100]
    fill = _marked(values, np.concatenate([low, high])) | (values > 1e8) | (values < -1e8)
    for mark, number in zip(*np.unique(values[fill], return_counts=True), strict=True):
        sentence = f"Left out {{}} of {mark:g} in '{measured.name}', a customary mark for missing data."
        notes.tally(sentence, number, "value")
    return readings.only(~fill)


def _marked(values: Floats, marks: Any) -> Any:
    """Which values equal a mark in single precision. Marks outside their range, as most are, cost no pass."""
    with np.errstate(over="ignore"):
        least = np.float32(np.fmin.reduce(values, initial=np.inf))
        most = np.float32(np.fmax.reduce(values, initial=-np.inf))
        marks = [mark for mark in marks.astype(np.float32) if least <= mark <= most]
        return np.isin(values.astype(np.float32), marks) if marks else np.zeros(values.size, bool)


def _converted(sheet: Sheet, measured: Measured, readings: Readings, units: str) -> Readings:
    try:
        convert = conversion(units, OBSERVED[readings.variable].units)
    except InputError as error:
        raise InputError(f"{sheet.name}, '{measured.name}': {error}. {_how(measured, 'UNIT')}") from None
    if not convert.per_second:
        return readings if convert.is_identity else replace(readings, value=convert(readings.value))
    if not np.all(readings.interval):
        raise InputError(
            f"{sheet.name}: '{measured.name}' is a rate in {units}. Say over what time it was measured, "
            "as in `accumulation: 1h`."
        )
    return replace(readings, value=convert(readings.value) * readings.interval)


def _possible(readings: Readings) -> Any:
    good = possible(readings.variable, readings.value, readings.pressure, readings.interval)
    return good | is_trace(readings.value) if readings.variable == "tp" else good


def _fits(readings: Readings) -> bool:
    """Real stations report a few impossible values, so most values decide and not the extremes."""
    telling = readings.only(readings.value != 0) if readings.variable == "tp" else readings
    good = _possible(telling)
    if not good.size:
        return True
    if np.count_nonzero(~good) > max(_OUTLIER_SHARE * good.size, good.size >= 4):
        return False
    lowest_level = np.max(readings.pressure)
    limits = bounds(OBSERVED[readings.variable], None if np.isnan(lowest_level) else lowest_level)
    return bool(telling.only(good).value.max() >= limits.least_peak)


def _refusal(sheet: Sheet, measured: Measured, readings: Readings, fitting: list[str]) -> InputError:
    span = f"{readings.value.min():g} to {readings.value.max():g}"
    how = _how(measured, fitting[0] if fitting else "UNIT")
    if measured.units is None and fitting:
        return InputError(
            f"{sheet.name}: '{measured.name}' has no unit, and its values, {span}, could be in "
            f"{' or '.join(fitting)}. {how}"
        )
    units = measured.units or OBSERVED[readings.variable].units
    rows = np.zeros(len(sheet), bool)
    rows[readings.report[np.argmin(_possible(_converted(sheet, measured, readings, units)))]] = True
    instead = f"fit {' or '.join(fitting)}" if fitting else "fit no one unit: look for mixed units or marks"
    problem = f"cannot be {readings.variable} in {units}. The values of '{measured.name}', {span}, {instead}. {how}"
    return sheet.error(measured.column, rows, problem)


def _how(measured: Measured, units: str) -> str:
    return f"Give the source the unit, as in `units: {{'{measured.name}': '{units}'}}`."


def scaled_column(sheet: Sheet, column: int, units: str, default: str) -> Floats:
    """A coordinate, such as a height in feet."""
    try:
        convert = conversion(sheet.meanings[column].units or default, units)
    except InputError as error:
        raise InputError(f"{sheet.name}, column '{sheet.headers[column]}': {error}.") from None
    values = sheet.numbers(column)
    if (fill := _marked(values, _COORDINATE_FILLS)).any():
        values = np.where(fill, np.nan, values)
    return values if convert.is_identity else np.asarray(convert(values))
