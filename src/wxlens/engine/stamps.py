"""The keys of stored sums. A key names a forecast, variable and metric; a stamp names all that one case came from."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, InputError, Seconds, SourceSpec
from wxlens.data.fingerprints import fingerprint
from wxlens.data.source import Source
from wxlens.engine.identity import code_version, digest, identity_of, within
from wxlens.engine.plan import Plan
from wxlens.engine.reliance import Reliance
from wxlens.engine.work import Work
from wxlens.experiment import ModelForecast

Marks = NDArray[np.uint64]
_LONGEST_MEAN = 32 * DAY


def mark(*parts: Any) -> np.uint64:
    return np.uint64(int(digest(*parts)[:16], 16))


def mixed(*columns: Any) -> Marks:
    """A 64-bit hash of each row, by SplitMix64's finaliser."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = state + np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


class _Files:
    """A source's fingerprints, so that a case depends only on the files that reach into its times."""

    def __init__(self, source: Source) -> None:
        prints, times = source.provenance.fingerprints, source.times_by_file()
        self.known, self.remote = bool(prints), any("url" in each for each in prints)
        self.whole = digest(prints) if prints else secrets.token_hex()
        dated = [each for each in prints if each.get("path") in times]
        self._timeless = mark([each for each in prints if each.get("path") not in times] if prints else self.whole)
        self._marks = np.array([mark(each) for each in dated], np.uint64)
        self._cases = [times[each["path"]] for each in dated]

    def between(self, column: str, first: Seconds, last: Seconds) -> Marks:
        """The sum of the marks of the files that have an `init` or `valid` time from `first` to `last`."""
        sums = []
        for end, times, side in ((np.min, last, "right"), (np.max, first, "left")):
            ends = np.array([end(getattr(cases, column)) for cases in self._cases], np.int64)
            order = np.argsort(ends)
            running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(self._marks[order])])
            sums.append(running[np.searchsorted(ends[order], times, side)])  # type: ignore[call-overload]
        begun_not_ended: Marks = sums[0] - sums[1] + self._timeless
        return begun_not_ended


def _named_beside(plan: Plan) -> Iterator[Source]:
    """Climatologies and the like. One may be a forecast's source too, or be first read while scoring."""
    experiment = plan.experiment
    named = [[own.height_correction, getattr(own, "statics", None)] for own in experiment.forecasts.values()]
    for spec in within([experiment.climatology, plan.metrics, named]):
        if isinstance(spec, SourceSpec) and not (isinstance(spec.source, str) and spec.source == "truth"):
            with suppress(InputError):
                yield plan.inputs.library.open(spec, "the climatology")


class Origins:
    """What a plan's sources and plugins are."""

    def __init__(self, plan: Plan) -> None:
        inputs, beside = plan.inputs, set(_named_beside(plan))
        self.files = {source: _Files(source) for source in inputs.library.sources}
        self.remote = any(files.remote for files in self.files.values())
        regions, self.metrics = self._regions(plan), dict[str, str | None]()
        for label, metric in plan.metrics.items():
            own = identity_of(metric, inputs.began_ns, ("label", "variables"))
            self.metrics[label] = own if metric.pointwise else own and digest(own, regions)
        scored = {*inputs.forecasts.values(), *inputs.initials.values()} - {*inputs.truths.values(), *beside}
        self.background = sorted(files.whole for source, files in self.files.items() if source not in scored)
        """The truths, and what climatologies and the like are made from."""
        self.forecasts = {name: self._forecast(plan, name) for name in plan.experiment.forecasts}

    def _regions(self, plan: Plan) -> str:
        """A metric of whole fields may cut them on a source's own grid, where equal masks on the common one differ."""
        regions, library = plan.experiment.regions, plan.inputs.library
        return digest(
            [region.model_dump(mode="json", exclude={"name"}) for region in regions],
            [fingerprint(region.geojson) for region in regions if region.geojson],
            [self.files[library.open(region.mask)].whole for region in regions if region.mask],
        )

    def _forecast(self, plan: Plan, name: str) -> str | None:
        inputs, spec = plan.inputs, plan.experiment.forecasts[name]
        own = [source for source in ((inputs.forecasts | inputs.initials)[name], inputs.truths.get(name)) if source]
        parts = [
            spec.model_dump(mode="json", exclude={"store", "training_years"}),
            name in inputs.truths and inputs.truth_specs[name].model_dump(mode="json"),
            plan.experiment.regrid,
            code_version([]),
            spec.height_correction and [self.files[own[0]].whole, self.background],
        ]
        if isinstance(spec, ModelForecast):
            if (model := identity_of(spec.model, inputs.began_ns, ("batch",))) is None:
                return None
            source, stepper = plan.models[name], plan.models[name].rollout.stepper
            remarks = [list(each) for each in source.read_notes if each[1] is not None]
            parts += [model, self.files[own[0]].whole, stepper.time_step, dict(stepper.outputs), remarks]
            parts += [inputs.initial_specs[name].model_dump(mode="json"), mark(str(stepper.grid)).item()]
            if source.has_learned or spec.statics:
                parts += [
                    sorted(files.whole for files in self.files.values()) if source.has_learned else self.background
                ]
        return digest(parts) if all(self.files[source].known for source in own) else None


class Stamps:
    """Of one variable. What cannot be recognised again has no key, and stamps that no other run will have."""

    def __init__(self, plan: Plan, work: Work, origins: Origins) -> None:
        comparison, experiment, inputs = work.comparison, plan.experiment, plan.inputs
        cases, zones, self._origins = comparison.cases, comparison.zones, origins
        masks = hashlib.sha256(b"".join(np.packbits(mask).tobytes() for mask in zones.regions.values())).hexdigest()
        place = [comparison.variable, zones.grid.digest.hex(), masks]
        self._keys: dict[str, str | None] = {}
        self.own: dict[str, Marks] = {}
        """By forecast, `[case]`: its stamps when no other forecast's gaps are taken out."""
        wide = np.zeros(len(cases), np.uint64)
        for (name, subject), has in zip(comparison.subjects.items(), work.has, strict=True):
            fields = [field for field in (subject.field, subject.truth) if field is not None]
            facts = [
                [each.units, each.members, each.has_control, each.period, sorted(set(each.notes))] for each in fields
            ]
            self._keys[name] = origins.forecasts[name] and digest(origins.forecasts[name], place, facts)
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
