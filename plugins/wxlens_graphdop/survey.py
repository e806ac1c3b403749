"""Deciding from the training period's observations what a new network reads."""

from collections.abc import Sequence

import pandas as pd

from wxlens.data import InputError
from wxlens.modelling.observing import DataType

STANDARD_LEVELS = (1000, 925, 850, 700, 500, 400, 300, 250, 200, 150, 100, 70, 50, 30, 20, 10)


def answers_to(kind: DataType, name: str) -> bool:
    """Users name a data type, a quantity, a variable on all its levels, or an instrument."""
    return name in (kind.name, kind.quantity, kind.variable, kind.instrument)


def check_names(names: Sequence[str], types: Sequence[DataType], option: str) -> None:
    for name in names:
        if not any(answers_to(kind, name) for kind in types):
            known = ", ".join(kind.name for kind in types[:60])
            raise InputError(f"`{option}` names '{name}', but the data types are {known}{', ...' * (len(types) > 60)}.")


def data_types(rows: pd.DataFrame, variables: Sequence[str] | None) -> tuple[DataType, ...]:
    """Those that vary, with the instrument of the most rows first. Rain, whose intervals differ, is left out."""
    pressure = rows["pressure"]
    on_level = pressure.isna() | pressure.isin(STANDARD_LEVELS) | (pressure.nunique() <= 2 * len(STANDARD_LEVELS))
    rows = rows[on_level & (rows["variable"] != "tp")]
    groups = rows.groupby(["instrument", "variable", "pressure", "channel"], dropna=False, observed=True)
    moments = groups["value"].agg(["mean", "std"])
    sizes = rows["instrument"].value_counts()
    types = [
        DataType(
            instrument, variable, None if pd.isna(level) else level, None if pd.isna(channel) else channel, mean, std
        )
        for (instrument, variable, level, channel), mean, std in moments[moments["std"] > 0].itertuples()
    ]
    if not types:
        raise InputError(
            "The training period holds no observations that vary, rain apart. Check its dates and `region`."
        )
    check_names(variables or (), types, "variables")
    chosen = [kind for kind in types if not variables or any(answers_to(kind, name) for name in variables)]
    return tuple(sorted(chosen, key=lambda kind: -sizes[kind.instrument]))
