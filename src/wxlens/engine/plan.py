"""From an experiment to the work that it takes. Planning reads a field only to settle a unit or an interval."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError, format_duration
from wxlens.data.errors import listing
from wxlens.engine.inputs import Inputs
from wxlens.engine.matching import match
from wxlens.engine.models import ModelSource
from wxlens.engine.notes import Notes
from wxlens.engine.placement import common_grid
from wxlens.engine.probing import ModelStudy
from wxlens.engine.series import SeriesStudy
from wxlens.engine.stage import Stage
from wxlens.engine.storing import check_store
from wxlens.engine.studies import Brief, Study
from wxlens.engine.subjects import Comparison
from wxlens.engine.work import Work, assign_metrics, note_refusals
from wxlens.experiment import Experiment, ModelForecast
from wxlens.modelling.loading import sharing_weights
from wxlens.plugin import Metric
from wxlens.plugin.probe import ModelMetric
from wxlens.plugin.registry import installed
from wxlens.plugin.series import SeriesMetric

T = TypeVar("T")
_STUDIES: dict[type[Metric], type[Study]] = {SeriesMetric: SeriesStudy, ModelMetric: ModelStudy}
_DEFAULT_METRICS = ("bias", "mae", "rmse")
_DEFAULT_FOR_ENSEMBLES = ("crps", "spread", "spread_skill", "rank_histogram")


class Plan:
    def __init__(self, experiment: Experiment, output: Path | None = None) -> None:
        self.inputs, self.notes = Inputs(experiment, output), Notes()
        self.experiment = self.inputs.experiment
        self.models: dict[str, ModelSource] = {}
        self.work: list[Work] = []
        self.metrics = self._labelled(experiment.metrics or ())
        with sharing_weights(self.inputs.weights):
            if not experiment.metrics or self._by_case:
                self._plan_cases()
            self._check_stores()
            self.studies = [
                study(Brief(self.inputs, metrics, self._variables_of, self.notes))
                for kind, study in _STUDIES.items()
                if (metrics := {label: own for label, own in self.metrics.items() if isinstance(own, kind)})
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

    def _check_stores(self) -> None:
        for name, forecast in self.experiment.forecasts.items():
            if isinstance(forecast, ModelForecast) and forecast.store:
                if name not in self.models:
                    raise InputError(
                        f"The `store` of {name} needs a case metric, such as rmse. Or use `wxlens forecast`."
                    )
                check_store(forecast.store)

    def _plan_cases(self) -> None:
        special = [variable for metric in self._by_case.values() for variable in self._variables_of(metric)]
        variables = list(self._usable(dict.fromkeys(special or self.chosen), self.inputs.stored))
        self.models = {
            name: ModelSource(name, self.inputs, self._modelled(variables))
            for name, forecast in self.experiment.forecasts.items()
            if isinstance(forecast, ModelForecast)
        }
        self._stage = Stage(self.inputs, self.models, self.chosen, self.notes)
        compared = self._usable(variables, self._compare)
        self.metrics = self.metrics or self._labelled(self._default_metrics([each for each, _ in compared.values()]))
        self._assign_metrics(compared)
        for name, model in self.models.items():
            for origin, variable, remarks in model.read_notes:
                self.notes.add(f"{name}, from {origin}", variable, *remarks)

    @cached_property
    def chosen(self) -> tuple[str, ...]:
        """The variables that the experiment names, or else all that its sources share."""
        supply = self.inputs.supply
        if self.experiment.variables:
            names = (name for asked in self.experiment.variables for name in supply.spelled_out(asked))
            return tuple(dict.fromkeys(names))
        shared = supply.shared()
        shared = [name for name in shared if name not in ("lsm", "orog")] or shared
        if not shared and not all(metric.variables for metric in self.experiment.metrics or [Metric()]):
            raise supply.nothing_shared()
        for name, source in self.inputs.forecasts.items():
            used = {supply.stored_as(source, variable) for variable in shared}
            if others := [variable for variable in source.names if variable not in shared and variable not in used]:
                self.notes.add(name, None, f"left out, as not all sources have them: {listing(others)}")
            self.notes.add("", None, *(f"Left out: {reason}" for reason in list(source.left_out.values())[:10]))
        return tuple(shared)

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

    def _usable(self, variables: Iterable[str], attempt: Callable[[str], T]) -> dict[str, T]:
        """What `attempt` gives for each. One that the user did not name may fail, if others remain."""
        usable, errors = {}, {}
        for variable in variables:
            try:
                usable[variable] = attempt(variable)
            except InputError as error:
                if self.experiment.variables or variable not in self.chosen:
                    raise
                errors[variable] = error
        if errors and not usable:
            raise next(iter(errors.values()))
        for variable, reason in errors.items():
            self.notes.add("", variable, f"left out. {reason}")
        return usable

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
        given = {metric.label for metric in metrics}
        for metric in metrics:
            if metric.uses_truth() and not self.inputs.truths:
                raise InputError(
                    f"The metric '{metric.name}' needs a truth. Name one (--truth, or `truth:` in the experiment)."
                )
            names = itertools.chain([metric.name], (f"{metric.name}_{number}" for number in itertools.count(2)))
            labelled[metric.label or next(name for name in names if name not in {*given, *labelled})] = metric
        return labelled

    def _assign_metrics(self, compared: dict[str, tuple[Comparison, NDArray[np.bool_]]]) -> None:
        refusals = []
        variables = {label: self._variables_of(metric) for label, metric in self._by_case.items()}
        for variable, (comparison, has) in compared.items():
            asked = {label: metric for label, metric in self._by_case.items() if variable in variables[label]}
            work, refused = assign_metrics(comparison, has, asked)
            refusals += refused
            if any(work.metrics.values()):
                work.check_size(self.models)
                self.work.append(work)
        if not self.work:
            name, variable, label, reason = refusals[0]
            raise InputError(f"Nothing to score: for {name} and {variable}, '{label}' {reason}.")
        if self.experiment.metrics:
            note_refusals(refusals, self.notes)
