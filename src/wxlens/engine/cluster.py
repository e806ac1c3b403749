"""Doing a plan's tasks on dask.distributed. Each worker plans the experiment itself, once, and reads its own data."""

import io
import itertools
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cachetools

from wxlens.data import InputError
from wxlens.data.parallel import parallel_map, without_blas_threads
from wxlens.engine.identity import code_version, digest, within
from wxlens.engine.plan import Plan
from wxlens.engine.studies import Job, Result
from wxlens.engine.tasks import Done, Task, do_task, readers_ahead, tasks_at_once
from wxlens.modelling import require_extra
from wxlens.plugin import Plugin

_TASKS_PER_THREAD = 4
_MOST_SUBMITTED = 2000
"""More would only weigh on the scheduler."""
_PATIENCE_SECONDS = 10

Outline = list[str | None]
Order = tuple[str, Outline, bytes]
"""A plan's name, outline and pickled experiment."""


class Cluster:
    def __init__(self, client: Any, plan: Plan) -> None:
        import cloudpickle
        import dask

        class AbsolutePaths(cloudpickle.Pickler):  # type: ignore[misc]
            """A worker has its own working directory."""

            def reducer_override(self, value: Any) -> Any:
                return (Path, (str(value.absolute()),)) if isinstance(value, Path) else super().reducer_override(value)

        AbsolutePaths(buffer := io.BytesIO()).dump((plan.experiment, plan.inputs.output))
        self._client, self._plan, name = client, plan, f"wxlens-plan-{uuid.uuid4().hex}"
        # As a task, the scheduler can hand it to a worker that joins or restarts later.
        self._order = client.compute(dask.delayed((name, _outline(plan), buffer.getvalue()), name=name, traverse=False))

    @property
    def least_tasks(self) -> int:
        return _TASKS_PER_THREAD * max(1, sum(self._client.nthreads().values()))

    def score(self, tasks: Sequence[Task]) -> Iterator[Done]:
        """As they finish."""
        from distributed import as_completed

        size = min(readers_ahead(self._plan) or 1, tasks_at_once(self._plan))
        waiting = (self._submit(_score, tasks[first : first + size]) for first in range(0, len(tasks), size))
        running = as_completed(list(itertools.islice(waiting, _MOST_SUBMITTED)), loop=self._client.loop)
        for future in running:
            yield from self._result(future)
            running.update(list(itertools.islice(waiting, 1)))

    def spread(
        self, method: Callable[[Job], Result], jobs: Sequence[Job], at_once: int | None = None
    ) -> Iterator[Result]:
        study = self._plan.studies.index(method.__self__)  # type: ignore[attr-defined]
        waiting = (self._submit(_study, study, method.__name__, job, at_once) for job in jobs)
        running = list(itertools.islice(waiting, self.least_tasks))
        while running:
            yield self._result(running.pop(0))
            running += itertools.islice(waiting, 1)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = f"wxlens{function.__name__}-{uuid.uuid4().hex}"
        # Pickled here, or Dask would search every job for tasks of its own.
        return self._client.submit(_on_worker, function, self._order, pickle.dumps(arguments), key=key)

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            result, versions = future.result()
        except KilledWorker:
            raise InputError("One task has killed several workers in turn. Give each worker more memory.") from None
        for key, ending, version in versions:
            self._plan.inputs.library.journals[key].note(ending, version)
        return result


@contextmanager
def connected(scheduler: Any, plan: Plan) -> Iterator[Cluster]:
    """`scheduler` is an address, or a Dask cluster or client."""
    require_extra("cluster", "A scheduler")
    from distributed import Client

    if isinstance(scheduler, Client):
        yield Cluster(scheduler, plan)
        return
    try:
        client = Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}. Check that it runs.") from None
    with client:
        yield Cluster(client, plan)


def _outline(plan: Plan) -> Outline:
    """What a worker must find alike, as tasks name cases by their rows and sums are kept under this machine's code."""
    cases = [(work.comparison.variable, str(work.comparison.cases), len(work.comparison.cases)) for work in plan.work]
    plugins = [part for part in within([plan.metrics, plan.experiment.forecasts]) if isinstance(part, Plugin)]
    codes = [code_version([]), *(code_version([plugin]) for plugin in plugins)]
    return [digest(cases, [study.size for study in plan.studies]), *codes]


class _Twin:
    """A worker's own plan."""

    def __init__(self, outline: Outline, pickled: bytes) -> None:
        from distributed import get_worker

        os.environ.setdefault("WXLENS_THREADS", str(get_worker().state.nthreads))
        self.plan = Plan(*pickle.loads(pickled))
        if any(asked not in (None, own) for asked, own in zip(outline, _outline(self.plan), strict=False)):
            raise InputError(
                "A worker finds other files or other code than this machine. Give all the same, and restart the "
                "workers after editing a plugin."
            )
        self.room = threading.Semaphore(tasks_at_once(self.plan) if self.plan.work else 1)
        self.study_rooms: dict[int | None, threading.Semaphore] = {}


_planning = threading.Lock()
_twins = cachetools.LRUCache[str, _Twin](1)


def _twin(order: Order) -> _Twin:
    with _planning:
        if order[0] not in _twins:
            _twins.clear()
            _twins[order[0]] = _Twin(*order[1:])
        return _twins[order[0]]


def _on_worker(function: Callable[..., Any], order: Order, arguments: bytes) -> tuple[Any, list[Any]]:
    """With the versions of the remote objects that this worker has read."""
    twin = _twin(order)
    with without_blas_threads():
        result = function(twin, *pickle.loads(arguments))
    journals = twin.plan.inputs.library.journals
    return result, [(key, *note) for key, journal in list(journals.items()) for note in journal.hand_over()]


def _score(twin: _Twin, tasks: Sequence[Task]) -> list[Done]:
    def run(task: Task) -> list[Done]:
        with twin.room:
            return list(do_task(twin.plan, task))

    return [done for own in parallel_map(run, tasks, threads=len(tasks)) for done in own]


def _study(twin: _Twin, study: int, method: str, job: Any, at_once: int | None) -> Any:
    with twin.study_rooms.setdefault(at_once, threading.Semaphore(at_once or _MOST_SUBMITTED)):
        return getattr(twin.plan.studies[study], method)(job)
