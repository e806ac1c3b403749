"""Cases too large to hold. Their members go to disk in batches, and come back a tile of points at a time."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Grid, Indices, cache_folder
from wxlens.engine import limits
from wxlens.engine.blocks import BlockReader, Blocks
from wxlens.engine.subjects import PlannedSubject
from wxlens.engine.work import Work
from wxlens.plugin import Block, Zones


class _Tile(Grid):
    def __init__(self, grid: Grid, window: slice) -> None:
        self._grid, self._window = grid, window
        self.shape = (len(self.area),)

    @property
    def lat(self) -> Floats:
        return self._grid.lat[self._window]

    @property
    def lon(self) -> Floats:
        return self._grid.lon[self._window]

    @property
    def area(self) -> Floats:
        return self._grid.area[self._window]

    def __str__(self) -> str:
        return f"part of {self._grid}"


class _Spooled:
    """One case's members in a file."""

    def __init__(self, subject: PlannedSubject, rows: Indices, file: IO[bytes]) -> None:
        self._subject, self._file, self.truth = subject, file, subject.read_truth(rows)
        self._dtypes: list[np.dtype[np.floating]] = []
        self.has_values = np.zeros(1, bool)
        known = np.isfinite(self.truth[0]) & subject.zones.in_any_region
        for values in subject.read_in_batches(rows):
            for member in values[0]:
                file.write(np.ascontiguousarray(member).data)
                self._dtypes.append(member.dtype)
                self.has_values[0] = self.has_values[0] or (np.isfinite(member) & known).any()

    def read(self, window: slice) -> NDArray[np.floating]:
        size, offset = self._subject.grid.size, 0
        values = np.empty((1, len(self._dtypes), len(range(size)[window])), np.result_type(*set(self._dtypes)))
        for member, dtype in zip(values[0], self._dtypes, strict=True):
            self._file.seek(offset + window.start * dtype.itemsize)
            member[:] = np.frombuffer(self._file.read(len(member) * dtype.itemsize), dtype)
            offset += size * dtype.itemsize
        return values


@contextmanager
def tiles(
    work: Work, rows: Indices, forecasts: Sequence[str], reader: BlockReader
) -> Iterator[tuple[Iterable[Blocks], dict[str, NDArray[np.bool_]] | None]]:
    """The blocks of each tile in turn, usually one of the whole grid. With several, also who has any value at all."""
    if not work.is_tiled:
        yield [reader.read(work.comparison, rows, forecasts, work.needs)], None
        return
    zones, subjects = work.comparison.zones, {name: work.comparison.subjects[name] for name in forecasts}
    size = max(1, limits.PIECE_VALUES // sum(len(subject.members) for subject in work.comparison.subjects.values()))

    def pieces() -> Iterator[Blocks]:
        for first in range(0, zones.grid.size, size):
            if zones.in_any_region[window := slice(first, first + size)].any():
                own = Zones(_Tile(zones.grid, window), {name: mask[window] for name, mask in zones.regions.items()})
                yield {
                    name: Block(subjects[name], rows, case.read(window), case.truth[:, window], own, work.needs, window)
                    for name, case in spooled.items()
                }

    # The system's temporary folder may itself lie in memory.
    (folder := cache_folder("scratch")).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        spooled = {
            name: _Spooled(subject, rows, stack.enter_context(tempfile.TemporaryFile(dir=folder)))
            for name, subject in subjects.items()
        }
        yield pieces(), {name: case.has_values for name, case in spooled.items()}
