"""Loops along the days of `values[row, day]`. Sums are float64, and skip missing days."""

import math

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Indices, Values, compiled, summing

_ROUNDING = 1e-9
_MOST_HALVINGS = 40
_ZERO = np.float32(0)


@summing
def _sum_and_count(series: Values) -> tuple[float, int]:
    # LLVM vectorises these loops only with whole-number counts, and the choice made before the widening.
    total, count = 0.0, 0
    for day in range(len(series)):
        value = series[day]
        total += np.float64(value if value == value else _ZERO)
        count += value == value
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
    squares, products, pairs = 0.0, 0.0, 0
    centre, later = np.float32(mean), series[1:]
    for day in range(len(series)):
        square = (series[day] - centre) ** 2
        squares += np.float64(square if square == square else _ZERO)
    for day in range(len(later)):
        product = (series[day] - centre) * (later[day] - centre)
        counts = follows[day] & (product == product)
        products += np.float64(product if counts else _ZERO)
        pairs += counts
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
        series = ordered[row, : _sum_and_count(ordered[row])[1]]
        for at in range(len(levels) if len(series) else 0):
            position = levels[at] * (len(series) - 1)
            below = int(position + _ROUNDING)
            lower, upper = np.float64(series[below]), np.float64(series[min(below + 1, len(series) - 1)])
            # A level that falls on a day must give that very value, or the day would count as beyond it.
            out[at, row] = lower + (upper - lower) * (position - below if position - below > _ROUNDING else 0.0)
    return out


@compiled
def _count_beyond(series: Values, low: np.float32, high: np.float32) -> tuple[np.int32, np.int32]:
    colder = hotter = np.int32(0)
    for day in range(len(series)):
        colder, hotter = np.int32(colder + (series[day] < low)), np.int32(hotter + (series[day] > high))
    return colder, hotter


@summing
def _excesses(series: Values, low: np.float32, high: np.float32) -> tuple[float, float]:
    cold = hot = 0.0
    for day in range(len(series)):
        below, above = series[day] - low, series[day] - high
        cold += np.float64(below if below < 0 else _ZERO)
        hot += np.float64(above if above > 0 else _ZERO)
    return cold, hot


@compiled
def tails(values: Values, share: float, fewest: int, seasons: Indices) -> Floats:
    """The limit and the mean `[2, tail, row, season]` of the days that rank beyond the quantiles `share`, `1 - share`.

    Each limit is found by halving a bracket, since counting is many times faster than sorting. Where days tie at it,
    the bracket closes on their value, which then fills up the tail.
    """
    out = np.full((2, 2, len(values), len(seasons) - 1), np.nan)
    for row in range(len(values)):
        for at in range(len(seasons) - 1):
            series = values[row, seasons[at] : seasons[at + 1]]
            total, count = _sum_and_count(series)
            if count < fewest:
                continue
            days, mean = max(1, math.ceil(share * (count - 1) - _ROUNDING)), total / count
            cold, hot = _excesses(series, np.float32(mean), np.float32(mean))
            # The day of that rank lies within this reach of the mean, by Markov's inequality.
            reach = 1.001 * max(-cold, hot) / days + 1e-6 * abs(mean)
            low, high, step = mean, mean, reach / 2
            for _ in range(_MOST_HALVINGS):
                colder, hotter = _count_beyond(series, np.float32(low), np.float32(high))
                if (colder == days and hotter == days) or step < 1e-8 * abs(mean):
                    break
                low, high, step = low + step * np.sign(days - colder), high - step * np.sign(days - hotter), step / 2
            limits = np.float32(low), np.float32(high)
            for tail, excess in enumerate(_excesses(series, *limits)):
                out[0, tail, row, at], out[1, tail, row, at] = limits[tail], limits[tail] + excess / days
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


@compiled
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
