"""A list of the data types and stations that a network must not read."""

import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wxlens.data import InputError, listing
from wxlens.modelling import DataType, Window, type_numbers
from wxlens_graphdop.survey import check_names

COLUMNS = ["data_type", "station"]


class Exclusions(frozenset[tuple[str, str]]):
    """Pairs of a data type and a station. An empty one stands for all."""

    listed: frozenset[tuple[str, str]] = frozenset()
    """Those of them that are in the file."""

    @classmethod
    def read(
        cls, path: Path | None, types: Sequence[DataType], earlier: Iterable[tuple[str, str]] = ()
    ) -> "Exclusions":
        """Those in the file, and the `earlier` ones of a training."""
        earlier = cls(earlier)
        if path is None:
            return earlier
        try:
            table = _table(path)
        except (OSError, ValueError) as error:
            raise InputError(f"`exclude` must be a CSV or Parquet file, but {path} cannot be read: {error}") from None
        # A misspelt column must not pass for an absent one, which stands for all.
        found = sorted(name for name in table.columns if name in COLUMNS)
        if not found or (found != COLUMNS and len(table.columns) > 1):
            raise InputError(
                f"`exclude`: {path} needs a column `data_type` and a column `station`, or one of them alone. Its first "
                f"line has {listing(table.columns)}."
            )
        kinds, stations = (
            table.reindex(columns=COLUMNS)[name].astype("string").fillna("").str.strip() for name in COLUMNS
        )
        check_names(filter(None, kinds), {*(kind.name for kind in types), *dict(earlier)}, "exclude")
        listed = frozenset(pair for pair in zip(kinds, stations, strict=True) if any(pair))
        exclusions = cls(earlier | listed)
        exclusions.listed = listed
        return exclusions

    def warn_of_idle(self, table: pd.DataFrame, types: Sequence[DataType]) -> None:
        """No error, as a list from one period may well name stations that another lacks."""
        if not (named := sorted(pair for pair in self.listed if pair[1])):
            return
        reports = table[["station"]].assign(kind=type_numbers(types, table)).drop_duplicates()
        padded, numbers = _padded(reports["station"]), {kind.name: at for at, kind in enumerate(types)}
        kinds_at = reports.groupby("station", observed=True)["kind"].apply(set).to_dict()
        idle = [
            f"'{station}'" + f" for {kind}" * bool(kind)
            for kind, station in named
            if not (own := kinds_at.get(padded.get(station, station))) or (kind in numbers and numbers[kind] not in own)
        ]
        if idle:
            warnings.warn(f"`exclude` names stations that match no report: {listing(idle, 6)}.", stacklevel=1)

    def matches(self, window: Window, types: Sequence[DataType]) -> NDArray[np.bool_]:
        names, matched = np.array([kind.name for kind in types]), np.zeros(len(window), bool)
        padded = _padded(window.rows["station"].unique() if self else ())
        for name in {name for name, _ in self}:
            stations = [padded.get(station, station) for kind, station in self if kind == name]
            at_station = "" in stations or window.rows["station"].isin(stations).to_numpy()
            matched |= ((names == name) | (name == ""))[window.types] & at_station
        return matched


def _table(path: Path) -> pd.DataFrame:
    if path.suffix.lower() == ".parquet":
        # Numbered stations with gaps among them come as floats.
        table = pd.read_parquet(path).convert_dtypes()
    else:
        text = path.read_text("utf-8-sig").strip()
        separator = max(",;\t", key=text.partition("\n")[0].count)
        table = pd.read_csv(io.StringIO(text), sep=separator, dtype=str, index_col=False, skipinitialspace=True)
    return table.rename(columns=lambda name: "_".join(str(name).lower().split()))


def _padded(stations: Iterable[str]) -> dict[str, str]:
    """By the number that a spreadsheet makes of each, unless that is another station's name."""
    names = set(stations)
    return {str(int(name)): name for name in sorted(names) if name.isdecimal() and str(int(name)) not in names}
