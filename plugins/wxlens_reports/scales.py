"""Colour scales."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats
from wxlens_reports import style
from wxlens_reports.chart import Scale, Varying


def colour_scale(title: Any, fields: Floats, by: tuple[str, ...], signed: bool | NDArray[np.bool_]) -> Scale:
    """For `fields[map, *by, ...]`: one for each choice. `title` and `signed` may vary along the last of `by`."""
    shape = fields.shape[1 : 1 + len(by)]
    signs = np.broadcast_to(signed, shape)
    limits = np.reshape([_limits(fields[:, *at], bool(signs[at])) for at in np.ndindex(shape)], (*shape, 2))
    own = by[len(by) - np.ndim(signed) :]
    return Scale(
        Varying(np.array(title), by[len(by) - np.ndim(title) :]),
        Varying(limits, (*by, None)),
        Varying(np.where(np.asarray(signed)[..., None], style.DIVERGING, style.SEQUENTIAL), (*own, None)),
        Varying(np.asarray(signed), own),
    )


def _limits(fields: Floats, signed: bool) -> tuple[float, float]:
    """Without the outer half percent, which would wash out all the rest. Exact zeros do not narrow a signed scale."""
    values = fields[np.isfinite(fields) & ((fields != 0) | (not signed))]
    if not values.size:
        return -1.0 * signed, 1.0
    low, high = np.percentile(values, 0.5, method="lower"), np.percentile(values, 99.5, method="higher")
    if low == high:
        low, high = values.min(), values.max()
    if signed:
        size = max(abs(low), abs(high))
        return -size, size
    return low, high if high > low else low + max(abs(low) / 100, 1)
