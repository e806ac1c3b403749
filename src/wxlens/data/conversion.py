"""Bringing a piece into canonical units, and checking every field read against its label."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from wxlens.data.errors import InputError, listing
from wxlens.data.fields import Field
from wxlens.data.grids.base import Indices, Values
from wxlens.data.plausibility import Bounds, bounds, fitting_units, refuse_fill_value
from wxlens.data.readers.pieces import Piece
from wxlens.data.times import format_time
from wxlens.data.units import Conversion, conversion

_SAMPLE_POINTS = 128
_PROBED_CASES = 6


def without_marks(field: Field, marks: Sequence[float]) -> Field:
    """With the values that mark missing data as NaN."""

    def unmark(values: Values) -> Values:
        return np.where(np.isin(values, np.array([*marks, *np.array(marks, np.float32)], values.dtype)), np.nan, values)

    return field.mapped(unmark)


def _bounds(piece: Piece) -> Bounds:
    if piece.identity is None:
        return Bounds()
    quantity, grid = piece.identity.quantity, piece.field.grid
    longest = max(piece.field.cases.span.max(initial=0), piece.field.cases.lead.max(initial=0))
    limits = bounds(quantity, piece.identity.level, int(longest))
    # It always rains somewhere, so on the whole globe metres labelled as millimetres stand out.
    if quantity.name == "tp" and grid.size >= 2000 and grid.is_global:
        return dataclasses.replace(limits, least_peak=0.6)
    return limits


def _extremes(values: Values) -> tuple[Values, Values]:
    return np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)


def infer_units(pieces: Sequence[Piece]) -> str:
    """The unit of an unlabelled variable, from the values of its levels in turn until one unit is left."""
    first = pieces[0]
    assert first.identity is not None
    quantity, implied = first.identity.quantity, first.identity.implied_units
    where = f"{first.path}, '{first.stored_name}'"
    possible, seen = [quantity.units, *quantity.rival_units], "it holds no values"
    for piece in pieces:
        rows = np.unique(np.linspace(0, len(piece.field.cases) - 1, _PROBED_CASES).astype(np.intp))
        smallest = largest = math.nan
        for row in rows[::-1]:
            low, high = _extremes(piece.field.read(np.array([row]))[0, 0])
            smallest, largest = float(np.fmin(smallest, low)), float(np.fmax(largest, high))
            if math.isfinite(smallest + largest):
                refuse_fill_value(_bounds(piece), smallest, largest, where)
                fitting = fitting_units(quantity, _bounds(piece), smallest, largest)
                if implied in fitting:
                    return implied
                # A field that fits no unit is a bad forecast, and says nothing about the unit.
                possible = [units for units in possible if units in fitting] or possible
                seen = f"its values ({smallest:.6g} to {largest:.6g}) do not settle it"
                # 60 could be either of °C and °F, and `w` is in m/s in some models.
                if len(possible) == 1 and not (possible == ["degC"] and largest > 57) and quantity.name != "w":
                    return possible[0]
    if implied:
        return implied
    raise InputError(
        f"{where} has no unit, and {seen}. Give the source `units: {{{first.stored_name}: {possible[0]}}}` "
        f"or whichever is right, such as {listing(possible[1:] or ['another'])}."
    )


def converted(piece: Piece, units: str, target: str) -> Field:
    """The piece's field in `target`, given that it is stored in `units`. A rate becomes a total over its span."""
    field, where = piece.field, f"{piece.path}, '{piece.stored_name}'"
    try:
        change = conversion(units, target) if units != target else Conversion()
    except InputError as error:
        raise InputError(
            f"{where}: {error}. If the label is wrong, give the source `units: {{{piece.stored_name}: {target}}}`."
        ) from None
    limits = _bounds(piece)

    def read(rows: Indices) -> Values:
        values = field.read(rows)
        scale = change.scale * (field.cases.span[rows, None] if change.per_second else np.ones((len(rows), 1)))

        def implausible(part: Values) -> tuple[np.ndarray, Values, Values]:
            low, high = _extremes(part)
            least, most = low * scale + change.offset, high * scale + change.offset
            in_range = (least >= max(limits.low, -1e8)) & (most <= min(limits.high, 1e19))
            return ~(in_range & (most >= limits.least_peak)), low, high

        # A sample clears nearly every field. Only the rest are looked at whole.
        if implausible(values[..., :: values.shape[-1] // _SAMPLE_POINTS | 1])[0].any():
            odd, low, high = implausible(values)
            for case, member in np.argwhere(odd & np.isfinite(low) & np.isfinite(high)):
                when = "" if field.cycle is not None else f" at {format_time(field.cases.valid[rows[case]])}"
                _refuse_if_mislabelled(piece, units, float(low[case, member]), float(high[case, member]), where + when)
        if change.is_identity:
            return values
        values = np.multiply(values, scale[..., None].astype(values.dtype))
        return np.add(values, change.offset, out=values) if change.offset else values

    note = () if change.is_identity else (f"converted from {units} to {target}",)
    return field.view(*note, read=read, units=target)


def _refuse_if_mislabelled(piece: Piece, units: str, smallest: float, largest: float, where: str) -> None:
    limits = _bounds(piece)
    refuse_fill_value(limits, smallest, largest, where)
    if piece.identity is None:
        return
    # Drizzle everywhere is a bad forecast. Real rain in the wrong unit has dry places too.
    if piece.identity.quantity.name == "tp" and units == "mm" and smallest > largest / 100:
        return
    fitting = fitting_units(piece.identity.quantity, limits, smallest, largest)
    if others := [other for other in fitting if other != units]:
        raise InputError(
            f"{where} is taken as {units}, but its values ({smallest:.6g} to {largest:.6g}) are plainly in "
            f"{others[0]}. Mend the file or, if all the files are alike, give the source "
            f"`units: {{{piece.stored_name}: {others[0]}}}`."
        )
