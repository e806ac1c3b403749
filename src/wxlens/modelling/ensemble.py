"""An ensemble of any model, from several initial states, several sets of weights, perturbations or a mix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError, Seconds, Values
from wxlens.data.errors import count
from wxlens.modelling.perturbations import Perturbing, inputs_at
from wxlens.modelling.rollout import prefixed, unprefixed
from wxlens.plugin.model import Stepper, earlier

PERTURBED_MEMBERS = 10
"""Where nothing else says how many."""


@dataclass(frozen=True)
class Member:
    label: str
    stepper: Stepper
    state: int
    """Its row among the initial states."""
    perturbed: int
    """Its number for the perturbation, or 0 if it has none."""


def pair_members(
    name: str,
    steppers: Sequence[Stepper],
    states: Sequence[str],
    control_weights: bool,
    size: int | None,
    perturbed: bool,
) -> list[Member]:
    """Member i has initial state i and checkpoint i. Where there is only one of either, all share it."""
    own = steppers[0].members if len(steppers[0].members) > 1 else ()
    if len(states) > 1 and len(steppers) not in (1, len(states)):
        lacks_control = len(states) == len(steppers) + 1 and not control_weights
        raise InputError(
            f"{name} has {count(len(states), 'initial state')} and {count(len(steppers), 'checkpoint')}, which cannot "
            "be paired. "
            + ("Name the control's as `control_checkpoint`." if lacks_control else "Give as many of each, or one.")
        )
    if len(states) > 1 or own:
        labels = list(own or states)
    elif len(steppers) > 1:
        # Without a control's own weights, none of the sets is a control, unless perturbations single one out.
        labels = [str(number + (not control_weights and not perturbed)) for number in range(len(steppers))]
    else:
        labels = [str(number) for number in range(size or PERTURBED_MEMBERS)] if perturbed else [""]
    if (size or 0) > len(labels):
        raise InputError(
            f"{name} has {count(len(labels), 'member')}, so `members: {size}` cannot be met. "
            "Give it a `perturbation`, more checkpoints or an ensemble as `initial`."
        )
    return [
        Member(label, steppers[number % len(steppers)], number % len(states), perturbed * (number + (labels[0] != "0")))
        for number, label in enumerate(labels[:size])
    ]


class Ensemble:
    """A stepper whose state is a list of its members' own, so that none depends on the others."""

    def __init__(self, name: str, members: Sequence[Member], perturbation: Perturbing | None) -> None:
        first = members[0].stepper
        for other in (member.stepper for member in members):
            if _kind(other) != _kind(first):
                raise InputError(f"The checkpoints of {name} differ in their grid, time step or variables.")
        self._members, self._perturbation = members, perturbation
        self._steppers: list[Any] = [member.stepper for member in members]
        self._looks_back = {
            before
            for member in members
            for before in (
                perturbation.looks_back(member.stepper, member.perturbed) if perturbation and member.perturbed else [0]
            )
        }
        self.members = [member.label for member in members]
        self.outputs, self.grid, self.time_step = first.outputs, first.grid, first.time_step
        self.statics, self.diagnostics = getattr(first, "statics", ()), getattr(first, "diagnostics", ())
        self.can_fail, self.holds_state = getattr(first, "can_fail", True), getattr(first, "holds_state", False)
        self.inputs = list(
            dict.fromkeys(earlier(each, before) for before in sorted({0, *self._looks_back}) for each in first.inputs)
        )

    def can_start(self, times: Seconds) -> NDArray[np.bool_]:
        possible = np.ones(len(times), bool)
        if own := getattr(self._members[0].stepper, "can_start", None):
            for before in self._looks_back:
                possible &= own(times - before)
        return possible

    def start(self, inputs: Mapping[str, Values], time: int) -> list[Any]:
        states = []
        for member in self._members:
            own = {name: values[None, member.state if len(values) > 1 else 0] for name, values in inputs.items()}
            if self._perturbation and member.perturbed:
                states.append(self._perturbation.start(member.stepper, own, time, member.perturbed))
            else:
                states.append(member.stepper.start(inputs_at(member.stepper, own), time))
        return states

    def advance(self, state: list[Any]) -> list[Any]:
        sharing: dict[int, list[int]] = {}
        for number, member in enumerate(self._members):
            sharing.setdefault(id(member.stepper), []).append(number)
        advanced = list(state)
        for numbers in sharing.values():
            stepper, own = self._members[numbers[0]].stepper, [state[number] for number in numbers]
            together = getattr(stepper, "advance_together", None)
            for number, after in zip(numbers, together(own) if together else map(stepper.advance, own), strict=True):
                advanced[number] = after
        return advanced

    def output(self, state: list[Any], variable: str) -> Values:
        rows = (member.stepper.output(own, variable) for member, own in zip(self._members, state, strict=True))
        # A model with members of its own gives them all, of which member i keeps the i-th.
        return np.stack([values[number % len(values)] for number, values in enumerate(rows)])

    def snapshot(self, state: list[Any]) -> dict[str, NDArray[Any]] | None:
        if not hasattr(self._steppers[0], "snapshot"):
            return None
        parts = (prefixed(str(at), stepper.snapshot(state[at])) for at, stepper in enumerate(self._steppers))
        return {name: array for part in parts for name, array in part.items()}

    def resume(self, arrays: Mapping[str, NDArray[Any]], time: int) -> list[Any]:
        return [stepper.resume(unprefixed(str(at), arrays), time) for at, stepper in enumerate(self._steppers)]


def _kind(stepper: Stepper) -> tuple[Any, ...]:
    return stepper.grid, stepper.time_step, list(stepper.inputs), dict(stepper.outputs), getattr(stepper, "statics", ())
