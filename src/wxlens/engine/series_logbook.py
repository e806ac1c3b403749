"""What a free run keeps under the output folder, so that it can go on after it was stopped."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError, Values, replacing
from wxlens.data.paths import OWN_FOLDER
from wxlens.engine.identity import digest, identity_of
from wxlens.engine.inputs import Inputs
from wxlens.engine.series_days import Daily
from wxlens.engine.series_store import check_room

_WORK_PER_SAVE = 50
"""It works this many times as long as the last save took before it saves again."""

State = Mapping[str, NDArray[Any]]


def logbook_folder(name: str, inputs: Inputs, series: Sequence[Daily], first_day: int) -> Path | None:
    """Named for all that decides the run's daily means. None if that cannot be told, as of a source in memory."""
    forecast, others = inputs.experiment.forecasts[name], set(inputs.forecasts.values()) - {inputs.initials[name]}
    sources = [source.provenance.fingerprints for source in inputs.library.sources if source not in others]
    if inputs.output is None or not all(sources) or not (model := identity_of(forecast.model, inputs.began_ns)):
        return None
    grids = b"".join(own.field.grid.lat.tobytes() + own.field.grid.lon.tobytes() for own in series)
    key = digest(
        model,
        forecast.model_dump(mode="json", exclude={"training_years"}),
        inputs.experiment.model_dump(mode="json", include={"truth", "climatology", "regrid"}),
        sources,
        [[own.field.name, own.field.units, own.field.members, own.rows[0].tolist()] for own in series],
        hashlib.sha256(grids).hexdigest(),
        first_day,
    )
    return inputs.output / OWN_FOLDER / "free-runs" / key[:24]


class Logbook:
    """A file of daily means for each variable, and one with the state. Only days that the state vouches for count."""

    def __init__(self, folder: Path, shapes: Sequence[tuple[int, int]], days: int, probe: Sequence[Values]) -> None:
        """What was kept is used only if it began with the same `probe`."""
        self._shapes, self._sizes = shapes, [4 * members * points for members, points in shapes]
        self._paths, self._state_path = [folder / f"{at}.f32" for at in range(len(shapes))], folder / "state.npz"
        self._probe, self._due, self._days_kept = np.concatenate([own.ravel() for own in probe]), 0.0, 0
        self.days_done, self.state = self._load()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not self.days_done:
                self._state_path.unlink(missing_ok=True)
            for path in self._paths:
                path.touch()
        except OSError as error:
            raise InputError(f"Cannot keep the free run in {folder}: {error.strerror}.") from None
        check_room(days * sum(self._sizes) - sum(path.stat().st_size for path in self._paths), folder)

    def _load(self) -> tuple[int, State]:
        try:
            with np.load(self._state_path) as saved:
                kept, probe = int(saved["days_kept"]), saved["probe"]
                whole = all(
                    path.stat().st_size >= kept * size for path, size in zip(self._paths, self._sizes, strict=True)
                )
                # A GPU does not repeat its last digits.
                if whole and probe.shape == self._probe.shape and np.allclose(probe, self._probe, 1e-5, 1e-8, True):
                    self._days_kept = kept
                    return int(saved["days_done"]), {key[6:]: saved[key] for key in saved if key.startswith("state/")}
        except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile):
            pass
        return 0, {}

    def read(self, first: int, days: int) -> list[Values]:
        return [
            np.fromfile(path, np.float32, days * size // 4, offset=first * size).reshape(days, *shape)
            for path, size, shape in zip(self._paths, self._sizes, self._shapes, strict=True)
        ]

    def write(self, first: int, means: Sequence[Values]) -> None:
        for path, size, values in zip(self._paths, self._sizes, means, strict=True):
            with path.open("r+b") as file:
                file.seek(first * size)
                file.write(values.tobytes())
        self._days_kept = first + len(means[0])

    def save(self, days_done: int, snapshot: Callable[[], State | None], is_last: bool) -> None:
        if (began := time.monotonic()) < self._due and not is_last:
            return
        if (state := snapshot()) is None and not is_last:
            return
        for path in self._paths:
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        arrays: dict[str, Any] = {f"state/{key}": values for key, values in (state or {}).items()}
        with replacing(self._state_path) as partial:
            np.savez(partial, days_done=days_done, days_kept=self._days_kept, probe=self._probe, **arrays)
        self._due = began + _WORK_PER_SAVE * (time.monotonic() - began)
