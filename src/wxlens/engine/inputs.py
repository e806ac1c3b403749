"""An experiment's sources, and each variable's forecasts and truths as they come from them."""

import contextlib
import copy
import functools
import tempfile
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wxlens.data import DAY, Field, Grid, InputError, SourceSpec, cache_folder, format_duration, rain_interval
from wxlens.data.accumulation import totals
from wxlens.data.catalog import CatalogFile
from wxlens.data.library import Library
from wxlens.data.paths import OWN_FOLDER
from wxlens.data.source import Source
from wxlens.data.spans import shared_interval, with_known_spans
from wxlens.data.timeline import as_timeline
from wxlens.data.times import NONE
from wxlens.engine.coverage import within_coverage
from wxlens.engine.variables import Supply
from wxlens.experiment import Experiment, ModelForecast
from wxlens.modelling import CheckpointModel
from wxlens.plugin import Catalog
from wxlens.plugin.registry import installed


def installed_catalogs() -> list[CatalogFile]:
    return [CatalogFile(catalog.path, name, trusted=True) for name, catalog in installed().all(Catalog).items()]


@dataclass(frozen=True)
class Stored:
    """One variable's stored forecasts, and every forecast's truth by valid time, on their own grids."""

    forecasts: dict[str, Field]
    truths: dict[str, Field]
    interval: int
    """What rain is totalled over. 0 for other variables, or if no source says."""


class Inputs:
    def __init__(self, experiment: Experiment, output: Path | None = None) -> None:
        self.experiment, self.output, self.began_ns = experiment, output, time.time_ns()
        catalogs = list(map(CatalogFile, experiment.catalogs))
        self.library = Library(catalogs, installed_catalogs(), experiment.folder, output)
        experiment = self.experiment = within_coverage(experiment, self.library)
        self.truth_specs: dict[str, SourceSpec] = {}
        self.initial_specs: dict[str, SourceSpec] = {}
        self.forecasts: dict[str, Source] = {}
        for name, forecast in experiment.forecasts.items():
            if truth := forecast.truth or experiment.truth:
                self.truth_specs[name] = truth
            if not isinstance(forecast, ModelForecast):
                self.forecasts[name] = self.library.open(forecast, name)
            elif initial := forecast.initial or truth:
                self.initial_specs[name] = initial
            else:
                raise InputError(f"The model '{name}' has nothing to start from. Give it `initial`, or give a `truth`.")
        self.truths = {name: self.library.open(spec, "the truth") for name, spec in self.truth_specs.items()}
        self.initials = {
            name: self.library.open(spec, f"the start of {name}") for name, spec in self.initial_specs.items()
        }
        if self.truths and (lacking := [name for name in experiment.forecasts if name not in self.truths]):
            raise InputError(
                f"The forecast '{lacking[0]}' has no truth, while others have. Give the experiment a `truth`."
            )
        others = [*self.truths.values(), *self.initials.values()]
        observed = any(truth.observed for truth in self.truths.values())
        self.supply = Supply(list(self.forecasts.values()), others, experiment.regrid, observed)
        self.initial_supply = Supply(list(self.forecasts.values()), others, experiment.regrid)
        """What a model starts from must not depend on what it is scored against."""
        self._stored_once = functools.cache(self._stored)
        self._narrowed_once = functools.cache(lambda source, members: source.of_members(members))
        self._narrowed: dict[str, Source] = {}
        self.learned_years: dict[str, list[tuple[int, int]]] = {}
        """By model, once it is built."""
        self.weights: dict[Hashable, Any] = {}
        """What the models have loaded, for `sharing_weights`."""
        if (inits := experiment.inits) and inits.every and inits.start is None:
            first = max(map(_first_start, (self.forecasts or self.initials).values()))
            inits = inits.model_copy(update={"start": first - first % DAY if first > NONE else 0})
            self.experiment = experiment.model_copy(update={"inits": inits})

    def of_members(self, name: str, members: Sequence[str]) -> "Inputs":
        other = copy.copy(self)
        other._stored_once = functools.cache(other._stored)
        other._narrowed = {name: self.forecasts[name].of_members(members)}
        return other

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """On disk, where a cluster's workers see it too: under the output folder, or else in the cache."""
        parent = cache_folder("scratch") if self.output is None else self.output / OWN_FOLDER / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=parent.absolute())

    def training_years(self, name: str) -> Sequence[tuple[int, int]]:
        """Ranges with both ends included, as the experiment, the catalog or the model states them."""
        if name in self.forecasts:
            return self.forecasts[name].provenance.training_years
        return self.experiment.forecasts[name].training_years or self.learned_years.get(name, ())

    def field(
        self, spec: SourceSpec, variable: str, grid: Grid | None = None, label: str | None = None, initial: bool = False
    ) -> Field:
        supply, source = self.initial_supply if initial else self.supply, self.library.open(spec, label)
        field = supply.field(source, variable, grid)
        if spec.members in (None, len(field.members)):
            return field
        first = field.first_members(spec.members or 1)
        return supply.field(self._narrowed_once(source, first.members), variable, grid).view(first.notes[-1])

    def stored(self, variable: str, grid: Grid | None = None) -> Stored:
        """The common `grid` matters only to variables that are made from neighbouring points."""
        return self._stored_once(variable, None if rain_interval(variable) is not None else grid)

    def _stored(self, variable: str, grid: Grid | None) -> Stored:
        forecasts = {
            name: self.supply.field(self._narrowed[name], variable, grid)
            if name in self._narrowed
            else self.field(self.experiment.forecasts[name], variable, grid)
            for name, source in self.forecasts.items()
            if self.supply.has(source, variable)
        }
        # Forecasts that share a truth share one field, which is then read once.
        by_spec = {
            id(spec): one_member(self.field(spec, variable, grid), "a truth") for spec in self.truth_specs.values()
        }
        interval = rain_interval(variable)
        if interval is not None:
            settled, settled_truths, shared = shared_interval(list(forecasts.values()), list(by_spec.values()))
            interval = interval or shared
            forecasts = {
                name: _added_up(totals(field, interval), field, interval) if interval else field
                for name, field in zip(forecasts, settled, strict=True)
            }
            by_spec = dict(zip(by_spec, settled_truths, strict=True))
        timelines = {key: _timeline(field, interval or 0) for key, field in by_spec.items()}
        return Stored(forecasts, {name: timelines[id(spec)] for name, spec in self.truth_specs.items()}, interval or 0)

    def timeline(
        self, spec: SourceSpec, variable: str, grid: Grid | None = None, label: str | None = None, initial: bool = False
    ) -> Field:
        """A source by valid time, with rain over the interval that it is scored on."""
        field = self.field(spec, variable, grid, label, initial)
        if rain_interval(variable) is None:
            is_state = field.may_be_instants and self._starts_from_instants(spec)
            return as_timeline(field.view(period="instant") if is_state else field)
        return _timeline(with_known_spans(field), rain_interval(variable) or self.stored(variable).interval)

    def _starts_from_instants(self, spec: SourceSpec) -> bool:
        """No network and no free run starts from a monthly mean."""
        forecasts = (self.experiment.forecasts[name] for name, own in self.initial_specs.items() if own is spec)
        return any(own.free_run or isinstance(own.model, CheckpointModel) for own in forecasts)


def _first_start(source: Source) -> int:
    for name in source.names:
        with contextlib.suppress(InputError):
            if (field := source.field(name)).cycle is None:
                return int(field.cases.init.min())
    return NONE


def _timeline(field: Field, interval: int) -> Field:
    return _added_up(as_timeline(field, interval), field, interval)


def _added_up(formed: Field, field: Field, interval: int) -> Field:
    """The totals `formed` from `field`, unless there are none."""
    if not len(formed.cases) and len(field.cases):
        spans = ", ".join(map(format_duration, np.unique(field.cases.span[field.cases.span > 0])[:4].tolist()))
        raise InputError(
            f"{field.origin} holds rain totals over {spans} ({field.cases}), which do not add up to the "
            f"{format_duration(interval)} that it is scored over. Use data without gaps or, if the interval is "
            "wrong, give the source its `accumulation`."
        )
    return formed


def observation_table(source: Source) -> pd.DataFrame:
    from wxlens.data.stations import StationSource

    if not isinstance(source, StationSource):
        raise InputError(f"{source.label} holds gridded fields, but this model reads a table of observations.")
    return source.table


def one_member(field: Field, role: str) -> Field:
    if len(field.members) > 1:
        raise InputError(
            f"{field.origin} has {len(field.members)} members of {field.name}, but {role} has one. If it is the "
            "forecast, the sources are swapped. To use its first member, give it `members: 1`."
        )
    return field
