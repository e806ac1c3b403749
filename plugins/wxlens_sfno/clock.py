"""The time as fields, from which a network can learn tides, the daily cycle and the seasons."""

import numpy as np

from wxlens.data import DAY, Floats, Seconds, Values

CLOCK = dict.fromkeys(("day_cos", "day_sin", "half_day_cos", "half_day_sin", "season"), "1")
_YEAR = 365.2425 * DAY
_JUNE_SOLSTICE = 171 * DAY


def clock_fields(times: Seconds, lat: Floats, lon: Floats) -> Values:
    """`[time, field, point]` in the order of `CLOCK`. The daily ones fade towards the poles, which have no hour."""
    hour_angle = (2 * np.pi * (times % DAY) / DAY)[:, None, None] + np.radians(lon)
    cos_lat, sin_lat = np.cos(np.radians(lat))[:, None], np.sin(np.radians(lat))[:, None]
    daily = [cos_lat**cycles * wave(cycles * hour_angle) for cycles in (1, 2) for wave in (np.cos, np.sin)]
    season = sin_lat * np.cos(2 * np.pi * (times - _JUNE_SOLSTICE) / _YEAR)[:, None, None]
    fields = np.stack(np.broadcast_arrays(*daily, season), axis=1, dtype=np.float32)
    return fields.reshape(len(times), len(CLOCK), -1)
