"""Stamps of values that stand for a stretch of time: daily and monthly means, and totals."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from wxlens.data.fields import Cases
from wxlens.data.readers.timing import Timing
from wxlens.data.times import DAY, MONTH, month_number, period_start, smallest_step


def as_means(timing: Timing, attrs: Mapping[Any, Any]) -> Timing:
    """Restamp daily and monthly means with their first instant, as files stamp them anywhere within."""
    cases, period = timing.cases, timing.period
    if timing.cycle is not None or not len(cases):
        return timing
    methods = str(attrs.get("cell_methods", ""))
    is_mean = "time: mean" in methods or str(attrs.get("GRIB_stepType", "")).startswith("avg")
    anchor = cases.valid
    if timing.bounds and "time: point" not in methods:
        first, last = timing.bounds
        anchor, lengths = (first + last) // 2, last - first
        if (lengths == DAY).all() and (not cases.has_leads or not (first % DAY).any()):
            period = "day"
        elif ((lengths >= 28 * DAY) & (lengths <= 31 * DAY)).all():
            period = "month"
    elif period is None and (is_mean or not cases.has_leads):
        step = smallest_step(cases.valid)
        into_month = (cases.valid - period_start(cases.valid, "month")) / DAY
        stamped_by_month = ((into_month >= 13) & (into_month < 17)).all() or (len(cases) > 2 and not into_month.any())
        if 28 * DAY <= step <= 31 * DAY and (is_mean or (stamped_by_month and "time: point" not in methods)):
            period, timing = "month", dataclasses.replace(timing, may_be_instants=not (is_mean or into_month.any()))
        elif is_mean and step == DAY and not cases.has_leads:
            period = "day"
    if period is None:
        return dataclasses.replace(
            timing, period="mean" if is_mean else "instant" if "time: point" in methods else None
        )
    valid = period_start(anchor, period)
    if not cases.has_leads:
        cases = Cases.at(valid)
    elif period == "month":
        cases = Cases.of(cases.init, (month_number(valid) - month_number(cases.init)) * MONTH, valid)
    else:
        cases = Cases.of(cases.init, valid - cases.init, valid)
    return dataclasses.replace(timing, cases=cases, period=period)


def as_totals(timing: Timing, attrs: Mapping[Any, Any]) -> Timing:
    """Restamp totals with the end of their interval. Monthly ones are stamped as monthly means are."""
    means = as_means(timing, attrs)
    if means.period == "month":
        return means
    if timing.bounds:
        first, last = timing.bounds
    elif means.period == "day":
        first, last = means.cases.valid, means.cases.valid + DAY
    else:
        return timing
    cases = timing.cases
    moved = Cases.of(cases.init, cases.lead + last - cases.valid, last) if cases.has_leads else Cases.at(last)
    return dataclasses.replace(timing, cases=moved.with_span(last - first))
