"""The one pass over the members that serves every score.

A group of `LANES` points is loaded as errors (member minus truth) and summarised while it is in cache. A tile
of such summaries is then added to its zones' float64 sums. CRPS needs each point's members in order; a sorting network
does that with minima and maxima alone, so that it too works on many points at once.
"""

from typing import Any

import numpy as np

from wxlens.data.compiling import compiled, inlined, summing
from wxlens.plugin.simd import LANES, aligned, all_finite, if_less, load, magnitude, prefetch, splat, store

TILE = 16 * LANES
_AHEAD = 4 * LANES

# Rows of a tile's pointwise summaries. The first `POINTWISE` are those of `Points`, in its order.
ERROR, VARIANCE, CRPS, BEST, WORST, COUNT, BELOW, ABOVE, CLOSEST = range(9)
POINTWISE = 6
# Columns of the zones' sums, which are the first fields of `Totals`.
SUMS, ABSOLUTE_SUM, CRPS_SUM = 11, 3, 9


@inlined
def _load_errors(
    values: Any, first: int, steps: Any, members: int, truth: Any, at: int, lanes: int, out: Any, to: int
) -> None:
    """Put one group's errors `[member, lane]` into `out`. The truth comes in two parts, as float64 needs in float32."""
    _, member_step, point_step = steps
    first += at * point_step
    if lanes >= LANES and point_step == 1:
        coarse, fine = load(truth, at), load(truth, TILE + at)
        for member in range(members):
            # The processor does not foresee so many streams. A group of float64 takes two cache lines.
            prefetch(values, first + member * member_step + _AHEAD)
            if values.itemsize == 8:
                prefetch(values, first + member * member_step + _AHEAD + LANES // 2)
            store(out, to + member * LANES, load(values, first + member * member_step) - coarse - fine)
    else:
        for lane in range(min(lanes, LANES)):
            source, high, low = first + lane * point_step, truth[at + lane], truth[TILE + at + lane]
            for member in range(members):
                out[np.uintp(to + member * LANES + lane)] = values[np.uintp(source + member * member_step)] - high - low


@inlined
def _ordered(one: Any, other: Any) -> tuple[Any, Any]:
    return if_less(one, other, one, other), if_less(other, one, one, other)


@inlined
def _load_four(group: Any, at: int) -> tuple[Any, Any, Any, Any]:
    return load(group, at), load(group, at + LANES), load(group, at + 2 * LANES), load(group, at + 3 * LANES)


@inlined
def _store_four(group: Any, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(group, at, a)
    store(group, at + LANES, b)
    store(group, at + 2 * LANES, c)
    store(group, at + 3 * LANES, d)


@inlined
def _sort(group: Any, network: Any) -> None:
    """Sort the members in fours, then merge fours as the network says. Eight at a time stay in registers."""
    for at in range(0, len(group), 4 * LANES):
        a, b, c, d = _load_four(group, at)
        (a, b), (c, d) = _ordered(a, b), _ordered(c, d)
        (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
        b, c = _ordered(b, c)
        _store_four(group, at, a, b, c, d)
    for pair in range(len(network)):
        low, high = 4 * LANES * network[pair, 0], 4 * LANES * network[pair, 1]
        (a, b, c, d), (e, f, g, h) = _load_four(group, low), _load_four(group, high)
        (a, e), (b, f), (c, g), (d, h) = _ordered(a, e), _ordered(b, f), _ordered(c, g), _ordered(d, h)
        (c, e), (d, f) = _ordered(c, e), _ordered(d, f)
        (b, c), (d, e), (f, g) = _ordered(b, c), _ordered(d, e), _ordered(f, g)
        _store_four(group, low, a, b, c, d)
        _store_four(group, high, e, f, g, h)


@inlined
def _tally(group: Any, members: int, gaps: bool) -> Any:
    """Count, sum and range of a group's errors. With `gaps`, missing members become infinite, which sorts them last."""
    count, total = splat(group, 0 if gaps else members), splat(group, 0)
    lowest, highest = splat(group, np.inf), splat(group, -np.inf)
    for member in range(members):
        error = low = high = load(group, member * LANES)
        if gaps:
            size = magnitude(error)
            count = count + if_less(size, np.inf, 1, 0)
            low, high = if_less(size, np.inf, error, np.inf), if_less(size, np.inf, error, -np.inf)
            error = if_less(size, np.inf, error, 0)
            store(group, member * LANES, low)
        total = total + error
        lowest, highest = if_less(lowest, low, lowest, low), if_less(highest, high, high, highest)
    return count, total, lowest, highest


@inlined
def _squared_deviations(group: Any, members: int, mean: Any, gaps: bool) -> Any:
    squares = splat(group, 0)
    for member in range(members):
        error = load(group, member * LANES)
        deviation = if_less(error, np.inf, error - mean, 0) if gaps else error - mean
        squares = squares + deviation * deviation
    return squares


@inlined
def _crps(ordered: Any, members: int, count: Any, mean: Any) -> Any:
    absolute = pairs = splat(ordered, 0)
    rank_weight = 1 - count
    for member in range(members):
        error = load(ordered, member * LANES)
        absolute = absolute + if_less(error, np.inf, magnitude(error), 0)
        pairs = pairs + rank_weight * if_less(error, np.inf, error - mean, 0)
        rank_weight = rank_weight + 2
    return (absolute - if_less(1, count, pairs / (count - 1), 0)) / count


@inlined
def _count_sides(group: Any, members: int, out: Any, at: int) -> None:
    """How many members lie below and above the truth. It holds only where none is missing."""
    below = above = splat(group, 0)
    for member in range(members):
        error = load(group, member * LANES)
        below, above = below + if_less(error, 0, 1, 0), above + if_less(0, error, 1, 0)
    store(out, BELOW * TILE + at, below)
    store(out, ABOVE * TILE + at, above)


@inlined
def _least_size(group: Any, members: int) -> Any:
    least = splat(group, np.inf)
    for member in range(members):
        size = magnitude(load(group, member * LANES))
        least = if_less(least, size, least, size)
    return least


@inlined
def _mark_closest(group: Any, members: int, best: Any, out: Any, at: int) -> None:
    sharing = splat(group, 0)
    for member in range(members):
        closest = if_less(best, magnitude(load(group, member * LANES)), 0, 1)
        store(out, (CLOSEST + 1 + member) * TILE + at, closest)
        sharing = sharing + closest
    store(out, CLOSEST * TILE + at, sharing)


@compiled
def _summarise(
    values: Any,
    first: int,
    steps: Any,
    members: int,
    truth: Any,
    length: int,
    group: Any,
    network: Any,
    wanted: tuple[bool, bool, bool],
    out: Any,
) -> None:
    """The pointwise summaries of `length` points, a group of lanes at a time.

    Each has a short loop of its own over the group, whose running sums then fit in the registers.
    """
    with_crps, with_ranks, with_best = wanted
    gaps = False
    for at in range(0, length, LANES):
        _load_errors(values, first, steps, members, truth, at, length - at, group, 0)
        # Minding gaps takes half as long again, so it begins only when a sum shows that there is one.
        if not gaps:
            count, total, lowest, highest = _tally(group, members, False)
            gaps = not all_finite(magnitude(total))
        if gaps:
            count, total, lowest, highest = _tally(group, members, True)
        mean = total / count
        squares = _squared_deviations(group, members, mean, gaps)
        # Equal members have no spread, though their mean may be rounded away from them.
        squares = if_less(lowest, highest, squares, 0)
        store(out, ERROR * TILE + at, mean)
        store(out, VARIANCE * TILE + at, if_less(1, count, squares / (count - 1), np.nan))
        store(out, COUNT * TILE + at, count)
        if with_ranks:
            _count_sides(group, members, out, at)
        if with_best:
            best, worst = _least_size(group, members), if_less(0 - lowest, highest, highest, 0 - lowest)
            store(out, BEST * TILE + at, if_less(0, count, best, np.nan))
            store(out, WORST * TILE + at, if_less(0, count, worst, np.nan))
            if len(out) > CLOSEST:
                _mark_closest(group, members, best, out, at)
        if with_crps:
            _sort(group, network)
            store(out, CRPS * TILE + at, _crps(group, members, count, mean))


@compiled
def _single_errors(values: Any, first: int, step: int, truth: Any, length: int, errors: Any) -> None:
    """One member needs no groups, and is three times as fast without."""
    whole = length // LANES * LANES if step == 1 else 0
    for at in range(0, whole, LANES):
        store(errors, at, load(values, first + at) - load(truth, at) - load(truth, TILE + at))
    for at in range(whole, length):
        errors[at] = values[first + at * step] - truth[at] - truth[TILE + at]


@summing
def _add_errors(errors: Any, truth: Any, weights: Any, sums: Any) -> None:
    weight = missing = signed = absolute = squared = 0.0
    for point in range(len(errors)):
        known = abs(errors[point]) < np.inf
        error, area = np.float64(errors[point]) if known else 0.0, weights[point]
        weight += area if known else 0.0
        missing += area if (abs(truth[point]) < np.inf) and not known else 0.0
        signed += area * error
        absolute += area * abs(error)
        squared += area * error * error
    for column, value in enumerate((weight, missing, signed, absolute, squared)):
        sums[column] += value


@summing
def _add_spread(variances: Any, scores: Any, counts: Any, members: int, weights: Any, sums: Any) -> None:
    weight = variance = widened = deviation = crps = incomplete = 0.0
    for point in range(len(counts)):
        count, area = counts[point], weights[point]
        own = variances[point] if count > 1 else variances.dtype.type(0)
        weight += area if count > 1 else 0.0
        variance += area * own
        widened += area * (own + own / max(count, counts.dtype.type(1)))
        deviation += area * np.sqrt(own)
        crps += area * (scores[point] if count > 0 else scores.dtype.type(0))
        incomplete += area if 0 < count < members else 0.0
    for column, value in enumerate((weight, variance, widened, deviation, crps, incomplete)):
        sums[5 + column] += value


@summing
def _add_ranks(counts: Any, belows: Any, aboves: Any, weights: Any, ranks: Any) -> None:
    members = len(ranks) - 1
    all_tied = 0.0
    for point in range(len(counts)):
        if counts[point] == members:
            lowest, highest = int(belows[point]), members - int(aboves[point])
            if lowest == highest:
                ranks[np.uintp(lowest)] += weights[point]
            elif highest - lowest == members:
                all_tied += weights[point]
            else:
                share = weights[point] / (highest - lowest + 1)
                for rank in range(lowest, highest + 1):
                    ranks[np.uintp(rank)] += share
    for rank in range(members + 1 if all_tied else 0):
        ranks[rank] += all_tied / (members + 1)


@summing
def _add_closest(summaries: Any, start: int, weights: Any, shares: Any, sums: Any) -> None:
    for point in range(len(weights)):
        complete = summaries[COUNT, start + point] == len(sums)
        shares[point] = weights[point] / summaries[CLOSEST, start + point] if complete else 0.0
    for member in range(len(sums)):
        closest, total = summaries[CLOSEST + 1 + member, start : start + len(weights)], 0.0
        for point in range(len(weights)):
            total += shares[point] * closest[point]
        sums[member] += total


@summing
def _add_moments(values: Any, truth: Any, weights: Any, sums: Any) -> None:
    weight = total = squares = 0.0
    for point in range(len(weights)):
        known = abs(values[point] - truth[point]) < np.inf
        value = np.float64(values[point] if known else values.dtype.type(0))
        area = weights[point] if known else 0.0
        weight += area
        total += area * value
        squares += area * value * value
    sums[0] += weight
    sums[1] += total
    sums[2] += squares


@compiled
def summarise_members(
    values: Any,
    steps: Any,
    members: int,
    truth: Any,
    weights: Any,
    runs: Any,
    network: Any,
    with_crps: bool,
    outputs: Any,
    job: Any,
) -> None:
    """Add one segment of points, in a range of cases, to the outputs. An empty output is not computed.

    `values` is flat, with `steps` between cases, members and points. `runs` holds (start, stop, zone) of the
    segment's stretches of points. `outputs` are sums, ranks, closest and moments, each `[segment, case, zone, ...]`,
    and pointwise summaries `[summary, case, point]`.
    """
    sums, ranks, closest, moments, points = outputs
    segment, first_case, last_case = job
    wanted = (with_crps or members == 1, ranks.size > 0, closest.size > 0 or points.size > 0)
    # The sort works in fours, so the members are padded with infinity.
    group, own_truth = aligned((members + 3) // 4 * 4 * LANES, values), aligned(2 * TILE, values)
    group.fill(np.inf)
    summaries = aligned((CLOSEST + (1 + members if closest.size else 0)) * TILE, values).reshape(-1, TILE)
    line, shares = np.empty(TILE, values.dtype), np.empty(TILE)
    as_ensemble = members > 1 or points.size > 0
    errors = summaries[ERROR]
    for case in range(first_case, last_case):
        run = end = 0
        while run < len(runs):
            begin = max(end, runs[run, 0])
            end = min(begin + TILE, runs[-1, 1])
            observed = truth[case, begin:end]
            for point in range(end - begin):
                own_truth[point] = observed[point]
                own_truth[TILE + point] = observed[point] - own_truth[point]
            first = case * steps[0] + begin * steps[2]
            if as_ensemble:
                _summarise(values, first, steps, members, own_truth, end - begin, group, network, wanted, summaries)
            else:
                _single_errors(values, first, steps[2], own_truth, end - begin, errors)
            for summary in range(len(points)):
                source, target = summaries[summary], points[summary, case, begin:end]
                for point in range(end - begin):
                    target[point] = source[point]

            while run < len(runs) and runs[run, 0] < end:
                a, b, zone = max(runs[run, 0], begin) - begin, min(runs[run, 1], end) - begin, runs[run, 2]
                areas, counts = weights[begin + a : begin + b], summaries[COUNT, a:b]
                _add_errors(errors[a:b], own_truth[a:b], areas, sums[segment, case, zone])
                if members > 1:
                    variances, scores = summaries[VARIANCE, a:b], summaries[CRPS, a:b]
                    _add_spread(variances, scores, counts, members, areas, sums[segment, case, zone])
                if ranks.size:
                    _add_ranks(counts, summaries[BELOW, a:b], summaries[ABOVE, a:b], areas, ranks[segment, case, zone])
                if closest.size:
                    _add_closest(summaries, a, areas, shares, closest[segment, case, zone])
                for member in range(members if moments.size else 0):
                    at = first + member * steps[1] + a * steps[2]
                    own = moments[segment, case, zone, member]
                    if steps[2] == 1:
                        _add_moments(values[at : at + b - a], own_truth[a:b], areas, own)
                    else:
                        for point in range(b - a):
                            line[point] = values[at + point * steps[2]]
                        _add_moments(line, own_truth[a:b], areas, own)
                if runs[run, 1] > end:
                    break
                run += 1
