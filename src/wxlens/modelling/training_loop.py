"""The one training loop. Its batches depend only on the seed and the iteration, so a resumed run repeats itself."""

import functools
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning_fabric import Fabric
from lightning_fabric.strategies.ddp import DDPStrategy

from wxlens.data import InputError, Seconds, format_time, replacing
from wxlens.data.errors import count
from wxlens.modelling.course import Course, Iteration
from wxlens.modelling.learner import Learner
from wxlens.modelling.training_files import TrainingFiles
from wxlens.modelling.weights import load_tensors, save_network, torch_device

_SECONDS_BETWEEN_SAVES = 60
_MOST_VALIDATION_STARTS = 64
_GRADIENT_LIMIT = 1.0

Period = tuple[int, int]
Watcher = Callable[[int, dict[str, Any] | None], object]
"""Told each iteration's number, with the history's latest row."""


def launch(device: str, devices: int) -> Fabric:
    """With several devices, this starts the program again for each further one."""
    kind = torch_device(device).type
    if kind == "cuda" and devices > torch.cuda.device_count():
        raise InputError(f"`devices: {devices}` cannot be met, as there are only {torch.cuda.device_count()} GPUs.")
    # A batch need not reach every weight, as when an instrument has no reports.
    strategy = DDPStrategy(find_unused_parameters=True) if devices > 1 else "auto"
    fabric = Fabric(accelerator=kind, devices=devices, strategy=strategy)
    fabric.launch()
    return fabric


@dataclass(frozen=True)
class Lesson:
    """One set of weights to train."""

    model: str
    course: Course
    period: Period
    validation: Period | None
    member: int
    fine_tuning: bool
    files: TrainingFiles


class Trainer:
    def __init__(self, fabric: Fabric, learner: Learner, lesson: Lesson) -> None:
        self._fabric, self._learner, self._lesson, self._course = fabric, learner, lesson, lesson.course
        lengths = {stage.steps for stage in self._course.schedule}
        self._starts = {steps: self._within(lesson.period, steps, "period") for steps in lengths}
        # The longest rollout throughout, so that the history's figures can be compared.
        self._checked_steps = max(lengths)
        held_out = self._within(lesson.validation, max(lengths), "validation") if lesson.validation else np.empty(0)
        self._held_out = held_out[:: max(1, math.ceil(len(held_out) / _MOST_VALIDATION_STARTS))]
        self._weights = list(learner.network.requires_grad_(True).parameters())
        learner.to(fabric.device)
        groups = [
            {"params": [each for each in self._weights if each.ndim > 1], "weight_decay": self._course.weight_decay},
            {"params": [each for each in self._weights if each.ndim <= 1], "weight_decay": 0},
        ]
        fused = not any(each.is_complex() for each in self._weights)
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=fused)
        self._history: list[dict[str, Any]] = []
        self._order = functools.lru_cache(4)(self._shuffled)

    def run(self, watch: Watcher) -> None:
        course, files = self._course, self._lesson.files
        done, losses = self._resume()
        wrapped = self._fabric.setup_module(self._learner)
        every, saved_at = course.validate_every or math.ceil(course.length / 10), time.monotonic()
        if not done:
            self._snapshot(0)
        for iteration in itertools.islice(course.iterations(self._lesson.fine_tuning), done, None):
            losses.append(self._iterate(wrapped, iteration))
            self._snapshot(iteration.number)
            if due := iteration.number % every == 0 or iteration.number == course.length:
                self._record(iteration, losses)
            if due or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                self._save_progress(iteration.number, losses)
                saved_at = time.monotonic()
            watch(iteration.number, self._history[-1] if self._history else None)
        if self._fabric.is_global_zero:
            self._save(files.weights)
            files.progress.unlink(missing_ok=True)
        self._fabric.barrier()

    def _within(self, period: Period, steps: int, key: str) -> Seconds:
        if not len(starts := self._learner.starts(steps, period)):
            raise InputError(
                f"The `{key}` from {format_time(period[0])} to {format_time(period[1])} holds no start with all its "
                f"inputs and {count(steps, 'step')} after it. Choose a longer one within the data."
            )
        return starts

    def _shuffled(self, steps: int, epoch: int) -> Seconds:
        return self._random(0, steps, epoch).permutation(self._starts[steps])

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._course.seed, self._lesson.member, *purpose])

    def _iterate(self, wrapped: Any, iteration: Iteration) -> float:
        fabric, size, steps = self._fabric, self._course.batch_size, iteration.steps
        places = range((iteration.number - 1) * size + fabric.global_rank, iteration.number * size, fabric.world_size)
        drawn = (divmod(place, len(self._starts[steps])) for place in places)
        starts = np.array([self._order(steps, epoch)[at] for epoch, at in drawn])
        random = self._random(1, iteration.number, fabric.global_rank)
        torch.manual_seed(int(random.integers(2**63)))
        for group in self._optimizer.param_groups:
            group["lr"] = iteration.learning_rate
        self._learner.train()
        loss = wrapped(starts, steps, random)
        fabric.backward(loss)
        if not torch.nn.utils.clip_grad_norm_(self._weights, _GRADIENT_LIMIT).isfinite():
            raise InputError(
                f"The loss of '{self._lesson.model}' stopped being finite at iteration {iteration.number}. "
                "Lower `learning_rate`."
            )
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(fabric.all_reduce(loss.detach()))  # type: ignore[arg-type]

    def _record(self, iteration: Iteration, losses: list[float]) -> None:
        self._learner.eval()
        total, size = 0.0, self._course.batch_size // self._course.devices
        with torch.no_grad():
            for first in range(0, len(self._held_out), size):
                starts = self._held_out[first : first + size]
                total += len(starts) * float(self._learner(starts, self._checked_steps, self._random(2, first)))
        self._history.append(
            {
                "iteration": iteration.number,
                "steps": iteration.steps,
                "learning_rate": iteration.learning_rate,
                "loss": sum(losses) / len(losses),
                "validation_loss": total / len(self._held_out) if len(self._held_out) else math.nan,
            }
        )
        losses.clear()
        if self._fabric.is_global_zero:
            with replacing(self._lesson.files.history) as partial:
                pd.DataFrame(self._history).to_csv(partial, index=False, lineterminator="\n")

    def _snapshot(self, number: int) -> None:
        if number in self._course.snapshots and self._fabric.is_global_zero:
            self._save(self._lesson.files.snapshot(number))

    def _save(self, path: Path) -> None:
        save_network(path, self._lesson.model, self._learner.network, self._learner.settings())

    def _save_progress(self, number: int, losses: list[float]) -> None:
        if self._fabric.is_global_zero:
            state = {"network": self._learner.network.state_dict(), "optimizer": self._optimizer.state_dict()}
            with replacing(self._lesson.files.progress) as partial, partial.open("wb") as file:
                torch.save(state | {"done": number, "losses": losses, "history": self._history}, file)

    def _resume(self) -> tuple[int, list[float]]:
        if not self._lesson.files.progress.exists():
            return 0, []
        state = load_tensors(self._lesson.files.progress)
        self._learner.network.load_state_dict(state["network"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._history = state["history"]
        return state["done"], state["losses"]
