"""What each case has added up to, and which cases are still to be scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wxlens.data import Cases, Floats, Indices
from wxlens.engine.scoring import AREA, FACTS, MapSums, Scored
from wxlens.engine.work import Work
from wxlens.plugin import MapMetric

Mask = NDArray[np.bool_]


@dataclass
class Ledger:
    """Of one forecast and variable."""

    facts: NDArray[np.void]
    """`[case]`, as `FACTS`."""
    seen: Mask
    """`[case]`: its facts are known."""
    due: dict[str, Mask]
    """By label, `[case]`: it is still to be scored."""
    sums: dict[str, dict[str, Floats]]
    """By label and name, `[case, region, ...]`."""
    maps: dict[tuple[str, int], MapSums]
    """By label and lead."""

    @classmethod
    def empty(cls, work: Work, name: str, has: Mask) -> "Ledger":
        leads, due = work.comparison.cases.lead, {AREA: has.copy()}
        for label, metric in work.metrics[name].items():
            due[label] = (
                has & np.isin(leads, metric.leads or work.longest_lead) if isinstance(metric, MapMetric) else has.copy()
            )
        area = {"weight": np.zeros((len(has), len(work.comparison.zones.regions)))}
        return cls(np.zeros(len(has), FACTS), np.zeros(len(has), bool), due, {AREA: area}, {})

    @property
    def weight(self) -> Floats:
        """`[case, region]`: the area scored."""
        return self.sums[AREA]["weight"]

    def enter(self, rows: Indices, scored: Scored) -> None:
        self.facts[rows], self.seen[rows] = scored.facts, True
        for label, sums in scored.sums.items():
            self.enter_sums(label, rows, sums)
        for key, (total, number) in scored.maps.items():
            before = self.maps.get(key, (0, 0))
            self.maps[key] = total + before[0], number + before[1]
            self.due[key[0]][rows] = False

    def enter_sums(self, label: str, rows: Indices, sums: Mapping[str, Floats]) -> None:
        kept = self.sums.setdefault(label, {})
        for name, values in sums.items():
            if name not in kept:
                kept[name] = np.zeros((len(self.seen), *values.shape[1:]))
            kept[name][rows] = values
        self.due[label][rows] = False


class Book:
    """The ledgers of one variable."""

    def __init__(self, work: Work) -> None:
        self.work, subjects = work, work.comparison.subjects
        self.ledgers = {name: Ledger.empty(work, name, has) for name, has in zip(subjects, work.has, strict=True)}
        self._several_truths = len({id(subject.truth) for subject in subjects.values()}) > 1

    def gaps(self, rows: Indices | slice = slice(None)) -> dict[str, Mask]:
        """By forecast, where it takes points away from the others, as far as is known."""
        facts = {name: ledger.facts[rows] for name, ledger in self.ledgers.items()}
        return {name: own["gaps"] | (own["truth_gaps"] & self._several_truths) for name, own in facts.items()}

    def demands(self) -> Iterator[tuple[Mask, dict[str, tuple[str, ...]]]]:
        """Sets of cases that have the same forecasts and lack the same sums, with the labels by forecast."""
        columns = {(name, label): due for name, ledger in self.ledgers.items() for label, due in ledger.due.items()}
        gaps = self.gaps()
        table = np.packbits([*columns.values(), *gaps.values(), *self.work.has], axis=0).T
        keys = np.ascontiguousarray(table).view(f"V{table.shape[1]}").ravel()
        _, firsts, kind = np.unique(keys, return_index=True, return_inverse=True)
        for number, row in enumerate(firsts):
            labels = {
                name: tuple(label for label in own.due if columns[name, label][row])
                for name, own in self.ledgers.items()
            }
            if any(labels.values()):
                yield kind == number, {name: own for name, own in labels.items() if own or gaps[name][row]}


def share_failures(model: str, books: Sequence[Book]) -> None:
    """Once one variable of a rollout has failed, none has a score: also those that were read first, or are stored."""
    own = [(book, book.work.comparison.cases) for book in books if model in book.ledgers]
    failed = Cases.joined([Cases.at([]), *(cases[book.ledgers[model].facts["failed"]] for book, cases in own)])
    first = pd.Series(failed.valid).groupby(failed.init).min()
    for book, cases in own if len(failed) else ():
        ledger = book.ledgers[model]
        rows = ledger.seen & (first.reindex(cases.init).to_numpy() <= cases.valid)
        ledger.facts["failed"][rows] = True
        for values in (each for sums in ledger.sums.values() for each in sums.values()):
            values[rows] = 0
