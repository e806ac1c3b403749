"""The spherical Fourier neural operator of FourCastNet V2."""

from wxlens.plugin import Model, hookimpl
from wxlens_sfno.model import Sfno


@hookimpl
def wxlens_models() -> list[type[Model]]:
    return [Sfno]
