"""Rollouts as daily means on disk: forecasts at fixed leads, and free runs that resume where they stopped."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wxlens.data import DAY, Seconds, Values, format_time, parallel_map
from wxlens.engine.inputs import Inputs
from wxlens.engine.notes import Notes
from wxlens.engine.series_days import Daily, read_means
from wxlens.engine.series_resume import Logbook, logbook_folder
from wxlens.engine.series_store import BATCH_BYTES, TileStore, in_batches
from wxlens.engine.studies import Progress
from wxlens.modelling import Rollout

_MOST_DAYS = 30
"""In a batch of a free run, after which it may be saved."""
_STATE_BYTES = 512 << 20


def spool_forecasts(rollout: Rollout, stores: Mapping[Daily, TileStore], progress: Progress) -> None:
    """Each start is run once for all its variables and leads."""

    def run(batch: dict[Daily, slice]) -> None:
        for daily, values in read_means(batch).items():
            stores[daily].write(daily, batch[daily].start, values)
            progress(len(values))
        rollout.release(
            {start for own, days in batch.items() for start in own.field.cases.init[own.rows[days, 0]].tolist()}
        )

    largest = max(BATCH_BYTES, *(daily.bytes_per_day for daily in stores))
    parallel_map(run, in_batches(list(stores)), max(1, _STATE_BYTES // (4 * largest)))


class FreeRun:
    """One start, stepped a day at a time. With an output folder, its days and its latest state are kept there."""

    def __init__(self, rollout: Rollout, series: Mapping[Daily, Daily], inputs: Inputs, notes: Notes) -> None:
        """`series` gives, for each variable's every day, the days that are evaluated."""
        self._rollout, self._series, self._inputs, self._notes = rollout, series, inputs, notes
        self._start = int(rollout.cases.init[0])
        self._first_kept = min(int(own.days[0]) for own in series.values())
        self.days = np.arange(min(own.days[0] for own in series), max(own.days[-1] for own in series.values()) + 1, DAY)

    def spool(self, stores: Mapping[Daily, TileStore], progress: Progress) -> None:
        rollout, done = self._rollout, 0
        folder = logbook_folder(rollout.name, self._inputs, list(self._series), self._first_kept)
        logbook = self._logbook(folder) if folder else None
        length = max(1, min(_MOST_DAYS, BATCH_BYTES // sum(4 * np.prod(_shape(own)) for own in self._series)))
        while done < len(self.days) and self._start not in rollout.failures:
            replay = logbook is not None and done < logbook.days_done
            days = self.days[done : min(done + length, logbook.days_done) if logbook and replay else done + length]
            kept = days[days >= self._first_kept]
            place = max(0, int(days[0] - self._first_kept) // DAY)
            means = logbook.read(place, len(kept)) if logbook and replay else self._run(days)
            for wanted, values in zip(self._series.values(), means, strict=True):
                if (chosen := np.isin(kept, wanted.days)).any():
                    stores[wanted].write(wanted, int(np.searchsorted(wanted.days, kept[0])), values[chosen])
            done += len(days)
            if logbook and not replay and self._start not in rollout.failures:
                logbook.write(place, means)
                logbook.save(done, functools.partial(rollout.snapshot, self._start), done == len(self.days))
            progress(len(days))
        progress(len(self.days) - done)
        rollout.release([self._start])

    def _logbook(self, folder: Path) -> Logbook:
        # The first step tells whether the weights, the statistics and the model's code are still the same.
        probe = [own.field.read(own.rows.ravel()[1:2] if own.rows.size > 1 else own.rows[0]) for own in self._series]
        kept = int((self.days >= self._first_kept).sum())
        logbook = Logbook(folder, [_shape(own) for own in self._series], kept, probe)
        self._rollout.release([self._start])
        if logbook.days_done < len(self.days):
            if logbook.state:
                self._rollout.resume(self._start, logbook.state)
            else:
                logbook.days_done = 0
        if logbook.days_done:
            last = format_time(self.days[min(logbook.days_done, len(self.days)) - 1])[:10]
            self._notes.add(self._rollout.name, None, f"its free run up to {last} is taken from {folder}")
        return logbook

    def _run(self, days: Seconds) -> list[Values]:
        """Each variable's means `[day, member, point]` on those of the days that are kept."""
        kept = days[days >= self._first_kept]
        means: list[Values] = [np.full((len(kept), *_shape(own)), np.nan, np.float32) for own in self._series]
        for at, day in enumerate(days.tolist(), len(kept) - len(days)):
            found = read_means({own: slice(*np.searchsorted(own.days, [day, day + 1])) for own in self._series})
            for own, values in zip(self._series, means, strict=True):
                if at >= 0 and own in found:
                    values[at] = found[own][0]
        return means


def _shape(daily: Daily) -> tuple[int, int]:
    return len(daily.field.members), daily.field.grid.size
