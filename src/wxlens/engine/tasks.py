"""Cutting what is still to be scored into tasks, each of which one thread or worker does in turn."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from wxlens.data.fields import label_rows
from wxlens.data.remote.transport import connections
from wxlens.engine import limits
from wxlens.engine.blocks import BlockReader
from wxlens.engine.ledger import Book
from wxlens.engine.plan import Plan
from wxlens.engine.scoring import Job, Scored, score
from wxlens.engine.storing import Store

Task = list[Job]
Done = tuple[Job, dict[str, Scored]]


def tasks_at_once(plan: Plan) -> int:
    return max(1, limits.VALUES_IN_FLIGHT // max(work.values_per_case for work in plan.work))


def readers_ahead(plan: Plan) -> int | None:
    """How many tasks wait for an archive side by side, whatever the cores."""
    return connections() if plan.inputs.library.is_remote and not plan.models else None


def cut_tasks(plan: Plan, books: Sequence[Book], least: int) -> list[Task]:
    """At `least` so many, if there are the cases.

    A task takes every variable of its cases, which often share chunks. With models it takes whole starts, lead by lead.
    """
    demands = [
        (number, np.flatnonzero(at), wanted) for number, book in enumerate(books) for at, wanted in book.demands()
    ]
    if not demands:
        return []
    demand = np.repeat(np.arange(len(demands)), [len(rows) for _, rows, _ in demands])
    rows = np.concatenate([rows for _, rows, _ in demands])
    init, lead = (
        np.concatenate([getattr(plan.work[number].comparison.cases, column)[own] for number, own, _ in demands])
        for column in ("init", "lead")
    )
    firsts, unit = label_rows(init) if plan.models else label_rows(init, lead)
    block_cases = limits.BLOCK_VALUES // max(work.values_per_case for work in plan.work)
    task = unit // max(1, min(block_cases, -(-len(firsts) // least)))
    _, block = label_rows(task, lead if plan.models else task, demand)
    order = np.argsort(block, kind="stable")
    blocks = np.split(order, np.flatnonzero(np.diff(block[order])) + 1)
    return [
        [Job(demands[demand[at[0]]][0], rows[at], demands[demand[at[0]]][2]) for at in group]
        for _, group in itertools.groupby(blocks, lambda at: task[at[0]])
    ]


def do_task(plan: Plan, task: Task, stores: Sequence[Store] = ()) -> Iterator[Done]:
    reader = BlockReader(keep=any(len(work.comparison.siblings) > 1 for work in plan.work))
    starts: set[int] = set()
    try:
        for job in task:
            if plan.models:
                cases = plan.work[job.work].comparison.cases[job.rows]
                starts.update(cases.init.tolist())
                for store in stores:
                    store.write_up_to(cases)
            yield job, score(plan, job, reader)
        for store, start in itertools.product(stores, starts):
            store.write(start)
    finally:
        for model in plan.models.values():
            model.rollout.release(starts)
