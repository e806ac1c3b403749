"""Conformance checks for the authors of plugins. They need no test framework, and torch only for gradients."""

from typing import Any

from wxlens.plugin import Metric, Model, Plugin, Report
from wxlens.testing.metrics import check_metric
from wxlens.testing.models import check_model
from wxlens.testing.reports import check_report
from wxlens.testing.samples import weather
from wxlens.testing.verdicts import NotConforming

__all__ = ["NotConforming", "check", "check_metric", "check_model", "check_report", "weather"]


def check(plugin: Plugin | type[Plugin], **options: Any) -> None:
    """Raises `NotConforming` at the first fault. `options` are those of `check_metric` or `check_model`."""
    plugin = plugin() if isinstance(plugin, type) else plugin
    if isinstance(plugin, Metric):
        check_metric(plugin, **options)
    elif isinstance(plugin, Model):
        check_model(plugin, **options)
    elif isinstance(plugin, Report):
        check_report(plugin, **options)
    else:
        raise TypeError(f"There are checks for metrics, models and reports, and {type(plugin).__name__} is none.")
