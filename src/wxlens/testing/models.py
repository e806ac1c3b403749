"""The checks of models. They step a model twice from two starts, in ways that must agree."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wxlens.api import run
from wxlens.data import HOUR, InputError, Values, format_duration, format_time, validate
from wxlens.engine.inputs import Inputs
from wxlens.engine.models import ModelSource
from wxlens.experiment import Experiment
from wxlens.modelling import NetworkModel, TorchModel
from wxlens.modelling.rollout import Rollout, read_inputs
from wxlens.plugin import Model
from wxlens.testing.samples import weather
from wxlens.testing.verdicts import NotConforming, require_same

_STEPS = 2
_LIMITS = {"adjoint": 1e-3, "finite differences": 0.05}
"""Of the adjoint test's relative errors: ten and five times what float32 usually gives."""
Fields = dict[str, Values]


def check_model(
    model: Model, variables: Sequence[str] = (), initial: Any = None, gradients: bool = True, **experiment: Any
) -> None:
    """Determinism, chunking, missing values and, for a model in PyTorch, the adjoint test.

    `initial` is a source with two starts or more. By default it is simulated, and holds the `variables`: a
    network's own, or else t2m. `experiment` adds keys such as `inits`. `gradients=False` skips the adjoint test.
    """
    if initial is None:
        initial, experiment = _simulated(model, variables), {"inits": ["2024-01-20", "2024-01-25"]} | experiment
    keys = {"forecasts": {model.name: model}, "truth": initial, "leads": {"to": "48h"}, "reports": []} | experiment
    rollout = _built(keys, variables)
    if len(times := np.unique(rollout.cases.init)[:2].tolist()) < 2:
        raise InputError(f"Checking {model.name} takes two starts, but it has only {format_time(times[0])}.")
    stepper: Any = rollout.stepper
    starts = {time: copy.deepcopy(read_inputs(rollout.inputs, time)) for time in times}
    kept = copy.deepcopy(starts)
    alone = {time: _forecast(stepper, inputs, time) for time, inputs in starts.items()}
    first = times[0]
    _check_outputs(stepper, alone[first])
    require_same(starts[first], kept[first], "Determinism: it writes to its inputs, which may be the user's.", 0)
    again = _forecast(_built(keys, variables).stepper, starts[first], first)
    require_same(again, alone[first], "Determinism: built and run again, it gave another forecast.", 0)
    _check_interleaved(stepper, starts, alone)
    if hasattr(stepper, "advance_together"):
        _check_batches(stepper, starts)
    if hasattr(stepper, "snapshot"):
        _check_resuming(stepper, starts[first], first)
    _check_gaps(stepper, starts[first], first, alone[first])
    if gradients and isinstance(model, TorchModel):
        _check_adjoint(keys, first, stepper.time_step)


def _simulated(model: Model, variables: Sequence[str]) -> dict[str, Any]:
    step = 6 * HOUR
    if isinstance(model, NetworkModel):
        layout: Any = model.network(model.checkpoints()[0]).layout
        variables, step = variables or [*layout.inputs, *layout.statics], math.gcd(step, layout.time_step)
    return {"source": weather(variables or ["t2m"], every=f"{step}s"), "simulated": True}


def _built(keys: Mapping[str, Any], variables: Sequence[str]) -> Rollout:
    inputs = Inputs(validate(Experiment, keys, "wxlens.testing"))
    (name,) = keys["forecasts"]
    return ModelSource(name, inputs, variables or inputs.initials[name].names).rollout


def _fields(stepper: Any, state: Any, steps: int) -> Fields:
    lead = format_duration(steps * stepper.time_step)
    return {f"{name} at {lead}": stepper.output(state, name) for name in stepper.outputs}


def _forecast(stepper: Any, inputs: Fields, time: int) -> Fields:
    state, fields = stepper.start(inputs, time), Fields()
    for step in range(1, _STEPS + 1):
        state = stepper.advance(state)
        fields |= copy.deepcopy(_fields(stepper, state, step))
    return fields


def _check_outputs(stepper: Any, fields: Fields) -> None:
    shape = len(stepper.members), stepper.grid.size
    for name, values in fields.items():
        if np.shape(values) != shape:
            raise NotConforming(f"Outputs: `{name}` has the shape {np.shape(values)}, not [member, point] = {shape}.")
    if not any(np.isfinite(values).any() for values in fields.values()):
        raise NotConforming("Outputs: it gives no finite value, so there is nothing to check.")


def _check_interleaved(stepper: Any, starts: Mapping[int, Fields], alone: Mapping[int, Fields]) -> None:
    """As threads would, and keeping each step's outputs uncopied, as the engine may."""
    states = {time: stepper.start(inputs, time) for time, inputs in reversed(list(starts.items()))}
    found = {time: Fields() for time in starts}
    for step in range(1, _STEPS + 1):
        states = {time: stepper.advance(state) for time, state in states.items()}
        for time, state in states.items():
            found[time] |= _fields(stepper, state, step)
    for time, fields in found.items():
        fault = "Chunking: two starts run in turns differ from each alone. Keep all that changes in a new state."
        require_same(fields, alone[time], fault)


def _check_batches(stepper: Any, starts: Mapping[int, Fields]) -> None:
    """Members share a time, so both initial states are given the first's."""
    singly, together = ([stepper.start(inputs, min(starts)) for inputs in starts.values()] for _ in range(2))
    for one, batched in zip(map(stepper.advance, singly), stepper.advance_together(together), strict=True):
        fault = "Chunking: a member's forecast depends on the others in its batch."
        require_same(_fields(stepper, batched, 1), _fields(stepper, one, 1), fault)


def _check_resuming(stepper: Any, inputs: Fields, time: int) -> None:
    state = stepper.advance(stepper.start(inputs, time))
    if (arrays := stepper.snapshot(state)) is not None:
        resumed = stepper.resume(copy.deepcopy(arrays), time + stepper.time_step)
        found, expected = (_fields(stepper, stepper.advance(own), 2) for own in (resumed, state))
        require_same(found, expected, "Chunking: resumed from its snapshot, it goes on differently.")


def _check_gaps(stepper: Any, inputs: Fields, time: int, whole: Fields) -> None:
    """A gap may spread, or be filled sensibly. A far departure shows that it was read as a number, such as 0."""
    gaps = np.arange(stepper.grid.size) % 17 == 5
    holed = {name: np.where(gaps, np.nan, values) for name, values in inputs.items()}
    try:
        found = _forecast(stepper, holed, time)
    except InputError:
        return
    except (ValueError, ArithmeticError, IndexError) as error:
        raise NotConforming(f"Missing values: gaps in the initial state raise {error!r}.") from error
    for name, values in found.items():
        known = whole[name][np.isfinite(whole[name])]
        departure = np.abs(values - whole[name]).max(where=np.isfinite(values - whole[name]), initial=0)
        if known.size and departure > 3 * np.ptp(known) > 0:
            raise NotConforming(f"Missing values: gaps in the initial state move `{name}` by up to {departure:.4g}.")


def _check_adjoint(keys: Mapping[str, Any], start: int, step: int) -> None:
    asked = {"metrics": [{"adjoint_test": {"lead": f"{_STEPS * step}s"}}], "inits": [format_time(start)]}
    try:
        table = run({**keys, **asked}).table
    except InputError as error:
        raise NotConforming(f"Adjoint test: {error} To do without, pass `gradients=False`.") from None
    for part, value in zip(table["part"], table["value"], strict=True):
        if not value <= _LIMITS[part]:
            raise NotConforming(f"Adjoint test: the tangent and the {part} differ by {value:.2g} of their size.")
