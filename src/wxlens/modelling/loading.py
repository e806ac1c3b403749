"""Loading weights once for a plan, though each kind of metric builds its models anew."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from wxlens.plugin import Model

Weights = TypeVar("Weights")
_loaded: ContextVar[dict[Hashable, Any]] = ContextVar("loaded")


@contextmanager
def sharing_weights(loaded: dict[Hashable, Any]) -> Iterator[None]:
    token = _loaded.set(loaded)
    try:
        yield
    finally:
        _loaded.reset(token)


def load_once(model: Model, checkpoint: Path, load: Callable[[], Weights]) -> Weights:
    """What `load` gives, which an experiment's metrics then share. A training gets its own, which it may change."""
    loaded, key = _loaded.get({}), (id(model), checkpoint)
    if key not in loaded:
        # Holding the model keeps its id from being used again.
        loaded[key] = model, load()
    weights: Weights = loaded[key][1]
    return weights
