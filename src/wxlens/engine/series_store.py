"""Daily means on disk: written a few whole fields at a time, and read a tile of points at a time."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from wxlens.data import Indices, InputError, Values, parallel_map
from wxlens.data.compiling import read_only
from wxlens.data.readers.arrays import forget_slabs
from wxlens.data.readers.spill import spilling
from wxlens.engine.series_days import Daily, read_means
from wxlens.engine.studies import Progress

BATCH_BYTES = 32 << 20
_TILE_BYTES = 16 << 20
_MOST_BATCHES = 6


def stored_bytes(series: Sequence[Daily], points: int) -> int:
    return 4 * points * sum(len(daily.days) * len(daily.field.members) for daily in series)


def check_room(size: int, folder: Path | None = None) -> None:
    """By default in the folder for temporary files."""
    path = folder or Path(tempfile.gettempdir())
    if size > (free := shutil.disk_usage(path).free):
        raise InputError(
            f"The daily means need {size / 1e9:.3g} GB in {path}, which has {free / 1e9:.3g} GB free. Choose another "
            f"{'output folder' if folder else 'TMPDIR'}, a coarser `grid`, or fewer `leads`, `regions` or `variables`."
        )


@contextmanager
def tile_store(series: Sequence[Daily], points: Indices) -> Iterator["TileStore"]:
    """The file has no name, so it goes even if the process is killed."""
    with tempfile.TemporaryFile(prefix="wxlens-") as file:
        yield TileStore(file, series, points)


class TileStore:
    def __init__(self, file: BinaryIO, series: Sequence[Daily], points: Indices) -> None:
        self._file, self._points, self._lock, self._end = file, points, threading.Lock(), 0
        self.size = stored_bytes(series, len(points))
        # An odd number of cache lines, so that a tile's days do not all fall into one set of the cache.
        self._tile_points = 16 * (_TILE_BYTES // (16 * stored_bytes(series, 1)) | 1)
        self.tiles = [
            slice(first, min(first + self._tile_points, len(points)))
            for first in range(0, len(points), self._tile_points)
        ]
        self._batches: dict[Daily, list[tuple[int, int, int]]] = {daily: [] for daily in series}
        """Each one's place in the file, its first day and its number of days."""

    def __contains__(self, daily: Daily) -> bool:
        return daily in self._batches

    def write(self, daily: Daily, first: int, values: Values) -> None:
        """`values[day, member, point]` on the whole grid, from the series' day `first` on."""
        from wxlens.engine.series_kernels import by_tile

        tiled = by_tile(read_only(values).reshape(-1, values.shape[-1]), self._points, self._tile_points)
        with self._lock:
            try:
                self._file.seek(self._end)
                self._file.write(tiled.data)
            except OSError as error:
                raise InputError(f"Cannot keep the daily means: {error.strerror}. Choose another TMPDIR.") from None
            self._batches[daily].append((self._end, first, len(values)))
            self._end += tiled.nbytes

    def read(self, daily: Daily, tile: slice) -> Values:
        """`[member, point, day]`. Days that were never written are NaN."""
        from wxlens.engine.series_kernels import transposed

        members, batches = len(daily.field.members), self._batches[daily]
        values = np.empty((len(daily.days), members * (tile.stop - tile.start)), np.float32)
        if sum(days for _, _, days in batches) < len(values):
            values[...] = np.nan
        with self._lock:
            for offset, first, days in batches:
                self._file.seek(offset + 4 * days * members * tile.start)
                self._file.readinto(values[first : first + days].data)  # type: ignore[attr-defined]
        return read_only(transposed(values).reshape(members, -1, len(values)))


def in_batches(series: Sequence[Daily]) -> list[dict[Daily, slice]]:
    """The series' days, cut so that each start is in one batch. Its leads often share a chunk or a file."""
    starts = np.unique(np.concatenate([daily.start_days for daily in series]))
    length = max(1, BATCH_BYTES // max(daily.bytes_per_day for daily in series))
    edges = np.append(starts[::length], starts[-1] + 1)
    cuts = {daily: np.searchsorted(daily.start_days, edges).tolist() for daily in series}
    return [
        {daily: slice(*own[at : at + 2]) for daily, own in cuts.items() if own[at + 1] > own[at]}
        for at in range(len(edges) - 1)
    ]


def copy_stored(series: Sequence[Daily], store: TileStore, progress: Progress) -> None:
    """The series are of one source."""

    def copy(batch: dict[Daily, slice]) -> None:
        for daily, days in batch.items():
            store.write(daily, days.start, read_means({daily: days})[daily])
            progress(days.stop - days.start)

    room = _MOST_BATCHES * BATCH_BYTES // max(BATCH_BYTES, *(daily.bytes_per_day for daily in series))
    first, *others = in_batches(series)
    with spilling(max(0, shutil.disk_usage(tempfile.gettempdir()).free - store.size) // 2):
        # The first alone, so that all threads share the decoding of a source that is chunked by space.
        copy(first)
        parallel_map(copy, others, max(1, room))
    forget_slabs()
