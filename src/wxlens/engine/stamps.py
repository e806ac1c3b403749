"""The keys of stored sums. A key names a forecast, variable and metric; a stamp names all that one case came from."""

import hashlib
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY
from wxlens.engine.identity import Marks, digest, mark, mixed
from wxlens.engine.origins import Origins, field_facts, grid_facts
from wxlens.engine.plan import Plan
from wxlens.engine.reliance import Reliance
from wxlens.engine.work import Work

_LONGEST_MEAN = 32 * DAY


class Stamps:
    """Of one variable. What cannot be recognised again has no key, and stamps that no other run will have."""

    def __init__(self, plan: Plan, work: Work, origins: Origins) -> None:
        comparison, experiment, inputs = work.comparison, plan.experiment, plan.inputs
        cases, zones, self._origins = comparison.cases, comparison.zones, origins
        masks = hashlib.sha256(b"".join(np.packbits(mask).tobytes() for mask in zones.regions.values())).hexdigest()
        place = [comparison.variable, grid_facts(zones.grid), masks]
        self._keys: dict[str, str | None] = {}
        self.own: dict[str, Marks] = {}
        """By forecast, `[case]`: its stamps when no other forecast's gaps are taken out."""
        wide = np.zeros(len(cases), np.uint64)
        for (name, subject), has in zip(comparison.subjects.items(), work.has, strict=True):
            facts = [field_facts(field) for field in (subject.field, subject.truth) if field is not None]
            origin = origins.forecast(name, plan.models.get(name))
            self._keys[name] = origin and digest(origin, place, facts)
            columns = [mark(self._keys[name] or secrets.token_hex()), *cases.columns]
            if name in inputs.forecasts:
                # Data without leads is dated by its valid times, and its rain may be formed from earlier ones.
                reach = 0 if subject.field.cases.has_leads else _LONGEST_MEAN
                columns.append(
                    origins.files[inputs.forecasts[name]].between("init", cases.init - reach, cases.init + reach)
                )
            nearby = np.zeros(1, np.uint64)
            if subject.truth is not None:
                truth, files = subject.truth, origins.files[inputs.truths[name]]
                formed = truth.period in ("day", "month") or bool(truth.cases.span.any())
                reach = truth.tolerance + formed * (_LONGEST_MEAN + int(truth.cases.span.max()))
                columns.append(files.between("valid", cases.valid - reach, cases.valid + reach))
                nearby = files.between("valid", cases.valid - 2 * _LONGEST_MEAN, cases.valid + _LONGEST_MEAN)
            self.own[name] = mixed(*columns)
            wide += mixed(mark(name), self.own[name], nearby) * has
        climatology = experiment.model_dump(mode="json", include={"climatology"})
        self._beyond = {
            Reliance.CLIMATE: mixed(
                mark(climatology, origins.background, comparison.climate_notes(), int(cases.init.min()))
            ),
            Reliance.COMPANY: mixed(mark(experiment.baseline, plan.chosen, list(experiment.forecasts)), wide),
        }

    def key(self, forecast: str, label: str = "the facts", *detail: Any) -> str | None:
        parts = [self._keys[forecast], self._origins.metrics.get(label, label)]
        return None if None in parts else digest(parts, detail)

    def scored(self, forecast: str, rows: Any, gaps: Mapping[str, NDArray[np.bool_]], reliance: int) -> Marks:
        """`gaps` says for each forecast in which of these rows it takes points away from the others."""
        stamps: Marks = self.own[forecast][rows].copy()
        for other, takes in gaps.items():
            if other != forecast and takes.any():
                stamps += mixed(self.own[other][rows]) * takes
        for kind, marks in self._beyond.items():
            if reliance & kind:
                stamps += marks[rows] if len(marks) > 1 else marks
        return stamps
