"""Sums of impacts, kept for each start so that they give groups and intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from wxlens.data import Floats, Seconds
from wxlens.plugin import Estimate, Probe, Score, Sums
from wxlens_sensitivity.labelling import hours, labelled
from wxlens_sensitivity.norms import Norm

Finish = Callable[[Sums], Floats]


class Ledger:
    """By norm and start, named sums with a value for each part, or one for all."""

    def __init__(self, probe: Probe, parts: Sequence[str]) -> None:
        self.probe, self.parts = probe, list(parts)
        self._entries: dict[Norm, dict[int, Mapping[str, ArrayLike]]] = {}

    @property
    def norms(self) -> list[Norm]:
        return list(self._entries)

    def add(self, norm: Norm, start: int, **sums: ArrayLike) -> None:
        self._entries.setdefault(norm, {})[start] = sums

    def scores(self, finish: Finish, units: str, parts: Sequence[str] | None = None) -> Iterator[Score]:
        """`finish` gives a value for each of `parts`, by default the ledger's."""
        for norm in self._entries:
            starts, sums = self._sums(norm)
            for group, rows in self.probe.groups(starts).items():
                score = self.probe.scorer(starts[rows], norm.lead, group)
                found = self.probe.estimate({name: own[rows] for name, own in sums.items()}, finish)
                for part, value, low, high in zip(parts or self.parts, *found, strict=True):
                    labels = {"variable": norm.variable, "region": norm.region, "part": part}
                    yield score(value=value, low=low, high=high, units=units, **labels)

    def arrays(self, finish: Finish, units: str, long_name: str, variables: Sequence[str]) -> list[xr.DataArray]:
        """The value and its bounds over all starts, each `[lead_hours, region, norm, data_type]`."""
        norms = [norm for norm in self._entries if norm.variable in variables]
        leads, regions = sorted({norm.lead for norm in norms}), list(dict.fromkeys(norm.region for norm in norms))
        values = np.full((3, len(leads), len(regions), len(variables), len(self.parts)), np.nan)
        for norm in norms:
            at = leads.index(norm.lead), regions.index(norm.region), variables.index(norm.variable)
            values[:, *at] = self.estimate(norm, finish)
        labels: dict[str, Any] = {"lead_hours": hours(leads), "region": regions, "norm": variables}
        return [labelled(own, units, long_name, **labels, data_type=self.parts) for own in values]

    def estimate(self, norm: Norm, finish: Finish) -> Estimate:
        return self.probe.estimate(self._sums(norm)[1], finish)

    def _sums(self, norm: Norm) -> tuple[Seconds, dict[str, Floats]]:
        entries = list(self._entries[norm].values())
        sums = {name: np.array([np.ravel(own[name]) for own in entries], float) for name in entries[0]}
        return np.array(list(self._entries[norm])), sums


def closure(sums: Sums) -> Floats:
    return sums["estimate"] / sums["change"]
