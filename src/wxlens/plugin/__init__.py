"""What plugins are written against. These names are public."""

from wxlens.data.compiling import read_only
from wxlens.plugin.base import Catalog, Plugin, Recipe, Stock, Variable
from wxlens.plugin.block import Block
from wxlens.plugin.hooks import hookimpl
from wxlens.plugin.metric import CaseMetric, MapMetric, Metric, Sums, View
from wxlens.plugin.model import Model, Request, Stepper, earlier
from wxlens.plugin.outcome import Bars, Cloud, Figure, HeatMap, Lines, Map, Outcome, Score, on_map
from wxlens.plugin.probe import Area, Estimate, Kind, Layer, ModelMetric, Probe, Sheet, Targets, Trial
from wxlens.plugin.reference import MetricChoice
from wxlens.plugin.report import Failure, Findings, ForecastRecord, InTraining, Report, Run
from wxlens.plugin.series import Days, Measured, Part, Places, SeriesMetric, SeriesSubject, Tile, member_mean
from wxlens.plugin.subject import Native, NotApplicable, Subject
from wxlens.plugin.summaries import Points, Summary, Totals, sorting_network
from wxlens.plugin.zones import Zones

__all__ = [
    "Area", "Bars", "Block", "CaseMetric", "Catalog", "Cloud", "Days", "Estimate", "Failure", "Figure", "Findings",
    "ForecastRecord", "HeatMap", "InTraining", "Kind", "Layer", "Lines", "Map", "MapMetric", "Measured", "Metric",
    "MetricChoice", "Model", "ModelMetric", "Native", "NotApplicable", "Outcome", "Part", "Places", "Plugin", "Points",
    "Probe", "Recipe", "Report", "Request", "Run", "Score", "SeriesMetric", "SeriesSubject", "Sheet", "Stepper",
    "Stock", "Subject", "Summary", "Sums", "Targets", "Tile", "Totals", "Trial", "Variable", "View", "Zones", "earlier",
    "hookimpl", "member_mean", "on_map", "read_only", "sorting_network",
]  # fmt: skip
