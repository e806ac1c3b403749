"""Seasons, which are written as their months' initials."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from wxlens.data.times import Seconds, month_number

MONTH_INITIALS = "JFMAMJJASOND"


def season_months(season: str) -> list[int]:
    """Months counted from 0."""
    first = (MONTH_INITIALS * 2).find(season)
    if first < 0 or not 2 <= len(season) <= 12:
        raise ValueError(f"'{season}' is not a season. Write the initials of two or more months in a row, such as DJF")
    return [(first + offset) % 12 for offset in range(len(season))]


def in_season(times: Seconds, season: str) -> NDArray[np.bool_]:
    return np.isin(month_number(times) % 12, season_months(season))


def _checked_season(season: str) -> str:
    season_months(season.upper())
    return season.upper()


Season = Annotated[str, AfterValidator(_checked_season)]
