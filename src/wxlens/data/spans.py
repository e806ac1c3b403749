"""What interval each stored total covers, where a source does not say so plainly."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wxlens.data.accumulation import natural_interval
from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field
from wxlens.data.grids.base import Indices
from wxlens.data.options import Description
from wxlens.data.times import DAY, Seconds, format_duration, month_number, month_start, smallest_step

_PROBED_STEPS = 8
_MOST_READS, _MOST_VALUES = 400, 1 << 28
_ENOUGH_WET_VALUES = 40
_PACKING_NOISE_MM = 0.06
_STRAY_FALLS = 0.03
"""Coarse packing lets this share of a running total's values fall. Of real rain, about half do."""
_HOW_TO_STATE = "Give the source `accumulation: since_start`, a duration such as `accumulation: 6h`, or `bucket: 6h`."


def described_spans(field: Field, description: Description) -> Field:
    cases = field.cases
    clock = cases.lead if cases.has_leads else cases.valid
    if description.bucket:
        return field.view(cases=cases.with_span(np.where(clock == 0, 0, (clock - 1) % description.bucket + 1)))
    if description.accumulation == "since_start":
        if not cases.has_leads:
            raise InputError("`accumulation: since_start` needs leads, and the source has none. Give it `init_time`.")
        return field.view(cases=cases.with_span(cases.lead))
    return field.view(cases=cases.with_span(description.accumulation)) if description.accumulation else field


def _step_spans(cases: Cases, everything: Cases) -> Seconds:
    """For each case, the time since the step before it. 0 if there is only one step."""
    if not cases.has_leads:
        return np.full(len(cases), smallest_step(everything.valid))
    leads = np.unique(everything.lead)
    gaps = np.diff(leads)
    spans: Seconds = np.concatenate([gaps[:1] if gaps.size else [0], gaps])[np.searchsorted(leads, cases.lead)]
    return spans


def spans_of_rates(field: Field, everything: Cases) -> Field:
    """A rate is the mean over its stated interval, or else over the time step that ends at its stamp."""
    cases = field.cases
    if field.period == "month" and field.cycle is None:
        return field.view(cases=cases.with_span(month_start(month_number(cases.valid) + 1) - cases.valid))
    if cases.span.any():
        return field
    if field.cycle is not None:
        return field.view(cases=cases.with_span(DAY))
    spans = _step_spans(cases, everything)
    if not spans.all():
        raise InputError(
            "Rain is given as a rate at a single step, so the interval to total it over is unknown. "
            "Give the source one, such as `accumulation: 6h`."
        )
    return field.view("the rate is taken as the mean over the step before each stamp", cases=cases.with_span(spans))


def with_known_spans(field: Field) -> Field:
    """Settle the spans that a source leaves unstated, from its time step and whether its values only grow.

    They stay unknown if there is only one step.
    """
    cases = field.cases
    if cases.span.any() or field.period == "month" or field.cycle is not None:
        return field
    spans = _step_spans(cases, cases)
    if not spans.any():
        return field.view(cases=cases.with_span(field.likely_span))
    steps, seen_all = _probe(field)
    wet, falls = sum(step.wet for step in steps), sum(step.falls for step in steps)
    reason, falls = None, falls if falls > _STRAY_FALLS * wet else 0
    if cases.has_leads and not falls and any(step.rises for step in steps):
        if seen_all or wet >= _ENOUGH_WET_VALUES:
            return field.view("only ever grows, so it is taken as a running total", cases=cases.with_span(cases.lead))
        reason = "too little rain falls to tell"
    elif any(step.only_grows(falls / max(wet, 1)) for step in steps):
        reason = "it seems to be a running total that is reset"
    elif cases.has_leads and np.ptp(spans) > 0:
        reason = "its leads are uneven"
    elif cases.has_leads and not falls and not seen_all:
        reason = "too little rain falls to tell"
    if reason:
        raise InputError(f"{field.origin} does not say what {field.name} is summed over, and {reason}. {_HOW_TO_STATE}")
    span = field.likely_span or int(spans[0])
    why = ", as ERA5's are" if field.likely_span else ""
    return field.view(
        f"taken as totals over the {format_duration(span)} before each stamp{why}", cases=cases.with_span(span)
    )


@dataclass
class _Step:
    """What rain did on its way to one lead, or to one hour of the day."""

    wet: int = 0
    """Distinct values that could have fallen. A uniform field is one piece of evidence."""
    falls: int = 0
    rises: int = 0
    """Distinct changes upwards."""

    def only_grows(self, usual_share_falling: float) -> bool:
        """Beyond chance: rain that eases nowhere is no weather."""
        chance = (1 - max(usual_share_falling, 0.2)) ** self.wet
        return self.falls <= _STRAY_FALLS * self.wet and self.rises > 1 and chance < 1e-4


def _runs(cases: Cases) -> Iterator[Indices]:
    """Stretches of consecutive steps. Dry spells are long, so they come from all over the source."""
    order = np.lexsort((cases.valid, cases.init))
    order = order[cases.lead[order] != 0]
    if cases.has_leads:
        cuts = np.flatnonzero(np.diff(cases.init[order])) + 1
    else:
        cuts = np.arange(_PROBED_STEPS, len(order), _PROBED_STEPS)
    edges = np.concatenate([[0], cuts, [len(order)]])
    for number in np.random.default_rng(0).permutation(len(edges) - 1):
        yield order[edges[number] : edges[number + 1]][:_PROBED_STEPS]


def _probe(field: Field) -> tuple[list[_Step], bool]:
    """The evidence for each step, and whether the source has no more to give."""
    cases, steps = field.cases, defaultdict[int, _Step](_Step)
    reads_left = min(_MOST_READS, _MOST_VALUES // (len(field.members) * field.grid.size))
    for rows in _runs(cases):
        if reads_left <= 0 or (steps and all(step.wet >= _ENOUGH_WET_VALUES for step in steps.values())):
            return list(steps.values()), False
        reads_left -= len(rows)
        fields = ((row, field.read(np.array([row]))[0, 0].copy()) for row in rows)
        for (_, before), (row, after) in itertools.pairwise(fields):
            step, change = steps[cases.lead[row] if cases.has_leads else cases.valid[row] % DAY], after - before
            step.wet += len(np.unique(before[before > 5 * _PACKING_NOISE_MM]))
            step.falls += len(np.unique(before[change < -_PACKING_NOISE_MM - 0.01 * before]))
            step.rises += len(np.unique(np.round(change[change > _PACKING_NOISE_MM], 2)))
    return list(steps.values()), True


def shared_interval(forecasts: Sequence[Field], truths: Sequence[Field]) -> tuple[list[Field], list[Field], int]:
    """All fields with their spans settled, and the shortest interval that all of them can total. 0 if none says."""
    settled = [with_known_spans(field) for field in (*forecasts, *truths)]
    intervals = [natural_interval(field) for field in settled]
    interval = int(np.lcm.reduce([1, *filter(None, intervals)])) if any(intervals) else 0
    stated = [field for field in (*forecasts, *truths) if field.cases.span.any() or field.likely_span]
    for field, own in zip((*forecasts, *truths), intervals, strict=True):
        cases = field.cases
        if cases.span.any() or field.period == "month" or field.cycle is not None or field.likely_span:
            continue
        # A single lead's total is over the whole lead or over less. Only another source's step says which.
        longest = cases.lead.max(initial=0)
        if not own and interval and cases.has_leads and (longest > interval or (stated and longest < interval)):
            raise InputError(f"{field.origin} does not say what {field.name} is summed over. {_HOW_TO_STATE}")
        placed_exactly = any(other.cases.has_leads for other in stated) or any(0 < each < DAY for each in intervals)
        if own == DAY and not cases.has_leads and placed_exactly:
            raise InputError(
                f"{field.origin} has daily {field.name}, but does not say whether a day's total is stamped with its "
                "end or its beginning. Give the source `accumulation: 24h`, and if the beginning "
                "also `time_offset: 24h`."
            )
    return settled[: len(forecasts)], settled[len(forecasts) :], interval
