"""Watching what a metric looks at beyond its own forecast and truth, which its stored sums must be keyed by."""

import enum
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Reliance(enum.IntFlag):
    NONE = 0
    CLIMATE = 1
    COMPANY = 2
    """Other forecasts, variables or starts, or the experiment's list of them."""
    ABSENCE = 4
    """A model metric found a field wholly missing."""


_noted: ContextVar[set[Reliance]] = ContextVar("reliance")


def rely(on: Reliance) -> None:
    _noted.get(set()).add(on)


@contextmanager
def watching() -> Iterator[set[Reliance]]:
    token = _noted.set(noted := set[Reliance]())
    try:
        yield noted
    finally:
        _noted.reset(token)
