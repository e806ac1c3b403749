"""Each input's impact: its increment times the error's mean gradient on the path from the background."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.polynomial import Legendre

from wxlens.data import Floats, Values
from wxlens.plugin import Trial
from wxlens_sensitivity.goals import Goal

MOST_NODES = 33
_AUTOMATIC = (2, 3, 5, 9, 17, MOST_NODES)
_CLOSED = 0.01
_BATCH_VALUES = 1 << 27
"""Gradients in memory at once, times their length."""
Key = TypeVar("Key")


class Impacts(NamedTuple):
    by_row: Values
    change: float
    """The true change of the error, from the background's forecast to the analysis'."""

    @property
    def total(self) -> float:
        return float(self.by_row.sum(dtype=float))

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.change + self.total))

    @property
    def open(self) -> bool:
        return abs(self.total - self.change) > _CLOSED * abs(self.change)


def impacts(
    trial: Trial, background: Values, goals: Mapping[Key, Goal], nodes: int | Literal["auto"]
) -> Iterator[tuple[Key, Impacts]]:
    keys, size = list(goals), max(1, _BATCH_VALUES // max(1, len(background)))
    for first in range(0, len(keys), size):
        found: dict[Key, Impacts] = {}
        for number in _AUTOMATIC if nodes == "auto" else (nodes,):
            if wanted := [key for key in keys[first : first + size] if key not in found or found[key].open]:
                found |= zip(
                    wanted, _integrated(trial, background, [goals[key] for key in wanted], number), strict=True
                )
        yield from found.items()


def lobatto(nodes: int) -> tuple[Floats, Floats]:
    """Gauss–Lobatto places from 0 to 1, and their weights. Two nodes are the trapezoid rule, and three Simpson's."""
    legendre = Legendre.basis(nodes - 1)
    places = np.r_[-1, legendre.deriv().roots().real, 1]
    return (places + 1) / 2, 1 / (nodes * (nodes - 1) * legendre(places) ** 2)


def _integrated(trial: Trial, background: Values, goals: list[Goal], nodes: int) -> list[Impacts]:
    """With two nodes this is Equation 3, whose two terms are each half of an error's gradient."""
    from wxlens_sensitivity.derivatives import gradients

    analysis = trial.inputs.values
    increment = analysis - background
    means, errors = np.zeros((len(goals), len(increment)), increment.dtype), np.zeros((nodes, len(goals)))
    for node, (place, weight) in enumerate(np.transpose(lobatto(nodes)).tolist()):
        state = analysis if node == nodes - 1 else background + place * increment
        for number, (errors[node, number], gradient) in enumerate(gradients(trial, state, goals)):
            means[number] += weight * gradient
    means *= increment
    return [Impacts(*pair) for pair in zip(means, (errors[-1] - errors[0]).tolist(), strict=True)]
