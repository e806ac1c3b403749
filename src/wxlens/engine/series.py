"""Running series metrics: every source becomes daily means on disk, which are then measured tile by tile."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from wxlens.data import InputError, Seconds, format_duration
from wxlens.data.errors import count
from wxlens.data.paths import OWN_FOLDER
from wxlens.engine.series_batches import Spooled
from wxlens.engine.series_days import Daily, format_leads
from wxlens.engine.series_free_run import FreeRun
from wxlens.engine.series_kept_days import Slots, kept_days
from wxlens.engine.series_models import daily_model
from wxlens.engine.series_plan import DailyStage, Key, VariablePlan, Window
from wxlens.engine.series_reuse import SeriesKeeper
from wxlens.engine.series_spooling import Errand, Spooler, Stock
from wxlens.engine.series_store import TileStore, Tiling, Written
from wxlens.engine.series_tiles import Measurements, TileWork
from wxlens.engine.studies import Brief, Memory, Progress, Study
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
        self._rollouts = {name: model for name, model in self._models.items() if not model.holds_state}
        self._plans = self._planned(DailyStage(inputs, self._models, tuple(variables), self._notes), asked)
        self._tilings = [Tiling(list(plan.series.values()), plan.places.points) for plan in self._plans]
        self._store = TileStore(
            {
                own: tiling
                for plan, tiling in zip(self._plans, self._tilings, strict=True)
                for own in plan.series.values()
            }
        )
        self._spooler = Spooler(inputs, self._plans, self._rollouts, self._store)
        days, tiles = sum(own.steps for own in self._spooler.sources), sum(len(own.tiles) for own in self._tilings)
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

    def describe(self) -> Sequence[str]:
        lines = []
        for plan in self._plans:
            days = max((meeting.days for meeting in plan.meetings), key=len)
            leads = sorted({meeting.lead_day for meeting in plan.meetings if meeting.lead_day is not None})
            at = f" at the leads {format_leads(leads)}" if leads else ""
            points = f"{count(len(plan.places.points), 'point')} of ({plan.places.grid})"
            lines.append(f"{plan.variable}: daily means of {count(len(days), 'day')} ({days}){at}, on {points}")
        lines += [
            f"{own.name} runs freely for {count(own.steps, 'day')}"
            for own in self._spooler.sources
            if isinstance(own, FreeRun)
        ]
        return [
            *lines,
            f"The daily means take {self._store.bytes / 1e9:.3g} GB of temporary disk",
        ]

    def run(self, progress: Progress, memory: Memory | None) -> Mapping[str, Outcome]:
        measured: dict[str, list[Measured]] = {}
        with np.errstate(all="ignore"):
            measurements, failures = self._measurements(progress, memory)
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

    def _measurements(
        self, progress: Progress, memory: Memory | None
    ) -> tuple[list[Measurements], dict[str, dict[int, int]]]:
        """Of each plan, with the starts at which each model failed."""
        inputs, found, left = self._inputs, [Measurements() for _ in self._plans], self.size

        def advance(steps: int) -> None:
            nonlocal left
            progress(steps := min(steps, left))
            left -= steps

        keepers = [SeriesKeeper(plan, inputs, self._models, memory) for plan in self._plans] if memory else []
        costly = {series: key for keeper in keepers for series, key in keeper.costly.items()}
        with inputs.scratch() as name:
            stock = Stock(Path(name), self._slots(costly))
            self._store.create(stock.folder)
            everything = [{key for key, _, _ in plan.measurements()} for plan in self._plans]
            # A second round is needed only if a new forecast has gaps, which the others' measurements did not know of.
            while any(due := list(map(SeriesKeeper.recall, keepers, found)) or everything):
                series = {each for plan, own in zip(self._plans, due, strict=True) for each in plan.read_for(own)}
                self._spooler.fill(stock, series, functools.partial(self.spread, self.spool), advance)
                for number, own in enumerate(due):
                    measured, everything = self._measured(stock, number, own, advance), []
                    if keepers:
                        keepers[number].keep(measured, stock.broken | (costly.keys() - stock.slots))
                    found[number].points |= measured.points
                    found[number].sums |= measured.sums
        for about, remark in stock.remarks:
            self._notes.add(about, None, remark)
        advance(left)
        return found, stock.failures

    def _slots(self, costly: Mapping[Daily, str | None]) -> Mapping[Daily, Slots]:
        keys = {series: key for series, key in costly.items() if key and len(series.days)}
        output = self._inputs.output
        # A cluster's workers have their own working directories.
        return kept_days(output.absolute() / OWN_FOLDER / "days", keys, self._store) if output else {}

    def _measured(self, stock: Stock, plan: int, due: set[Key], progress: Progress) -> Measurements:
        found, tiling = Measurements(), self._tilings[plan]
        jobs = [(stock.folder, stock.written, plan, tile, due) for tile in tiling.tiles if due]
        # Added in order, so that the number of threads changes no digit.
        for own, tile in zip(self.spread(self.measure, jobs, _MOST_TILES), tiling.tiles, strict=False):
            found.add(own, tile, len(tiling.points))
            progress(self._steps_per_tile)
        return found

    def spool(self, errand: Errand) -> list[Spooled]:
        return self._spooler.do(errand)

    def measure(self, job: tuple[Path, list[Written], int, slice, set[Key]]) -> Measurements:
        folder, written, plan, tile, due = job
        read = functools.partial(self._store.read, folder, written, tile=tile)
        return TileWork(self._plans[plan], tile, read, self._rollouts).measure(due)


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
