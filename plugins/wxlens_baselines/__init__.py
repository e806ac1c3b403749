"""Models to beat."""

from wxlens.plugin import Model, hookimpl
from wxlens_baselines.damped import DampedPersistence
from wxlens_baselines.lim import LinearInverseModel
from wxlens_baselines.simple import Climatology, Persistence


@hookimpl
def wxlens_models() -> list[type[Model]]:
    return [Persistence, Climatology, DampedPersistence, LinearInverseModel]
