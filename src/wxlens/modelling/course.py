"""How a network is trained: the options of the shared loop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PositiveInt, model_validator

from wxlens.data import Options

_NEW_RATE, _TUNING_RATE = 2e-3, 3e-5
_WARM_SHARE, _LONGEST_WARM_UP = 0.05, 1000
_Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Stage(Options):
    iterations: int = Field(ge=1, le=100_000_000)
    steps: int = Field(1, ge=1, le=1000)
    """Of each rollout. The loss is their mean."""
    learning_rate: _Rate | None = None
    """At its peak. By default the training's in the first stage, and a tenth of that later."""


@dataclass(frozen=True)
class Iteration:
    number: int
    """From 1."""
    steps: int
    learning_rate: float


class Course(Options):
    schedule: tuple[Stage, ...] = Field((Stage(iterations=1000),), min_length=1)
    """Stages in turn, each with a warm-up and a cosine decay. `iterations: N` stands for one stage of one step."""
    batch_size: int = Field(8, ge=1, le=100_000)
    """Over all devices."""
    learning_rate: _Rate | None = None
    """By default 0.002 for a new network, and 0.00003 from a checkpoint."""
    weight_decay: float = Field(0.05, ge=0, allow_inf_nan=False)
    validate_every: PositiveInt | None = None
    """In iterations; by default ten times in all."""
    snapshots: tuple[int, ...] = Field((), max_length=1000)
    """The iterations after which the weights are also kept. 0 is before the first."""
    seed: int = Field(0, ge=0, lt=2**63)
    devices: PositiveInt = 1
    """GPUs, or processes on the CPU, that share each batch."""

    @model_validator(mode="before")
    @classmethod
    def _one_stage(cls, value: Any) -> Any:
        if not (isinstance(value, dict) and "iterations" in value):
            return value
        if "schedule" in value:
            raise ValueError("give `iterations` or `schedule`, not both")
        rest = {key: each for key, each in value.items() if key != "iterations"}
        return rest | {"schedule": [{"iterations": value["iterations"]}]}

    @model_validator(mode="after")
    def _reachable(self) -> "Course":
        if beyond := [number for number in self.snapshots if not 0 <= number <= self.length]:
            raise ValueError(f"snapshots: there is no iteration {beyond[0]} among the {self.length:,}")
        if self.batch_size % self.devices:
            raise ValueError(f"batch_size: it must be a multiple of the {self.devices} devices")
        return self

    @property
    def length(self) -> int:
        return sum(stage.iterations for stage in self.schedule)

    def iterations(self, fine_tuning: bool) -> Iterator[Iteration]:
        done, usual = 0, self.learning_rate or (_TUNING_RATE if fine_tuning else _NEW_RATE)
        for stage in self.schedule:
            peak = stage.learning_rate or (usual / 10 if done else usual)
            warm_up = min(_LONGEST_WARM_UP, math.ceil(_WARM_SHARE * stage.iterations))
            for at in range(stage.iterations):
                shape = min(1, (at + 1) / warm_up) * (1 + math.cos(math.pi * at / stage.iterations)) / 2
                yield Iteration(done + at + 1, stage.steps, peak * shape)
            done += stage.iterations
