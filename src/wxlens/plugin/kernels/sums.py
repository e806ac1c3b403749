"""Weighted float64 sums of pointwise values, by zone."""

from typing import Any

import numpy as np

from wxlens.data.compiling import summing


@summing
def sum_by_zone(values: Any, counted: Any, weights: Any, runs: Any, out: Any) -> None:
    """`out[case, zone]` from `values[case, point]`, over the points that are `counted`."""
    for case in range(len(values)):
        for start, stop, zone in runs:
            line, mask, areas = values[case, start:stop], counted[case, start:stop], weights[start:stop]
            total = 0.0
            for point in range(stop - start):
                term = areas[point] * line[point]
                total += term if mask[point] else 0.0
            out[case, zone] += total


@summing
def comoments_by_zone(first: Any, second: Any, counted: Any, weights: Any, runs: Any, out: Any) -> None:
    """`out[case, zone]`: the sums of 1, x, y, xx, yy and xy, over counted points where both are finite."""
    for case in range(len(first)):
        for start, stop, zone in runs:
            xs, ys, mask, areas = (
                first[case, start:stop],
                second[case, start:stop],
                counted[case, start:stop],
                weights[start:stop],
            )
            weight = sx = sy = sxx = syy = sxy = 0.0
            for point in range(stop - start):
                x, y, area = np.float64(xs[point]), np.float64(ys[point]), areas[point]
                known = mask[point] & (abs(x + y) < np.inf)
                if not known:
                    x = y = area = np.float64(0)
                weight += area
                sx += area * x
                sy += area * y
                sxx += area * x * x
                syy += area * y * y
                sxy += area * x * y
            for column, value in enumerate((weight, sx, sy, sxx, syy, sxy)):
                out[case, zone, column] += value


@summing
def histogram_by_zone(bins: Any, counted: Any, weights: Any, runs: Any, out: Any) -> None:
    """`out[case, zone, bin]`: the weight of the counted points in each bin. Other bins than `out` has are skipped."""
    for case in range(len(bins)):
        for start, stop, zone in runs:
            line, mask, areas = bins[case, start:stop], counted[case, start:stop], weights[start:stop]
            sums = out[case, zone]
            for point in range(stop - start):
                # Unsigned, a negative bin lies beyond the last.
                at = np.uintp(np.intp(line[point]))
                if at < np.uintp(len(sums)):
                    sums[at] += areas[point] if mask[point] else 0.0
