"""The stations and data types that make the forecast worse, start after start."""

import numpy as np
import pandas as pd

from wxlens.data import Floats, Values
from wxlens.plugin import Probe, Sheet
from wxlens_sensitivity.labelling import per_row

COLUMNS = ("data_type", "station", "impact", "low", "high", "harmful_starts", "starts", "observations")
_FALSE_DISCOVERIES = 0.05
_LEAST_STARTS = 8
_NORMAL_BOUND = 1.96
_AT_ONCE = 2000
"""Candidates that are resampled together."""


def station_sums(sheet: Sheet, impacts: Values) -> pd.DataFrame:
    """By data type and station."""
    names = per_row(sheet.layers, (layer.kind.name for layer in sheet.layers))
    rows = pd.DataFrame({"data_type": names, "station": sheet.stations, "impact": impacts.astype(float)})
    return rows.groupby(["data_type", "station"], sort=False)["impact"].agg(["sum", "size"])


class Suspects:
    """One norm's `station_sums` at each start."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self.sums = probe, list[pd.DataFrame]()

    def harmful(self) -> pd.DataFrame:
        """Those with a positive impact at most of their starts, and an interval of its mean that lies above zero.

        Among hundreds of stations some would pass by chance, so their list is cut to a false discovery rate of 5%,
        and so is that of the data types.
        """
        candidates = self._candidates()
        if not len(candidates):
            return pd.DataFrame(columns=COLUMNS)
        from scipy.stats import false_discovery_control, norm

        impacts = candidates["sum"].unstack("start").sort_index(axis=1)
        table = pd.DataFrame(
            {
                "harmful_starts": (impacts > 0).sum(axis=1),
                "starts": impacts.count(axis=1),
                "observations": candidates["size"].groupby(["data_type", "station"]).sum(),
            }
        )
        pieces = np.split(impacts.to_numpy().T, range(_AT_ONCE, len(impacts), _AT_ONCE), axis=1)
        table[["impact", "low", "high"]] = np.hstack([self._mean(piece) for piece in pieces]).T
        chance = norm.sf(_NORMAL_BOUND * table["impact"] / (table["impact"] - table["low"]))
        whole = table.index.get_level_values("station") == ""
        sure = pd.Series(chance, table.index).fillna(1).groupby(whole).transform(false_discovery_control)
        table = table[
            (sure <= _FALSE_DISCOVERIES) & (table["low"] > 0) & (2 * table["harmful_starts"] > table["starts"])
        ].reset_index()
        return table.sort_values("impact", ascending=False, ignore_index=True)[list(COLUMNS)]

    def _candidates(self) -> pd.DataFrame:
        """By data type, station and start. An empty station stands for all, and a type's only station for none."""
        if not self.sums:
            return pd.DataFrame()
        own = pd.concat(dict(enumerate(self.sums)), names=["start"]).reset_index()
        shared = own[(own["station"] != "") & (own.groupby("data_type")["station"].transform("nunique") > 1)]
        keys = ["data_type", "station", "start"]
        sums = pd.concat([own.assign(station=""), shared]).groupby(keys).sum()
        return sums[sums.groupby(keys[:2])["size"].transform("size") >= _LEAST_STARTS]

    def _mean(self, impacts: Floats) -> Floats:
        """From `[start, candidate]` to the mean for a start and its bounds."""
        sums = {"impact": np.nan_to_num(impacts), "starts": np.isfinite(impacts).astype(float)}
        return np.array(self._probe.estimate(sums, lambda totals: totals["impact"] / totals["starts"]))
