"""One thread pool for all of wxlens, which nested loops share without waiting on each other."""

import contextvars
import functools
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import threadpoolctl

from wxlens.data.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_is_awaited = contextvars.ContextVar("awaited", default=False)
_guard = threading.Lock()
_locks: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


def lock_for(key: Hashable) -> Any:
    """So that threads which want the same thing make it once."""
    with _guard:
        return _locks.setdefault(key, threading.Lock())


@contextmanager
def awaited() -> Iterator[None]:
    """For work that the pool's threads are waiting for, and so cannot help with. Spare threads take their cores."""
    token = _is_awaited.set(True)
    try:
        yield
    finally:
        _is_awaited.reset(token)


def thread_count() -> int:
    """`WXLENS_THREADS`, or else the cores that this process may use."""
    if setting := os.environ.get("WXLENS_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"WXLENS_THREADS is '{setting}'. Set it to a whole number from 1 up.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(helpers: int, process: int, is_spare: bool) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(helpers, thread_name_prefix="wxlens")


@functools.cache
def _linear_algebra() -> Any:
    return threadpoolctl.ThreadpoolController()


def without_blas_threads() -> AbstractContextManager[Any]:
    """For work that is already spread over the cores, where BLAS's own threads would only spin and wait."""
    limit: AbstractContextManager[Any] = _linear_algebra().limit(limits=1, user_api="blas")
    return limit


def parallel_map(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    most_at_once: int | None = None,
    *,
    threads: int | None = None,
) -> list[Outcome]:
    """`function` of each item, in order.

    The caller works too and never waits for a helper that has not begun, so an inner loop gets the
    threads that an outer one leaves idle, and otherwise just runs. `threads` is for work that mostly waits.
    """
    threads = (threads or thread_count()) if len(items) > 1 else 1
    workers = min(threads, len(items), most_at_once or threads)
    if workers <= 1:
        return [function(item) for item in items]

    outcomes: dict[int, Outcome] = {}
    pending = list(enumerate(items))[::-1]
    lock = threading.Lock()
    # A cancelled helper stays in the pool's queue, where it must not keep the caller's arrays alive.
    job = [function]

    def work() -> None:
        while True:
            with lock:
                if not pending:
                    return
                position, item = pending.pop()
            try:
                outcomes[position] = job[0](item)
            except BaseException:
                with lock:
                    pending.clear()
                raise

    pool = _pool(threads - 1, os.getpid(), _is_awaited.get())
    helpers = [pool.submit(contextvars.copy_context().run, work) for _ in range(workers - 1)]
    try:
        work()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
        job.clear()
    for error in filter(None, errors):
        raise error
    return [outcomes.pop(position) for position in range(len(items))]
