"""Daily means on disk: written a few whole fields at a time, and read a tile of points at a time."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wxlens.data import Indices, InputError, Values
from wxlens.data.compiling import read_only
from wxlens.engine.series_days import Daily

_TILE_BYTES = 16 << 20


class Tiling:
    """One variable's points, cut into tiles whose series fit in memory together."""

    def __init__(self, series: Sequence[Daily], points: Indices) -> None:
        per_point = 4 * sum(len(daily.days) * len(daily.field.members) for daily in series)
        self.points = points
        # An odd number of cache lines, so that a point's days do not all fall into one set of the cache.
        self.size = 16 * (_TILE_BYTES // (16 * per_point) | 1)
        self.tiles = [slice(first, min(first + self.size, len(points))) for first in range(0, len(points), self.size)]


class Written(NamedTuple):
    """Days of one series that lie together on disk, tile after tile."""

    series: int
    first: int
    days: int


def check_room(size: int, folder: Path) -> int:
    """The bytes that remain free."""
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The daily means need {size / 1e9:.3g} GB in {folder}, which has {free / 1e9:.3g} GB free. Choose "
            "another output folder, a coarser `grid`, or fewer `leads`, `regions` or `variables`."
        )
    return free - size


class TileStore:
    """A file for each series. Each day has its own place, so that threads and workers can write side by side."""

    def __init__(self, tilings: Mapping[Daily, Tiling]) -> None:
        self._tilings, self._numbers = tilings, {daily: number for number, daily in enumerate(tilings)}

    @property
    def bytes(self) -> int:
        return sum(map(self.bytes_of, self._tilings))

    def bytes_of(self, daily: Daily) -> int:
        return 4 * len(daily.days) * len(daily.field.members) * len(self._tilings[daily].points)

    def create(self, folder: Path) -> None:
        for number in self._numbers.values():
            (folder / str(number)).touch()

    def write(self, folder: Path, daily: Daily, first: int, values: Values) -> Written:
        """`values[day, member, point]` on the whole grid or at its points alone, from the series' day `first` on."""
        from wxlens.engine.series_kernels import by_tile

        tiling, number = self._tilings[daily], self._numbers[daily]
        fields = read_only(values).reshape(-1, values.shape[-1])
        points = np.arange(len(tiling.points)) if values.shape[-1] == len(tiling.points) else tiling.points
        # Unlike numba's, NumPy's large arrays come in huge pages, which are far quicker to touch.
        tiled = by_tile(fields, points, tiling.size, np.empty(len(fields) * len(points), np.float32))
        try:
            with (folder / str(number)).open("r+b") as file:
                file.seek(first * tiled.nbytes // len(values))
                file.write(tiled.data)
        except OSError as error:
            raise InputError(f"Cannot keep the daily means in {folder}: {error.strerror}.") from None
        return Written(number, first, len(values))

    def read(self, folder: Path, written: Sequence[Written], daily: Daily, tile: slice) -> Values:
        """`[member, point, day]`. Days that were never written are NaN."""
        from wxlens.engine.series_kernels import transposed

        number, members, points = self._numbers[daily], len(daily.field.members), len(self._tilings[daily].points)
        batches = [batch for batch in written if batch.series == number]
        values = np.empty((len(daily.days), members * (tile.stop - tile.start)), np.float32)
        if sum(batch.days for batch in batches) < len(values):
            values[...] = np.nan
        with (folder / str(number)).open("rb", buffering=0) as file:
            for _, first, days in batches:
                file.seek(4 * members * (first * points + days * tile.start))
                file.readinto(values[first : first + days].data)
        return read_only(transposed(values, np.empty(values.shape[::-1], np.float32)).reshape(members, -1, len(values)))
