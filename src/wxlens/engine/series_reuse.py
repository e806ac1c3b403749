"""Keeping what the series metrics measured of one variable, and taking back what still holds."""

import hashlib
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Seconds
from wxlens.data.source import Source
from wxlens.engine.identity import digest
from wxlens.engine.inputs import Inputs
from wxlens.engine.origins import field_facts, grid_facts
from wxlens.engine.series_days import Daily
from wxlens.engine.series_models import DailyModel
from wxlens.engine.series_plan import Job, Key, VariablePlan
from wxlens.engine.series_tiles import Gaps, Measurements
from wxlens.engine.studies import Memory
from wxlens.engine.sum_store import as_records


class SeriesKeeper:
    """A measurement is keyed by its forecast's days, its metric, and the forecasts whose gaps it lost."""

    def __init__(self, plan: VariablePlan, inputs: Inputs, models: Mapping[str, DailyModel], memory: Memory) -> None:
        self._plan, (self._store, self._origins), places = plan, memory, plan.places
        self._rollouts = {name for name, model in models.items() if not model.holds_state}
        self._fields: dict[Daily, str | None] = {}
        """For each series, all that decides its value on a day."""
        self.costly: dict[Daily, str | None] = {}
        """The same, of the parts that are read of rollouts and remote sources."""
        for name, pairing in plan.pairings.items():
            model, (analysis, observed) = models.get(name), pairing.at_start or (None, None)
            # A free run has its own logbook.
            origin = None if model and model.is_free_run else self._origins.forecast(name, model)
            source = (inputs.forecasts | inputs.initials)[name]
            self._identify([*pairing.leads.values(), analysis], origin, source, name in self._rollouts)
            self._identify([pairing.truth, observed], self._origins.truth(name), inputs.truths[name])
        self._regions = [places.regions, _hashed(places.weights), places.boxes]
        self._days = {
            (number, name): self._identity(plan.compared(meeting, name))
            for number, meeting in enumerate(plan.meetings)
            for name in meeting.forecasts
        }
        self._gaps = {at: Gaps(*found["gaps"]) for at, key in self._days.items() if (found := self._load(key))}
        self._measured: set[Key] = set()

    def recall(self, found: Measurements) -> set[Key]:
        """Enters what is stored, and gives the rest. A forecast is taken to have no gaps until it has been read."""
        due = set[Key]()
        for at, _, job in self._plan.measurements():
            if at in self._measured:
                continue
            if at[:2] in self._gaps and (arrays := self._load(self._key(at, job))):
                found.enter(at, arrays)
            else:
                due.add(at)
        return due | {(at[0], name, None) for at in due for name in (at[1], *self._takers(at))}

    def keep(self, measured: Measurements, passing: Set[Daily]) -> None:
        """Nothing is stored that came from the `passing` series, which may differ next time."""
        self._measured |= set(measured.sums)
        self._gaps |= {(number, name): measured.gaps(number, name) for number, name, _ in measured.sums}
        for at, _, job in self._plan.measurements():
            company = {at, *((at[0], name, None) for name in (at[1], *self._takers(at)))}
            if at in measured.sums and not (passing and self._plan.read_for(company) & passing):
                self._save(self._key(at, job), measured.arrays(at))
                self._save(self._days[at[:2]], {"gaps": np.array(self._gaps[at[:2]])})
        self._store.commit()

    def _identify(self, series: list[Daily | None], origin: str | None, source: Source, is_run: bool = False) -> None:
        plan, files = self._plan, self._origins.files[source]
        place = [plan.variable, grid_facts(plan.places.grid), _hashed(plan.places.points)]
        for own in series:
            if own in plan.series:
                self._fields[own] = origin and digest(origin, files.whole, place, field_facts(own.field))
                if files.remote or is_run:
                    self.costly[plan.series[own]] = self._fields[own]

    def _takers(self, at: Key) -> list[str]:
        """The other forecasts that take points or days from this one."""
        number, name, _ = at
        gaps = {other: self._gaps.get((number, other), Gaps()) for other in self._plan.meetings[number].forecasts}
        truths = {other: self._plan.pairings[other].truth for other in gaps}
        return [
            other
            for other, own in gaps.items()
            if other != name
            and (
                (own.in_forecast and other not in self._rollouts)
                or (own.in_truth and truths[other] is not truths[name])
            )
        ]

    def _key(self, at: Key, job: Job | None) -> str | None:
        number, name, _ = at
        takers = [self._days[number, other] for other in self._takers(at)]
        parts: list[Any] = [self._days[number, name]]
        if job:
            subject, beside = job.subject, self._plan.beside(self._plan.meetings[number], job)
            parts += [self._origins.metrics[job.label], self._identity(beside)]
            parts += [[subject.lead_hours, subject.season, subject.training_years]]
        return None if None in [*parts, *takers] else digest(parts, sorted(map(str, takers)))

    def _identity(self, read: list[tuple[Daily, Seconds]]) -> str | None:
        fields = [self._fields[series] for series, _ in read]
        stamps = [_hashed(series.stamps[np.isin(series.days, days)]) for series, days in read]
        return None if None in fields else digest(fields, stamps, self._regions)

    def _load(self, key: str | None) -> dict[str, NDArray[Any]]:
        found = self._store.read(key) if key else []
        return {name: records[name][0] for records in found for name in records.dtype.names or ()}

    def _save(self, key: str | None, arrays: Mapping[str, NDArray[Any]]) -> None:
        if key and arrays:
            self._store.replace(key, as_records({name: values[None] for name, values in arrays.items()}))


def _hashed(array: NDArray[Any]) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()
