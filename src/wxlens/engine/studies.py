"""Work that is not done case by case."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from wxlens.engine.inputs import Inputs
from wxlens.engine.notes import Notes
from wxlens.plugin import Metric
from wxlens.plugin.outcome import Outcome

Progress = Callable[[int], object]


@dataclass(frozen=True)
class Brief:
    inputs: Inputs
    metrics: Mapping[str, Metric]
    """By label, all of the study's kind."""
    variables_of: Callable[[Metric], Sequence[str]]
    notes: Notes


class Study(ABC):
    """Made while planning, when it refuses what it cannot do. The heavy work waits for `run`."""

    size: int
    """The steps that `run` reports in all."""
    companions: Mapping[str, Mapping[str, Metric]] = MappingProxyType({})
    """By label, the further results that come with a metric, by their own labels."""

    @abstractmethod
    def __init__(self, brief: Brief) -> None: ...

    @abstractmethod
    def describe(self) -> Sequence[str]:
        """Lines for a dry run."""

    @abstractmethod
    def run(self, progress: Progress) -> Mapping[str, Outcome]:
        """By label."""
