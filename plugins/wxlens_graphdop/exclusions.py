"""A list of the data types and stations that a network must not read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wxlens.data import InputError
from wxlens.modelling import DataType, Window
from wxlens_graphdop.survey import check_names

COLUMNS = ["data_type", "station"]


class Exclusions(frozenset[tuple[str, str]]):
    """Pairs of a data type and a station. An empty one stands for all."""

    @classmethod
    def read(cls, path: Path | None, types: Sequence[DataType]) -> "Exclusions":
        if path is None:
            return cls()
        try:
            parquet = path.suffix == ".parquet"
            table = pd.read_parquet(path) if parquet else pd.read_csv(path, dtype=str, keep_default_na=False)
        except (OSError, ValueError) as error:
            raise InputError(f"`exclude` must be a CSV or Parquet file, but {path} cannot be read: {error}") from None
        if not set(COLUMNS) & set(table.columns):
            raise InputError(f"`exclude`: {path} needs a column `data_type`, `station` or both.")
        kinds, stations = (
            table.reindex(columns=COLUMNS)[name].astype("string").fillna("").str.strip() for name in COLUMNS
        )
        check_names(filter(None, kinds), [kind.name for kind in types], "exclude")
        return cls(pair for pair in zip(kinds, stations, strict=True) if any(pair))

    def matches(self, window: Window, types: Sequence[DataType]) -> NDArray[np.bool_]:
        names, matched = np.array([kind.name for kind in types]), np.zeros(len(window), bool)
        for name in {name for name, _ in self}:
            stations = [station for kind, station in self if kind == name]
            at_station = "" in stations or window.rows["station"].isin(stations).to_numpy()
            matched |= ((names == name) | (name == ""))[window.types] & at_station
        return matched
