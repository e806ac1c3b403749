"""Sums of impacts, kept for each start so that they give groups and intervals."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from wxlens.data import Floats, Seconds, count, listing
from wxlens.plugin import Estimate, NotApplicable, Probe, Score, Sums
from wxlens_sensitivity.cases import note_failures
from wxlens_sensitivity.labelling import hours, labelled
from wxlens_sensitivity.norms import Judged, Norm
from wxlens_sensitivity.starts import Entry

Finish = Callable[[Sums], Floats]


class Ledger:
    def __init__(self, metric: Judged, probe: Probe, parts: Sequence[str], entries: Iterable[Entry]) -> None:
        self.probe, self.parts = probe, list(parts)
        self._entries: dict[Norm, dict[int, Mapping[str, ArrayLike]]] = {}
        failed = unclosed = 0
        for entry in entries:
            failed, unclosed = failed + entry.failed, unclosed + entry.open
            for norm, sums in entry.sums.items():
                self._entries.setdefault(norm, {})[entry.start] = sums
        self.norms = list(self._entries)
        note_failures(probe, metric.name, failed, len(self.norms))
        if not self.norms:
            raise NotApplicable(f"finds no truth of {metric.norm_name(probe)} in {listing(metric.regions(probe))}")
        if metric.nodes == "auto" and unclosed:
            probe.note(f"{count(unclosed, 'case')} of {metric.name} did not close to 1% with the most nodes")

    def scores(self, finish: Finish, units: str, parts: Sequence[str] | None = None) -> Iterator[Score]:
        """`finish` gives a value for each of `parts`, by default the ledger's."""
        for norm in self.norms:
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
