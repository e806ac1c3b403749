"""A forecast and its truth as daily series, one for each lead day."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from wxlens.data import DAY, Cases, Field, InputError, Seconds
from wxlens.data.errors import count
from wxlens.engine.series_days import (
    Daily,
    Hours,
    check_daily,
    chosen_lead_days,
    chosen_starts,
    daily,
    format_hours,
    lead_day_of,
    matched_hours,
    own_hours,
)
from wxlens.experiment import Experiment

LeadDay = int | None
"""None for a free run."""
_LONGEST_FORECAST = 366 * DAY


@dataclass
class Pairing:
    truth: Daily
    leads: dict[LeadDay, Daily] = dataclasses.field(default_factory=dict)
    incomplete: dict[LeadDay, Seconds] = dataclasses.field(default_factory=dict)
    """The days that lack some of their hours."""
    at_start: tuple[Daily, Daily] | None = None
    """The forecast at lead 0, and the truth at that time."""
    remarks: list[str] = dataclasses.field(default_factory=list)

    @property
    def field(self) -> Field:
        return next(iter(self.leads.values())).field


class Pairer:
    """Forecasts that sample a truth alike share its series."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.truths: dict[tuple[Field, Hours], tuple[Daily, Seconds]] = {}

    def pair(self, forecast: Field, truth: Field, is_free_run: bool = False) -> Pairing:
        cases, experiment = forecast.cases, self._experiment
        if is_free_run or not cases.has_leads or (not np.ptp(cases.init) and cases.lead.max() > _LONGEST_FORECAST):
            timeline = Cases.at(cases.valid, cases.span)
            pairing, hours, _ = self._sampled(
                forecast if is_free_run else forecast.view(cases=timeline), timeline, truth
            )
            series, pairing.incomplete[None] = daily(forecast, np.arange(len(cases)), hours)
            choose = experiment.inits if not cases.has_leads else None
            pairing.leads[None] = series.on(series.days[choose.keeps(series.days)]) if choose else series
            return pairing
        starts, lead_day = chosen_starts(cases.init, experiment), lead_day_of(cases)
        started, lead_days = np.isin(cases.init, starts), chosen_lead_days(cases, experiment)
        if not (chosen := started & np.isin(lead_day, lead_days)).any():
            raise InputError(
                f"Nothing to compare for {forecast.name}: {forecast.origin} has none of the starts or leads asked "
                f"for. It has {forecast.coverage()}."
            )
        # The days before show the step of a last day that has only its first hour.
        pairing, hours, truths = self._sampled(forecast, cases[started & (lead_day <= lead_day[chosen].max())], truth)
        for day in lead_days.tolist():
            rows = np.flatnonzero(started & (lead_day == day))
            pairing.leads[day], pairing.incomplete[day] = daily(forecast, rows, hours, day)
        hour = (int(starts[0] % DAY),)
        if hours == truths and hour[0] in hours and not cases.span.any():
            hours = truths = hour
        first = daily(forecast, np.flatnonzero(started & (lead_day == 0)), hours)[0]
        pairing.at_start = (first, self._truth(truth, truths)) if len(first.days) else None
        admitted = np.unique(cases.init[experiment.inits.keeps(cases.init)] if experiment.inits else cases.init)
        if others := len(admitted) - len(starts):
            pairing.remarks.append(
                f"{count(others, 'start')} left out, as daily means take only those at {format_hours(hour)}"
            )
        return pairing

    def _sampled(self, forecast: Field, cases: Cases, truth: Field) -> tuple[Pairing, Hours, Hours]:
        available = own_hours(forecast, cases), own_hours(truth, truth.cases)
        check_daily(forecast, cases)
        check_daily(truth, truth.cases)
        hours, truths = matched_hours(forecast, available[0], truth, available[1])
        pairing = Pairing(self._truth(truth, truths))
        if hours == truths and max(map(len, available)) > 1:
            pairing.remarks.append(f"its daily means, and the truth's, are of {format_hours(hours)}")
        elif len(hours) != len(truths):
            own, its = (
                f"the mean of {format_hours(each)}" if len(each) > 1 else "one value" for each in (hours, truths)
            )
            pairing.remarks.append(f"{own} stands for its daily mean, and {its} for the truth's")
        elif cases.has_leads and forecast.period is None and truth.period in ("day", "mean"):
            pairing.remarks.append(f"its value at {format_hours(hours)} stands for its daily mean")
        return pairing, hours, truths

    def _truth(self, truth: Field, hours: Hours) -> Daily:
        if (truth, hours) not in self.truths:
            self.truths[truth, hours] = daily(truth, np.arange(len(truth.cases)), hours)
        return self.truths[truth, hours][0]
