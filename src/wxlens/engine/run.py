"""Running a plan to its results."""

import errno
import functools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from typing import Any

from wxlens.data import InputError, cache_folder
from wxlens.data.errors import listing
from wxlens.data.parallel import without_blas_threads
from wxlens.data.paths import OWN_FOLDER
from wxlens.data.remote.addresses import without_secrets
from wxlens.engine.cluster import Cluster, connected
from wxlens.engine.execute import execute
from wxlens.engine.merge import Merge
from wxlens.engine.origins import Origins
from wxlens.engine.plan import Plan
from wxlens.engine.studies import Memory, Progress
from wxlens.engine.sum_store import opened_store
from wxlens.experiment import ModelForecast
from wxlens.plugin import CaseMetric, ForecastRecord, MapMetric, Run
from wxlens.plugin.report import SourceRecord
from wxlens.results import Results
from wxlens.results.outcomes import outcome_group
from wxlens.results.tree import Group, map_group, score_group

_LIBRARIES = ("wxlens", "numpy", "numba", "xarray", "zarr", "eccodes")


def run_plan(plan: Plan, progress: Progress = lambda cases: None, scheduler: Any = None) -> Results:
    with without_blas_threads(), nullcontext() if scheduler is None else connected(scheduler, plan) as cluster:
        for study in plan.studies:
            study.spread = cluster.spread if cluster else study.spread
        try:
            with _remembering(plan) as memory:
                return _results(plan, progress, memory, cluster)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            places = listing(filter(None, (plan.inputs.output, cache_folder(""))))
            raise InputError(f"The disk is full. Make room for {places}, and run the same command again.") from None


@contextmanager
def _remembering(plan: Plan) -> Iterator[Memory | None]:
    if plan.inputs.output is None:
        yield None
        return
    with opened_store(plan.inputs.output / OWN_FOLDER / "sums.sqlite") as store:
        yield Memory(store, Origins(plan.inputs, plan.metrics))


def _results(plan: Plan, progress: Progress, memory: Memory | None, cluster: Cluster | None) -> Results:
    books = execute(plan, progress, memory, cluster)
    merges = [Merge(plan, work, ledgers) for work, ledgers in zip(plan.work, books, strict=True)]
    outcomes = {label: outcome for study in plan.studies for label, outcome in study.run(progress, memory).items()}
    groups: dict[str, Group] = {}
    for label, metric in plan.metrics.items():
        if label in outcomes:
            companions = next((study.companions[label] for study in plan.studies if label in study.companions), {})
            groups |= {own: outcome_group(each, outcomes[own]) for own, each in {label: metric, **companions}.items()}
        if isinstance(metric, CaseMetric) and (
            scores := [own for merge in merges for own in merge.scores(label, metric)]
        ):
            groups[label] = score_group(scores, list(plan.experiment.forecasts))
        if isinstance(metric, MapMetric) and (maps := [own for merge in merges for own in merge.maps(label, metric)]):
            groups[label] = map_group(maps)
    run = describe(plan)
    for failures in (*(merge.failures() for merge in merges), *(study.failures for study in plan.studies)):
        for name, failure in failures:
            run.forecasts[name].failures.append(failure)
    for name, marks in (pair for merge in merges for pair in merge.in_training()):
        run.forecasts[name].in_training.append(marks)
    return Results(groups, run)


@functools.cache
def _versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


def describe(plan: Plan) -> Run:
    experiment, inputs = plan.experiment, plan.inputs
    forecasts = {}
    for name, spec in experiment.forecasts.items():
        subjects = [work.comparison.subjects[name] for work in plan.work if name in work.comparison.subjects]
        forecasts[name] = ForecastRecord(
            source=f"the model {spec.model.name}" if isinstance(spec, ModelForecast) else spec.label,
            simulated=(inputs.forecasts | inputs.initials)[name].provenance.simulated,
            members={key: size for study in plan.studies for key, size in study.members.get(name, {}).items()}
            | {subject.variable: len(subject.members) for subject in subjects},
            training_years=list(inputs.training_years(name)),
        )
    sizes = {size for record in forecasts.values() for size in record.members.values() if size > 1}
    if len(sizes) > 1 and (marked := [label for label, metric in plan.metrics.items() if metric.depends_on_members]):
        differ = f"The ensembles differ in size ({listing(sorted(sizes))}), on which these depend"
        plan.notes.add("", None, f"{differ}: {listing(marked, 30)}. `members: {min(sizes)}` on the larger evens them")
    variables = tuple(work.comparison.variable for work in plan.work) or experiment.variables
    resolved = experiment.model_copy(update={"variables": variables, "metrics": tuple(plan.metrics.values())})
    origins = [source.provenance for source in inputs.library.sources]
    return Run(
        name=experiment.name,
        baseline=experiment.baseline,
        forecasts=forecasts,
        truths=list(dict.fromkeys(source.label for source in inputs.truths.values())),
        notes=list(plan.notes),
        experiment=without_secrets(resolved.model_dump(mode="json", exclude_defaults=True)),
        sources=[
            SourceRecord(label=own.label, simulated=own.simulated, fingerprints=own.fingerprints) for own in origins
        ],
        versions=_versions(),
    )
