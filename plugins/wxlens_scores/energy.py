"""A score of whole fields, which sees whether each member is right in many places at once."""

import functools

import numpy as np

from wxlens.data import Floats, Indices, parallel_map
from wxlens.plugin import Block, CaseMetric, Subject, Sums, Zones, read_only
from wxlens_scores import questions

_POINTS_PER_TILE = 1 << 12
_TILES_AT_ONCE = 32


@functools.lru_cache(maxsize=4)
def _tiles(zones: Zones) -> list[tuple[int, Indices]]:
    """Each zone's number with a share of its points."""
    zone_of = np.full(zones.grid.size, -1)
    for start, stop, zone in zones.runs.tolist():
        zone_of[start:stop] = zone
    order = np.argsort(zone_of, kind="stable")
    _, *by_zone = np.split(order, np.searchsorted(zone_of[order], np.arange(zones.count)))
    return [
        (zone, tile)
        for zone, points in enumerate(by_zone)
        for tile in np.array_split(points, -(-len(points) // _POINTS_PER_TILE))
    ]


def _distances(block: Block) -> Floats:
    """`[case, region, 1 + M, 1 + M]`: root mean square differences among the truth and the members.

    Each is over the points that both fields have, and NaN if there are none.
    """
    from wxlens_scores.kernels import weighted_errors

    cases, members, _ = block.forecast.shape
    forecast, truth, scored = map(read_only, (block.forecast, block.truth, block.scored))
    incomplete = block.totals.incomplete.any()

    def of_tile(tile: tuple[int, Indices]) -> Floats:
        errors, sums = np.empty((cases, 1 + members, len(tile[1]))), np.empty((cases, 2, 1 + members, 1 + members))
        roots = np.empty((cases, 1 + members * incomplete, len(tile[1])))
        weighted_errors(forecast, truth, scored, block.zones.weights, tile[1], errors, roots)
        products, sums[:, 1] = errors @ errors.mT, roots @ roots.mT
        squares = errors**2 @ np.sign(roots).mT if incomplete else products.diagonal(axis1=1, axis2=2)[:, None]
        sums[:, 0] = squares + squares.mT - 2 * products
        return sums

    sums, tiles = np.zeros((cases, block.zones.count, 2, 1 + members, 1 + members)), _tiles(block.zones)
    for first in range(0, len(tiles), _TILES_AT_ONCE):
        batch = tiles[first : first + _TILES_AT_ONCE]
        for (zone, _points), own in zip(batch, parallel_map(of_tile, batch), strict=True):
            sums[:, zone] += own
    squared, weight = np.moveaxis(block.zones.to_regions(sums), 2, 0)
    distances: Floats = np.sqrt(np.maximum(squared, 0) / np.where(weight > 0, weight, np.nan))
    return distances


def _mean_of_known(values: Floats) -> Floats:
    mean: Floats = np.nansum(values, axis=-1) / np.maximum(np.isfinite(values).sum(axis=-1), 1)
    return mean


class EnergyScore(CaseMetric):
    """Fair energy score, with the region's whole field as the vector.

    mean‖xᵢ − y‖ − Σᵢⱼ‖xᵢ − xⱼ‖ / (2M(M − 1)) of each start, where ‖·‖ is the area-weighted root mean square, so that it
    has the variable's unit. For one point it is the `crps`. Each distance is over the points that both fields have.

    Source: Gneiting and Raftery (2007), made fair as in Ferro (2014).
    """

    name = "energy_score"
    question = questions.ACCURACY
    reading = "The error of the distribution of whole fields; lower is better, whatever the ensemble's size."
    better = "lower"
    limits = (0, None)

    def sums(self, block: Block) -> Sums:
        distances, weight = _distances(block), block.totals.weight
        first, second = np.triu_indices(block.forecast.shape[1], 1)
        pairs = distances[..., 1 + first, 1 + second]
        score = _mean_of_known(distances[..., 0, 1:]) - _mean_of_known(pairs) / 2
        return {"score": score * weight, "weight": weight}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["score"] / sums["weight"]
