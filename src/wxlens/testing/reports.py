"""The checks of reports."""

import copy
import functools
import tempfile
from pathlib import Path

import pandas as pd

from wxlens.api import score
from wxlens.data import listing
from wxlens.plugin import Findings, Report
from wxlens.results import Results
from wxlens.testing.samples import ensemble, weather, with_gaps
from wxlens.testing.verdicts import NotConforming

_OF_EVERY_VIEW = ("rmse", "rank_histogram", "zonal_spectrum", {"reliability": {"thresholds": 275}}, "maps")


def check_report(report: Report) -> None:
    """It writes results of every view, the same bytes each time, and copes with missing scores and leads."""
    written = _written(report, _every_view())
    if not written:
        raise NotConforming(f"{report.name} writes no file.")
    try:
        sparse = _written(report, _sparse())
    except (ValueError, ArithmeticError, LookupError, TypeError) as error:
        raise NotConforming(f"Missing values: without leads, intervals and some scores it raises {error!r}.") from error
    if changed := dict.fromkeys(name for name, _ in sorted(sparse.items() ^ _written(report, _sparse()).items())):
        raise NotConforming(f"Determinism: the same results gave another {listing(changed)}.")


def _written(report: Report, results: Results) -> dict[str, bytes]:
    table, tree = results.table.copy(), results.tree.copy(deep=True)
    findings = Findings(table, tree, copy.deepcopy(results.run), copy.deepcopy(results.figures), results.tables)
    with tempfile.TemporaryDirectory(prefix="wxlens-") as folder:
        report.write(findings, Path(folder))
        files = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    if not (table.equals(results.table) and tree.identical(results.tree) and findings.run == results.run):
        raise NotConforming("Determinism: it changes the findings, which are saved after it has run.")
    return files


@functools.cache
def _every_view() -> Results:
    truth, starts = weather(), pd.date_range("2024-01-01", periods=24)
    forecasts = {"A": ensemble(truth, starts, 5, 0.5), "B": ensemble(truth, starts, 4, 0.8)}
    metrics = [*_OF_EVERY_VIEW, {"climate_bias": {"map_leads": ["1d"]}}]
    return score(forecasts, {"source": truth, "simulated": True}, metrics=metrics, baseline="B")


@functools.cache
def _sparse() -> Results:
    """Too few times for intervals, and no value in the first region."""
    truth = weather(end="2024-01-03")
    run = with_gaps(truth.roll(lon=1), truth.lat > 50)
    return score(run, {"source": truth, "simulated": True}, metrics=["rmse"], regions=["arctic", "global"])
