"""Results in a notebook."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from html import escape
from typing import Any

import pandas as pd
import xarray as xr

from wxlens.data import InputError, listing, suggestion
from wxlens.plugin import Findings, Report, Run
from wxlens.plugin.reference import build_plugin

_MOST_ROWS = 40
_CHOICES = ("variable", "region", "group", "lead", "part")


class Gallery(list[Any]):
    """Figures that a notebook shows together."""

    def _repr_html_(self) -> str:
        images = (base64.b64encode(figure._repr_png_()).decode() for figure in self)
        return "".join(f'<img alt="chart" style="max-width:100%" src="data:image/png;base64,{own}">' for own in images)


def plot(findings: Findings, metric: str | None, choices: Mapping[str, Any]) -> Gallery:
    labels = list(map(str, findings.tree.children))
    if metric is not None:
        if metric not in labels:
            raise InputError(f"The results have no metric '{metric}'. {suggestion(metric, labels)}")
        # The other metrics' charts would only take time, and lend their variables to the check of `choices`.
        findings = replace(
            findings,
            tree=xr.DataTree(findings.tree.to_dataset(), {metric: findings.tree.children[metric].copy()}),
            figures={label: own for label, own in findings.figures.items() if label == metric},
        )
    options: dict[str, Any] = {"metrics": metric, "others": {}}
    for key, value in choices.items():
        if (singular := key.removesuffix("s")) in _CHOICES:
            options[f"{singular}s"] = value
        else:
            options["others"][key] = value
    if figures := build_plugin(Report, "figures", options, None).draw(findings):
        return Gallery(figures)
    if metric is None:
        raise InputError(
            f"A scorecard needs a `baseline`, and a score such as rmse. Name one of {listing(labels, 30)}."
        )
    raise InputError(f"'{metric}' has no chart of that. Its numbers are in `results.table` and `results.tree`.")


def as_html(table: pd.DataFrame, in_training: pd.Series, run: Run) -> str:
    """The table without its empty columns, and all that the terminal warns of."""
    filled = [name for name in table if name == "value" or (table[name].notna() & (table[name] != "")).any()]
    shown = table[filled].assign(**{"†": in_training.gt(0).map({True: "†", False: ""})} if in_training.any() else {})
    cautions = [
        *(run.training_note(name, own.unique()) for name, own in in_training.groupby(table["forecast"], sort=False)),
        *(f"{name} ({own.variable}): {own.message}" for name, each in run.forecasts.items() for own in each.failures),
    ]
    notes = "".join(f"<li>{escape(note)}</li>" for note in run.notes)
    parts = [
        f"<p><b>{escape(run.name)}</b>{' (simulated data)' * run.simulated}</p>",
        shown.to_html(max_rows=_MOST_ROWS, na_rep="", float_format="{:.5g}".format, show_dimensions="truncate"),
        *(f"<p>{escape(caution)}.</p>" for caution in cautions if caution),
        f"<details><summary>Converted or left out</summary><ul>{notes}</ul></details>" * bool(notes),
    ]
    # These classes keep Jupyter from reading a `$` in a name as TeX.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
