"""Power by zonal wavenumber, in any region of a grid of circles of latitude."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Grid, Indices, Values, parallel_map
from wxlens.plugin import Zones
from wxlens_scores.circles import Circle, circles, without_mean

_POINTS_PER_JOB = 1 << 14
_LONGEST_BY_MATRIX = 256
"""Up to here a matrix product beats the fast transform of an awkward length."""


@dataclass(frozen=True)
class _Stretches:
    """Unbroken stretches of circles, alike but for their place, so that they are transformed together."""

    like: Circle
    points: Indices
    """`[stretch, point]`."""
    weights: Floats
    """`[region, stretch]`: the area, or 0 where the region does not hold that stretch."""


def highest_wavenumber(zones: Zones) -> int:
    return max(circle.highest_wavenumber for circle in circles(zones.grid))


class _Line:
    """All circles' points, end to end."""

    def __init__(self, grid: Grid) -> None:
        rows = circles(grid)
        self.points = np.concatenate([circle.points for circle in rows])
        self.sizes = np.array([len(circle.points) for circle in rows])
        self.firsts = self.sizes.cumsum() - self.sizes
        self.closed, self.steps = np.array([row.closed for row in rows]), np.array([row.step for row in rows])

    def unbroken(self, inside: NDArray[np.bool_]) -> Indices:
        """`[3, stretch]`: the circle, the place on it, and the length."""
        held = inside[self.points]
        joined = held & np.roll(held, 1)
        joined[self.firsts] = False
        starts, ends = np.flatnonzero(held & ~joined), np.flatnonzero(held & ~np.roll(joined, -1))
        circle = np.searchsorted(self.firsts, starts, "right") - 1
        place, length = starts - self.firsts[circle], ends + 1 - starts
        # A stretch across the grid's seam is one.
        west, east = np.searchsorted(circle, circle), np.searchsorted(circle, circle, "right") - 1
        seam = self.closed[circle] & (west < east) & (place == 0) & ((place + length)[east] == self.sizes[circle])
        length[east[seam]] += length[seam]
        return np.array([circle, place, length])[:, ~seam]

    def along(self, circle: Indices, place: Indices, length: int) -> Indices:
        steps = (place[:, None] + np.arange(length)) % self.sizes[circle, None]
        return np.asarray(self.points[self.firsts[circle, None] + steps])


@functools.lru_cache(maxsize=8)
def _stretches(zones: Zones, packed_mask: bytes) -> list[_Stretches]:
    line = _Line(zones.grid)
    known = np.unpackbits(np.frombuffer(packed_mask, np.uint8), count=zones.grid.size).view(bool)
    found = [line.unbroken(mask & known) for mask in zones.regions.values()]
    # Regions that hold the same stretch share its transform.
    shape = (len(line.sizes), *[line.sizes.max() + 1] * 2)
    keys, stretch = np.unique(np.ravel_multi_index(tuple(np.hstack(found)), shape), return_inverse=True)
    circle, place, length = np.unravel_index(keys, shape)
    holds = np.zeros((len(found), len(keys)), bool)
    holds[np.arange(len(found)).repeat([own.shape[1] for own in found]), stretch] = True
    closed, step = line.closed[circle] & (length == line.sizes[circle]), line.steps[circle]
    order = np.lexsort((step, closed, length))
    changes = np.flatnonzero(np.diff([length[order], closed[order], step[order]]).any(axis=0)) + 1
    jobs = []
    for alike in np.split(order, changes) if len(order) else ():
        first = alike[0]
        for share in np.array_split(alike, min(len(alike), len(alike) * length[first] // _POINTS_PER_JOB + 1)):
            points = line.along(circle[share], place[share], int(length[first]))
            like = Circle(0, 0, step[first], bool(closed[first]), points[0])
            jobs.append(_Stretches(like, points, holds[:, share] * zones.weights[points].sum(axis=1)))
    return jobs


@functools.lru_cache(maxsize=_LONGEST_BY_MATRIX)
def _cosines(length: int, dtype: np.dtype[Any]) -> Values:
    from scipy import fft

    return np.asarray(fft.dct(np.eye(length), norm="ortho"), dtype)


def _power(values: Values, closed: bool) -> Values:
    """Along the last axis, adding up to the mean square. A stretch with ends is mirrored: a cosine transform."""
    from scipy import fft

    length = values.shape[-1]
    anomalies, mean = without_mean(values)
    if closed:
        waves = fft.rfft(anomalies, norm="forward")
        power: Values = waves.real**2 + waves.imag**2
        # The shortest wave of an even number of points has no twin of negative wavenumber.
        power[..., 1 : (length + 1) // 2] *= 2
    elif length <= _LONGEST_BY_MATRIX:
        power = (anomalies.reshape(-1, length) @ _cosines(length, values.dtype)).reshape(values.shape) ** 2 / length
    else:
        power = fft.dct(anomalies, norm="ortho") ** 2 / length
    power[..., 0] = mean**2
    return power


def _by_wavenumber(power: Floats, like: Circle) -> Floats:
    """Each cosine's power, spread evenly over the wavenumbers round the globe that lie nearest to its own."""
    length, highest = len(like.points), like.highest_wavenumber
    if like.closed or length == 1:
        return power
    edges = (np.arange(length) + 0.5) * 180 / (length * like.step)
    edges[[0, -1]] = 0.5, highest + 0.5
    place = np.interp(np.arange(highest + 1) + 0.5, edges, np.arange(1, length + 1))
    band = np.minimum(place.astype(np.intp), length - 1)
    # Added up from the short end, where the weak waves are not lost in the strong ones' rounding.
    beyond = power[..., ::-1].cumsum(axis=-1)[..., ::-1][..., band] - (place - band) * power[..., band]
    return np.concatenate([power[..., :1], np.maximum(-np.diff(beyond), 0)], axis=-1)


def zonal_power(values: Values, zones: Zones, known: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """From `values[case, member, point]` at the points `known[case, point]`, and averaged over the members:

    the area-weighted sums of power `[case, region, wavenumber]`, and the areas `[case, region]`.
    """
    power = np.zeros((len(values), len(zones.regions), highest_wavenumber(zones) + 1))
    weight = np.zeros(power.shape[:2])
    cases_by_mask = defaultdict(list)
    for case, mask in enumerate(np.packbits(known, axis=1)):
        cases_by_mask[mask.tobytes()].append(case)
    for packed, cases in cases_by_mask.items():
        fields = values if len(cases) == len(values) else values[cases]
        for own, area in parallel_map(functools.partial(_summed, fields), _stretches(zones, packed)):
            power[cases, :, : own.shape[-1]] += own
            weight[cases] += area
    return power, weight


def _summed(values: Values, stretches: _Stretches) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        power = _power(values.take(stretches.points, axis=-1), stretches.like.closed)
    whole = np.isfinite(power[..., 0])
    power[~whole] = 0
    members = whole.sum(axis=1)
    mean = power.sum(axis=1, dtype=np.float64) / np.maximum(members, 1)[..., None]
    return _by_wavenumber(stretches.weights @ mean, stretches.like), (members > 0) @ stretches.weights.T
