"""Keeping a book's sums in the output folder, and taking back those that still hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wxlens.data import Indices
from wxlens.engine.identity import Marks, mixed
from wxlens.engine.ledger import Book, Ledger, Mask
from wxlens.engine.scoring import FACTS, Scored
from wxlens.engine.stamps import Stamps
from wxlens.engine.sum_store import Records, SumStore, as_records
from wxlens.plugin import MapMetric

_STAMP = "the stamp"
_CASE = "the case"
_RELIANCES = range(4)
_VERSIONS_KEPT = 4
"""Of one case, once twice as many have piled up from changed files."""


@dataclass
class _Map:
    """Maps are summed over starts, so they are reused whole or not at all."""

    stamps: Marks
    lasting: bool = True
    changed: bool = False


class Keeper:
    def __init__(self, book: Book, stamps: Stamps, store: SumStore, remote: bool) -> None:
        self._book, self._stamps, self._store, self._remote = book, stamps, store, remote
        self._cases = book.work.comparison.cases
        self._marks = mixed(*self._cases.columns)
        self._asked = {
            name: {label: due.copy() for label, due in own.due.items()} for name, own in book.ledgers.items()
        }
        self._held: dict[tuple[str, str], Marks] = {}
        """By forecast and label, `[case]`: the stamps of what the ledger holds."""
        self._maps: dict[tuple[str, str, int], _Map] = {}

    def recall(self) -> None:
        """Forecasts that have not been read are taken to have no gaps. `review` mends that."""
        for (name, ledger), has in zip(self._book.ledgers.items(), self._book.work.has, strict=True):
            rows, records = self._find(self._stamps.key(name), [self._stamps.own[name]], has)
            for field in FACTS.names or () if len(rows) else ():
                ledger.facts[field][rows], ledger.seen[rows] = records[field], True
        for name, ledger in self._book.ledgers.items():
            possible = self._possible(name)
            for label, asked in self._asked[name].items():
                held = self._held[name, label] = np.zeros(len(asked), np.uint64)
                if isinstance(self._book.work.metrics[name].get(label), MapMetric):
                    for lead in np.unique(self._cases.lead[asked]).tolist():
                        self._recall_map(name, label, lead, possible)
                    continue
                rows, records = self._find(self._stamps.key(name, label, "sums"), possible, asked & ledger.seen)
                if len(rows):
                    ledger.enter_sums(
                        label,
                        rows,
                        {key: records[key] for key in records.dtype.names or () if key not in (_CASE, _STAMP)},
                    )
                    held[rows] = records[_STAMP]

    def review(self) -> None:
        """Drops the sums that gaps found since then have made wrong."""
        for name, ledger in self._book.ledgers.items():
            possible = np.array(self._possible(name))
            for label, asked in self._asked[name].items():
                wrong = asked & ~ledger.due[label] & (possible != self._held[name, label]).all(axis=0)
                for lead in np.unique(self._cases.lead[wrong]).tolist():
                    if self._maps.pop((name, label, lead), None):
                        del ledger.maps[label, lead]
                        wrong |= asked & (self._cases.lead == lead)
                ledger.due[label] |= wrong

    def keep(self, rows: Indices, results: Mapping[str, Scored]) -> None:
        """After the ledgers have taken `results`."""
        gaps, lasting, cases = self._book.gaps(rows), np.ones(len(rows), bool), self._marks[rows]
        for scored in results.values():
            facts = scored.facts
            # What an archive lacks today it may have tomorrow, and a failure is found again along the whole rollout.
            lasting &= ~(facts["failed"] | (self._remote & (facts["incomplete"] | ~facts["has_values"])))
        for name, scored in results.items():
            if scored.reliance:
                columns = {field: scored.facts[field] for field in FACTS.names or ()}
                self._add(self._stamps.key(name), (cases, self._stamps.own[name][rows]), columns, lasting)
            for label, reliance in scored.reliance.items():
                stamps = self._held[name, label][rows] = self._stamps.scored(name, rows, gaps, reliance)
                if label in scored.sums:
                    self._add(self._stamps.key(name, label, "sums"), (cases, stamps), scored.sums[label], lasting)
            for label, lead in scored.maps:
                at, own = (
                    self._cases.lead[rows] == lead,
                    self._maps.setdefault((name, label, lead), _Map(np.empty(0, np.uint64))),
                )
                own.stamps = np.concatenate([own.stamps, self._held[name, label][rows[at]]])
                own.lasting, own.changed = own.lasting and bool(lasting[at].all()), True

    def keep_maps(self) -> None:
        for (name, label, lead), own in self._maps.items():
            if own.changed and own.lasting and (key := self._stamps.key(name, label, "stamps", lead)):
                total, number = self._book.ledgers[name].maps[label, lead]
                self._store.replace(key, own.stamps)
                self._store.replace(f"{key} sums", _records({"total": total.T, "number": number.T}))
                own.changed = False

    def _possible(self, name: str) -> list[Marks]:
        gaps = self._book.gaps()
        return [self._stamps.scored(name, slice(None), gaps, reliance) for reliance in _RELIANCES]

    def _recall_map(self, name: str, label: str, lead: int, possible: list[Marks]) -> None:
        ledger: Ledger = self._book.ledgers[name]
        if not ((key := self._stamps.key(name, label, "stamps", lead)) and (parts := self._store.read(key))):
            return
        stored, held = np.concatenate(parts), np.zeros_like(possible[0])
        for stamps in possible:
            np.copyto(held, stamps, where=np.isin(stamps, stored) & ledger.due[label] & ledger.seen)
        # Read in any case, so that they are kept for as long as their stamps.
        sums = np.concatenate(self._store.read(f"{key} sums"))
        if len(rows := np.flatnonzero(held)) == len(stored):
            ledger.maps[label, lead], self._maps[name, label, lead] = (
                (sums["total"].T, sums["number"].T.astype(np.int32)),
                _Map(stored),
            )
            ledger.due[label][rows], self._held[name, label][rows] = False, held[rows]

    def _find(self, key: str | None, possible: list[Marks], wanted: Mask) -> tuple[Indices, Records]:
        """The `wanted` cases that have a record under one of their stamps, and those records."""
        parts = self._store.read(key) if key else []
        if not parts:
            return np.empty(0, np.intp), np.empty(0)
        records = np.concatenate([part for part in parts if part.dtype == parts[-1].dtype])
        if key and len(records) > 2 * _VERSIONS_KEPT * len(self._cases):
            records = self._thinned(key, records)
        order, found = np.argsort(records[_STAMP]), np.full(len(wanted), -1)
        known = records[_STAMP][order]
        for stamps in possible:
            open_rows = np.flatnonzero(wanted & (found < 0))
            at = np.minimum(np.searchsorted(known, stamps[open_rows]), len(known) - 1)
            found[open_rows] = np.where(known[at] == stamps[open_rows], order[at], -1)
        return np.flatnonzero(found >= 0), records[found[found >= 0]]

    def _thinned(self, key: str, records: Records) -> Records:
        cases = pd.Series(records[_CASE])
        recent = (cases.groupby(cases).cumcount(ascending=False) < _VERSIONS_KEPT).to_numpy()
        if 2 * recent.sum() < len(records):
            self._store.replace(key, records := records[recent])
        return records

    def _add(
        self, key: str | None, marks: tuple[Marks, Marks], columns: Mapping[str, NDArray[Any]], lasting: Mask
    ) -> None:
        if key and lasting.any():
            self._store.add(key, _records({_CASE: marks[0], _STAMP: marks[1], **columns})[lasting])


def _records(columns: Mapping[str, NDArray[Any]]) -> Records:
    """Sums of any type are kept as float64, so that all of a key's records are alike."""
    return as_records(
        {name: np.asarray(own, "u8" if name in (_CASE, _STAMP) else "f8") for name, own in columns.items()}
    )
