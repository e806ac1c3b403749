"""Trying whether a catalog entry can be read, at the cost of one field."""

import numpy as np

from wxlens.data.errors import InputError, count
from wxlens.data.library import Library
from wxlens.data.remote.archive import Wanted
from wxlens.data.source_spec import SourceSpec
from wxlens.data.times import DAY, HOUR, format_time

_LIKELY = ("t2m", "z500", "t500", "skt")
_CASES_TRIED = 4
_SETTLED_AFTER = 400 * DAY


def try_entry(library: Library, spec: SourceSpec, day: int | None = None) -> str:
    """What was read on or near that day, by default one that its archive should have."""
    if archive := library.archive(spec):
        if day is None:
            day = archive.usual[0] if archive.usual else max(archive.end + 1 - _SETTLED_AFTER, archive.first or 0)
        library.wanted = Wanted((day, day + DAY - 1))
        if archive.example_station:
            spec = spec.model_copy(update={"parameters": {"ids": archive.example_station} | spec.parameters})
    source = library.open(spec)
    if not source.names:
        raise InputError(f"{spec.label} has no variable that forecasts hold.")
    name = next((each for each in _LIKELY if each in source), source.names[0])
    field = source.of_members(source.field(name).members[:1]).field(name)
    cases = field.cases
    order = np.lexsort((cases.lead, cases.has_leads & (cases.lead < 6 * HOUR), np.abs(cases.init - (day or 0))))
    for row in order[:_CASES_TRIED]:
        values = field.read(np.array([row]))
        if np.isfinite(values).any():
            when = "" if field.cycle is not None else f" at {format_time(cases.valid[row])}"
            extent = f"{np.nanmin(values):.6g} to {np.nanmax(values):.6g} {field.units}"
            return f"{count(len(source.names), 'variable')}; {name}{when} is {extent}".strip()
    raise InputError(f"{spec.label} opens, but has no values of {name} at {cases[order[:_CASES_TRIED]]}.")
