"""How the members' order changes from place to place."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wxlens.data import EARTH_RADIUS_KM, Floats, Indices, OneOrMore, parallel_map
from wxlens.plugin import Block, CaseMetric, NotApplicable, Subject, Sums, View, read_only
from wxlens_ensemble import questions
from wxlens_ensemble.pairs import Mesh, pair_runs

_STUDY_DISTANCES_KM = (25, 50, 100, 200, 300, 400, 500)
_LEAST_SHARE_OF_SPACING = 0.85
"""So that 25 km stands for the 27.8 km of a 0.25° grid, as in the study."""
_FARTHEST_KM = 10_000
_POINTS_PER_JOB = 1 << 15


class PerformanceRankVariation(CaseMetric):
    """How much the members' performance ranks differ between two places, by their distance in km.

    After Du (2025), formula unverified: the published one was not available. Here the M members are ranked by absolute
    error at each point, and two points A and B score Σᵢ|rankᵢ(A) − rankᵢ(B)| / M². The same order gives 0, the reverse
    about 0.5, and unrelated orders (M² − 1) / 3M², which is drawn as the ideal. Tied members share their mean rank.

    Each point is paired with the grid points nearest to the places that far east and that far north of it, by great
    circle, so east-west steps grow with latitude and go round the globe. A pair weighs as its first point's area. It
    counts for a region if both points lie in it and have all members. Distances under 85% of the grid's spacing, or too
    long for its area, are left out. Regular, reduced and projected grids work; stations do not.

    Source: figure 16 of the MLGEFS study, with a formula of wxlens' own.
    """

    name = "prvs"
    question = questions.MEMBERS
    reading = "The sooner it rises to the ideal, the more the members trade places. After Du 2025, formula unverified."
    view = View("profile", x_label="separation (km)", y_label="rank variation")
    limits = (0, 0.5)
    depends_on_members = True

    distances_km: Annotated[tuple[Annotated[float, Field(gt=0, le=_FARTHEST_KM)], ...] | None, OneOrMore] = Field(
        None, min_length=1
    )
    """By default 25, 50, 100, 200, 300, 400 and 500; on a grid too coarse for all, 1, 2, 4 and 8 times its spacing."""

    def _pairs(self, subject: Subject) -> tuple[tuple[float, ...], Indices]:
        grid = subject.grid
        if not isinstance(grid, Mesh):
            raise NotApplicable("needs a grid, not stations")
        spacing = math.radians(grid.spacing) * EARTH_RADIUS_KM
        asked = self.distances_km or _STUDY_DISTANCES_KM
        fitting = {km for km in asked if km >= _LEAST_SHARE_OF_SPACING * spacing}
        if not fitting and not self.distances_km:
            fitting = {km for steps in (1, 2, 4, 8) if (km := float(f"{steps * spacing:.2g}")) <= _FARTHEST_KM}
        distances, runs = pair_runs(grid, tuple(sorted(fitting)))
        if not distances:
            raise NotApplicable(f"needs a distance from the grid's spacing ({spacing:.0f} km) up to its extent")
        return distances, runs

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()
        self._pairs(subject)

    def parts(self, subject: Subject) -> list[str]:
        return [f"{km:.12g}" for km in self._pairs(subject)[0]]

    def sums(self, block: Block) -> Sums:
        from wxlens_ensemble.rank_kernels import add_rank_changes

        zones, (cases, members, size) = block.zones, block.forecast.shape
        ranks, complete = _doubled_ranks(block), block.scored
        if block.totals.incomplete.any():
            complete = complete & np.isfinite(block.forecast).all(axis=1)
        complete, like = read_only(complete), np.empty(0, f"u{2 * ranks.itemsize}")
        distances, pairs = self._pairs(block.subject)
        edges = np.union1d(zones.runs[:, :2], [0, size])
        inside = np.column_stack([mask[edges[:-1]] for mask in zones.regions.values()])
        regions = edges, inside, inside.any(axis=1)

        def add(runs: Indices) -> Floats:
            sums = np.zeros((2, cases, len(distances), len(zones.regions)))
            add_rank_changes(ranks, members, like, complete, zones.weights, runs, regions, sums)
            return sums

        jobs = np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0] // _POINTS_PER_JOB)) + 1)
        change, weight = np.sum(parallel_map(add, jobs), axis=0).mT
        return {"change": change / (2 * members**2), "weight": weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["change"] / sums["weight"]

    def units(self, subject: Subject) -> str:
        return "1"

    def ideal(self, subject: Subject) -> float:
        return (1 - 1 / len(subject.members) ** 2) / 3


def _doubled_ranks(block: Block) -> NDArray[Any]:
    """`[case, member, point]`, flattened, from 0 for the closest member. They are set only within the regions."""
    from wxlens_ensemble.lanes import LANES
    from wxlens_ensemble.rank_kernels import rank_members

    forecast, truth = read_only(block.forecast), read_only(block.truth)
    flat = np.empty(forecast.size + LANES, np.uint8 if forecast.shape[1] <= 128 else np.uint16)
    ranks, like = flat[: forecast.size].reshape(forecast.shape), np.empty(0, np.result_type(forecast, truth))
    parallel_map(lambda runs: rank_members(forecast, truth, runs, like, ranks), block.zones.segments)
    return flat
