"""The layout of `scores.csv`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wxlens.data import Floats, Indices
from wxlens.plugin import Run
from wxlens.results.tree import DIMS, Group

COLUMNS = (
    "forecast", "metric", "part", "variable", "region", "group", "lead_hours",
    "value", "low", "high", "cases", "coverage", "units",
)  # fmt: skip
FORMULA = r"\s*[=+\-@]|[\t\r]"
_TEXT = ("forecast", "metric", "part", "variable", "region", "group", "units")


def score_table(groups: Mapping[str, Group]) -> pd.DataFrame:
    columns: dict[str, list[np.ndarray]] = {name: [] for name in COLUMNS}
    for label, group in groups.items():
        arrays = {name: values for name, (_, values) in group.arrays.items()}
        if (at := _rows_of(group)) is None:
            continue
        for dim, positions in zip(DIMS, at, strict=True):
            columns[dim].append(arrays[dim].astype(object if dim in _TEXT else float)[positions])
        for name in ("value", "low", "high", "cases", "coverage"):
            columns[name].append(arrays[name][at[: arrays[name].ndim]])
        columns["metric"].append(np.full(len(at[0]), label, object))
        unit_dims, units = group.arrays["units"]
        columns["units"].append(units.astype(object)[*(at[DIMS.index(dim)] for dim in unit_dims)])
    table = {name: np.concatenate(parts or [np.empty(0)]) for name, parts in columns.items()}
    return pd.DataFrame(table | {"cases": table["cases"].astype(np.int64)})


def training_shares(groups: Mapping[str, Group], run: Run) -> Floats:
    """For each row, the share of its cases in the forecast's training years."""
    shares = [np.empty(0)]
    for group in groups.values():
        if (at := _rows_of(group)) is None:
            continue
        if "in_training" in group.arrays:
            shares.append(group.arrays["in_training"][1][at])
        else:
            forecasts, variables, _, names, hours, _ = (group.arrays[dim][1].tolist() for dim in DIMS)
            stated = [[run.forecasts[own].trained_on(name, names, hours) for name in variables] for own in forecasts]
            shares.append(np.array(stated)[at[0], at[1], at[3], at[4]])
    return np.concatenate(shares)


def _rows_of(group: Group) -> tuple[Indices, ...] | None:
    """Each row's position along `DIMS`, if the group has scores."""
    if group.arrays.get("value", [()])[0] != DIMS:
        return None
    scored = np.isfinite(group.arrays["cases"][1])
    if "has_part" in group.arrays:
        scored = scored[..., None] & group.arrays["has_part"][1][:, :, None, None, None]
    return np.nonzero(scored)


def _escaped(texts: ArrayLike) -> dict[str, str]:
    """Those that a spreadsheet would run as formulas, each with an apostrophe before it."""
    names = pd.Series(texts, dtype=str)
    formulas = names[names.str.match(FORMULA) & pd.to_numeric(names, errors="coerce").isna()]
    return {name: f"'{name}" for name in formulas}


def write_csv(table: pd.DataFrame, text_columns: Iterable[str], path: Path) -> None:
    """Names stay text in a spreadsheet, in the header too."""
    safe = table.copy()
    for column in text_columns:
        if escaped := _escaped(table[column].dropna().unique()):
            safe[column] = table[column].astype(object).replace(escaped)
    safe.rename(columns=_escaped(table.columns)).to_csv(path, index=False, lineterminator="\n")


def write_table(table: pd.DataFrame, path: Path) -> None:
    leads = table["lead_hours"]
    spelt = {lead: f"{lead:.10g}" for lead in leads.dropna().unique()}
    write_csv(table.assign(lead_hours=leads.map(spelt)), _TEXT, path)
