"""What the terminal shows of a plan and of results."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from rich.filesize import decimal

from wxlens.cli.terminal import say, show_table
from wxlens.data.errors import listing
from wxlens.engine import Plan, describe
from wxlens.plugin import Run
from wxlens.results import Results

_KEYS = ("metric", "part", "variable", "region", "group", "forecast")
_MOST_ROWS = 48
_MOST_ROWS_OF_A_STUDY = 16
_MOST_LEADS = 5
_MOST_NOTES = 20


def _show_title(run: Run) -> None:
    say(f"{run.name}{' (simulated data)' if run.simulated else ''}\n", "bold")


def _show_notes(run: Run, most: int | None = None) -> None:
    for note in run.notes[:most]:
        say(f"- {note}")
    if most is not None and len(run.notes) > most:
        say(f"- ... and {len(run.notes) - most} more notes in run.json")
    for name, forecast in run.forecasts.items():
        for failure in forecast.failures:
            say(f"! {name} ({failure.variable}): {failure.message}.", "yellow")


def show_plan(plan: Plan) -> None:
    run = describe(plan)
    _show_title(run)
    rows = []
    for work in plan.work:
        comparison = work.comparison
        for (name, subject), has in zip(comparison.subjects.items(), work.has, strict=True):
            cases = comparison.cases[has]
            rows.append((comparison.variable, name, cases, subject.grid, len(subject.members), f"{len(cases):,}"))
    if rows:
        show_table(("variable", "forecast", "times", "grid", "members", "cases"), rows, numbers_from=4)
    for study in plan.studies:
        say("\n".join(study.describe()) + "\n")
    say(f"Metrics: {', '.join(plan.metrics)}")
    say(f"Regions: {', '.join(region.name for region in plan.experiment.regions)}")
    if plan.work:
        say(f"To read: about {decimal(sum(work.bytes_to_read for work in plan.work))}")
    _show_notes(run)


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else "-"


def _extent(values: Sequence[float], form: str) -> str:
    return " to ".join(dict.fromkeys(format(value, form) for value in (min(values), max(values))))


def show_results(results: Results) -> None:
    """As much as fits a screen: case metrics without parts together, and each other metric's first rows."""
    _show_title(results.run)
    table = results.table.assign(in_training=results.in_training)
    by_case = table[~table["metric"].isin(list(results.figures))]
    whole = by_case[by_case["part"] == ""] if (by_case["part"] == "").any() else by_case
    if len(whole):
        _show_rest(len(whole[list(_KEYS)].drop_duplicates()) - _show_rows(whole, _keys(whole), _MOST_ROWS))
    studies = [label for label in results.figures if results.tree[label].attrs.get("shown", True)]
    for label in studies:
        _show_study(table[table["metric"] == label])
    if unshown := [label for label in table["metric"].unique() if label not in {*whole["metric"].unique(), *studies}]:
        say(f"Also in scores.csv, part by part: {listing(unshown, 30)}.\n")
    if unscored := [label for label in results.figures if label not in set(table["metric"].unique())]:
        say(f"In results.nc, without scores: {listing(unscored, 30)}.\n")
    for forecast, shares in table.groupby("forecast", sort=False)["in_training"]:
        if note := results.run.training_note(forecast, shares.unique()):
            say(f"{note}.", "yellow")
    _show_notes(results.run, _MOST_NOTES)


def _show_study(table: pd.DataFrame) -> None:
    """Of a long one, only the first region. What all rows share goes into a heading."""
    if table.empty:
        return
    count = len(table[list(_KEYS)].drop_duplicates())
    if count > _MOST_ROWS_OF_A_STUDY:
        table = table[table["region"] == table["region"].iloc[0]]
    keys = _keys(table)
    shared = [key for key in keys if table[key].nunique() == 1 and key != "forecast"]
    say(", ".join(table[key].iloc[0] for key in shared), "bold")
    shown = _show_rows(table, [key for key in keys if key not in shared], _MOST_ROWS_OF_A_STUDY, study=True)
    _show_rest(count - shown)


def _show_rest(rows: int) -> None:
    if rows:
        say(f"{rows:,} more {'row is' if rows == 1 else 'rows are'} in scores.csv.\n")


def _keys(table: pd.DataFrame) -> list[str]:
    return [key for key in _KEYS if (table[key] != ("global" if key == "region" else "")).any()]


def _show_rows(table: pd.DataFrame, keys: list[str], most: int, study: bool = False) -> int:
    """At a few leads. A study has fewer digits, and intervals where it has one lead. Gives the number shown."""
    table = table.assign(lead_hours=table["lead_hours"].fillna(-1))
    # The first region and variables in full say more than a little of each.
    order = ("forecast", "part", "variable", "metric", "group", "region")
    ordered = table.iloc[np.lexsort([table[key].factorize()[0] for key in order])]
    shown = list(itertools.islice(ordered.groupby(keys, sort=False), most))
    leads = np.unique(np.concatenate([scores["lead_hours"] for _, scores in shown]))
    leads = leads[np.unique(np.linspace(0, len(leads) - 1, min(len(leads), _MOST_LEADS)).round().astype(int))]
    bounded = study and len(leads) == 1 and any(scores["low"].notna().any() for _, scores in shown)
    rows = []
    for labels, scores in shown:
        first = scores.iloc[0]
        by_lead = {
            own.lead_hours: _number(own.value, 4 if study else 5) + "†" * (own.in_training > 0)
            for own in scores.itertuples()
        }
        interval = f"{first['low']:.4g} to {first['high']:.4g}" if math.isfinite(first["low"]) else ""
        values = [by_lead.get(lead, "") for lead in leads] + [interval] * bounded
        basis = _extent(scores["cases"], "d"), _extent(scores["coverage"], ".3g")
        rows.append((*labels, first["units"], *values, *basis))
    headers = ["value" if lead < 0 else f"{lead:g} h" for lead in leads] + ["95% interval"] * bounded
    show_table((*keys, "units", *headers, "cases", "coverage"), rows, numbers_from=len(keys) + 1)
    return len(rows)
