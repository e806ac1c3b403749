"""The physical bounds that added noise must not cross."""

from wxlens.data import rain_interval, split_level

_NEVER_NEGATIVE = ("q", "q2", "r", "r2", "tcwv", "ws", "ws10", "ws100")


def is_never_negative(variable: str) -> bool:
    return rain_interval(variable) is not None or split_level(variable)[0] in _NEVER_NEGATIVE
