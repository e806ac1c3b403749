"""From an experiment to the work that it takes. Planning reads a field only to settle a unit or an interval."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError, Seconds, format_duration
from wxlens.data.errors import listing
from wxlens.engine import limits
from wxlens.engine.inputs import Inputs
from wxlens.engine.matching import match
from wxlens.engine.models import ModelSource
from wxlens.engine.notes import Notes
from wxlens.engine.placement import common_grid
from wxlens.engine.probing import ModelStudy
from wxlens.engine.reliance import watching
from wxlens.engine.series import SeriesStudy
from wxlens.engine.stage import Stage
from wxlens.engine.storing import check_store
from wxlens.engine.studies import Brief, Study
from wxlens.engine.subjects import Comparison
from wxlens.experiment import Experiment, ModelForecast
from wxlens.plugin import MapMetric, Metric, NotApplicable, Subject, Summary
from wxlens.plugin.probe import ModelMetric
from wxlens.plugin.registry import installed
from wxlens.plugin.series import SeriesMetric

_STUDIES: dict[type[Metric], type[Study]] = {SeriesMetric: SeriesStudy, ModelMetric: ModelStudy}
_DEFAULT_METRICS = ("bias", "mae", "rmse")
_DEFAULT_FOR_ENSEMBLES = ("crps", "spread", "spread_skill", "rank_histogram")


@dataclass(frozen=True)
class Work:
    """All that is computed of one variable."""

    comparison: Comparison
    has: NDArray[np.bool_]
    """`[forecast, case]`: which cases each forecast is scored on."""
    metrics: dict[str, dict[str, Metric]]
    """By forecast, then by label."""
    reliance: dict[tuple[str, str], int]
    """By forecast and label, what the metric's `check` looked at."""

    @cached_property
    def values_per_case(self) -> int:
        subjects = self.comparison.subjects.values()
        truths = {subject.truth for subject in subjects if subject.truth is not None}
        own = sum(subject.values_per_case for subject in subjects)
        return own + sum(max(truth.grid.size, truth.values_per_case) for truth in truths)

    @cached_property
    def whole_field_metrics(self) -> list[str]:
        return list({label: None for own in self.metrics.values() for label, each in own.items() if not each.pointwise})

    @cached_property
    def is_tiled(self) -> bool:
        members = sum(len(subject.members) for subject in self.comparison.subjects.values())
        return members * self.comparison.zones.grid.size > limits.WHOLE_VALUES and not self.whole_field_metrics

    @cached_property
    def needs(self) -> frozenset[Summary]:
        """The same for every forecast, as a metric of one may look at another."""
        return frozenset().union(*(metric.needs for own in self.metrics.values() for metric in own.values()))

    @cached_property
    def longest_lead(self) -> int:
        """Among those that the most forecasts share."""
        company = self.has.sum(axis=0)
        return int(self.comparison.cases.lead[company == company.max()].max())

    @property
    def bytes_to_read(self) -> int:
        subjects = self.comparison.subjects.values()
        truths = {id(subject.truth): subject.truth.bytes_per_case for subject in subjects if subject.truth}
        forecasts = (
            subject.field.bytes_per_case * int(has.sum()) for subject, has in zip(subjects, self.has, strict=True)
        )
        return sum(forecasts) + sum(truths.values()) * len(self.comparison.cases)


class Plan:
    def __init__(self, experiment: Experiment, output: Path | None = None) -> None:
        self.inputs, self.notes = Inputs(experiment, output), Notes()
        self.experiment = self.inputs.experiment
        self.models: dict[str, ModelSource] = {}
        self.work: list[Work] = []
        self.metrics = self._labelled(experiment.metrics or ())
        if not experiment.metrics or self._by_case:
            self._plan_cases()
        for name, forecast in experiment.forecasts.items():
            if isinstance(forecast, ModelForecast) and forecast.store:
                if name not in self.models:
                    raise InputError(
                        f"The `store` of {name} needs a case metric, such as rmse. Or use `wxlens forecast`."
                    )
                check_store(forecast.store)
        self.studies = [
            study(Brief(self.inputs, metrics, self._variables_of, self.notes))
            for kind, study in _STUDIES.items()
            if (metrics := {label: metric for label, metric in self.metrics.items() if isinstance(metric, kind)})
        ]
        for source in self.inputs.library.sources:
            self.notes.add(source.label, None, *source.provenance.notes)

    @property
    def size(self) -> int:
        """The steps that a run reports in all."""
        return sum(len(work.comparison.cases) for work in self.work) + sum(study.size for study in self.studies)

    @property
    def _by_case(self) -> dict[str, Metric]:
        return {label: metric for label, metric in self.metrics.items() if not isinstance(metric, tuple(_STUDIES))}

    @cached_property
    def chosen(self) -> tuple[str, ...]:
        return tuple(self._choose_variables())

    def _plan_cases(self) -> None:
        special = [variable for metric in self._by_case.values() for variable in self._variables_of(metric)]
        variables = self._usable(list(dict.fromkeys(special or self.chosen)), self.inputs.stored)
        self.models = {
            name: ModelSource(name, self.inputs, self._modelled(variables))
            for name, forecast in self.experiment.forecasts.items()
            if isinstance(forecast, ModelForecast)
        }
        self._stage = Stage(self.inputs, self.models, self.chosen, self.notes)
        compared: dict[str, tuple[Comparison, NDArray[np.bool_]]] = {}
        self._usable(variables, lambda variable: compared.update({variable: self._compare(variable)}))
        self.metrics = self.metrics or self._labelled(self._default_metrics([each for each, _ in compared.values()]))
        self.work = self._assign_metrics(compared)
        for name, model in self.models.items():
            for origin, variable, remarks in model.read_notes:
                self.notes.add(f"{name}, from {origin}", variable, *remarks)

    def _choose_variables(self) -> list[str]:
        supply = self.inputs.supply
        if self.experiment.variables:
            return list(
                dict.fromkeys(name for asked in self.experiment.variables for name in supply.spelled_out(asked))
            )
        shared = supply.shared()
        shared = [name for name in shared if name not in ("lsm", "orog")] or shared
        if not shared and not all(metric.variables for metric in self.experiment.metrics or [Metric()]):
            raise supply.nothing_shared()
        for name, source in self.inputs.forecasts.items():
            used = {supply.stored_as(source, variable) for variable in shared}
            if others := [variable for variable in source.names if variable not in shared and variable not in used]:
                self.notes.add(name, None, f"left out, as not all sources have them: {listing(others)}")
            self.notes.add("", None, *(f"Left out: {reason}" for reason in list(source.left_out.values())[:10]))
        return shared

    def _variables_of(self, metric: Metric) -> list[str]:
        if not metric.variables:
            return list(self.chosen)
        return [name for asked in metric.variables for name in self.inputs.supply.spelled_out(asked)]

    def _modelled(self, scored: list[str]) -> list[str]:
        """The variables that models are asked for: those scored, and those that metrics read beside them."""
        beside = [
            name
            for metric in self._by_case.values()
            for variable in self._variables_of(metric)
            for name in metric.also_reads(variable)
            if all(self.inputs.supply.has(truth, name) for truth in self.inputs.truths.values())
        ]
        return list(dict.fromkeys([*scored, *beside]))

    def _usable(self, variables: list[str], attempt: Callable[[str], object]) -> list[str]:
        """Those for which `attempt` works. One that the user did not name may fail, if others remain."""
        errors: dict[str, InputError] = {}
        for variable in variables:
            try:
                attempt(variable)
            except InputError as error:
                if self.experiment.variables or variable not in self.chosen:
                    raise
                errors[variable] = error
        if errors and len(errors) == len(variables):
            raise errors[variables[0]]
        for variable, reason in errors.items():
            self.notes.add("", variable, f"left out. {reason}")
        return [variable for variable in variables if variable not in errors]

    def _compare(self, variable: str) -> tuple[Comparison, NDArray[np.bool_]]:
        own_forecasts, own_truths = self._stage.unplaced(variable)
        cases, has = match(variable, own_forecasts, own_truths, self.experiment, self.notes)
        grid = common_grid(own_forecasts, list(own_truths.values()), self.inputs)
        forecasts, truths = self._stage.placed(variable, grid)
        for name in self.experiment.forecasts:
            if name not in forecasts:
                self.notes.add(name, variable, "left out, as the forecast lacks it")
        if interval := self.inputs.stored(variable).interval:
            self.notes.add("", variable, f"scored as totals over the {format_duration(interval)} up to each valid time")
        areas = [truth.inside for truth in truths.values() if truth.inside is not None]
        own_areas = [field.inside for field in forecasts.values() if field.inside is not None]
        if len(own_areas) == len(forecasts):
            areas.append(np.logical_or.reduce(own_areas))
        zones = self._stage.zones(grid, np.logical_and.reduce(areas) if areas else None)
        return Comparison(self._stage, variable, cases, zones, forecasts, truths), has

    def _default_metrics(self, comparisons: list[Comparison]) -> tuple[Metric, ...]:
        ensembles = any(len(subject.members) > 1 for each in comparisons for subject in each.subjects.values())
        names = _DEFAULT_METRICS + _DEFAULT_FOR_ENSEMBLES * ensembles
        defaults = tuple(installed().find(Metric, name)() for name in names)
        return tuple(metric for metric in defaults if self.inputs.truths or not metric.uses_truth()) or defaults

    def _labelled(self, metrics: Sequence[Metric]) -> dict[str, Metric]:
        labelled: dict[str, Metric] = {}
        uses = Counter(metric.label for metric in metrics if metric.label)
        for metric in metrics:
            if metric.uses_truth() and not self.inputs.truths:
                raise InputError(
                    f"The metric '{metric.name}' needs a truth. Name one (--truth, or `truth:` in the experiment)."
                )
            label = metric.label or metric.name
            if not metric.label:
                uses[label] += 1
                label += f"_{uses[label]}" if uses[label] > 1 else ""
            labelled[label] = metric
        return labelled

    def _assign_metrics(self, compared: dict[str, tuple[Comparison, NDArray[np.bool_]]]) -> list[Work]:
        work, refusals = [], []
        variables = {label: self._variables_of(metric) for label, metric in self._by_case.items()}
        for variable, (comparison, has) in compared.items():
            metrics: dict[str, dict[str, Metric]] = {name: {} for name in comparison.subjects}
            reliance: dict[tuple[str, str], int] = {}
            asked = [(label, metric) for label, metric in self._by_case.items() if variable in variables[label]]
            for (name, subject), own in zip(comparison.subjects.items(), has, strict=True):
                for label, metric in asked:
                    try:
                        with watching() as noted:
                            _check(metric, subject, comparison.cases.lead[own])
                        metrics[name][label], reliance[name, label] = metric, sum(noted)
                    except NotApplicable as reason:
                        refusals.append((name, variable, label, str(reason)))
            if any(metrics.values()):
                work.append(Work(comparison, has, metrics, reliance))
                self._check_size(work[-1])
        if not work:
            name, variable, label, why = refusals[0]
            raise InputError(f"Nothing to score: for {name} and {variable}, '{label}' {why}.")
        self._note_refusals(refusals if self.experiment.metrics else [])
        return work

    def _check_size(self, work: Work) -> None:
        subjects = work.comparison.subjects
        rolled_out = sum(subjects[name].values_per_case for name in self.models if name in subjects)
        if (size := rolled_out if work.is_tiled else work.values_per_case) > limits.MOST_VALUES:
            whole = f", or leave out {listing(work.whole_field_metrics)}, which need whole fields" * (
                rolled_out <= limits.MOST_VALUES and bool(work.whole_field_metrics)
            )
            raise InputError(
                f"One case of {work.comparison.variable} holds {size:,} values, more than the limit of "
                f"{limits.MOST_VALUES:,}. Use fewer `members` or a coarser `grid`{whole}."
            )

    def _note_refusals(self, refusals: list[tuple[str, str, str, str]]) -> None:
        grouped: dict[tuple[str, str, str], list[str]] = {}
        for name, variable, label, why in refusals:
            grouped.setdefault((name, variable, why), []).append(label)
        for (name, variable, why), labels in grouped.items():
            self.notes.add(name, variable, f"no {listing(labels, 30)}: {'each ' if len(labels) > 1 else 'it '}{why}")


def _check(metric: Metric, subject: Subject, leads: Seconds) -> None:
    metric.check(subject)
    if isinstance(metric, MapMetric) and metric.leads and not np.isin(leads, metric.leads).any():
        raise NotApplicable("has no case at the leads that it names")
