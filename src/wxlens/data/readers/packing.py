"""Missing values among packed integers that no `_FillValue` marks, and that would unpack to plausible weather."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from wxlens.data.grids.base import Values


def unpacked_gaps(variable: xr.Variable) -> Callable[[Values], Values] | None:
    """What makes them NaN in a decoded variable's values `[..., point]`, if it can have any."""
    encoding, attrs = variable.encoding, variable.attrs
    stored = np.dtype(encoding.get("dtype", float))
    if stored.kind not in "iu" or not {"scale_factor", "add_offset"} & encoding.keys() or "_Unsigned" in encoding:
        return None
    scale, offset = float(np.squeeze(encoding.get("scale_factor", 1))), float(np.squeeze(encoding.get("add_offset", 0)))
    stated = [*np.ravel(attrs.get("valid_range", ()))]
    stated = stated if len(stated) == 2 else [attrs.get("valid_min"), attrs.get("valid_max")]
    # CF states the range in the packed type. Any other is often one that the data had before it was converted.
    low, high = (own if isinstance(own, stored.type) else np.nan for own in stated)
    # The netCDF library fills with this what was never written. As the least packed value it may also be "dry".
    unwritten: float = np.iinfo(stored).min + 1 if stored.kind == "i" else np.iinfo(stored).max
    is_declared = bool({"_FillValue", "missing_value"} & encoding.keys())
    if is_declared or stored.itemsize == 1 or abs(unwritten * scale + offset) <= abs(scale):
        unwritten = np.nan
    if not scale or np.isnan([low, high, unwritten]).all():
        return None

    def mask(values: Values) -> Values:
        packed = np.rint((values.astype(np.float64) - offset) / scale)
        lacking = (packed < low) | (packed > high) | (packed == unwritten).all(axis=-1, keepdims=True)
        return np.where(lacking, np.nan, values) if lacking.any() else values

    return mask
