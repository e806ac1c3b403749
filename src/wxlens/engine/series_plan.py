"""Planning one variable's series metrics: on which points, days and leads each is taken."""

import dataclasses
import functools
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, Field, InputError, Seconds, format_duration
from wxlens.data.errors import count
from wxlens.data.seasons import MONTH_INITIALS, in_season
from wxlens.engine.placement import common_grid
from wxlens.engine.series_days import Daily, format_leads, on_the_hour
from wxlens.engine.series_sources import LeadDay, Pairer, Pairing
from wxlens.engine.stage import Stage
from wxlens.experiment import Experiment, ModelForecast
from wxlens.plugin import NotApplicable
from wxlens.plugin.series import Days, Places, SeriesMetric, SeriesSubject

Key = tuple[int, str, str | None]
"""A meeting's number, a forecast, and a metric's label, or None for the engine's count of missing values."""


@dataclass(frozen=True)
class Window:
    """The days that a metric evaluates."""

    season: str | None
    period: tuple[int, int] | None

    @classmethod
    def of(cls, metric: SeriesMetric, experiment: Experiment) -> "Window":
        return cls(metric.season or experiment.season, metric.period)

    def holds(self, days: Seconds) -> NDArray[np.bool_]:
        held = in_season(days, self.season) if self.season else np.ones(len(days), bool)
        return held & (days >= self.period[0]) & (days <= self.period[1]) if self.period else held


@dataclass(frozen=True, eq=False)
class Job:
    label: str
    metric: SeriesMetric
    subject: SeriesSubject


@dataclass(frozen=True, eq=False)
class Meeting:
    """The forecasts that are compared at one lead day, on the days that all of them and their truths have."""

    lead_day: LeadDay
    days: Days
    forecasts: list[str]
    jobs: list[Job]

    @property
    def start_days(self) -> Seconds:
        return self.days.times - (self.lead_day or 0) * DAY


class DailyStage(Stage):
    @staticmethod
    def truth_for(forecast: Field, truth: Field) -> Field:
        """Means and instants need not match here, since both become daily means."""
        return truth


class VariablePlan:
    def __init__(self, stage: Stage, variable: str, metrics: Mapping[str, SeriesMetric]) -> None:
        self.variable, self._stage, self._notes = variable, stage, stage.notes
        self.refusals: list[tuple[str, str, str]] = []
        """The forecast, the metric's label and the reason."""
        self._days: dict[bytes, Days] = {}
        self.pairings = self._paired()
        windows = {label: Window.of(metric, stage.experiment) for label, metric in metrics.items()}
        self.meetings: list[Meeting] = []
        for window in dict.fromkeys(windows.values()):
            meetings = list(self._meetings(window))
            for label, metric in metrics.items():
                if windows[label] == window:
                    self._assign(label, metric, meetings)
            self.meetings += [meeting for meeting in meetings if meeting.jobs]
        self.series = self._needed()
        """For each series, its part that is read."""
        self.members = {name: len(own.field.members) for name, own in self.pairings.items()}

    def compared(self, meeting: Meeting, name: str) -> list[tuple[Daily, Seconds]]:
        """A forecast's series and its truth's, each with the days that are read."""
        pairing = self.pairings[name]
        return [(series, meeting.days.times) for series in (pairing.leads[meeting.lead_day], pairing.truth)]

    def beside(self, meeting: Meeting, job: Job) -> list[tuple[Daily, Seconds]]:
        """What else a metric reads: the truth's history, and the errors at the start."""
        pairing = self.pairings[job.subject.forecast]
        at_start = pairing.at_start if pairing.at_start and job.subject.has_start_error else ()
        return [(pairing.truth, job.subject.history.times), *((series, meeting.start_days) for series in at_start)]

    def measurements(self) -> Iterator[tuple[Key, Meeting, Job | None]]:
        for number, meeting in enumerate(self.meetings):
            yield from (((number, name, None), meeting, None) for name in meeting.forecasts)
            yield from (((number, job.subject.forecast, job.label), meeting, job) for job in meeting.jobs)

    def read_for(self, due: Container[Key]) -> set[Daily]:
        """The parts of the series that those measurements read."""
        return {
            self.series[series]
            for key, meeting, job in self.measurements()
            if key in due
            for series, _ in (self.beside(meeting, job) if job else self.compared(meeting, key[1]))
        }

    def _paired(self) -> dict[str, Pairing]:
        stage, variable, experiment = self._stage, self.variable, self._stage.experiment
        forecasts, truths = stage.unplaced(variable)
        grid = common_grid(forecasts, list(truths.values()), stage.inputs)
        forecasts, truths = stage.placed(variable, grid)
        self.places = self._places(forecasts, truths)
        pairer, hourly, pairings = Pairer(experiment), functools.cache(on_the_hour), {}
        for name, spec in experiment.forecasts.items():
            if name not in forecasts:
                self._notes.add(name, variable, "left out, as the forecast lacks it")
                continue
            is_free_run = isinstance(spec, ModelForecast) and spec.free_run is not None
            pairings[name] = pairer.pair(forecasts[name], hourly(truths[name]), is_free_run)
            self._notes.add(name, variable, *forecasts[name].notes, *pairings[name].remarks)
        for series, incomplete in pairer.truths.values():
            self._notes.add(series.field.origin, variable, *series.field.notes)
            if len(incomplete) and series.rows.shape[1] > 1:
                self._notes.add(series.field.origin, variable, f"{count(len(incomplete), 'incomplete day')} left out")
        if interval := stage.inputs.stored(variable).interval:
            self._notes.add("", variable, f"daily means are of the totals over {format_duration(interval)}")
        return pairings

    def _places(self, forecasts: Mapping[str, Field], truths: Mapping[str, Field]) -> Places:
        grid = next(iter(forecasts.values())).grid
        areas = [field.inside for field in (*forecasts.values(), *truths.values()) if field.inside is not None]
        zones = self._stage.zones(grid, np.logical_and.reduce(areas) if areas else None)
        points = np.flatnonzero(zones.in_any_region)
        weights = np.array([mask[points] * grid.area[points] for mask in zones.regions.values()])
        boxes = [(*sorted(own.lat), *own.lon) for own in self._stage.experiment.regions if own.lat and own.lon]
        return Places(grid, points, tuple(zones.regions), weights, tuple(boxes))  # type: ignore[arg-type]

    def _meetings(self, window: Window) -> Iterator[Meeting]:
        verified: dict[LeadDay, dict[str, Seconds]] = {}
        for name, pairing in self.pairings.items():
            for lead_day, days in self._verified(name, pairing, window).items():
                verified.setdefault(lead_day, {})[name] = days
        dropped, met = dict.fromkeys(self.pairings, 0), set()
        for lead_day in sorted(verified, key=lambda day: day or 0):
            shared = functools.reduce(np.intersect1d, verified[lead_day].values())
            for name, days in verified[lead_day].items():
                dropped[name] += len(days) - len(shared)
            if len(shared):
                met |= set(verified[lead_day])
                yield Meeting(lead_day, self._calendar(shared), list(verified[lead_day]), [])
        for name, number in dropped.items():
            if name not in met:
                raise self._nothing(f"{name} shares no day with the other forecasts", window)
            self._left_out(name, number, "another forecast lacks them")

    def _verified(self, name: str, pairing: Pairing, window: Window) -> dict[LeadDay, Seconds]:
        """At each lead day, the whole days that the truth has too."""
        truth, found = pairing.truth.days[window.holds(pairing.truth.days)], {}
        unverified = absent = 0
        for lead_day, series in pairing.leads.items():
            own = series.days[window.holds(series.days)]
            if len(days := np.intersect1d(own, truth)):
                found[lead_day] = days
                between = np.setdiff1d(truth[(truth > days[0]) & (truth < days[-1])], pairing.incomplete[lead_day])
                is_daily = 2 * len(days) > len(between)
                absent += len(np.setdiff1d(between, days)) * is_daily
            unverified += len(own) - len(days)
        if not found:
            raise self._nothing(f"{name} has no whole day with a truth", window)
        incomplete = {day: int(window.holds(own).sum()) for day, own in pairing.incomplete.items()}
        leads = [day for day, number in incomplete.items() if number and day is not None]
        at = f" at the leads {format_leads(leads)}" if leads else ""
        self._left_out(name, sum(incomplete.values()), f"some of their hours are missing{at}")
        self._left_out(name, unverified, "the truth lacks them")
        self._left_out(name, absent, "it lacks them")
        return found

    def _left_out(self, name: str, days: int, reason: str) -> None:
        if days:
            self._notes.add(name, self.variable, f"{count(days, 'day')} left out on both sides, as {reason}")

    def _nothing(self, reason: str, window: Window) -> InputError:
        fields = {name: own.field for name, own in self.pairings.items()}
        fields |= {own.truth.field.origin: own.truth.field for own in self.pairings.values()}
        lines = [f"Nothing to compare for {self.variable}: {reason}."]
        lines += [f"  {name} has {field.coverage()}" for name, field in fields.items()]
        for field in fields.values() if window.season else ():
            if len(months := Days(np.unique(field.cases.valid)).months) < 12 and field.cycle is None:
                lines.append(f"  {field.origin} has only the months {''.join(MONTH_INITIALS[at] for at in months)}")
        asked = window.season, window.period and str(Days(np.array(window.period)))
        lines += [f"  and the metric asks for {each}" for each in asked if each]
        return InputError("\n".join(lines))

    def _calendar(self, days: Seconds) -> Days:
        """Equal days are one object, so that what is computed of them is shared."""
        return self._days.setdefault(days.tobytes(), Days(days))

    def _assign(self, label: str, metric: SeriesMetric, meetings: list[Meeting]) -> None:
        for name, pairing in self.pairings.items():
            for meeting in [own for own in meetings if name in own.forecasts][: None if metric.by_lead else 1]:
                subject = self._subject(name, meeting, metric)
                try:
                    history = pairing.truth.days[metric.history_days(subject)]
                except NotApplicable as reason:
                    self.refusals.append((name, label, str(reason)))
                else:
                    meeting.jobs.append(
                        Job(label, metric, dataclasses.replace(subject, history=self._calendar(history)))
                    )

    def _subject(self, name: str, meeting: Meeting, metric: SeriesMetric) -> SeriesSubject:
        pairing, lead_day = self.pairings[name], meeting.lead_day
        field, at_start = pairing.field, pairing.at_start if metric.uses_start_error else None
        return SeriesSubject(
            forecast=name,
            truth=pairing.truth.field.origin,
            variable=self.variable,
            units=field.units,
            lead_hours=None if lead_day is None else 24.0 * lead_day,
            members=field.members,
            places=self.places,
            season=Window.of(metric, self._stage.experiment).season,
            days=meeting.days,
            history=self._calendar(pairing.truth.days),
            training_years=self._stage.inputs.training_years(name),
            has_start_error=bool(
                at_start and np.isin(meeting.start_days, np.intersect1d(at_start[0].days, at_start[1].days)).any()
            ),
            note=functools.partial(self._notes.add, name, self.variable),
        )

    def _needed(self) -> dict[Daily, Daily]:
        days: dict[Daily, list[Seconds]] = {}
        for meeting in self.meetings:
            read = [pair for name in meeting.forecasts for pair in self.compared(meeting, name)]
            for series, own in read + [pair for job in meeting.jobs for pair in self.beside(meeting, job)]:
                days.setdefault(series, []).append(own)
        return {series: series.on(np.concatenate(own)) for series, own in days.items()}
