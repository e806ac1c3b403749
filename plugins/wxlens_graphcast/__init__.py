"""DeepMind's GraphCast in PyTorch, from its published checkpoints or trained at any size."""

from wxlens.plugin import Model, hookimpl
from wxlens_graphcast.model import GraphCast


@hookimpl
def wxlens_models() -> list[type[Model]]:
    return [GraphCast]
