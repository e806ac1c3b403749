"""Forecasts and their derivatives, in z-scores. The only module here that needs torch.

Gradients come from one sweep back through the steps. Each step is run again from its saved state, so memory
holds one step's activations whatever the lead, and every goal is passed through that one run.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel

from wxlens.data import Values
from wxlens.plugin import NotApplicable, Targets, Trial
from wxlens_sensitivity.goals import Goal

_NO_GRADIENT = "gets no gradient from the network, which must compute in torch without `no_grad` or `detach`"


def forecasts(trial: Trial, inputs: Values, targets: Sequence[Targets]) -> list[Values]:
    with torch.no_grad():
        return [_array(own) for own in _forward(trial, trial.tensor(inputs), targets)]


def gradients(trial: Trial, inputs: Values, goals: Sequence[Goal]) -> list[tuple[float, Values]]:
    """Each goal's value, and its gradient with respect to `inputs`."""
    states = [trial.tensor(inputs)]
    with torch.no_grad():
        for step in range(max(goal.targets.steps for goal in goals) - 1):
            states.append(trial.carry(step, trial.advance(step, states[-1])))
    values: dict[int, float] = {}
    adjoints: dict[int, Tensor] = {}
    with torch.enable_grad():
        while states:
            _step_back(trial, len(states) - 1, states.pop(), goals, values, adjoints)
    return [(values[number], _array(adjoints[number])) for number in range(len(goals))]


def tangents(trial: Trial, inputs: Values, change: Values, targets: Sequence[Targets]) -> list[Values]:
    """The Jacobian times `change`. Operations without a forward mode are differentiated backward twice."""
    start, direction = trial.tensor(inputs), trial.tensor(change)
    # The fused attention kernels have neither.
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
        try:
            with forward_ad.dual_level():
                duals = _forward(trial, forward_ad.make_dual(start, direction), targets)
                found = [forward_ad.unpack_dual(own).tangent for own in duals]
        except RuntimeError:
            found = _transposed_twice(trial, start, direction, targets)
    if any(own is None for own in found):
        raise NotApplicable(_NO_GRADIENT)
    return [_array(own) for own in found if own is not None]


def _transposed_twice(
    trial: Trial, start: Tensor, direction: Tensor, targets: Sequence[Targets]
) -> list[Tensor | None]:
    start = start.detach().requires_grad_()
    try:
        outputs = _forward(trial, start, targets)
        weights = [torch.zeros_like(own, requires_grad=True) for own in outputs]
        (adjoint,) = torch.autograd.grad(outputs, start, weights, create_graph=True)
        return list(torch.autograd.grad(adjoint, weights, direction))
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise NotApplicable(f"gets no tangent from the network: {str(error).splitlines()[0]}") from None


def _forward(trial: Trial, state: Tensor, targets: Sequence[Targets]) -> list[Tensor]:
    found, last = dict[int, Tensor](), max(own.steps for own in targets) - 1
    for step in range(last + 1):
        latent = trial.advance(step, state)
        found |= {number: trial.read(latent, own) for number, own in enumerate(targets) if own.steps == step + 1}
        if step < last:
            state = trial.carry(step, latent)
    return [found[number] for number in range(len(targets))]


def _step_back(
    trial: Trial, step: int, state: Tensor, goals: Sequence[Goal], values: dict[int, float], adjoints: dict[int, Tensor]
) -> None:
    """Moves the `adjoints` from after this step to before it, and adds those of the goals that end here."""
    state = state.detach().requires_grad_()
    try:
        latent = trial.advance(step, state)
    except RuntimeError as error:
        if "numpy()" in str(error):
            raise NotApplicable(_NO_GRADIENT) from None
        raise
    if adjoints:
        following = trial.carry(step, latent)
        for number in adjoints:
            adjoints[number] = _pulled_back(following, state, adjoints[number])
    for number, goal in enumerate(goals):
        if goal.targets.steps == step + 1:
            forecast = trial.read(latent, goal.targets)
            values[number], slope = goal.with_slope(_array(forecast))
            adjoints[number] = _pulled_back(forecast, state, trial.tensor(slope))


def _pulled_back(output: Tensor, state: Tensor, adjoint: Tensor) -> Tensor:
    if not output.requires_grad:
        raise NotApplicable(_NO_GRADIENT)
    return torch.autograd.grad(output, state, adjoint.to(output), retain_graph=True, materialize_grads=True)[0]


def _array(tensor: Tensor) -> Values:
    return np.asarray(tensor.detach().cpu().numpy())
