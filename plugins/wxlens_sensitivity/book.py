"""All that `fsoi` keeps of one network's impacts."""

import numpy as np
import pandas as pd

from wxlens.data import Floats
from wxlens.plugin import Probe, Sums
from wxlens_sensitivity.harm import Suspects
from wxlens_sensitivity.labelling import observation_rows, physical, spreads
from wxlens_sensitivity.ledger import Finish, Ledger
from wxlens_sensitivity.norms import Norm
from wxlens_sensitivity.path import Impacts
from wxlens_sensitivity.selection import marks
from wxlens_sensitivity.spread import Spread
from wxlens_sensitivity.starts import Start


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


class Book(Ledger):
    """The norm named `whole` is the sum of those that it is split into. Only it is kept by observation."""

    def __init__(self, probe: Probe, judged: Norm, cell: float, per_observation: bool) -> None:
        super().__init__(probe, [kind.name for kind in probe.inputs if not kind.fixed])
        self.whole, self._judged, self._per_observation = judged.variable, judged, per_observation
        self.spread, self.suspects = Spread(probe, cell), Suspects(probe)
        self.tables: list[pd.DataFrame] = []
        self.verifying: set[tuple[float, float]] = set()

    @property
    def wholes(self) -> list[Norm]:
        return [norm for norm in self.norms if norm.variable == self.whole]

    def enter(self, start: Start) -> None:
        wholes: dict[Norm, Impacts] = {}
        for norm, own in start.impacts:
            whole = norm._replace(variable=self.whole)
            if norm != whole:
                self._enter_sums(start, norm, own)
            before = wholes.get(whole)
            wholes[whole] = own if before is None else Impacts(before.by_row + own.by_row, before.change + own.change)
        sheet = start.trial.inputs
        innovations = start.background - sheet.values
        for norm, own in wholes.items():
            self._enter_sums(start, norm, own)
            self.spread.add(norm, sheet, start.layers, innovations, own.by_row)
            if self.probe.grid is None and norm == self._judged:
                self.suspects.add(sheet, own.by_row)
            if self.probe.grid is None and self._per_observation:
                columns = {"value": physical(sheet), "innovation": innovations * spreads(sheet), "impact": own.by_row}
                self.tables.append(
                    observation_rows(self.probe, start.trial.start, norm.lead, sheet, region=norm.region, **columns)
                )
        if start.verifying:
            self.verifying.update(marks(start.verifying))

    def _enter_sums(self, start: Start, norm: Norm, own: Impacts) -> None:
        rows = {
            "impact": own.by_row,
            "beneficial": own.by_row < 0,
            "felt": own.by_row != 0,
            "count": np.ones_like(own.by_row, bool),
        }
        sums = {name: start.by_type(self.parts, values) for name, values in rows.items()}
        self.add(norm, start.trial.start, estimate=own.total, change=own.change, **sums)
