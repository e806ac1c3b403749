"""Ranking the members at each point, and comparing the ranks of pairs of points.

Ranks are kept doubled, so that the mean rank of tied members is a whole number. They are counted, not sorted for,
which works on many points at once.
"""

from typing import Any

import numpy as np

from wxlens.data import compiled, summing
from wxlens.plugin.simd import aligned, prefetch
from wxlens_ensemble.lanes import LANES, compare, distance

_TILE = 3 * LANES
"""Not a power of two, at which the members' rows would compete for the same places in cache."""


@compiled
def rank_members(forecast: Any, truth: Any, runs: Any, like: Any, ranks: Any) -> None:
    """Fill `ranks[case, member, point]` over the runs, from errors of the type `like`."""
    cases, members, size = forecast.shape
    errors, counts = aligned(members * _TILE, like), aligned(members * _TILE, ranks)
    for case in range(cases):
        stop = 0
        for first, last, _ in runs:
            for start in range(max(first, stop), last, _TILE):
                stop = min(start + _TILE, runs[-1, 1])
                observed = truth[case, start:stop]
                for member in range(members):
                    values, error = forecast[case, member, start:stop], errors[member * _TILE :]
                    for point in range(stop - start):
                        error[point] = abs(values[point] - observed[point])
                counts[:] = members - 1
                for member in range(members):
                    # The processor does not foresee so many streams.
                    here = (case * members + member) * size + start
                    for line in range(0, _TILE, 64 // forecast.itemsize):
                        prefetch(forecast, here + line + _TILE)
                    for line in range(0, _TILE, 64 // ranks.itemsize):
                        prefetch(ranks, here + line)
                    for other in range(member):
                        for group in range(0, _TILE, LANES):
                            compare(errors, counts, member * _TILE + group, other * _TILE + group)
                for member in range(members):
                    own, count = ranks[case, member, start:stop], counts[member * _TILE :]
                    for point in range(stop - start):
                        own[point] = count[point]


@summing
def _weighed(changes: Any, here: Any, there: Any, weights: Any) -> tuple[float, float]:
    """The sums of weight × change and of weight, over the pairs that are complete both `here` and `there`."""
    total = weight = 0.0
    for pair in range(len(weights)):
        area = weights[pair] if here[pair] & there[pair] else 0.0
        total += area * changes[pair]
        weight += area
    return total, weight


@compiled
def add_rank_changes(
    ranks: Any, members: int, like: Any, complete: Any, weights: Any, pairs: Any, regions: Any, sums: Any
) -> None:
    """Add the pairs' weighted changes of rank, and their weights, to `sums[2, case, distance, region]`.

    `ranks` is flat, with `LANES` to spare at its end, and `like` has a type that holds a pair's change. `regions` are
    the points at which any region begins or ends, and for each stretch between, which regions hold it and whether any.
    """
    (edges, inside, is_used), (cases, size) = regions, complete.shape
    changes = aligned(np.max(pairs[:, 1] - pairs[:, 0]) + LANES, like)
    for case in range(cases):
        for start, last, offset, number in pairs:
            own, other = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, start + offset, "right") - 1
            whole, measured, begin = complete[case], start, start
            while start < last:
                stop = min(last, edges[own + 1], edges[other + 1] - offset)
                if is_used[own] and is_used[other]:
                    measured = max(measured, start)
                    while measured < stop:
                        first = case * members * size + measured
                        distance(ranks, first, first + offset, size, members, changes[measured - begin :])
                        measured += LANES
                    change, weight = _weighed(
                        changes[start - begin :], whole[start:], whole[start + offset :], weights[start:stop]
                    )
                    for region in range(inside.shape[1]):
                        shared = inside[own, region] & inside[other, region]
                        sums[0, case, number, region] += change * shared
                        sums[1, case, number, region] += weight * shared
                start, own, other = stop, own + (stop == edges[own + 1]), other + (stop + offset == edges[other + 1])
