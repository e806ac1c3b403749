"""An experiment's times against what its archives cover, before any of them is opened."""

import dataclasses
from typing import Any

import numpy as np

from wxlens.data import DAY, InputError, SourceSpec, count, format_time
from wxlens.data.library import Library
from wxlens.data.remote.archive import Archive, Wanted, format_end
from wxlens.experiment import Experiment, ModelForecast
from wxlens.experiment.selection import Starts
from wxlens.plugin.series import SeriesMetric

_LONGEST_ARCHIVED_LEAD = 35 * DAY
_USUAL_LONGEST_LEAD = 16 * DAY
_EVER = 1 << 40


def within_coverage(experiment: Experiment, library: Library) -> Experiment:
    """With the archives' usual starts, if it names none and only they have any. It tells the library what is wanted."""
    forecasts: list[Any] = list(experiment.forecasts.values())
    stored = [each for each in forecasts if not isinstance(each, ModelForecast)]
    archives = [library.archive(each) for each in stored]
    notes: tuple[str, ...] = ()
    if experiment.inits is None and (usual := _usual_starts(stored, archives)):
        first, last = usual
        experiment = experiment.model_copy(update={"inits": Starts().model_copy(update={"start": first, "end": last})})
        notes = (f"its usual starts, {_between(first, last)}, are taken; `inits` (--inits) names others",)

    inits, leads = experiment.inits or Starts(), experiment.leads
    first = min(inits.only) if inits.only else -_EVER if inits.start is None else inits.start
    last = max(inits.only) if inits.only else _EVER if inits.end is None else inits.end
    longest = None if leads is None else max(leads.only) if leads.only else leads.to
    own: dict[int, dict[str, Any]] = {}
    starters = [*stored, *(each.initial or each.truth or experiment.truth for each in forecasts if _starts_anew(each))]
    for spec in filter(None, starters):
        if (archive := library.archive(spec)) and archive.first is not None:
            outside = _check_starts(spec, archive, inits, first, last)
            first, last = max(first, archive.first), min(last, archive.end)
            if any(spec is each for each in stored):
                keeps = None if inits.every and inits.start is None else inits.keeps
                own[id(spec)] = {"keeps": keeps, "notes": notes + outside}
    reach = longest if longest is not None else _LONGEST_ARCHIVED_LEAD if archives and all(archives) else _EVER
    for spec in filter(None, (each.truth or experiment.truth for each in forecasts)):
        if (archive := library.archive(spec)) and archive.first is not None:
            _check_overlap(spec, archive, first, last + reach, "valid times")

    is_bounded = first > -_EVER and last < _EVER
    library.wanted = Wanted(
        (first, last + (_USUAL_LONGEST_LEAD if longest is None else longest)) if is_bounded else None,
        without_gaps=any(isinstance(metric, SeriesMetric) for metric in experiment.metrics or ()),
    )
    library.wanted_of = {key: dataclasses.replace(library.wanted, **changes) for key, changes in own.items()}
    return experiment


def _usual_starts(specs: list[SourceSpec], archives: list[Archive | None]) -> tuple[int, int] | None:
    """The first and last that they share, if all state some."""
    usual = [archive.usual for archive in archives if archive and archive.usual]
    if not usual or len(usual) < len(specs):
        return None
    first, last = max(each[0] for each in usual), min(each[1] for each in usual)
    if first > last:
        covered = (f"{spec.label} covers {each.coverage}" for spec, each in zip(specs, archives, strict=True) if each)
        raise InputError(f"Name the starts to compare (`inits`, or --inits FIRST/LAST): {'; '.join(covered)}.")
    return first, last


def _starts_anew(forecast: Any) -> bool:
    return isinstance(forecast, ModelForecast) and forecast.free_run is None


def _between(first: int, last: int) -> str:
    if last >= _EVER or first <= -_EVER:
        return f"from {format_time(first)} on" if last >= _EVER else f"up to {format_time(last)}"
    return " to ".join(dict.fromkeys(map(format_end, (first, last))))


def _check_overlap(spec: SourceSpec, archive: Archive, first: int, last: int, noun: str) -> None:
    if last < (archive.first or 0) or first > archive.end:
        raise InputError(
            f"{spec.label} covers {archive.coverage}, and so none of the {noun} needed ({_between(first, last)}). "
            "Choose other `inits` (--inits) or another source."
        )


def _check_starts(spec: SourceSpec, archive: Archive, inits: Starts, first: int, last: int) -> tuple[str, ...]:
    """A note, if only some lie outside."""
    _check_overlap(spec, archive, first, last, "starts")
    named = np.array(inits.only or [each for each in (inits.start, inits.end) if each is not None], np.int64)
    outside = named[(named < (archive.first or 0)) | (named > archive.end)]
    if inits.only and len(outside) == len(named):
        _check_overlap(spec, archive, int(outside[0]), int(outside[0]), "starts")
    if not len(outside):
        return ()
    some = count(len(outside), "start") if inits.only else "some of the starts"
    return (f"covers {archive.coverage}, which leaves out {some} asked for",)
