"""Work that is not done case by case."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Protocol, TypeVar

from wxlens.data.parallel import parallel_map, thread_count
from wxlens.engine.inputs import Inputs
from wxlens.engine.notes import Notes
from wxlens.engine.origins import Origins
from wxlens.engine.sum_store import SumStore
from wxlens.plugin import Failure, Metric
from wxlens.plugin.outcome import Outcome

Job = TypeVar("Job")
Result = TypeVar("Result")
Progress = Callable[[int], object]
_SLOW_SECONDS = 5


class Spread(Protocol):
    def __call__(
        self, method: Callable[[Job], Result], jobs: Sequence[Job], at_once: int | None = None
    ) -> Iterator[Result]: ...


def on_threads(method: Callable[[Job], Result], jobs: Sequence[Job], at_once: int | None = None) -> Iterator[Result]:
    """Few results wait at a time, so that large ones can be folded, and slow ones kept, as they come."""
    threads = min(at_once or thread_count(), thread_count())
    first, size = 0, threads
    while batch := jobs[first : first + size]:
        began = time.monotonic()
        results = parallel_map(method, batch, at_once)
        is_quick = threads > 1 and time.monotonic() - began < _SLOW_SECONDS
        first, size = first + size, min(2 * size, 4 * (at_once or threads)) if is_quick else threads
        while results:
            yield results.pop(0)


@dataclass(frozen=True)
class Brief:
    inputs: Inputs
    metrics: Mapping[str, Metric]
    """By label, all of the study's kind."""
    variables_of: Callable[[Metric], Sequence[str]]
    notes: Notes


class Memory(NamedTuple):
    """What an output folder has from earlier runs, and how to recognise it."""

    store: SumStore
    origins: Origins


class Study(ABC):
    """Made while planning, when it refuses what it cannot do. The heavy work waits for `run`."""

    size: int
    """The steps that `run` reports in all."""
    failures: Sequence[tuple[str, Failure]] = ()
    """By forecast, after `run`."""
    members: Mapping[str, Mapping[str, int]] = MappingProxyType({})
    """By forecast and variable."""
    companions: Mapping[str, Mapping[str, Metric]] = MappingProxyType({})
    """By label, the further results that come with a metric, by their own labels."""

    spread: Spread = staticmethod(on_threads)
    """Calls one of the study's own methods on each job, and gives the results in order.

    On a cluster the method runs on a worker's copy of the study, which was planned alike but not run. Jobs and their
    results are pickled, and all that they share must lie under `inputs.scratch()`.
    """

    @abstractmethod
    def __init__(self, brief: Brief) -> None: ...

    @abstractmethod
    def describe(self) -> Sequence[str]:
        """Lines for a dry run."""

    @abstractmethod
    def run(self, progress: Progress, memory: Memory | None) -> Mapping[str, Outcome]:
        """By label."""
