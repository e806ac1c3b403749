"""Scoring a plan's cases, on this machine's cores or a cluster, except those whose sums the output folder has."""

import contextlib
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING

from wxlens.data import parallel_map
from wxlens.data.parallel import thread_count
from wxlens.data.readers.arrays import forget_slabs
from wxlens.engine.ledger import Book, Ledger, share_failures
from wxlens.engine.plan import Plan
from wxlens.engine.reuse import Keeper
from wxlens.engine.stamps import Stamps
from wxlens.engine.storing import storing
from wxlens.engine.studies import Memory, Progress
from wxlens.engine.tasks import Done, Task, cut_tasks, do_task, readers_ahead, tasks_at_once

if TYPE_CHECKING:
    from wxlens.engine.cluster import Cluster


def execute(
    plan: Plan, progress: Progress, memory: Memory | None, cluster: "Cluster | None"
) -> list[dict[str, Ledger]]:
    """A ledger for each of the plan's variables and forecasts."""
    if not plan.work:
        return []
    with ExitStack() as stack:
        stack.callback(forget_slabs)
        paths = {name: plan.experiment.forecasts[name].store for name in plan.models}
        stores = [stack.enter_context(storing(plan.models[name], path)) for name, path in paths.items() if path]
        accounts, ahead = _Accounts(plan, memory, progress), readers_ahead(plan)
        least = cluster.least_tasks * (ahead or 1) if cluster else ahead or thread_count()

        def run(task: Task) -> None:
            for done in do_task(plan, task, stores):
                accounts.enter(done)

        try:
            # A second round is needed only if a new forecast has gaps, which the others' stored sums did not know of.
            while tasks := accounts.tasks(least):
                if cluster is None:
                    parallel_map(run, tasks, tasks_at_once(plan), threads=ahead)
                for done in cluster.score(tasks) if cluster else ():
                    accounts.enter(done)
        except BaseException:
            # What was finished is kept for the next run, but not at the price of the first error.
            with contextlib.suppress(Exception):
                accounts.commit()
            raise
        accounts.commit()
    for name in plan.models:
        share_failures(name, accounts.books)
    return [book.ledgers for book in accounts.books]


class _Accounts:
    def __init__(self, plan: Plan, memory: Memory | None, progress: Progress) -> None:
        self._plan, self._progress, self._lock = plan, progress, threading.Lock()
        self._sums = memory.store if memory else None
        self.books, self._keepers, self._rounds = [Book(work) for work in plan.work], list[Keeper](), 0
        self._is_whole = True
        if memory:
            sums, origins = memory
            self._keepers = [
                Keeper(book, Stamps(plan, book.work, origins), sums, origins.remote) for book in self.books
            ]
        for keeper in self._keepers:
            keeper.recall()

    def tasks(self, least: int) -> list[Task]:
        for keeper in self._keepers if self._rounds else ():
            keeper.review()
        tasks, self._rounds = cut_tasks(self._plan, self.books, least), self._rounds + 1
        if self._rounds == 1:
            cases = sum(len(work.comparison.cases) for work in self._plan.work)
            self._progress(cases - sum(len(job.rows) for task in tasks for job in task))
        return tasks

    def enter(self, done: Done) -> None:
        job, results = done
        with self._lock:
            if not self._is_whole:
                return
            # An interrupt between a map's sums and its stamps must not be stored.
            self._is_whole = False
            for name, scored in results.items():
                self.books[job.work].ledgers[name].enter(job.rows, scored)
            if self._sums is not None:
                self._keepers[job.work].keep(job.rows, results)
            self._is_whole = True
        if self._sums is not None and self._sums.is_due:
            self.commit()
        self._progress(len(job.rows) * (self._rounds == 1))

    def commit(self) -> None:
        with self._lock:
            if self._sums is not None and self._is_whole:
                for keeper in self._keepers:
                    keeper.keep_maps()
                self._sums.commit()
