"""Getting the daily means that the metrics need onto the disk, from each source in turn."""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Grid
from wxlens.data.readers.arrays import forget_slabs
from wxlens.data.readers.spill import spilling
from wxlens.engine.inputs import Inputs
from wxlens.engine.series_batches import Batch, Batches, Spooled
from wxlens.engine.series_days import Daily
from wxlens.engine.series_free_run import FreeRun
from wxlens.engine.series_kept_days import Slots
from wxlens.engine.series_models import DailyModel
from wxlens.engine.series_plan import VariablePlan
from wxlens.engine.series_store import TileStore, Written, check_room
from wxlens.engine.studies import Progress, on_threads


class Errand(NamedTuple):
    """What one thread or worker is sent to do."""

    folder: Path
    source: int
    batches: Sequence[Batch]
    room: int = 0
    """The bytes that it may use for decoded chunks."""


Send = Callable[[Sequence[Errand], int], Iterator[list[Spooled]]]
"""Has `Spooler.do` called on each, with at most so many at once."""


@dataclass
class Stock:
    """What a run has spooled so far."""

    folder: Path
    slots: Mapping[Daily, Slots]
    series: set[Daily] = field(default_factory=set)
    written: list[Written] = field(default_factory=list)
    broken: set[Daily] = field(default_factory=set)
    """Series with slots of which an archive lacked some days, or whose rollout failed."""
    failures: dict[str, dict[int, int]] = field(default_factory=dict)
    """By model, the starts at which it failed."""
    remarks: list[tuple[str, str]] = field(default_factory=list)

    def take(self, source: Batches | FreeRun, batch: Batch, spooled: Spooled) -> None:
        self.written += spooled.written
        self.remarks += [(source.name, remark) for remark in spooled.remarks]
        if spooled.failures:
            self.failures.setdefault(source.name, {}).update(spooled.failures)
        for at, (_, slots) in batch.portions.items():
            if slots:
                slots[spooled.whole[at]].vouch()
                self.broken |= set() if spooled.whole[at].all() else {source.series[at]}


class Spooler:
    def __init__(
        self, inputs: Inputs, plans: Sequence[VariablePlan], rollouts: Mapping[str, DailyModel], store: TileStore
    ) -> None:
        self._inputs, self._plans, self._store = inputs, plans, store
        self.sources = list(self._grouped(rollouts))
        self._progress: Progress = lambda steps: None
        self._reported: list[int] = []

    def fill(self, stock: Stock, series: Collection[Daily], send: Send, progress: Progress) -> None:
        wanted = {own: stock.slots.get(own) for own in series if own not in stock.series}
        room = check_room(sum(map(self._store.bytes_of, wanted)), stock.folder) // 2
        stock.series |= set(wanted)
        self._progress, self._reported, done, shown = progress, [], 0, 0
        for number, source in enumerate(self.sources):
            batches = list(source.cut(wanted))
            with spilling(stock.folder, room, self._wanted_of(source)):
                results = self._sent(Errand(stock.folder, number, batches, room), send)
                for batch, spooled in zip(batches, results, strict=True):
                    stock.take(source, batch, spooled)
                    done += batch.steps
                    progress(more := max(0, done - shown - sum(self._reported)))
                    shown += more
            forget_slabs()

    def do(self, errand: Errand) -> list[Spooled]:
        """Of several batches, those up to the first that reads. If that decoded chunks for the rest, it does them too.

        So a source that is chunked by space is decoded once, by all the threads of one worker.
        """
        source, write = self.sources[errand.source], functools.partial(self._store.write, errand.folder)
        spool = functools.partial(source.spool, write=write, progress=self._report)
        if len(errand.batches) == 1:
            return [spool(errand.batches[0])]
        first = next((at + 1 for at, batch in enumerate(errand.batches) if batch.reads), 1)
        with spilling(errand.folder, errand.room, self._wanted_of(source)) as spills:
            done, rest = list(map(spool, errand.batches[:first])), errand.batches[first:] if spills else []
            for batch, spooled in zip(rest, on_threads(spool, rest, source.at_once), strict=True):
                done.append(spooled)
                self._report(batch.steps)
        return done

    def _sent(self, whole: Errand, send: Send) -> Iterator[Spooled]:
        source = self.sources[whole.source]
        is_stored = whole.batches and source.rollout is None
        yield from (done := next(send([whole], source.at_once)) if is_stored else [])
        errands = [whole._replace(batches=[batch]) for batch in whole.batches[len(done) :]]
        yield from (spooled for (spooled,) in send(errands, source.at_once))

    def _report(self, steps: int) -> None:
        """From within a long errand. On a cluster it reaches nobody, and the errand counts when it is done."""
        self._reported.append(steps)
        self._progress(steps)

    def _grouped(self, rollouts: Mapping[str, DailyModel]) -> Iterator[Batches | FreeRun]:
        """A model's series together, and each stored field's."""
        unread = {whole: own for plan in self._plans for whole, own in plan.series.items()}
        points = {own: plan.places.points for plan in self._plans for own in plan.series.values()}
        for name, model in rollouts.items():
            fields = {plan.pairings[name].field for plan in self._plans if name in plan.pairings}
            series = {whole: unread.pop(whole) for whole in list(unread) if whole.field in fields}
            if series and model.is_free_run:
                yield FreeRun(model.rollout, series, self._inputs)
            elif series:
                yield Batches(name, {own: points[own] for own in series.values()}, model.rollout)
        for stored in dict.fromkeys(own.field for own in unread):
            yield Batches(stored.origin, {own: points[own] for own in unread.values() if own.field is stored})

    def _wanted_of(self, source: Batches | FreeRun) -> tuple[Grid, NDArray[np.bool_]] | None:
        """The points measured, unless a model or a derived variable, such as a gradient, may read beyond them."""
        inputs = self._inputs
        sources = [*inputs.forecasts.values(), *inputs.truths.values(), *inputs.initials.values()]
        for plan in () if source.rollout else self._plans:
            if source.series[0] in plan.series.values() and all(plan.variable in own.names for own in sources):
                return plan.places.grid, np.isin(np.arange(plan.places.grid.size), plan.places.points)
        return None
