"""All that `fsoi` keeps of one network's impacts."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wxlens.data import Floats
from wxlens.plugin import Probe, Sums
from wxlens_sensitivity.harm import Suspects, station_sums
from wxlens_sensitivity.labelling import observation_rows, physical, spreads
from wxlens_sensitivity.ledger import Finish, Ledger
from wxlens_sensitivity.norms import Judged, Norm
from wxlens_sensitivity.path import Impacts
from wxlens_sensitivity.selection import marks, weather
from wxlens_sensitivity.spread import Spread
from wxlens_sensitivity.starts import Entry, Start


def _share(sums: Sums) -> Floats:
    return 100 * sums["impact"] / np.abs(sums["estimate"])


STATISTICS: dict[str, tuple[Finish, str]] = {
    "share": (_share, "%"),
    "total": (lambda sums: sums["impact"], "1"),
    "mean": (lambda sums: sums["impact"] / sums["count"], "1"),
    "beneficial": (lambda sums: 100 * sums["beneficial"] / sums["felt"], "%"),
    "count": (lambda sums: sums["count"], "1"),
}
"""Each with its unit."""


@dataclass
class Page:
    """One start. Norms that are split are kept as sums alone; the rest is of the whole that they add up to."""

    entry: Entry
    spread: Spread
    verifying: list[tuple[float, float]]
    stations: list[pd.DataFrame] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)

    @classmethod
    def of(cls, probe: Probe, start: Start, first: Norm, cell: float, per_observation: bool) -> "Page":
        """`first` is the whole norm by which stations are judged."""
        page = cls(start.entry, Spread(probe.grid, cell), marks(start.verifying) if start.verifying else [])
        sheet, wholes = start.trial.inputs, dict[Norm, Impacts]()
        for norm, own in start.impacts():
            whole = norm._replace(variable=first.variable)
            if norm != whole:
                _enter(probe, start, norm, own)
            before = wholes.get(whole)
            wholes[whole] = own if before is None else Impacts(before.by_row + own.by_row, before.change + own.change)
        for norm, own in wholes.items():
            _enter(probe, start, norm, own)
            page.spread.add(norm, start, own.by_row)
            if probe.grid is None and norm == first:
                page.stations.append(station_sums(sheet, own.by_row))
            if probe.grid is None and per_observation:
                innovations = (start.background - sheet.values) * spreads(sheet)
                columns = {"value": physical(sheet), "innovation": innovations, "impact": own.by_row}
                page.tables.append(
                    observation_rows(probe, start.trial.start, norm.lead, sheet, region=norm.region, **columns)
                )
        return page


class Book(Ledger):
    def __init__(self, metric: Judged, probe: Probe, pages: Iterable[Page], cell: float) -> None:
        self.spread, self.suspects = Spread(probe.grid, cell), Suspects(probe)
        self.tables: list[pd.DataFrame] = []
        self.verifying: set[tuple[float, float]] = set()
        super().__init__(metric, probe, [kind.name for kind in weather(probe)], map(self._absorb, pages))
        self.whole = metric.norm_name(probe)
        self.norms.sort(key=lambda norm: norm.variable != self.whole)
        self.wholes = [norm for norm in self.norms if norm.variable == self.whole]

    def _absorb(self, page: Page) -> Entry:
        self.spread.absorb(page.spread)
        self.suspects.sums += page.stations
        self.tables += page.tables
        self.verifying.update(page.verifying)
        return page.entry


def _enter(probe: Probe, start: Start, norm: Norm, own: Impacts) -> None:
    rows = {"impact": own.by_row, "beneficial": own.by_row < 0, "felt": own.by_row != 0}
    rows["count"] = np.ones_like(own.by_row, bool)
    names = [kind.name for kind in weather(probe)]
    start.entry.add(norm, own, **{name: start.by_type(names, values) for name, values in rows.items()})
