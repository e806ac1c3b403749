"""The tables that metrics give beside their scores, as Parquet or CSV files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath

import pandas as pd

from wxlens.data import InputError
from wxlens.plugin.report import TableRecord
from wxlens.results.table import FORMULA, write_csv
from wxlens.results.tree import Group

_TEXT = ("object", "str", "string", "category")


class Tables(Mapping[str, pd.DataFrame]):
    """Those in a folder are read when they are first used, as they can be large."""

    def __init__(self, records: Sequence[TableRecord], folder: Path = Path()) -> None:
        self.records = list(records)
        self._records = {PurePath(record.file).stem: record for record in records}
        self._folder, self._frames = folder.absolute(), dict[str, pd.DataFrame]()

    @classmethod
    def of(cls, groups: Mapping[str, Group]) -> "Tables":
        records, frames = [], {}
        for label, group in groups.items():
            for name, frame in group.tables.items():
                file, columns = f"{label}_{name}", {str(key): str(kind) for key, kind in frame.dtypes.items()}
                if PurePath(file).stem in frames:
                    raise ValueError(f"Two tables are named {PurePath(file).stem}.")
                records.append(TableRecord(metric=label, file=file, rows=len(frame), columns=columns))
                frames[PurePath(file).stem] = frame.reset_index(drop=True).rename(columns=str)
        tables = cls(records)
        tables._frames = frames
        return tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, name: object) -> bool:
        return name in self._records

    def __repr__(self) -> str:
        return f"Tables({', '.join(self)})"

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            record = self._records[name]
            path = self._folder / PurePath(record.file).name
            try:
                self._frames[name] = _read_csv(path, record) if path.suffix == ".csv" else pd.read_parquet(path)
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"Cannot read {path}: {cause}. Run the experiment again.") from None
        return self._frames[name]

    def write(self, folder: Path) -> None:
        for name, record in self._records.items():
            path = folder / PurePath(record.file).name
            if path.suffix == ".csv":
                write_csv(self[name], _text_columns(record), path)
            else:
                self[name].to_parquet(path, index=False)


def _text_columns(record: TableRecord) -> list[str]:
    return [name for name, kind in record.columns.items() if kind in _TEXT]


def _read_csv(path: Path, record: TableRecord) -> pd.DataFrame:
    """A station `007` or `NA` stays a name."""
    if not record.columns:
        return pd.DataFrame()
    text = _text_columns(record)
    frame = pd.read_csv(
        path,
        header=0,
        names=list(record.columns),
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values=[""],
    )
    for name in text:
        frame[name] = frame[name].fillna("").str.replace(f"^'(?={FORMULA})", "", regex=True)
    return frame.astype(record.columns)
