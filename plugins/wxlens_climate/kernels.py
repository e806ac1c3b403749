"""Loops along the days of `values[row, day]`. Sums are float64, and skip missing days."""

import math

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, Values, compiled, summing

_ROUNDING = 1e-9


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
def _known(ordered: Values) -> Values:
    count = len(ordered)
    while count and np.isnan(ordered[count - 1]):
        count -= 1
    return ordered[:count]


@compiled
def quantiles(ordered: Values, levels: Floats) -> Floats:
    """`[level, row]` of sorted rows, interpolated as by `np.nanquantile`."""
    out = np.full((len(levels), len(ordered)), np.nan)
    for row in range(len(ordered)):
        series = _known(ordered[row])
        for at in range(len(levels) if len(series) else 0):
            position = levels[at] * (len(series) - 1)
            below = int(position + _ROUNDING)
            lower, upper = np.float64(series[below]), np.float64(series[min(below + 1, len(series) - 1)])
            # A level that falls on a day must give that very value, or the day would count as beyond it.
            out[at, row] = lower + (upper - lower) * (position - below if position - below > _ROUNDING else 0.0)
    return out


@compiled
def tail_means(ordered: Values, share: float) -> Floats:
    """`[tail, row]` of sorted rows: the mean of the days that rank beyond the quantiles `share` and `1 - share`."""
    out = np.empty((2, len(ordered)))
    for row in range(len(ordered)):
        series = _known(ordered[row])
        days = max(1, math.ceil(share * (len(series) - 1) - _ROUNDING))
        for tail, values in enumerate((series[:days], series[-days:])):
            total, count = _sum_and_count(values)
            out[tail, row] = total / count
    return out


@compiled
def tail_influence(values: Values, limits: Floats, seasons: Indices, share: float, stretches: Indices) -> Values:
    """`[tail, row, stretch]`, from `limits[tail, row, season]`. Seasons and stretches are given by their edges."""
    out, daily = np.empty((2, len(values), len(stretches) - 1), np.float32), np.empty((2, values.shape[1]))
    scale = 1 / share
    for row in range(len(values)):
        for at in range(len(seasons) - 1):
            first, low, high = seasons[at], limits[0, row, at], limits[1, row, at]
            series, cold, hot = values[row, first : seasons[at + 1]], daily[0, first:], daily[1, first:]
            for day in range(len(series)):
                value = np.float64(series[day])
                cold[day] = low if value >= low else low + (value - low) * scale
                hot[day] = high if value <= high else high + (value - high) * scale
        for at in range(len(stretches) - 1):
            cold_sum = hot_sum = count = 0.0
            for place in range(np.uintp(stretches[at]), np.uintp(stretches[at + 1])):
                if not np.isnan(daily[0, place]):
                    cold_sum, hot_sum, count = cold_sum + daily[0, place], hot_sum + daily[1, place], count + 1
            out[0, row, at], out[1, row, at] = cold_sum / count, hot_sum / count
    return out


@summing
def shares_beyond(values: Values, limits: Floats) -> Floats:
    """`[tail, row]`: of the days strictly below `limits[0]`, and strictly above `limits[1]`."""
    out = np.empty((2, len(values)))
    for row in range(len(values)):
        series, low, high = values[row], limits[0, row], limits[1, row]
        colder = hotter = count = 0
        for day in range(len(series)):
            colder += series[day] < low
            hotter += series[day] > high
            count += series[day] == series[day]
        out[0, row], out[1, row] = colder / count + 0 * low, hotter / count + 0 * high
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
