"""Pangu-Weather."""

from wxlens.plugin import Model, hookimpl
from wxlens_pangu.model import Pangu


@hookimpl
def wxlens_models() -> list[type[Model]]:
    return [Pangu]
