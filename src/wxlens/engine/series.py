"""Running series metrics: every source becomes daily means on disk, which are then measured tile by tile."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Grid, InputError, Seconds, format_duration
from wxlens.data.errors import count
from wxlens.data.readers.arrays import forget_slabs
from wxlens.data.readers.spill import spilling
from wxlens.engine.series_days import format_leads
from wxlens.engine.series_models import daily_model
from wxlens.engine.series_plan import DailyStage, VariablePlan, Window
from wxlens.engine.series_reuse import Kept
from wxlens.engine.series_store import TileStore, Tiling, Written, check_room
from wxlens.engine.series_tiles import Measurements, TileWork
from wxlens.engine.spool import Batches, FreeRun, Spooled
from wxlens.engine.studies import Brief, Progress, Study
from wxlens.experiment import ModelForecast
from wxlens.plugin import Failure, Outcome
from wxlens.plugin.series import Measured, SeriesMetric

_MOST_TILES = 8
"""At once, which bounds the memory."""


class SeriesStudy(Study):
    def __init__(self, brief: Brief) -> None:
        inputs = self._inputs = brief.inputs
        self._notes = brief.notes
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
        self._tilings = [Tiling(list(plan.series.values()), plan.places.points) for plan in self._plans]
        self._store = TileStore(
            {
                own: tiling
                for plan, tiling in zip(self._plans, self._tilings, strict=True)
                for own in plan.series.values()
            }
        )
        self._sources = self._grouped()
        self._progress: Progress = lambda steps: None
        self._reported = 0
        days, tiles = sum(sum(own.steps) for own in self._sources), sum(len(own.tiles) for own in self._tilings)
        # Measuring counts about as much as reading.
        self._steps_per_tile = 1 + days // tiles
        self.size = days + self._steps_per_tile * tiles
        self.failures: list[tuple[str, Failure]] = []
        self.members = {
            name: {plan.variable: plan.members[name] for plan in self._plans if name in plan.members}
            for name in inputs.experiment.forecasts
        }
        for name, model in self._models.items():
            for origin, variable, remarks in model.read_notes:
                self._notes.add(f"{name}, from {origin}", variable, *remarks)
        if inputs.experiment.group_by:
            self._notes.add("", None, "`group_by` does not apply to climate metrics. Each takes its own `season`")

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

    def _grouped(self) -> list[Batches | FreeRun]:
        """A model's series together, and each stored field's."""
        unread = {whole: own for plan in self._plans for whole, own in plan.series.items()}
        sources: list[Batches | FreeRun] = []
        for name, rollout in self._rollouts.items():
            fields = {plan.pairings[name].field for plan in self._plans if name in plan.pairings}
            if series := {whole: unread.pop(whole) for whole in list(unread) if whole.field in fields}:
                is_free = self._models[name].is_free_run
                sources.append(
                    FreeRun(rollout, series, self._inputs) if is_free else Batches(name, [*series.values()], rollout)
                )
        for field in dict.fromkeys(own.field for own in unread):
            sources.append(Batches(field.origin, [own for own in unread.values() if own.field is field]))
        return sources

    def describe(self) -> Sequence[str]:
        lines = []
        for plan in self._plans:
            days = max((meeting.days for meeting in plan.meetings), key=len)
            leads = sorted({meeting.lead_day for meeting in plan.meetings if meeting.lead_day is not None})
            at = f" at the leads {format_leads(leads)}" if leads else ""
            points = f"{count(len(plan.places.points), 'point')} of ({plan.places.grid})"
            lines.append(f"{plan.variable}: daily means of {count(len(days), 'day')} ({days}){at}, on {points}")
        lines += [
            f"{own.name} runs freely for {count(own.steps[0], 'day')}"
            for own in self._sources
            if isinstance(own, FreeRun)
        ]
        return [
            *lines,
            f"The daily means take {sum(own.bytes for own in self._tilings) / 1e9:.3g} GB of temporary disk",
        ]

    def run(self, progress: Progress) -> Mapping[str, Outcome]:
        measured: dict[str, list[Measured]] = {}
        with np.errstate(all="ignore"):
            measurements, failures = self._measurements(progress)
            for plan, found in zip(self._plans, measurements, strict=True):
                results = sorted(
                    found.by_job(plan), key=lambda pair: list(plan.pairings).index(pair[0].subject.forecast)
                )
                if not (failures or any(own.coverage.any() for _, own in results)):
                    raise InputError(
                        f"Nothing to compare for {plan.variable}: no point of the regions has a forecast and a truth."
                    )
                for job, own_measured in results:
                    measured.setdefault(job.label, []).append(own_measured)
                for forecast in plan.pairings:
                    if failure := _failure(plan, forecast, found, failures.get(forecast)):
                        self.failures.append((forecast, failure))
            del measurements
            return {label: self._metrics[label].outcome(measured.pop(label)) for label in list(measured)}

    def _measurements(self, progress: Progress) -> tuple[list[Measurements], dict[str, dict[int, int]]]:
        """Of each plan, with the starts at which each model failed."""
        kept = Kept(self._inputs, self._plans)
        if earlier := kept.load():
            progress(self.size)
            return earlier, {}
        measurements = [Measurements() for _ in self._plans]
        with self._inputs.scratch() as name:
            written, failures = self._spool_all(folder := Path(name), progress)
            for number, (found, tiling) in enumerate(zip(measurements, self._tilings, strict=True)):
                jobs = [(folder, written, number, tile) for tile in tiling.tiles]
                # Added in order, so that the number of threads changes no digit.
                for tile, own in zip(tiling.tiles, self.spread(self.measure, jobs, _MOST_TILES), strict=True):
                    found.add(own, tile, len(tiling.points))
                    progress(self._steps_per_tile)
        if not failures:
            kept.save(measurements)
        return measurements, failures

    def _spool_all(self, folder: Path, progress: Progress) -> tuple[list[Written], dict[str, dict[int, int]]]:
        """What was written, and the starts at which each model failed."""
        room = check_room(sum(own.bytes for own in self._tilings), folder)
        written, failures, self._progress = list[Written](), dict[str, dict[int, int]](), progress
        self._store.create(folder)
        for number, source in enumerate(self._sources):
            jobs = [(folder, number, job) for job in range(len(source.steps))]
            with spilling(folder, room // 2, self._wanted_of(source)):
                # The first alone, so that all threads share the decoding of a source that is chunked by space.
                done = (own for part in (jobs[:1], jobs[1:]) for own in self.spread(self.spool, part, source.at_once))
                for steps, spooled in zip(source.steps, done, strict=True):
                    written += spooled.written
                    if spooled.failures:
                        failures.setdefault(source.name, {}).update(spooled.failures)
                    self._notes.add(source.name, None, *spooled.remarks)
                    progress(steps - self._reported)
                    self._reported = 0
            forget_slabs()
        return written, failures

    def _wanted_of(self, source: Batches | FreeRun) -> tuple[Grid, NDArray[np.bool_]] | None:
        """The points measured, unless a model or a derived variable, such as a gradient, may read beyond them."""
        inputs = self._inputs
        sources = [*inputs.forecasts.values(), *inputs.truths.values(), *inputs.initials.values()]
        if isinstance(source, FreeRun) or source.rollout:
            return None
        for plan in self._plans:
            if source.series[0] in plan.series.values() and all(plan.variable in own.names for own in sources):
                return plan.places.grid, np.isin(np.arange(plan.places.grid.size), plan.places.points)
        return None

    def _report(self, steps: int) -> None:
        """From within a long job. On a cluster it reaches nobody, and the job counts when it is done."""
        self._reported += steps
        self._progress(steps)

    def spool(self, job: tuple[Path, int, int]) -> Spooled:
        folder, source, number = job
        return self._sources[source].spool(number, functools.partial(self._store.write, folder), self._report)

    def measure(self, job: tuple[Path, list[Written], int, slice]) -> Measurements:
        folder, written, plan, tile = job
        read = functools.partial(self._store.read, folder, written, tile=tile)
        return TileWork(self._plans[plan], tile, read, self._rollouts).measure()


def _failure(plan: VariablePlan, name: str, found: Measurements, starts: Mapping[int, int] | None) -> Failure | None:
    shares = {own: found.missing(number, name) for number, own in enumerate(plan.meetings) if name in own.forecasts}
    if not (leads := list(dict.fromkeys(own.lead_day for own, share in shares.items() if share > 0))):
        return None
    share = float(np.nanmean(list(shares.values())))
    message = f"{100 * share:.3g}% of its daily means are missing"
    if starts:
        first = format_duration(min(starts.values()))
        message = f"stopped being finite in {count(len(starts), 'start')}, first at {first}, so {message}"
    hours = [None if lead is None else 24.0 * lead for lead in leads]
    return Failure(variable=plan.variable, share=share, lead_hours=hours, message=message)
