"""Deciding from the training period's observations what a new network reads."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from wxlens.data import InputError, suggestion
from wxlens.modelling import DataType

STANDARD_LEVELS = (1000, 925, 850, 700, 500, 400, 300, 250, 200, 150, 100, 70, 50, 30, 20, 10)


def names_of(kind: DataType) -> set[str]:
    """Users name a data type, a quantity, a variable on all its levels, or an instrument."""
    return {kind.name, kind.quantity, kind.variable, kind.instrument}


def check_names(names: Iterable[str], known: Collection[str], option: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"`{option}` names '{unknown[0]}', which GraphDOP does not read. {suggestion(unknown[0], known)}"
        )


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
            "The training period holds no observations that vary, rain apart. Check its dates, `region` and `exclude`."
        )
    check_names(variables or (), set().union(*map(names_of, types)), "variables")
    chosen = [kind for kind in types if not variables or names_of(kind) & set(variables)]
    return tuple(sorted(chosen, key=lambda kind: -sizes[kind.instrument]))
