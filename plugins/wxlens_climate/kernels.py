"""Loops along the days of `values[row, day]`. Sums are float64, and skip missing days."""

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, Values, compiled, summing


@summing
def _sum_and_count(series: Values) -> tuple[float, float]:
    total = count = 0.0
    for day in range(len(series)):
        value = np.float64(series[day])
        total += value if value == value else 0.0
        count += 1.0 if value == value else 0.0
    return total, count


@compiled
def sums(values: Values, edges: Indices) -> Floats:
    """The sum and the count `[2, row, stretch]` of the days between each two edges."""
    out = np.empty((2, len(values), len(edges) - 1))
    for row in range(len(values)):
        for at in range(len(edges) - 1):
            out[0, row, at], out[1, row, at] = _sum_and_count(values[row, edges[at] : edges[at + 1]])
    return out


@summing
def _about(series: Values, follows: NDArray[np.bool_], mean: float) -> tuple[float, float]:
    """The sum of squares about the mean, and the mean product of the days that follow each other."""
    squares = products = pairs = 0.0
    for day in range(len(series)):
        anomaly = series[day] - mean
        squares += anomaly * anomaly if anomaly == anomaly else 0.0
    later = series[1:]
    for day in range(len(later)):
        product = (series[day] - mean) * (later[day] - mean)
        counts = follows[day] & (product == product)
        products += product if counts else 0.0
        pairs += 1.0 if counts else 0.0
    return squares, products / pairs


@compiled
def moments(values: Values, follows: NDArray[np.bool_], edges: Indices) -> Floats:
    """The count, mean, variance and lag-1 covariance `[4, row, stretch]`."""
    out = np.empty((4, len(values), len(edges) - 1))
    for row in range(len(values)):
        for at in range(len(edges) - 1):
            series = values[row, edges[at] : edges[at + 1]]
            total, count = _sum_and_count(series)
            squares, covariance = _about(series, follows[edges[at] :], total / count)
            out[0, row, at], out[1, row, at] = count, total / count
            out[2, row, at], out[3, row, at] = squares / count, covariance
    return out


@compiled
def quantiles(ordered: Values, levels: Floats) -> Floats:
    """`[level, row]` of sorted rows, interpolated as by `np.nanquantile`."""
    out = np.full((len(levels), len(ordered)), np.nan)
    for row in range(len(ordered)):
        last = ordered.shape[1] - 1
        while last >= 0 and np.isnan(ordered[row, last]):
            last -= 1
        for at in range(len(levels) if last >= 0 else 0):
            position = levels[at] * last
            below = int(position + 1e-9)
            lower, upper = np.float64(ordered[row, below]), np.float64(ordered[row, min(below + 1, last)])
            # A level that falls on a day must give that very value, since "beyond" is strict.
            out[at, row] = lower + (upper - lower) * (position - below if position - below > 1e-9 else 0.0)
    return out


@summing
def beyond(values: Values, limits: Floats) -> Floats:
    """The count and the sum `[2, tail, row]` of the days strictly below `limits[0]` and above `limits[1]`."""
    out = np.empty((2, 2, len(values)))
    for row in range(len(values)):
        series, low, high = values[row], limits[0, row], limits[1, row]
        colds = hots = cold = hot = 0.0
        for day in range(len(series)):
            value = np.float64(series[day])
            colds += 1.0 if value < low else 0.0
            cold += value if value < low else 0.0
            hots += 1.0 if value > high else 0.0
            hot += value if value > high else 0.0
        out[0, 0, row], out[0, 1, row], out[1, 0, row], out[1, 1, row] = colds, hots, cold, hot
    return out


@compiled
def quantile_mapped(values: Values, knots: Floats, shifts: Floats) -> Values:
    """Each value plus a shift that is linear between the knots `[level, row]`, and constant beyond them."""
    out = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        series, change = values[row], out[row]
        change[:] = shifts[0, row]
        for level in range(len(knots) - 1):
            knot, width = (
                np.float32(knots[level, row]),
                np.float32(max(knots[level + 1, row] - knots[level, row], 1e-20)),
            )
            slope = np.float32((shifts[level + 1, row] - shifts[level, row]) / width)
            for day in range(len(series)):
                rise = series[day] - knot
                rise = rise if rise > 0 else np.float32(0)
                change[day] += slope * (rise if rise < width else width)
        for day in range(len(series)):
            change[day] += series[day]
    return out
