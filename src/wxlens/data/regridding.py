"""Moving fields to another grid or to stations, with sparse weights that are built once per pair of grids."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wxlens.data.compiling import read_only
from wxlens.data.errors import InputError
from wxlens.data.fields import Field
from wxlens.data.grids import Grid, RegularGrid, RowGrid, Sites, unit_vectors
from wxlens.data.grids.base import EARTH_RADIUS_KM, CellGrid, Floats, Indices, Values, unchanged
from wxlens.data.parallel import parallel_map

Method = Literal["conservative", "bilinear"]
Entries = tuple[Indices, Indices, Floats]
"""Target, source and weight of each entry of a sparse matrix."""
Matrix = tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]

LEAST_COVER = 0.5 - 1e-6
"""A target has a value where at least half of its weight has one."""
SAME_SITE_KM = 1.0
_VALUES_PER_JOB = 1 << 19


def _matrix(entries: Entries, targets: int) -> Matrix:
    target, source, weight = (column[entries[2] > 0] for column in entries)
    order = np.argsort(target, kind="stable")
    starts = np.searchsorted(target[order], np.arange(targets + 1))
    return starts.astype(np.uint32), source[order].astype(np.uint32), weight[order].astype(np.float64)


@dataclass(frozen=True)
class Weights:
    """Weights along a field's two axes. Those that do not separate so take the field as one long row."""

    rows: Matrix
    columns: Matrix
    source_shape: tuple[int, ...]
    transposed: bool = False

    @classmethod
    def flat(cls, entries: Entries, source: Grid, target: Grid) -> "Weights":
        only = np.zeros(1, np.intp)
        return cls(_matrix((only, only, np.ones(1)), 1), _matrix(entries, target.size), (1, source.size))

    def __call__(self, values: Values) -> Values:
        from wxlens.data.regrid_kernel import apply_weights

        fields = read_only(values).reshape(-1, *self.source_shape)
        out = np.empty((len(fields), len(self.rows[0]) - 1, len(self.columns[0]) - 1), values.dtype)
        batch = max(1, _VALUES_PER_JOB // values.shape[-1])
        parallel_map(
            lambda at: apply_weights(fields[at], self.rows, self.columns, LEAST_COVER, out[at]),
            [slice(first, first + batch) for first in range(0, len(fields), batch)],
        )
        return (out.mT if self.transposed else out).reshape(*values.shape[:-1], -1)

    @functools.cached_property
    def covered(self) -> NDArray[np.bool_]:
        """The targets that lie within the source's area."""
        by_row, by_column = (
            np.diff(np.concatenate([[0], np.cumsum(weight)])[starts]) for starts, _, weight in (self.rows, self.columns)
        )
        cover = np.outer(by_column, by_row) if self.transposed else np.outer(by_row, by_column)
        return cover.ravel() >= LEAST_COVER


def _regular_overlaps(source: RegularGrid, target: RegularGrid) -> Weights:
    by_lat = _matrix(source.lat_axis.overlaps(target.lat_axis), len(target.lats))
    by_lon = _matrix(source.lon_axis.overlaps(target.lon_axis), len(target.lons))
    rows, columns = (by_lon, by_lat) if source.lon_first else (by_lat, by_lon)
    return Weights(rows, columns, source.shape, source.lon_first != target.lon_first)


def _row_overlaps(source: RowGrid, target: RowGrid) -> Entries:
    parts = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    for target_row, source_row, share in zip(*source.lat_axis.overlaps(target.lat_axis), strict=True):
        (target_axis, target_points), (source_axis, source_points) = target.row(target_row), source.row(source_row)
        to, of, shares = source_axis.overlaps(target_axis)
        parts.append((target_points[to], source_points[of], share * shares))
    to, of, shares = map(np.concatenate, zip(*parts, strict=True))
    return to, of, shares


def _sampled_overlaps(source: CellGrid, target: CellGrid) -> Entries:
    """Cut the finer grid's cells into equal parts, and give each part to the cell that holds its middle."""
    from scipy import sparse

    source_is_finer = source.spacing <= target.spacing
    fine, coarse = (source, target) if source_is_finer else (target, source)
    cuts = math.ceil(8 * fine.spacing / coarse.spacing)
    overlap = sparse.csr_array((fine.size, coarse.size))
    for along, across in itertools.product((np.arange(cuts) + 0.5) / cuts, repeat=2):
        holder = coarse.locate(*fine.inside_cells(along, across))
        held = np.flatnonzero(holder >= 0)
        overlap += sparse.csr_array((fine.area[held] / cuts**2, (held, holder[held])), shape=overlap.shape)
    pairs = overlap.tocoo()
    to, of = (pairs.col, pairs.row) if source_is_finer else (pairs.row, pairs.col)
    return to, of, pairs.data / target.area[to]


def _same_sites(source: Sites, target: Sites) -> Entries:
    from scipy.spatial import KDTree

    distance, nearest = KDTree(unit_vectors(source.lat, source.lon)).query(unit_vectors(target.lat, target.lon))
    return np.arange(target.size), nearest, (distance * EARTH_RADIUS_KM <= SAME_SITE_KM).astype(float)


@functools.lru_cache(maxsize=16)
def weights(source: Grid, target: Grid, method: Method = "conservative") -> Weights:
    """Stations are always reached by bilinear interpolation."""
    if isinstance(source, Sites) and isinstance(target, Sites):
        return Weights.flat(_same_sites(source, target), source, target)
    if not isinstance(source, CellGrid):
        raise InputError("values at stations cannot be put on a grid")
    if method == "bilinear" or not isinstance(target, CellGrid):
        points, shares = source.neighbours(target.lat, target.lon)
        return Weights.flat((np.repeat(np.arange(target.size), 4), points.ravel(), shares.ravel()), source, target)
    if isinstance(source, RegularGrid) and isinstance(target, RegularGrid):
        return _regular_overlaps(source, target)
    if isinstance(source, RowGrid) and isinstance(target, RowGrid):
        return Weights.flat(_row_overlaps(source, target), source, target)
    return Weights.flat(_sampled_overlaps(source, target), source, target)


def on_grid(field: Field, target: Grid, method: Method = "conservative") -> Field:
    """`field` at `target`'s points, in their order. Outside its own area it is missing."""
    if reorder := field.grid.reordering(target):
        if reorder is unchanged:
            return field.view(grid=target)
        return field.mapped(reorder, grid=target, inside=None if field.inside is None else reorder(field.inside))
    if target.is_line or field.grid.is_line:
        method = "bilinear"
    try:
        regrid = weights(field.grid, target, method)
    except InputError as error:
        raise InputError(f"{field.origin}, {field.name}: {error}.") from None
    if not regrid.covered.any():
        raise InputError(
            f"Nothing to compare: {field.origin} has {field.name} on one area ({field.grid}), "
            f"and the scores are taken on another ({target})."
        )
    if isinstance(target, Sites):
        verb = "matched by position" if isinstance(field.grid, Sites) else "interpolated bilinearly"
    else:
        verb = "regridded " + {"conservative": "conservatively", "bilinear": "bilinearly"}[method]
    inside = None if regrid.covered.all() else regrid.covered
    return field.mapped(
        regrid,
        f"{verb} from ({field.grid}) to ({target})",
        grid=target,
        inside=inside,
        values_per_case=max(field.values_per_case, len(field.members) * field.grid.size),
    )
