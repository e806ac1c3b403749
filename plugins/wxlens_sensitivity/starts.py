"""Going through the starts for their impacts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from wxlens.data import Floats, Sites, Values, count
from wxlens.plugin import Layer, Probe, Trial
from wxlens_sensitivity.averages import note_failures
from wxlens_sensitivity.goals import Goal
from wxlens_sensitivity.norms import Judged, Norm
from wxlens_sensitivity.path import Impacts, impacts


@dataclass(frozen=True)
class Start:
    trial: Trial
    background: Values
    goals: dict[Norm, Goal]
    verifying: Sites | None
    """The stations that verify, where the norm names some."""
    impacts: Iterator[tuple[Norm, Impacts]]
    """Computed as they are read. Those that are not finite are left out."""

    @property
    def layers(self) -> list[Layer]:
        """Those that have a background."""
        return [layer for layer in self.trial.inputs.layers if layer.age == 0 and not layer.kind.fixed]

    def by_type(self, names: list[str], values: Values) -> Floats:
        """From a value for each row to a sum for each of the named data types."""
        sums = {layer.kind.name: values[layer.rows].sum(dtype=float) for layer in self.layers}
        return np.array([sums.get(name, 0.0) for name in names])


def each_start(metric: Judged, probe: Probe, trials: Iterable[Trial], split: bool = False) -> Iterator[Start]:
    tally = {"finite": 0, "failed": 0, "open": 0}

    def finite(found: Iterator[tuple[Norm, Impacts]]) -> Iterator[tuple[Norm, Impacts]]:
        for norm, own in found:
            tally["finite" if own.finite else "failed"] += 1
            tally["open"] += own.open
            if own.finite:
                yield norm, own

    for trial in trials:
        goals, verifying = metric.goals(probe, trial, split)
        if goals and len(trial.inputs.values):
            background = trial.background()
            yield Start(trial, background, goals, verifying, finite(impacts(trial, background, goals, metric.nodes)))
    note_failures(probe, metric.name, tally["failed"], tally["finite"])
    if not tally["finite"]:
        raise metric.nothing_verified(probe)
    if metric.nodes == "auto" and tally["open"]:
        probe.note(f"{count(tally['open'], 'case')} of {metric.name} did not close to 1% with the most nodes")
