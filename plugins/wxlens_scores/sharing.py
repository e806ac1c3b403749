"""Work that several metrics need of one block, done once."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from wxlens.plugin import Block

Key = ParamSpec("Key")
Outcome = TypeVar("Outcome")


def per_block(function: Callable[Concatenate[Block, Key], Outcome]) -> Callable[Concatenate[Block, Key], Outcome]:
    """Remembers outcomes for as long as the block lives, so they must not refer to it."""
    outcomes: WeakKeyDictionary[Block, dict[Any, Outcome]] = WeakKeyDictionary()

    @functools.wraps(function)
    def remembered(block: Block, /, *args: Key.args, **kwargs: Key.kwargs) -> Outcome:
        known, key = outcomes.setdefault(block, {}), (args, *kwargs.items())
        if key not in known:
            known[key] = function(block, *args, **kwargs)
        return known[key]

    return remembered
