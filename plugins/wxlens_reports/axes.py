"""Where axes have their ticks, and what these say."""

import math

import numpy as np

from wxlens.data import Floats
from wxlens_reports.chart import Axis
from wxlens_reports.wording import MONTH_HOURS, in_months, lead_labels


def lead_axis(hours: Floats) -> tuple[Floats, Axis]:
    """The leads' positions, in the unit that suits them."""
    unit, length = (
        ("months", MONTH_HOURS) if in_months(hours) else ("days", 24) if np.nanmax(hours) > 96 else ("hours", 1)
    )
    x = hours / length
    first, last = np.nanmin(x), np.nanmax(x)
    steps = (1, 2, 3, 6, 12, 24) if unit != "days" else (1, 2, 5, 10, 20, 30, 60)
    step = next((step for step in steps if 1 <= (last - first) / step <= 10), None)
    ticks = [] if step is None else np.arange(math.ceil(first / step) * step, last + 1e-9, step).tolist()
    names = [pair for pair in zip(x.tolist(), lead_labels(hours), strict=True) if pair[1]]
    return x, Axis(f"lead ({unit})", ticks=[(tick, f"{tick:g}") for tick in ticks], names=names)


def number_axis(title: str, x: Floats, log: bool) -> Axis:
    if not log or not (x > 0).any():
        return Axis(title)
    low, high = x[x > 0].min(), x.max()
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [digit * 10.0**power for power in powers for digit in ((1, 2, 5) if high < 2000 * low else (1,))]
    inside = [(tick, f"{tick:g}") for tick in ticks if low <= tick <= high]
    return Axis(title, log, ticks=inside if len(inside) > 1 else ())


def named_axis(title: str, names: list[str], x: Floats | None = None, room: int = 60) -> Axis:
    """With as many of the names as fit into `room` characters."""
    at = np.arange(len(names), dtype=float) if x is None else x
    pairs = list(zip(at.tolist(), names, strict=True))
    half = np.diff(at).min() / 2 if len(at) > 1 else 0.5
    limits = (at[0] - 1.2 * half, at[-1] + 1.2 * half)
    apart, ticks = (limits[1] - limits[0]) * (max(map(len, names)) + 2) / room, pairs[:1]
    for pair in pairs[1:]:
        if pair[0] - ticks[-1][0] >= apart:
            ticks.append(pair)
    return Axis(title, limits=limits, ticks=ticks, names=pairs)


def degree_ticks(low: float, high: float, sides: str) -> list[tuple[float, str]]:
    steps = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60)
    step = next((step for step in steps if (high - low) / step <= (5 if sides == "WE" else 6.5)), 90)
    ticks = []
    for multiple in range(math.ceil(low / step), math.floor(high / step) + 1):
        degrees = round((multiple * step + 180) % 360 - 180, 2)
        ticks.append((multiple * step, f"{abs(degrees):g}°{sides[degrees > 0] if degrees % 180 else ''}"))
    return ticks
