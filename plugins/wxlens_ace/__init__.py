"""Ai2's climate emulator ACE2."""

from wxlens.plugin import Model, hookimpl
from wxlens_ace.model import Ace


@hookimpl
def wxlens_models() -> list[type[Model]]:
    return [Ace]
