"""The compiled passes over a table's rows. Labels and row numbers are uint32."""

from typing import Any

import numpy as np

from wxlens.data.compiling import compiled, inlined

_MAGNITUDE, _INFINITY = 0x7FFF_FFFF_FFFF_FFFF, 0x7FF0_0000_0000_0000


@inlined
def _slot(label: Any, key: Any, bits: int) -> Any:
    mixed = (np.uint64(key) + np.uint64(label) * np.uint64(0xD6E8FEB86659FD93)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mixed >> np.uint64(64 - bits))


@compiled
def split_groups(labels: Any, groups: int, keys: Any, are_floats: bool) -> Any:
    """Renumber `labels` in place so that a group's rows also share their key. Gives each group's first row."""
    size = len(labels)
    # Room for the worst case costs nothing until it is touched. The hash table grows within its own.
    firsts, parents, own_keys = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.int64)
    table, bits, found = np.empty(max(8 * size, 1024), np.uint32), 10, 0
    table[: 1 << bits] = 0
    # Most rows repeat the last key of their group, as a station does its position, and need no hashing.
    last_key, last_label = np.empty(groups, np.int64), np.zeros(groups, np.uint32)
    for row in range(size):
        parent, key = labels[row], keys[row]
        if last_key[parent] != key or not last_label[parent]:
            last_key[parent] = key
            if are_floats and not 0 < key & _MAGNITUDE <= _INFINITY:
                key = _MAGNITUDE if key & _MAGNITUDE else 0  # All NaNs are one value, and so are both zeros.
            slot = _slot(parent, key, bits)
            while table[slot] and (own_keys[table[slot] - 1] != key or parents[table[slot] - 1] != parent):
                slot = (slot + 1) & ((1 << bits) - 1)
            if not table[slot]:
                firsts[found], parents[found], own_keys[found] = row, parent, key
                found += 1
                table[slot] = found
            last_label[parent] = table[slot]
            if 2 * found > 1 << bits:
                bits += 2
                table[: 1 << bits] = 0
                for group in range(found):
                    slot = _slot(parents[group], own_keys[group], bits)
                    while table[slot]:
                        slot = (slot + 1) & ((1 << bits) - 1)
                    table[slot] = group + 1
        labels[row] = last_label[parent] - 1
    return firsts[:found].copy()


@compiled
def sort_by_label(labels: Any, groups: int) -> Any:
    """The rows, group by group and ascending within each, and where each group starts among them."""
    starts, rows = np.zeros(groups + 2, np.uint32), np.empty(len(labels), np.uint32)
    # Rows often come in runs of one label, whose counter then stays in a register.
    label, at = np.uint32(0), 0
    for row in range(len(labels)):
        if labels[row] != label:
            starts[label + 2] += row - at
            label, at = labels[row], row
    if groups:
        starts[label + 2] += len(labels) - at
    for group in range(groups):
        starts[group + 2] += starts[group + 1]
    at = starts[label + 1]
    for row in range(len(labels)):
        if labels[row] != label:
            starts[label + 1] = at
            label = labels[row]
            at = starts[label + 1]
        rows[np.uint32(at)] = row
        at += 1
    starts[label + 1] = at
    return rows, starts[:-1]


@compiled
def sharing_a_place(rows: Any, starts: Any, place: Any, places: int) -> Any:
    """Which rows have the same place as another of their group."""
    shared, seen_at = np.zeros(len(rows), np.bool_), np.zeros(places, np.uint32)
    for group in range(len(starts) - 1):
        start = starts[group]
        for at in range(start, starts[group + 1]):
            row = rows[np.uint32(at)]
            if seen_at[place[row]] > start:
                shared[row] = shared[rows[seen_at[place[row]] - 1]] = True
            seen_at[place[row]] = at + 1
    return shared


@compiled
def scatter(rows: Any, place: Any, values: Any, site_of: Any, out: Any) -> None:
    """Of two rows for one site the later wins, as a correction does."""
    for row in rows:
        out[site_of[place[row]]] = values[row]


@compiled
def note_latest(place: Any, report: Any, height: Any, latest: Any) -> None:
    """Raise `latest[place]` to the last report there that gives a height, or else to -1."""
    for row in range(len(place)):
        known = abs(height[report[row]]) < np.inf
        latest[place[row]] = max(latest[place[row]], report[row] if known else -1)
