"""Which of a field's cases make up each day's mean."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wxlens.data import DAY, HOUR, Cases, Field, Indices, InputError, Seconds, Values, format_duration
from wxlens.data.errors import listing
from wxlens.data.fields import find_rows
from wxlens.data.timeline import at_times
from wxlens.engine.identity import Marks, mixed
from wxlens.engine.request import possible_starts
from wxlens.experiment import Experiment

Hours = tuple[int, ...]
"""Times of the day, in seconds."""


@dataclass(frozen=True, eq=False)
class Daily:
    """One series of daily means."""

    field: Field
    days: Seconds
    rows: Indices
    """`[day, sample]`, of the field's cases."""
    lead_day: int = 0

    def on(self, days: Seconds) -> "Daily":
        kept = np.isin(self.days, days)
        return Daily(self.field, self.days[kept], self.rows[kept], self.lead_day)

    @property
    def start_days(self) -> Seconds:
        return self.days - self.lead_day * DAY

    @property
    def shape(self) -> tuple[int, int]:
        """Of one day."""
        return len(self.field.members), self.field.grid.size

    @cached_property
    def stamps(self) -> Marks:
        """For each day, of the cases that it is the mean of."""
        stamps: Marks = mixed(*(column[self.rows] for column in self.field.cases.columns)).sum(axis=1)
        return stamps

    @property
    def bytes_per_day(self) -> int:
        """What reading one of its samples takes in memory."""
        field = self.field
        return max(field.bytes_per_case, 4 * field.values_per_case, 4 * len(field.members) * field.grid.size)


def read_means(wanted: Mapping[Daily, slice | Indices]) -> Iterator[tuple[Daily, Values]]:
    """`[day, member, point]` of each. Samples are read in order of lead, so a model never has to go back."""
    samples = [(daily, rows) for daily, days in wanted.items() for rows in daily.rows[days].T if len(rows)]
    totals: dict[Daily, Values] = {}
    added = collections.Counter[Daily]()
    for daily, rows in sorted(samples, key=lambda sample: int(sample[0].field.cases.lead[sample[1][0]])):
        values, count = daily.field.read(rows), daily.rows.shape[1]
        totals[daily] = totals[daily] + values if daily in totals else values
        added[daily] += 1
        if added[daily] == count:
            yield daily, totals.pop(daily) / count if count > 1 else totals.pop(daily)


def counted_at(cases: Cases) -> Seconds:
    """A total belongs to the day in which it begins."""
    return cases.valid - cases.span


def midnight(times: Seconds) -> Seconds:
    return times - times % DAY


def on_the_hour(timeline: Field) -> Field:
    """Observations, at the hours that they stand for."""
    return at_times(timeline, possible_starts(timeline)) if timeline.tolerance else timeline


def _commonest(values: Seconds) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def own_hours(field: Field, cases: Cases) -> Hours:
    """When in the day a field has values. Where a forecast's leads thin out, the sparser ones decide."""
    if field.period == "month" or field.cycle is not None or cases.span.max() > DAY:
        held = "longer totals" if field.cycle is None else field.coverage()
        held = "monthly means" if field.period == "month" else held
        raise InputError(f"Climate metrics need daily or finer values, but {field.origin} has {held} of {field.name}.")
    gaps = np.diff(np.unique(cases.lead if cases.has_leads else cases.valid)).astype(np.int64)
    if cases.has_leads:
        steps, counts = np.unique(gaps[(gaps < DAY) & (DAY % gaps == 0)], return_counts=True)
        step = max(steps[counts > 1].tolist() or steps[:1].tolist() or [DAY])
    else:
        step = _commonest(gaps) if len(gaps) else DAY
        step = DAY if DAY % step else step
    return tuple(range(_commonest(counted_at(cases) % step), DAY, step))


def check_daily(field: Field, cases: Cases) -> None:
    """Means of weeks, months or years often come without a label, and must not pass for single days."""
    step = np.diff(np.unique(cases.valid)).min(initial=np.iinfo(np.int64).max)
    if (
        len(cases) > 2
        and step > DAY
        and not cases.has_leads
        and field.period in (None, "mean")
        and not cases.span.any()
    ):
        raise InputError(
            f"Climate metrics need daily or finer values, but {field.origin} has {field.name} only every "
            f"{format_duration(int(step))} or more."
        )


def _is_daily_mean(field: Field, hours: Hours) -> bool:
    """A forecast's one unlabelled value a day is an instant. That of a truth or a free run is the day's mean."""
    labelled = field.period in ("day", "mean") or bool((field.cases.span == DAY).all())
    return len(hours) == 1 and (labelled or (field.period is None and not field.cases.has_leads))


def matched_hours(forecast: Field, own: Hours, truth: Field, truths: Hours) -> tuple[Hours, Hours]:
    """The hours of each that are averaged. Instants are taken at the same hours, or the daily cycle would be a bias."""
    means = _is_daily_mean(forecast, own), _is_daily_mean(truth, truths)
    if span := int(forecast.cases.span.max()):
        # Finer data gives totals that overlap, whose mean would smear each day into the next.
        nearest = min(itertools.product(own, truths), key=lambda pair: abs(pair[0] - pair[1]))
        own, truths = _end_to_end(own, nearest[0], span), _end_to_end(truths, nearest[1], span)
        if span == DAY:
            return own, truths
    if not any(means):
        if shared := tuple(hour for hour in own if hour in truths):
            return shared, shared
        raise InputError(
            f"{forecast.origin} has {forecast.name} at {format_hours(own)}, and {truth.origin} at "
            f"{format_hours(truths)}. Daily means must be of the same hours."
        )
    for field, hours, other in ((forecast, own, truth), (truth, truths, forecast)):
        if len(hours) == 1 and field.period == "instant" and other.period in ("day", "mean"):
            raise InputError(
                f"{other.origin} holds daily means of {field.name}, but {field.origin} has it only at "
                f"{format_hours(hours)}. Give it at several hours of the day."
            )
    return own, truths


def _end_to_end(hours: Hours, first: int, span: int) -> Hours:
    return tuple(hour for hour in hours if (hour - first) % span == 0)


def format_hours(hours: Hours) -> str:
    return f"{listing((f'{hour / HOUR:02g}' for hour in hours), 8)} UTC"


def daily(field: Field, rows: Indices, hours: Hours, lead_day: int = 0) -> tuple[Daily, Seconds]:
    """The days on which those rows have all the hours, and the days on which they have only some."""
    times = counted_at(field.cases[rows])
    days = np.unique(midnight(times))
    found = find_rows([times], [np.add.outer(days, hours).ravel()]).reshape(len(days), len(hours))
    whole = (found >= 0).all(axis=1)
    return Daily(field, days[whole], rows[found[whole]], lead_day), days[~whole]


def lead_day_of(cases: Cases) -> Seconds:
    return (midnight(counted_at(cases)) - midnight(cases.init)) // DAY


def chosen_lead_days(cases: Cases, experiment: Experiment) -> Seconds:
    """Those that hold any lead that the experiment names."""
    days = np.unique(lead_day_of(cases))
    if leads := experiment.leads:
        days = days[leads.keeps(days * DAY) | np.isin(days, cases.lead[leads.keeps(cases.lead)] // DAY)]
    return days


def chosen_starts(starts: Seconds, experiment: Experiment) -> Seconds:
    """Of those that the experiment admits, the ones at the earliest hour of the day."""
    starts = np.unique(starts)
    starts = starts[experiment.inits.keeps(starts)] if experiment.inits else starts
    return np.asarray(starts[starts % DAY == (starts % DAY).min(initial=DAY)])


def format_leads(lead_days: Iterable[int]) -> str:
    return listing((format_duration(day * DAY) for day in lead_days), 5)
