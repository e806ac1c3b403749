"""The Python interface."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from wxlens.data import Options, SourceSpec
from wxlens.data.canonical import to_dataset
from wxlens.data.catalog import CatalogFile
from wxlens.data.documents import validate
from wxlens.data.library import Library
from wxlens.data.locking import writing_into
from wxlens.data.paths import user_path
from wxlens.data.source import Source
from wxlens.engine import Plan, run_plan
from wxlens.engine.forecasting import ForecastRun
from wxlens.engine.inputs import installed_catalogs
from wxlens.engine.storing import open_stored
from wxlens.engine.studies import Progress
from wxlens.engine.training import Trained, TrainingProgress, TrainingRun, with_trained_weights
from wxlens.experiment import Experiment, Training, load_experiment, load_training
from wxlens.experiment.shorthand import forecast_experiment, score_experiment
from wxlens.plugin.reference import ReportChoice
from wxlens.results import Results, check_folder, stored_run

Folder = str | os.PathLike[str]


def score(
    forecast: Any, truth: Any = None, *, output: Folder | None = None, scheduler: Any = None, **options: Any
) -> Results:
    """Score a forecast, or a dict of named ones, against a truth.

    Each is a catalog entry, a path, a glob, a URL or an xarray object, or a dict with `source` and what the
    files leave unsaid. `options` are the keys of an experiment, such as `metrics`, `variables` and `regions`.
    Files are written only if `output` names a folder.
    """
    return run(score_experiment(forecast, truth, "wxlens.score", **options), output=output, scheduler=scheduler)


def run(
    experiment: Folder | Mapping[str, Any] | Experiment, *, output: Folder | None = None, scheduler: Any = None
) -> Results:
    """Run an experiment: a YAML file, or the same as a dict.

    Files are written, and earlier sums reused, only if `output` names a folder. `scheduler` is a Dask scheduler's
    address, cluster or client.
    """
    if isinstance(experiment, Mapping):
        experiment = validate(Experiment, dict(experiment), "wxlens.run")
    elif not isinstance(experiment, Experiment):
        experiment = load_experiment(user_path(experiment))
    with planned(experiment, None if output is None else user_path(output)) as plan:
        return carry_out(plan, scheduler)


def forecast(
    model: Any, initial: Any, init: Any, lead: Any, *, output: Folder | None = None, **options: Any
) -> xr.Dataset:
    """Run a model from the start or starts `init` up to `lead`, and give its forecasts in canonical form.

    `options` are the model's, a forecast's such as `members` and `perturbation`, and `every`, `variables`, `grid` and
    `catalogs`. With `output`, FILE.nc or FILE.zarr, the forecasts are written as they come and read back lazily.
    """
    experiment = forecast_experiment(model, initial, init, lead, "wxlens.forecast", **options)
    with tempfile.TemporaryDirectory(prefix="wxlens-") as scratch:
        path = Path(scratch, "forecast.nc") if output is None else user_path(output)
        for failure in ForecastRun(experiment, path).run():
            warnings.warn(failure, RuntimeWarning, stacklevel=2)
        with open_stored(path) as dataset:
            return dataset.load() if output is None else dataset


def train(training: Folder | Mapping[str, Any], *, output: Folder) -> Trained:
    """Train or fine-tune a model into a folder, from a YAML file or the same as a dict. Called again, it resumes."""
    if isinstance(training, Mapping):
        spec = validate(Training, dict(training), "wxlens.train")
    else:
        spec = load_training(user_path(training))
    return TrainingRun(spec).into(user_path(output), _unwatched)


def _unwatched(*progress: Any) -> None:
    pass


@contextmanager
def planned(experiment: Experiment, output: Path | None, progress: TrainingProgress = _unwatched) -> Iterator[Plan]:
    """With its trainings carried out, and the output folder locked. Without one, the weights last as the plan does."""
    with ExitStack() as stack:
        if output is not None:
            check_folder(output)
            stack.enter_context(writing_into(output))
        if experiment.trainings:
            folder = output or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wxlens-")))
            experiment = with_trained_weights(experiment, folder, progress)
        yield Plan(experiment, output)


def load(folder: Folder) -> Results:
    """The results in an output folder."""
    return Results.load(user_path(folder))


def redraw(folder: Folder, reports: Sequence[Any] | None = None) -> list[Path]:
    """Write reports from the results in an output folder: those named, or else the experiment's."""
    usual = stored_run(folder := user_path(folder)).experiment.get("reports") or ["html"]
    chosen = validate(_Redrawing, {"reports": reports or usual}, "wxlens report")
    with writing_into(folder):
        return load(folder).save(folder, chosen.reports, only_reports=True)


class _Redrawing(Options):
    reports: tuple[ReportChoice, ...]


def open_dataset(source: Any, variables: Sequence[str] | None = None, *, catalogs: Sequence[Folder] = ()) -> xr.Dataset:
    """A gridded source in canonical form. Values are read when they are used."""
    return to_dataset(open_source(source, catalogs), [variables] if isinstance(variables, str) else variables or None)


def library(catalogs: Sequence[Folder] = ()) -> Library:
    return Library([CatalogFile(user_path(path)) for path in catalogs], installed_catalogs())


def open_source(source: Any, catalogs: Sequence[Folder] = ()) -> Source:
    return library(catalogs).open(validate(SourceSpec, source, "The source"))


def carry_out(plan: Plan, scheduler: Any = None, progress: Progress = _unwatched) -> Results:
    results = run_plan(plan, progress, scheduler)
    if plan.inputs.output is not None:
        results.save(plan.inputs.output, plan.experiment.reports)
    return results
