"""The daily means of a free run."""

import functools
import math
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

import numpy as np

from wxlens.data import DAY, Seconds, Values, format_time
from wxlens.engine.inputs import Inputs
from wxlens.engine.series_batches import BATCH_BYTES, Batch, Spooled, Write
from wxlens.engine.series_days import Daily, read_means
from wxlens.engine.series_logbook import Logbook, logbook_folder
from wxlens.engine.studies import Progress
from wxlens.modelling import Rollout

_MOST_DAYS = 30
"""In a batch, after which it may be saved."""


class FreeRun:
    """One start, stepped a day at a time. With an output folder, its days and its latest state are kept there."""

    at_once = 1

    def __init__(self, rollout: Rollout, series: Mapping[Daily, Daily], inputs: Inputs) -> None:
        """`series` gives, for each variable's every day, the days that are evaluated."""
        self.name, self.rollout, self._series, self._inputs = rollout.name, rollout, series, inputs
        self.series = list(series.values())
        self._start = int(rollout.cases.init[0])
        self._first_kept = min(int(own.days[0]) for own in series.values())
        last = max(own.days[-1] for own in series.values())
        self._days = np.arange(min(own.days[0] for own in series), last + 1, DAY)
        self.steps = len(self._days)

    def cut(self, wanted: Container[Daily]) -> Iterator[Batch]:
        if any(own in wanted for own in self.series):
            yield Batch(self.steps, {})

    def spool(self, batch: Batch, write: Write, progress: Progress) -> Spooled:
        rollout, done, spooled = self.rollout, 0, Spooled(failures=self.rollout.failures)
        folder = logbook_folder(self.name, self._inputs, list(self._series), self._first_kept)
        logbook = self._logbook(folder) if folder else None
        resumed = min(logbook.days_done, len(self._days)) if logbook else 0
        length = max(1, min(_MOST_DAYS, BATCH_BYTES // sum(4 * math.prod(own.shape) for own in self._series)))
        while done < len(self._days) and not rollout.failures:
            days = self._days[done : min(done + length, resumed) if done < resumed else done + length]
            kept, place = days[days >= self._first_kept], max(0, int(days[0] - self._first_kept) // DAY)
            means = logbook.read(place, len(kept)) if logbook and done < resumed else self._run(days)
            for wanted, values in zip(self._series.values(), means, strict=True):
                if (chosen := np.isin(kept, wanted.days)).any():
                    spooled.written.append(write(wanted, int(np.searchsorted(wanted.days, kept[0])), values[chosen]))
            done += len(days)
            if logbook and done > resumed and not rollout.failures:
                logbook.write(place, means)
                logbook.save(done, functools.partial(rollout.snapshot, self._start), done == len(self._days))
            progress(len(days))
        rollout.release([self._start])
        if resumed:
            spooled.remarks = [f"its free run up to {format_time(self._days[resumed - 1])[:10]} is taken from {folder}"]
        elif self._inputs.output and not folder:
            spooled.remarks = ["its free run cannot be resumed, as a source is in memory or the model is in no package"]
        return spooled

    def _logbook(self, folder: Path) -> Logbook:
        # The first step shows a change in anything else that the model reads.
        probe = [own.field.read(own.rows.ravel()[1:2] if own.rows.size > 1 else own.rows[0]) for own in self._series]
        kept = int((self._days >= self._first_kept).sum())
        logbook = Logbook(folder, [own.shape for own in self._series], kept, probe)
        self.rollout.release([self._start])
        if logbook.days_done < len(self._days):
            if logbook.state:
                self.rollout.resume(self._start, logbook.state)
            else:
                logbook.days_done = 0
        return logbook

    def _run(self, days: Seconds) -> list[Values]:
        """Each variable's means `[day, member, point]` on those of the days that are kept."""
        kept = days[days >= self._first_kept]
        means: list[Values] = [np.full((len(kept), *own.shape), np.nan, np.float32) for own in self._series]
        for at, day in enumerate(days.tolist(), len(kept) - len(days)):
            found = dict(read_means({own: slice(*np.searchsorted(own.days, [day, day + 1])) for own in self._series}))
            for own, values in zip(self._series, means, strict=True):
                if at >= 0 and own in found:
                    values[at] = found[own][0]
        return means
