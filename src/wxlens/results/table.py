"""The layout of `scores.csv`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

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


def without_formulas(table: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """A name that a spreadsheet would run as a formula is written after an apostrophe."""
    safe = table.copy()
    for column in columns:
        names = pd.Series(table[column].dropna().unique(), dtype=str)
        formulas = names[names.str.match(FORMULA) & pd.to_numeric(names, errors="coerce").isna()]
        if len(formulas):
            safe[column] = table[column].astype(object).replace({name: f"'{name}" for name in formulas})
    return safe


def write_table(table: pd.DataFrame, path: Path) -> None:
    safe = without_formulas(table, _TEXT)
    leads = table["lead_hours"]
    safe["lead_hours"] = leads.map({lead: f"{lead:.10g}" for lead in leads.dropna().unique()})
    safe.to_csv(path, index=False, lineterminator="\n")
