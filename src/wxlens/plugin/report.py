"""Reports, and the finished results that they draw. A report computes nothing."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel

from wxlens.data import Floats, InputError
from wxlens.plugin.base import Plugin
from wxlens.plugin.outcome import Figure

FORMAT_VERSION = 1


class SourceRecord(BaseModel):
    label: str
    simulated: bool
    fingerprints: list[dict[str, Any]]


class Failure(BaseModel):
    """Missing values inside a forecast's own area."""

    variable: str
    share: float
    """Of the area with a truth, over all cases."""
    lead_hours: list[float | None]
    message: str


class InTraining(BaseModel):
    """The scores of a variable whose valid times fall in a forecast's training years, at these leads and groups."""

    variable: str
    lead_hours: list[float | None]
    groups: list[str] = [""]
    share: float
    """Of the variable's cases."""


class ForecastRecord(BaseModel):
    source: str
    simulated: bool
    members: dict[str, int]
    """By variable."""
    failures: list[Failure] = []
    training_years: list[tuple[int, int]] = []
    """Ranges with both ends included."""
    in_training: list[InTraining] = []
    """For case metrics. The others state it score by score."""

    @property
    def trained_span(self) -> str:
        return ", ".join("–".join(map(str, dict.fromkeys(ends))) for ends in self.training_years)

    def trained_on(self, variable: str, groups: Sequence[str], lead_hours: Iterable[float]) -> Floats:
        """`[group, lead]`: the share that `in_training` states, or 0. NaN stands for no lead."""
        leads = [None if math.isnan(lead) else lead for lead in lead_hours]
        shares = np.zeros((len(groups), len(leads)))
        for own in self.in_training:
            if own.variable == variable:
                at = np.array([lead in own.lead_hours for lead in leads], bool)
                shares[np.ix_(np.isin(groups, own.groups), at)] = own.share
        return shares


class TableRecord(BaseModel):
    """A table that a metric gave, in a file of its own."""

    metric: str
    file: str
    rows: int
    columns: dict[str, str]
    """Their types, which CSV does not keep."""


class Run(BaseModel):
    """The content of `run.json`."""

    format_version: int = FORMAT_VERSION
    name: str
    baseline: str | None
    forecasts: dict[str, ForecastRecord]
    truths: list[str]
    notes: list[str]
    """All that was converted, assumed or left out."""
    experiment: dict[str, Any]
    sources: list[SourceRecord]
    versions: dict[str, str]
    tables: list[TableRecord] = []
    files: list[str] = []
    """What wxlens wrote into the output folder, and so may replace."""

    @property
    def simulated(self) -> bool:
        return any(source.simulated for source in self.sources)

    def training_note(self, forecast: str, shares: Iterable[float]) -> str:
        """What the dagger on a forecast's scores means, given the shares of their cases. Empty if there is none."""
        positive = sorted(share for share in shares if share > 0)
        if not positive:
            return ""
        extent = " to ".join(dict.fromkeys(f"{100 * share:.3g}" for share in (positive[0], positive[-1])))
        years = self.forecasts[forecast].trained_span
        return f"† {forecast}: {extent}% of the cases fall in its training years{years and f' ({years})'}"


@dataclass(frozen=True)
class Findings:
    table: pd.DataFrame
    tree: xr.DataTree
    run: Run
    figures: Mapping[str, Sequence[Figure]] = field(default_factory=dict)
    """Those of each series or model metric, by its label."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Those of `run.tables`, by their files' names without the ending."""


class Report(Plugin):
    @abstractmethod
    def write(self, findings: Findings, folder: Path) -> None:
        """Write files into an empty `folder`, from which they are moved to the output folder."""

    def draw(self, findings: Findings) -> Sequence[Any]:
        """The same pictures as objects that have `_repr_png_`, for `Results.plot`."""
        raise InputError(f"The report '{self.name}' only writes files. `figures` draws in a notebook.")
