"""The impacts at one start."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from wxlens.data import Floats, Values
from wxlens.plugin import Layer, Probe, Trial
from wxlens_sensitivity.norms import Judged, Norm
from wxlens_sensitivity.path import Impacts, impacts


@dataclass
class Entry:
    """What a ledger keeps of a start."""

    start: int
    sums: dict[Norm, Mapping[str, ArrayLike]] = field(default_factory=dict)
    """Each has a value for each part, or one for all."""
    failed: int = 0
    """Norms whose impacts are not finite."""
    open: int = 0
    """Norms whose impacts do not add up to their change."""

    def add(self, norm: Norm, own: Impacts, **sums: ArrayLike) -> None:
        self.sums[norm] = {"estimate": own.total, "change": own.change, **sums}


class Start:
    def __init__(self, metric: Judged, probe: Probe, trial: Trial, split: bool = False) -> None:
        self.trial, self.entry, self._nodes = trial, Entry(trial.start), metric.nodes
        self.goals, self.verifying = metric.goals(probe, trial, split)
        self.layers: list[Layer] = [own for own in trial.inputs.layers if own.age == 0 and not own.kind.fixed]
        """Those that have a background."""

    @cached_property
    def background(self) -> Values:
        return self.trial.background()

    def impacts(self) -> Iterator[tuple[Norm, Impacts]]:
        """Those that are finite."""
        for norm, own in impacts(self.trial, self.background, self.goals, self._nodes) if self.layers else ():
            self.entry.failed += not own.finite
            self.entry.open += own.open
            if own.finite:
                yield norm, own

    def by_type(self, names: list[str], values: Values) -> Floats:
        """From a value for each row to a sum for each of the named data types."""
        sums = {layer.kind.name: values[layer.rows].sum(dtype=float) for layer in self.layers}
        return np.array([sums.get(name, 0.0) for name in names])
