"""Keeping the daily means that were costly to get, of rollouts and remote sources, in the output folder."""

import itertools
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Indices, Values
from wxlens.engine.identity import Marks
from wxlens.engine.series_days import Daily
from wxlens.engine.series_store import TileStore

_VALUES, _STAMPS = "values.f32", "stamps.u64"
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Slots:
    """Where some days lie in a field's file. Any worker writes them, but only the run's own process vouches."""

    folder: Path
    stamps: Marks
    numbers: Indices
    held: Mask
    """An earlier run has vouched for them."""

    def __getitem__(self, days: slice | Mask) -> "Slots":
        return Slots(self.folder, self.stamps[days], self.numbers[days], self.held[days])

    def completed(self, fresh: Values) -> Values:
        """All the days, from those that are not held."""
        values = np.empty((len(self.held), *fresh.shape[1:]), np.float32)
        values[~self.held] = fresh
        with (self.folder / _VALUES).open("rb") as file:
            for day in np.flatnonzero(self.held):
                file.seek(self.numbers[day] * values[day].nbytes)
                file.readinto(values[day].data)
        return values

    def keep(self, values: Values) -> None:
        _put(self.folder / _VALUES, self.numbers, values, ~self.held)

    def vouch(self) -> None:
        _put(self.folder / _STAMPS, self.numbers, self.stamps[:, None], ~self.held)


def _put(path: Path, numbers: Indices, rows: NDArray[np.generic], chosen: Mask) -> None:
    if chosen.any():
        with path.open("r+b") as file:
            for at in np.flatnonzero(chosen):
                file.seek(numbers[at] * rows[at].nbytes)
                file.write(rows[at].data)
            file.flush()
            os.fsync(file.fileno())


class _DayFile:
    """One field's days in any order, and beside them the stamp of each that is whole, or 0."""

    def __init__(self, folder: Path, day_bytes: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (_VALUES, _STAMPS):
            (folder / name).touch()
        stamps = np.fromfile(folder / _STAMPS, np.uint64)[: (folder / _VALUES).stat().st_size // day_bytes]
        os.truncate(folder / _STAMPS, stamps.nbytes)
        self._folder, self._held = folder, stamps
        self._numbers = {stamp: number for number, stamp in enumerate(stamps.tolist())}
        self._free = itertools.chain(np.flatnonzero(stamps == 0).tolist(), itertools.count(len(stamps)))

    def slots(self, stamps: Marks) -> Slots:
        self._numbers |= {stamp: next(self._free) for stamp in stamps.tolist() if stamp not in self._numbers}
        numbers = np.array([self._numbers[stamp] for stamp in stamps.tolist()], np.intp)
        return Slots(self._folder, stamps, numbers, np.isin(stamps, self._held))


def kept_days(folder: Path, keys: Mapping[Daily, str], store: TileStore) -> dict[Daily, Slots]:
    """Empty if the disk lacks the room. The days of other experiments are deleted, as they can be large."""
    for other in {*folder.glob("*")} - {folder / key for key in keys.values()}:
        shutil.rmtree(other, ignore_errors=True)
    day_bytes = {key: store.bytes_of(series) // len(series.days) for series, key in keys.items()}
    files = {key: _DayFile(folder / key, size) for key, size in day_bytes.items()}
    slots = {series: files[key].slots(series.stamps) for series, key in keys.items()}
    new = sum(day_bytes[key] * int((~slots[series].held).sum()) for series, key in keys.items())
    return slots if new + store.bytes <= shutil.disk_usage(folder.parent).free else {}
