"""Totals such as rain over one interval, from those that a source stores over others."""

from collections import deque

import numpy as np

from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field, find_rows, label_rows
from wxlens.data.grids.base import Indices, Values
from wxlens.data.times import format_duration


class _Windows:
    """Stored totals as the edges of a graph of instants. Any two joined instants have a total between them."""

    def __init__(self, cases: Cases) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        # What accumulated before a forecast's start is not its own.
        own = (cases.span > 0) & ((cases.span <= cases.lead) | (not cases.has_leads))
        self.rows = np.flatnonzero(own)
        self.cases = cases[self.rows]
        start = self.cases.init if cases.has_leads else np.zeros(len(self.rows), np.int64)
        starts = np.tile(start, 2)
        times = np.concatenate([self.cases.valid - self.cases.span, self.cases.valid])
        firsts, nodes = label_rows(starts, times)
        self._starts, self._times = starts[firsts], times[firsts]
        self.begins, self.ends = np.split(nodes, 2)
        edge_numbers = np.arange(1, len(self.rows) + 1)
        graph = coo_array((edge_numbers, (self.ends, self.begins)), shape=(len(firsts),) * 2).tocsr()
        self._graph = graph - graph.T
        self._component = connected_components(graph, directed=False)[1] if len(firsts) else firsts

    def spanning(self, interval: int) -> tuple[Indices, Indices]:
        """The stored totals at whose end a total over `interval` can be formed, and the node where it begins."""
        ends, edges = np.unique(self.ends, return_index=True)
        begins = find_rows((self._starts, self._times), (self._starts[ends], self._times[ends] - interval))
        joined = (begins >= 0) & (self._component[begins] == self._component[ends])
        return edges[joined], begins[joined]

    def terms(self, end: int, begin: int) -> list[tuple[int, int]]:
        """The fewest stored totals that make up the one between two nodes, as (row, sign)."""
        graph = self._graph
        paths: dict[int, list[tuple[int, int]]] = {end: []}
        queue = deque([end])
        while begin not in paths:
            node = queue.popleft()
            edges = slice(graph.indptr[node], graph.indptr[node + 1])
            for other, edge in zip(graph.indices[edges].tolist(), graph.data[edges].tolist(), strict=True):
                if other not in paths:
                    paths[other] = [*paths[node], (self.rows[abs(edge) - 1], 1 if edge > 0 else -1)]
                    queue.append(other)
        return paths[begin]


def natural_interval(field: Field) -> int:
    """The interval over which a field gives the most totals, the shortest among equals. 0 if unknown."""
    cases = field.cases
    spans = np.unique(cases.span[cases.span > 0]).tolist()
    if len(spans) <= 1 or field.period == "month":
        return spans[0] if spans and field.period != "month" else 0
    gaps = np.diff(np.unique(cases.lead if cases.has_leads else cases.valid))
    common = np.unique(gaps, return_counts=True)
    candidates = sorted({*spans[:6], *common[0][np.argsort(-common[1])[:4]].tolist()})
    windows = _Windows(cases)
    return int(max(candidates, key=lambda interval: len(windows.spanning(interval)[0])))


def totals(field: Field, interval: int) -> Field:
    """Totals over `interval`, at every stamp where the stored ones add up to it."""
    cases = field.cases
    if not cases.span.any():
        return field.view(cases=cases.with_span(interval))
    if field.cycle is not None:
        return _scaled_climatology(field, interval)
    if (cases.span == interval).all():
        return field.subset(np.flatnonzero(cases.lead >= interval)) if cases.has_leads else field
    windows = _Windows(cases)
    edges, begins = windows.spanning(interval)

    def read(rows: Indices) -> Values:
        recipes = [windows.terms(windows.ends[edges[row]], begins[row]) for row in rows]
        # Every recipe's first term, then every second one, and so on: memory stays at two blocks.
        for position in range(max(map(len, recipes))):
            places = [place for place, recipe in enumerate(recipes) if len(recipe) > position]
            stored, signs = np.array([recipes[place][position] for place in places]).T
            values = field.read(stored)
            signed = values * signs.astype(values.dtype)[:, None, None]
            if position == 0:
                total: Values = signed
            else:
                total[places if len(places) < len(rows) else slice(None)] += signed
        return total

    terms = max(1, interval // int(cases.span[cases.span > 0].min()))
    return field.view(
        f"formed into totals over {format_duration(interval)}",
        cases=windows.cases[edges].with_span(interval),
        read=read,
        bytes_per_case=field.bytes_per_case * (terms if cases.span.max() < interval else 2),
    )


def _scaled_climatology(field: Field, interval: int) -> Field:
    cases = field.cases
    if (cases.span == interval).any():
        return field.subset(np.flatnonzero(cases.span == interval))
    span = int(cases.span.max())
    if "hour" in (field.cycle or ()):
        raise InputError(
            f"{field.origin} holds totals over {format_duration(span)} by hour of the day, "
            f"but {field.name} is scored over {format_duration(interval)}."
        )
    note = f"scaled from totals over {format_duration(span)} to {format_duration(interval)}"
    same = field.subset(np.flatnonzero(cases.span == span))
    return same.mapped(lambda values: values * (interval / span), note, cases=same.cases.with_span(interval))
