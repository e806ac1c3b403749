"""Finished sums on disk, in SQLite, whose transactions survive a kill and a full disk."""

import io
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError

Records = NDArray[Any]
"""A structured array."""

_RUNS_KEPT = 10
"""Sums that so many runs in a row have not asked for are dropped."""
_TABLES = """
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, run INTEGER);
CREATE TABLE IF NOT EXISTS records (key TEXT, data BLOB);
CREATE INDEX IF NOT EXISTS by_key ON records (key);
"""
_MOST_BLOB_BYTES = 1 << 28
_LEAST_SECONDS_APART = 0.5
_MOST_TIME_SHARE = 0.03


class SumStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._run = database.execute("SELECT coalesce(max(run), 0) + 1 FROM keys").fetchone()[0]
        self._added: dict[str, list[Records]] = {}
        self._replaced: set[str] = set()
        self._used: set[str] = set()
        self._due = 0.0

    def read(self, key: str) -> list[Records]:
        self._used.add(key)
        found = self._database.execute("SELECT data FROM records WHERE key = ? ORDER BY rowid", (key,))
        try:
            return [np.load(io.BytesIO(data), max_header_size=1 << 20) for (data,) in found]
        except (ValueError, EOFError):
            raise sqlite3.DataError("a record cannot be read") from None

    def has(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM records WHERE key = ?", (key,)).fetchone())

    def add(self, key: str, records: Records) -> None:
        self._added.setdefault(key, []).append(records)

    def replace(self, key: str, records: Records) -> None:
        self._added[key] = [records]
        self._replaced.add(key)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def commit(self) -> None:
        began = time.monotonic()
        parts = {key: np.concatenate(own) if len(own) > 1 else own[0] for key, own in self._added.items()}
        with self._database as database:
            database.executemany("DELETE FROM records WHERE key = ?", [(key,) for key in self._replaced])
            database.executemany("INSERT INTO records VALUES (?, ?)", _blobs(parts))
            database.executemany("REPLACE INTO keys VALUES (?, ?)", [(key, self._run) for key in {*self._used, *parts}])
        self._added, self._replaced, self._used = {}, set(), set()
        self._due = time.monotonic() + max(_LEAST_SECONDS_APART, (time.monotonic() - began) / _MOST_TIME_SHARE)

    def prune(self) -> None:
        with self._database as database:
            oldest = (self._run - _RUNS_KEPT,)
            database.execute("DELETE FROM records WHERE key IN (SELECT key FROM keys WHERE run <= ?)", oldest)
            database.execute("DELETE FROM keys WHERE run <= ?", oldest)


def as_records(columns: Mapping[str, NDArray[Any]]) -> Records:
    kinds = [(name, each.dtype, each.shape[1:]) for name, each in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), kinds)
    for name, values in columns.items():
        records[name] = values
    return records


def _blobs(parts: dict[str, Records]) -> Iterator[tuple[str, bytes]]:
    for key, records in parts.items():
        size = max(1, _MOST_BLOB_BYTES // records.itemsize)
        for first in range(0, len(records), size):
            np.save(buffer := io.BytesIO(), records[first : first + size])
            yield key, buffer.getvalue()


@contextmanager
def opened_store(path: Path) -> Iterator[SumStore]:
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as database:
            database.executescript(_TABLES)
            store = SumStore(database)
            yield store
            store.commit()
            store.prune()
    except sqlite3.Error as error:
        raise InputError(f"Cannot keep the sums in {path}: {error}. If it is damaged, delete it.") from None
