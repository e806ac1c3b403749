"""Running experiments, forecasts and trainings with progress bars."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from wxlens.api import carry_out, planned
from wxlens.cli.output import show_plan, show_results
from wxlens.cli.terminal import errors, say, show_error, show_files, show_table
from wxlens.engine import Plan
from wxlens.engine.forecasting import ForecastRun
from wxlens.engine.training import TrainingProgress, TrainingRun
from wxlens.experiment import Experiment, Training


def _default_output(name: str) -> Path:
    return Path("wxlens-output", re.sub(r"[^\w.+-]+", "_", name).strip(".")[:100] or "results")


def _bars() -> Progress:
    words = TextColumn("{task.description}", markup=False)
    return Progress(words, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("left"), console=errors)


@contextmanager
def _training_bars() -> Iterator[TrainingProgress]:
    """They appear with the first iteration, after any download's own."""
    tasks: dict[str, TaskID] = {}
    with ExitStack() as stack:
        bars = _bars()

        def show(name: str, done: int, total: int, row: dict[str, Any] | None) -> None:
            if not tasks:
                stack.enter_context(bars)
            if name not in tasks:
                tasks[name] = bars.add_task("", total=total, completed=done)
            loss = f", loss {row['loss']:.4g}" if row else ""
            bars.update(tasks[name], completed=done, description=f"Training {name}{loss}")

        yield show


def run_experiment(experiment: Experiment, output: Path | None, dry_run: bool, scheduler: str | None = None) -> None:
    output = output or _default_output(experiment.name)
    if dry_run and experiment.trainings:
        for name, training in experiment.trainings.items():
            TrainingRun(experiment.training(name))
            say(f"To train {name}: {training.length:,} iterations of {training.model.name} on {training.data.label}.")
        say("What is scored depends on those weights, so it is planned after the training.")
        return
    if dry_run:
        show_plan(Plan(experiment))
        return
    with ExitStack() as stack:
        with _training_bars() as show:
            plan = stack.enter_context(planned(experiment, output, show))
        with _bars() as bars:
            task = bars.add_task("Scoring", total=plan.size)
            results = carry_out(plan, scheduler, lambda cases: bars.advance(task, cases))
    show_results(results)
    stores = [store for forecast in experiment.forecasts.values() if (store := getattr(forecast, "store", None))]
    show_files([*(output / name for name in results.run.files), *stores])


def run_forecast(experiment: Experiment, path: Path) -> None:
    run = ForecastRun(experiment, path)
    for note in run.notes:
        say(note, "dim")
    with _bars() as bars:
        task = bars.add_task("Forecasting", total=None)
        failures = run.run(lambda done, total: bars.update(task, completed=done, total=total))
    show_files([path])
    if failures:
        show_error("\n".join(failures))
        raise typer.Exit(1)


def run_training(training: Training, output: Path | None) -> None:
    with _training_bars() as show:
        trained = TrainingRun(training).into(output or _default_output(training.name), show)
    history = trained.history.groupby("member").tail(10 if training.members == 1 else 1)
    rows = [
        (
            row.member,
            f"{row.iteration:,}",
            row.steps,
            *("-" if math.isnan(each) else f"{each:.4g}" for each in (row.loss, row.validation_loss)),
        )
        for row in history.itertuples()
    ]
    show_table(("member", "iteration", "steps", "loss", "validation"), rows, numbers_from=0)
    show_files([*trained.snapshots, *trained.checkpoints])
