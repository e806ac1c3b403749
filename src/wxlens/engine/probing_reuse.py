"""Keeping what a model metric measured at each start, and taking back what still holds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wxlens.engine.identity import digest
from wxlens.engine.inputs import Inputs
from wxlens.engine.reliance import Reliance
from wxlens.engine.sealing import sealed, unsealed
from wxlens.engine.studies import Memory
from wxlens.plugin.probe import ModelMetric, Probe


class Measurement(NamedTuple):
    value: Any
    reliance: int
    """What it looked at, as `Reliance` flags."""


class ProbeKeeper:
    """Of one metric and checkpoint."""

    def __init__(self, label: str, metric: ModelMetric, probe: Probe, inputs: Inputs, memory: Memory) -> None:
        (self._store, origins), name, experiment = memory, probe.forecast, inputs.experiment
        self._is_remote = origins.remote
        parts = [
            origins.metrics[label],
            [metric.variables, origins.named_in(metric)],
            origins.forecast(name),
            name in inputs.truths and origins.files[inputs.truths[name]].whole,
            [name, probe.snapshot, inputs.training_years(name), probe.inputs, probe.outputs],
            [probe.leads, probe.variables, [region.name for region in probe.regions], experiment.season],
        ]
        self._key = None if None in parts else digest(parts)
        self._company = digest(probe.starts.tolist(), experiment.group_by)

    def measurements(
        self, starts: Sequence[int], measure: Callable[[list[int]], Iterator[Measurement]]
    ) -> Iterator[Any]:
        """In order. `measure` is given the starts that are not stored, and its results are stored as they come."""
        stored = {start: key for start in starts for key in self._keys(start) if self._store.has(key)}
        fresh = measure([start for start in starts if start not in stored])
        try:
            for start in starts:
                if start not in stored:
                    yield self._kept(start, next(fresh))
                elif found := unsealed(stored[start], np.concatenate(self._store.read(stored[start])).data):
                    yield found.value
                else:
                    yield self._kept(start, next(measure([start])))
        finally:
            self._store.commit()

    def _keys(self, start: int) -> list[str]:
        """For a measurement of this start alone, and for one that looked at the other starts too."""
        return [digest(self._key, start), digest(self._key, start, self._company)] if self._key else []

    def _kept(self, start: int, measurement: Measurement) -> Any:
        value, reliance = measurement
        # What an archive lacks today it may have tomorrow.
        if self._key and not (self._is_remote and reliance & Reliance.ABSENCE):
            key = self._keys(start)[bool(reliance & Reliance.COMPANY)]
            if package := sealed(key, measurement):
                self._store.replace(key, np.frombuffer(package, np.uint8))
            if self._store.is_due:
                self._store.commit()
        return value
