"""Reports, and the finished results that they draw. A report computes nothing."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from pydantic import BaseModel

from wxlens.plugin.base import Plugin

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
    files: list[str] = []
    """What wxlens wrote into the output folder, and so may replace."""

    @property
    def simulated(self) -> bool:
        return any(source.simulated for source in self.sources)


@dataclass(frozen=True)
class Findings:
    table: pd.DataFrame
    tree: xr.DataTree
    run: Run


class Report(Plugin):
    @abstractmethod
    def write(self, findings: Findings, folder: Path) -> None:
        """Write files into an empty `folder`, from which they are moved to the output folder."""
