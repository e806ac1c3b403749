"""Running series metrics: every source becomes daily means on disk, which are then measured tile by tile."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wxlens.data import InputError, Seconds, format_duration
from wxlens.data.errors import count
from wxlens.engine.series_days import Daily, format_leads
from wxlens.engine.series_models import daily_model
from wxlens.engine.series_plan import DailyStage, VariablePlan, Window
from wxlens.engine.series_store import TileStore, check_room, copy_stored, stored_bytes, tile_store
from wxlens.engine.series_tiles import Measuring
from wxlens.engine.spool import FreeRun, spool_forecasts
from wxlens.engine.studies import Brief, Progress, Study
from wxlens.experiment import ModelForecast
from wxlens.plugin import Failure, Outcome
from wxlens.plugin.series import Measured, SeriesMetric


class SeriesStudy(Study):
    def __init__(self, brief: Brief) -> None:
        inputs, self._notes = brief.inputs, brief.notes
        self._metrics = {label: own for label, own in brief.metrics.items() if isinstance(own, SeriesMetric)}
        if not inputs.truths:
            raise InputError(f"The metric '{next(iter(self._metrics))}' needs a truth. Name one.")
        asked = {label: brief.variables_of(metric) for label, metric in self._metrics.items()}
        variables = list(dict.fromkeys(variable for own in asked.values() for variable in own))
        windows = {Window.of(metric, inputs.experiment) for metric in self._metrics.values()}

        def wanted(days: Seconds) -> np.ndarray:
            return np.asarray(np.logical_or.reduce([window.holds(days) for window in windows]))

        self._models = {
            name: daily_model(name, inputs, variables, wanted)
            for name, forecast in inputs.experiment.forecasts.items()
            if isinstance(forecast, ModelForecast)
        }
        self._rollouts = {name: model.rollout for name, model in self._models.items() if not model.holds_state}
        self._plans = self._planned(DailyStage(inputs, self._models, tuple(variables), self._notes), asked)
        self._free_runs = {
            name: FreeRun(rollout, series, inputs, self._notes)
            for name, rollout in self._rollouts.items()
            if self._models[name].is_free_run and (series := self._series_of(name))
        }
        self.failures: list[tuple[str, Failure]] = []
        self.members: dict[str, dict[str, int]] = {}
        for plan in self._plans:
            for name, pairing in plan.pairings.items():
                self.members.setdefault(name, {})[plan.variable] = len(next(iter(pairing.leads.values())).field.members)
        for name, model in self._models.items():
            for origin, variable, remarks in model.read_notes:
                self._notes.add(f"{name}, from {origin}", variable, *remarks)
        if inputs.experiment.group_by:
            self._notes.add("", None, "`group_by` does not apply to climate metrics. Each takes its own `season`")
        freed = {own for name in self._free_runs for own in self._series_of(name).values()}
        self.size = sum(len(run.days) for run in self._free_runs.values()) + sum(
            self._steps(plan) + sum(len(own.days) for own in plan.series.values() if own not in freed)
            for plan in self._plans
        )

    def _planned(self, stage: DailyStage, asked: Mapping[str, Sequence[str]]) -> list[VariablePlan]:
        """A variable that the user did not name may fail, if others remain."""
        plans, errors = [], {}
        for variable in stage.chosen:
            metrics = {label: metric for label, metric in self._metrics.items() if variable in asked[label]}
            try:
                plans.append(VariablePlan(stage, variable, metrics))
            except InputError as error:
                if stage.experiment.variables or any(metric.variables for metric in metrics.values()):
                    raise
                errors[variable] = error
        if not plans:
            raise next(iter(errors.values()))
        for variable, reason in errors.items():
            self._notes.add("", variable, f"left out. {reason}")
        refusals = [(plan.variable, *refusal) for plan in plans for refusal in plan.refusals]
        if not any(plan.meetings for plan in plans):
            variable, name, label, why = refusals[0]
            raise InputError(f"Nothing to score: for {name} and {variable}, '{label}' {why}.")
        for variable, name, label, why in refusals:
            self._notes.add(name, variable, f"no {label}: it {why}")
        return [plan for plan in plans if plan.meetings]

    def _series_of(self, name: str) -> dict[Daily, Daily]:
        """Of one forecast, as in `VariablePlan.series`."""
        found = {}
        for plan in self._plans:
            if pairing := plan.pairings.get(name):
                field = next(iter(pairing.leads.values())).field
                found |= {whole: own for whole, own in plan.series.items() if own.field is field}
        return found

    @staticmethod
    def _steps(plan: VariablePlan) -> int:
        """Measuring counts as much as reading."""
        return sum(len(own.days) for own in plan.series.values())

    def _disk(self) -> int:
        return sum(stored_bytes(list(plan.series.values()), len(plan.places.points)) for plan in self._plans)

    def describe(self) -> Sequence[str]:
        lines = []
        for plan in self._plans:
            days = max((meeting.days for meeting in plan.meetings), key=len)
            leads = sorted({meeting.lead_day for meeting in plan.meetings if meeting.lead_day is not None})
            at = f" at the leads {format_leads(leads)}" if leads else ""
            points = f"{count(len(plan.places.points), 'point')} of ({plan.places.grid})"
            lines.append(f"{plan.variable}: daily means of {count(len(days), 'day')} ({days}){at}, on {points}")
        lines += [f"{name} runs freely for {count(len(run.days), 'day')}" for name, run in self._free_runs.items()]
        return [*lines, f"The daily means take {self._disk() / 1e9:.3g} GB of temporary disk"]

    def run(self, progress: Progress) -> Mapping[str, Outcome]:
        check_room(self._disk())
        measured: dict[str, list[Measured]] = {}
        with contextlib.ExitStack() as stack, np.errstate(all="ignore"):
            stores = {
                plan: stack.enter_context(tile_store(list(plan.series.values()), plan.places.points))
                for plan in self._plans
            }
            unread = {own: stores[plan] for plan in self._plans for own in plan.series.values()}
            for name, rollout in self._rollouts.items():
                own_stores = {own: unread.pop(own) for own in self._series_of(name).values()}
                if name in self._free_runs:
                    self._free_runs[name].spool(own_stores, progress)
                elif own_stores:
                    spool_forecasts(rollout, own_stores, progress)
            for plan, store in stores.items():
                for field in dict.fromkeys(own.field for own in unread if own in store):
                    copy_stored([own for own in unread if own.field is field], store, progress)
                for label, own_measured in self._measure(plan, store, progress):
                    measured.setdefault(label, []).append(own_measured)
            return {label: self._metrics[label].outcome(measured.pop(label)) for label in list(measured)}

    def _measure(self, plan: VariablePlan, store: TileStore, progress: Progress) -> Iterator[tuple[str, Measured]]:
        measuring = Measuring(plan, store, self._rollouts)
        measuring.run(self._steps(plan), progress)
        results = sorted(measuring.results(), key=lambda pair: list(plan.pairings).index(pair[0].subject.forecast))
        if not self._rollouts and not any(own.coverage.any() for _, own in results):
            raise InputError(
                f"Nothing to compare for {plan.variable}: no point of the regions has a forecast and a truth."
            )
        for name in plan.pairings:
            shares = {own: measuring.missing(own, name) for own in plan.meetings if name in own.forecasts}
            if leads := list(dict.fromkeys(own.lead_day for own, share in shares.items() if share > 0)):
                share = float(np.nanmean(list(shares.values())))
                message = f"{100 * share:.3g}% of its daily means are missing"
                if name in self._rollouts and (failures := self._rollouts[name].failures):
                    first = format_duration(min(failures.values()))
                    message = f"stopped being finite in {count(len(failures), 'start')}, first at {first}, so {message}"
                hours = [None if lead is None else 24.0 * lead for lead in leads]
                self.failures.append(
                    (name, Failure(variable=plan.variable, share=share, lead_hours=hours, message=message))
                )
        return ((job.label, own) for job, own in results)
