"""Ways to start a member of any model a little differently. Each depends only on the seed, the start and the member."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from wxlens.data import Duration, Grid, InputError, Options, Values, format_duration, rain_interval, split_level
from wxlens.data.errors import listing, suggestion
from wxlens.modelling.bounds import is_never_negative
from wxlens.modelling.noise import correlated_noise
from wxlens.plugin.model import Stepper, earlier, input_time

Arrays = Mapping[str, Values]
"""`[1, point]` by name."""


class Perturbing(Options):
    """`member` counts from 1; the control is not perturbed."""

    def looks_back(self, stepper: Stepper, member: int) -> Sequence[int]:
        """The seconds before the start at which the stepper is started."""
        return [0]

    @abstractmethod
    def start(self, stepper: Stepper, inputs: Arrays, time: int, member: int) -> Any:
        """The member's state at `time`."""


class Noise(Perturbing):
    """Spatially correlated noise. A quantity has one pattern at all its levels and input times."""

    method: Literal["noise"] = "noise"
    amplitude: float = Field(0.02, gt=0, le=10)
    """As a share of each field's standard deviation over the grid."""
    length_km: float = Field(500, ge=50, le=5000)
    """The distance at which the correlation is 0.61."""
    variables: tuple[str, ...] | None = None
    """Such as `t2m`, `z500` or `z`; by default every input but rain."""
    seed: int = Field(0, ge=0)

    def looks_back(self, stepper: Stepper, member: int) -> Sequence[int]:
        self._chosen(stepper)
        return [0]

    def start(self, stepper: Stepper, inputs: Arrays, time: int, member: int) -> Any:
        return stepper.start(_plus(inputs, self._noise(stepper, inputs, time, member)), time)

    def _chosen(self, stepper: Stepper) -> list[str]:
        fields = [name for name in stepper.inputs if not input_time(name)[1] and rain_interval(name) is None]
        known = {word for name in fields for word in (name, split_level(name)[0])}
        if not fields:
            raise InputError(f"`perturbation: {self.method}` needs a model that starts from fields other than rain.")
        if unknown := [name for name in self.variables or () if name not in known]:
            raise InputError(f"The model has no input {listing(unknown)} to perturb. {suggestion(unknown[0], known)}")
        return [name for name in fields if not self.variables or {name, split_level(name)[0]} & set(self.variables)]

    def _noise(self, stepper: Stepper, inputs: Arrays, time: int, member: int) -> Arrays:
        names, patterns = self._chosen(stepper), {}
        for quantity in {split_level(name)[0] for name in names}:
            random = np.random.default_rng([self.seed, time % (1 << 64), member, zlib.crc32(quantity.encode())])
            patterns[quantity] = correlated_noise(stepper.grid, self.length_km, random)
        return {
            name: self.amplitude * _deviation(inputs[name], stepper.grid) * patterns[split_level(name)[0]]
            for name in names
        }


class Bred(Noise):
    """Noise that has grown along the analyses before the start, scaled back after each cycle (Toth and Kalnay 1993)."""

    method: Literal["bred"] = "bred"  # type: ignore[assignment]
    cycles: int = Field(3, ge=1, le=100)
    every: Duration | None = Field(None, gt=0)
    """A cycle's length; by default the model's step."""

    def looks_back(self, stepper: Stepper, member: int) -> Sequence[int]:
        if lacking := [name for name in self._chosen(stepper) if name not in stepper.outputs]:
            raise InputError(f"The model does not forecast {listing(lacking)}, so they cannot be bred.")
        return [cycle * _whole_steps(self.every, stepper) for cycle in range(self.cycles, -1, -1)]

    def start(self, stepper: Stepper, inputs: Arrays, time: int, member: int) -> Any:
        *past, _ = self.looks_back(stepper, member)
        change = self._noise(stepper, inputs, time, member)
        sizes = {name: _deviation(inputs[name], stepper.grid) for name in change}
        for before in past:
            analysis = inputs_at(stepper, inputs, before)
            plain, nudged = (
                _advanced(stepper, stepper.start(each, time - before), past[-1])
                for each in (analysis, _plus(analysis, change))
            )
            change = {name: (stepper.output(nudged, name) - stepper.output(plain, name))[:1] for name in change}
            squares = [_mean(change[name] ** 2, stepper.grid) / size**2 for name, size in sizes.items() if size]
            factor = self.amplitude / (float(np.sqrt(np.mean(squares))) or 1)
            change = {name: factor * values for name, values in change.items()}
        return stepper.start(_plus(inputs, change), time)


class Lagged(Perturbing):
    """Member i is the forecast that started i intervals earlier."""

    method: Literal["lagged"] = "lagged"
    every: Duration | None = Field(None, gt=0)
    """By default the model's step."""

    def looks_back(self, stepper: Stepper, member: int) -> Sequence[int]:
        return [member * _whole_steps(self.every, stepper)]

    def start(self, stepper: Stepper, inputs: Arrays, time: int, member: int) -> Any:
        (before,) = self.looks_back(stepper, member)
        return _advanced(stepper, stepper.start(inputs_at(stepper, inputs, before), time - before), before)


def _tagged(value: Any) -> Any:
    """`noise` and `{noise: {amplitude: 0.1}}`, as metrics are written, also stand for `{method: noise, ...}`."""
    if isinstance(value, str):
        return {"method": value}
    if isinstance(value, dict) and "method" not in value and len(value) == 1:
        ((method, options),) = value.items()
        return {"method": method} | (options or {}) if isinstance(options, dict | None) else value
    return value


class _Named(Options):
    """A perturbation's name, with its options below it."""

    noise: Noise | None = None
    bred: Bred | None = None
    lagged: Lagged | None = None


_Any = Noise | Bred | Lagged
Perturbation = Annotated[
    _Any,
    Field(discriminator="method"),
    BeforeValidator(_tagged, json_schema_input_type=Literal["noise", "bred", "lagged"] | _Named | _Any),
]


def inputs_at(stepper: Stepper, inputs: Arrays, before: int = 0) -> Arrays:
    """What the stepper needs to start so many seconds before the start that `inputs` are for."""
    statics = {name: inputs[name] for name in getattr(stepper, "statics", ())}
    return {name: inputs[earlier(name, before)] for name in stepper.inputs} | statics


def _whole_steps(interval: int | None, stepper: Stepper) -> int:
    if (interval or 0) % stepper.time_step:
        raise InputError(f"A perturbation's `every` must be a multiple of {format_duration(stepper.time_step)}.")
    return interval or stepper.time_step


def _advanced(stepper: Stepper, state: Any, seconds: int) -> Any:
    for _ in range(seconds // stepper.time_step):
        state = stepper.advance(state)
    return state


def _plus(inputs: Arrays, changes: Arrays) -> Arrays:
    changed = dict(inputs)
    for name, values in inputs.items():
        if (variable := input_time(name)[0]) in changes:
            changed[name] = values + changes[variable]
            if is_never_negative(variable):
                changed[name] = np.maximum(changed[name], np.minimum(values, 0))
    return changed


def _mean(values: Values, grid: Grid) -> float:
    known = np.isfinite(values[0])
    return float(np.average(values[0, known], weights=grid.area[known])) if known.any() else 0.0


def _deviation(values: Values, grid: Grid) -> float:
    return float(np.sqrt(_mean((values - _mean(values, grid)) ** 2, grid)))
