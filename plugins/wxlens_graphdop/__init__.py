"""GraphDOP: observations in, observations out."""

from wxlens.plugin import Model, hookimpl
from wxlens_graphdop.model import GraphDop


@hookimpl
def wxlens_models() -> list[type[Model]]:
    return [GraphDop]
