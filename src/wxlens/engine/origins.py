"""What an experiment's sources and plugins are, so that what was computed from them can be recognised again."""

import functools
import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from wxlens.data import Field, Grid, InputError, Seconds, Sites, SourceSpec
from wxlens.data.fingerprints import fingerprint
from wxlens.data.source import Source
from wxlens.engine.identity import Marks, code_version, digest, identity_of, mark, within
from wxlens.engine.inputs import Inputs
from wxlens.engine.models import ModelSource
from wxlens.experiment import ModelForecast
from wxlens.modelling.loading import sharing_weights
from wxlens.plugin import Metric


class Files:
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


def field_facts(field: Field) -> list[Any]:
    """What the other sources and the experiment may have changed in a field."""
    return [field.units, field.members, field.has_control, field.period, sorted(set(field.notes))]


def grid_facts(grid: Grid) -> str:
    """Stations at other heights are an equal grid, but forecasts are made for their heights, or corrected to them."""
    return hashlib.sha256(grid.digest + (grid.height.tobytes() if isinstance(grid, Sites) else b"")).hexdigest()


class Origins:
    """Each identity is a digest. None stands for what cannot be recognised again."""

    def __init__(self, inputs: Inputs, metrics: Mapping[str, Metric]) -> None:
        self._inputs, experiment = inputs, inputs.experiment
        keys = ("height_correction", "statics", "model")
        grounds = [getattr(own, key, None) for own in experiment.forecasts.values() for key in keys]
        # One of them may be a forecast's source too, or be first read while scoring.
        beside = set(self._sources_named([experiment.climatology, metrics, grounds, experiment.regions]))
        self.files = {source: Files(source) for source in inputs.library.sources}
        self.remote = any(files.remote for files in self.files.values())
        self.regions = digest(
            [region.model_dump(mode="json", exclude={"name"}) for region in experiment.regions],
            [fingerprint(region.geojson) for region in experiment.regions if region.geojson],
            self.named_in(experiment.regions),
        )
        self.metrics = {label: self._metric(metric) for label, metric in metrics.items()}
        scored = {*inputs.forecasts.values(), *inputs.initials.values()} - {*inputs.truths.values(), *beside}
        self.background = sorted(files.whole for source, files in self.files.items() if source not in scored)
        """The truths, and what climatologies and the like are made from."""
        urls = {each.get("url") for source in self.files.keys() - scored for each in source.provenance.fingerprints}
        journals = [own for own in inputs.library.journals.values() if own.url in urls]
        self.background += sorted(own.url + ending for own in journals for ending in own.arrivals())
        self.model = functools.cache(self._model)

    def named_in(self, options: Any) -> list[str]:
        """The files of every source that these options name."""
        return [self.files[source].whole for source in self._sources_named(options)]

    def truth(self, name: str) -> str | None:
        """Of how a forecast's truth is read, without its files."""
        inputs = self._inputs
        if name in inputs.truths and not self.files[inputs.truths[name]].known:
            return None
        spec = name in inputs.truths and inputs.truth_specs[name].model_dump(mode="json")
        return (code := code_version([])) and digest(spec, inputs.experiment.regrid, code)

    def forecast(self, name: str, rolled_out: ModelSource | None = None) -> str | None:
        """With its truth. The files of a stored forecast and of the truth are left to the caller."""
        inputs, spec = self._inputs, self._inputs.experiment.forecasts[name]
        files = self.files[(inputs.forecasts | inputs.initials)[name]]
        parts: list[Any] = [
            self.truth(name),
            spec.model_dump(mode="json", exclude={"store", "training_years"}),
            spec.height_correction and [files.whole, self.named_in(spec.height_correction)],
        ]
        if isinstance(spec, ModelForecast):
            parts += [self.model(name), files.whole, self.named_in(spec.statics)]
            parts += [inputs.initial_specs[name].model_dump(mode="json")]
        if rolled_out:
            stepper = rolled_out.rollout.stepper
            remarks = [list(each) for each in rolled_out.read_notes if each[1] is not None]
            parts += [stepper.time_step, dict(stepper.outputs), remarks, grid_facts(stepper.grid)]
        if rolled_out and rolled_out.learned_before is not None:
            read = {origin for origin, _, _ in rolled_out.read_notes}
            parts += [sorted(own.whole for source, own in self.files.items() if source.label in read), self.background]
            parts += [rolled_out.learned_before, inputs.experiment.model_dump(mode="json", include={"climatology"})]
        return digest(parts) if files.known and None not in parts else None

    def _metric(self, metric: Metric) -> str | None:
        """One of whole fields may cut the regions on a source's own grid, where equal common masks can differ."""
        own = identity_of(metric, self._inputs.began_ns, ("label", "variables"))
        return own if metric.pointwise else own and digest(own, self.regions)

    def _model(self, name: str) -> str | None:
        with sharing_weights(self._inputs.weights):
            return identity_of(self._inputs.experiment.forecasts[name].model, self._inputs.began_ns, ("batch",))

    def _sources_named(self, options: Any) -> Iterator[Source]:
        for spec in within(options):
            if isinstance(spec, SourceSpec) and not (isinstance(spec.source, str) and spec.source == "truth"):
                with suppress(InputError):
                    yield self._inputs.library.open(spec, "the climatology")
