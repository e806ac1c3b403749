"""Moving values into the tile store and out of it, and summing them by region."""

import numpy as np

from wxlens.data import Floats, Indices, Values, compiled, inlined

_BLOCK = 16


@inlined
def _finite(value: np.float32) -> np.float32:
    return value if abs(value) < np.inf else np.float32(np.nan)


@compiled
def by_tile(fields: Values, points: Indices, size: int, out: Values) -> Values:
    """The ascending `points` of `fields[field, point]` as float32, in a `[field, point]` for each tile."""
    for field in range(len(fields)):
        values = fields[field]
        for first in range(0, len(points), size):
            own = points[first : first + size]
            target = out[first * len(fields) + field * len(own) :]
            # Points in a row are copied in vectors.
            if own[-1] - own[0] < len(own):
                row = values[own[0] :]
                for at in range(len(own)):
                    target[at] = _finite(np.float32(row[at]))
            else:
                for at in range(len(own)):
                    target[at] = _finite(np.float32(values[np.uintp(own[at])]))
    return out


@compiled
def transposed(values: Values, out: Values) -> Values:
    rows, columns = values.shape
    for first in range(0, rows, _BLOCK):
        block = values[first : first + _BLOCK]
        for column in range(columns):
            target = out[column, first:]
            for row in range(len(block)):
                target[row] = block[row, column]
    return out


@compiled
def weighted_sums(values: Values, weights: Floats) -> Floats:
    """From `values[point, column]` and `weights[region, point]` to sums and their weights `[2, region, column]`."""
    out = np.zeros((2, len(weights), values.shape[1]))
    for region in range(len(weights)):
        totals, areas = out[0, region], out[1, region]
        for point in range(len(values)):
            weight, row = weights[region, point], values[point]
            for column in range(len(row) if weight else 0):
                known = abs(row[column]) < np.inf
                totals[column] += weight * row[column] if known else 0.0
                areas[column] += weight if known else 0.0
    return out
