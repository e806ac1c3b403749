"""Finding the cases on which forecasts are compared. After this, alignment is exact."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, Cases, Field, Indices, InputError, format_duration, format_time
from wxlens.data.errors import count, listing
from wxlens.data.fields import label_rows
from wxlens.data.seasons import in_season
from wxlens.data.timeline import at_times, rows_at
from wxlens.data.times import period_start, smallest_step
from wxlens.engine.notes import Notes
from wxlens.experiment import Experiment


def selected(cases: Cases, experiment: Experiment) -> NDArray[np.bool_]:
    kept = np.ones(len(cases), bool)
    if experiment.inits and len(cases):
        kept &= experiment.inits.keeps(cases.init)
    if experiment.leads:
        kept &= experiment.leads.keeps(cases.lead)
    if experiment.season:
        kept &= in_season(cases.valid, experiment.season)
    return kept


def dated(forecast: Field, truth: Field | None) -> Field:
    """A climatology or constant field, given as a forecast, stands for each of the truth's times."""
    if truth is None or forecast.cycle is None or truth.cycle is not None:
        return forecast
    return at_times(forecast, truth.cases.valid)


def _check_comparable(forecast: Field, truth: Field) -> None:
    if truth.cycle is not None and truth.cycle != forecast.cycle and len(np.unique(forecast.cases.valid)) > 1:
        raise InputError(
            f"{truth.origin} has {truth.coverage()} for {truth.name}, so it cannot be the truth for "
            f"{forecast.cases}. Give it its times."
        )
    for mean, other in ((forecast, truth), (truth, forecast)):
        if mean.period in (None, "instant", other.period):
            continue
        step, own_step = smallest_step(other.cases.valid), smallest_step(mean.cases.valid)
        window = {"day": DAY, "month": 28 * DAY}.get(str(mean.period), own_step or DAY)
        if other.period == "instant" or "mean" not in (mean.period, other.period or "mean") or 0 < step < window:
            held = {"instant": "instants", "mean": "time means", "day": "daily means", "month": "monthly means"}
            raise InputError(
                f"{mean.origin} holds {held[str(mean.period)]} of {mean.name}, but {other.origin} holds "
                f"{held.get(str(other.period), f'values every {format_duration(step)}')}. "
                "Average the finer one over the same periods first."
            )


def truth_for(forecast: Field, truth: Field) -> Field:
    """The truth, to be matched by date if either holds daily or monthly means."""
    _check_comparable(forecast, truth)
    if forecast.period in ("day", "month") and truth.period in (None, "mean") and truth.cycle is None:
        return truth.view(
            period=forecast.period,
            cases=Cases.at(period_start(truth.cases.valid, forecast.period), truth.cases.span),
            tolerance=0,
        )
    return truth


def match(
    variable: str, forecasts: Mapping[str, Field], truths: Mapping[str, Field], experiment: Experiment, notes: Notes
) -> tuple[Cases, NDArray[np.bool_]]:
    """The cases to score, by start and lead, and which forecast `[forecast, case]` is scored on each.

    At each lead these are the starts that all forecasts with that lead have, and their truths too.
    """
    usable: list[Cases] = []
    for name, forecast in forecasts.items():
        chosen = selected(forecast.cases, experiment)
        cases = forecast.cases[chosen]
        if name in truths and len(cases):
            verified = rows_at(at_times(truths[name], cases.valid), cases.valid) >= 0
            if verified.any() and not verified.all():
                share = f"{(~verified).sum():,} of {count(len(cases), 'case')}"
                notes.add(name, variable, f"{share} left out, as the truth lacks the valid time")
            cases = cases[verified]
        if not len(cases):
            reason = "no case with a truth" if chosen.any() else "none of the starts, leads or season asked for"
            raise _nothing(variable, f"{name} has {reason}", forecasts, truths, experiment)
        usable.append(cases)

    everything = Cases.joined(usable)
    firsts, case_of = label_rows(*everything.columns[:3])
    cases = everything[firsts]
    has = np.zeros((len(usable), len(cases)), bool)
    has[np.repeat(np.arange(len(usable)), [len(own) for own in usable]), case_of] = True
    kept = shared_cases(has, np.unique(cases.lead, return_inverse=True)[1])
    for name, own in zip(forecasts, has, strict=True):
        if not (own & kept).any():
            raise _nothing(variable, f"{name} shares no start with the other forecasts", forecasts, truths, experiment)
        if dropped := int((own & ~kept).sum()):
            lost = f"{count(dropped, 'case')} from {count(len(np.unique(cases.init[own & ~kept])), 'start')}"
            notes.add(name, variable, f"{lost} left out, as another forecast lacks them")
    _note_unmet(variable, cases[kept], experiment, notes)
    return cases[kept], has[:, kept]


def shared_cases(has: NDArray[np.bool_], lead_of: Indices) -> NDArray[np.bool_]:
    """The cases `[forecast, case]` that no forecast lacks which has others at the same lead."""
    takes_part = np.array([np.bincount(lead_of, own)[lead_of] > 0 for own in has])
    shared: NDArray[np.bool_] = (has == takes_part).all(axis=0)
    return shared


def _note_unmet(variable: str, cases: Cases, experiment: Experiment, notes: Notes) -> None:
    for noun, asked, scored, show in (
        ("starts", experiment.inits and experiment.inits.only, cases.init, format_time),
        ("leads", experiment.leads and experiment.leads.listed(), cases.lead, format_duration),
    ):
        if asked is not None and len(unmet := np.setdiff1d(asked, scored)):  # type: ignore[arg-type]
            notes.add("", variable, f"no case at the {noun} {listing(map(show, unmet.tolist()), 6)}")


def _nothing(
    variable: str, reason: str, forecasts: Mapping[str, Field], truths: Mapping[str, Field], experiment: Experiment
) -> InputError:
    lines = [f"Nothing to compare for {variable}: {reason}."]
    lines += [f"  {name} has {field.coverage()}" for name, field in forecasts.items()]
    lines += dict.fromkeys(f"  {field.origin} has {field.coverage()}" for field in truths.values())
    if choice := experiment.model_dump(mode="json", include={"inits", "leads", "season"}, exclude_defaults=True):
        lines.append(f"  and the experiment asks for {choice}")
    return InputError("\n".join(lines))
