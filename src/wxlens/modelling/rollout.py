"""Running a model as its forecasts are read."""

import collections
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Cases, Field, Indices, InputError, Seconds, Values, format_duration, rain_interval
from wxlens.data.errors import listing
from wxlens.data.timeline import rows_at
from wxlens.plugin.model import Stepper, input_time


@dataclass
class _Run:
    state: Any
    finite_points: dict[str, NDArray[np.int64]]
    """By variable and member, at the outset. Points that never had a value, as land in a sea model, are no failure."""
    rain: collections.deque[Values]
    """That of the latest steps."""
    elapsed: int = 0


def read_inputs(inputs: Mapping[str, Field], start: int) -> dict[str, Values]:
    """What a stepper's `start` takes."""
    return {name: field.read(rows_at(field, np.array([start])))[0] for name, field in inputs.items()}


def prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in arrays if name.startswith(f"{prefix}.")}


def step_rain(stepper: Stepper) -> str | None:
    """The output that is the rain of one step."""
    return next((name for name in stepper.outputs if rain_interval(name) == stepper.time_step), None)


class Rollout:
    """A stepper's forecasts as fields. Each start must be read by one thread at a time, best in order of lead."""

    def __init__(self, name: str, stepper: Stepper, inputs: Mapping[str, Field], cases: Cases) -> None:
        """`inputs` are the initial states by the start that they serve, on the stepper's grid."""
        elapsed = cases.valid - cases.init
        if (odd := elapsed[elapsed % stepper.time_step != 0]).size:
            raise InputError(
                f"{name} steps by {format_duration(stepper.time_step)}, so it cannot reach the lead "
                f"{format_duration(int(odd[0]))}. Choose `leads` that it can."
            )
        starts, start_of = np.unique(cases.init, return_inverse=True)
        possible = np.array(stepper.can_start(starts)) if hasattr(stepper, "can_start") else np.ones(len(starts), bool)
        for initial in inputs.values():
            possible &= rows_at(initial, starts) >= 0
        self.name, self.cases, self.stepper, self.inputs = name, cases[possible[start_of]], stepper, inputs
        self._runs: dict[int, _Run] = {}
        self._rain, self._rain_steps = step_rain(stepper), 0
        self.failures: dict[int, int] = {}
        """For each start whose rollout stopped being finite, the seconds after which it did."""
        self.gaps: dict[int, list[str]] = {}
        """For each start, the inputs that lacked values."""

    def field(self, variable: str, span: int = 0) -> Field:
        """Rain over `span` seconds, unless it is an output, is added up from that of the steps."""
        stepper, output, first = self.stepper, variable, 0
        if self._rain and variable not in stepper.outputs:
            if span % stepper.time_step:
                raise InputError(
                    f"{self.name} forecasts rain over {format_duration(stepper.time_step)}, which does not add up to "
                    f"the {format_duration(span)} that it is scored over. Choose a multiple, such as tp24h."
                )
            output, first, self._rain_steps = self._rain, span, max(self._rain_steps, span // stepper.time_step)
        if output in getattr(stepper, "diagnostics", ()):
            first = max(first, 1)
        cases = self.cases[self.cases.valid - self.cases.init >= first].with_span(span)
        return Field(
            variable,
            stepper.outputs[output],
            stepper.grid,
            cases,
            functools.partial(self._read, variable, cases),
            origin=self.name,
            members=tuple(stepper.members),
            has_control=len(stepper.members) > 1 and stepper.members[0] == "0",
            # The whole state is in memory while any variable of it is read.
            values_per_case=len(stepper.members) * stepper.grid.size * max(len(stepper.outputs), len(stepper.inputs)),
        )

    def failed(self, cases: Cases) -> NDArray[np.bool_]:
        never = np.iinfo(np.int64).max
        return np.array([self.failures.get(start, never) for start in cases.init.tolist()]) <= cases.valid - cases.init

    def cause(self, starts: Iterable[int]) -> str:
        """A clause on what the initial states of failed starts lacked, if anything."""
        # On a cluster, the workers began them.
        gaps = (self.gaps[own] if own in self.gaps else self._lacking_at(own) for own in {*starts})
        lacking = sorted({name for names in gaps for name in names})
        return f" (its initial state lacks values of {listing(lacking, 6)})" if lacking else ""

    def snapshot(self, start: int) -> dict[str, NDArray[Any]] | None:
        """All that `resume` needs, if the stepper can give its state as arrays."""
        run, save = self._runs[start], getattr(self.stepper, "snapshot", None)
        if save is None or (state := save(run.state)) is None:
            return None
        own = {"elapsed": np.array(run.elapsed), "rain": np.array(run.rain), "gaps": np.array(self.gaps[start], str)}
        return own | prefixed("state", state) | prefixed("finite", run.finite_points)

    def resume(self, start: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        elapsed, self.gaps[start] = int(arrays["elapsed"]), arrays["gaps"].tolist()
        state = self.stepper.resume(unprefixed("state", arrays), start + elapsed)  # type: ignore[attr-defined]
        rain = collections.deque(arrays["rain"], self._rain_steps)
        self._runs[start] = _Run(state, unprefixed("finite", arrays), rain, elapsed)

    def release(self, starts: Iterable[int]) -> None:
        for start in starts:
            self._runs.pop(start, None)

    def _read(self, variable: str, cases: Cases, rows: Indices) -> Values:
        starts, ends, spans = (column[rows].tolist() for column in (cases.init, cases.valid, cases.span))
        self._begin(np.unique([start for start in starts if start not in self._runs]))
        outputs = [
            self._output(variable, start, end - start, span)
            for start, end, span in zip(starts, ends, spans, strict=True)
        ]
        return outputs[0][None] if len(outputs) == 1 else np.stack(outputs)

    def _begin(self, starts: Seconds) -> None:
        if len(starts):
            states = {name: initial.read(rows_at(initial, starts)) for name, initial in self.inputs.items()}
            for at, start in enumerate(starts.tolist()):
                inputs = {name: values[at] for name, values in states.items()}
                finite = {name: _finite_points(values) for name, values in inputs.items()}
                self.gaps[start] = self._lacking(finite)
                rain = collections.deque[Values](maxlen=self._rain_steps)
                self._runs[start] = _Run(self.stepper.start(inputs, start), finite, rain)

    def _lacking(self, finite: Mapping[str, NDArray[np.int64]]) -> list[str]:
        return [input_time(name)[0] for name, own in finite.items() if own.min() < self.stepper.grid.size]

    def _lacking_at(self, start: int) -> list[str]:
        return self._lacking({name: _finite_points(own) for name, own in read_inputs(self.inputs, start).items()})

    def _output(self, variable: str, start: int, elapsed: int, span: int) -> Values:
        stepper = self.stepper
        if self._runs[start].elapsed > elapsed:
            self._begin(np.array([start]))
        run = self._runs[start]
        if self.failures.get(start, elapsed + 1) > elapsed:
            while run.elapsed < elapsed:
                run.state, run.elapsed = stepper.advance(run.state), run.elapsed + stepper.time_step
                if self._rain and self._rain_steps:
                    run.rain.append(stepper.output(run.state, self._rain))
            if variable in stepper.outputs:
                values = stepper.output(run.state, variable)
            else:
                values = functools.reduce(np.add, list(run.rain)[-span // stepper.time_step :])
            if not (getattr(stepper, "can_fail", True) and self._has_failed(run, start, variable, values)):
                return values
            self.failures[start] = elapsed
        return np.full((len(stepper.members), stepper.grid.size), np.nan, np.float32)

    def _has_failed(self, run: _Run, start: int, variable: str, values: Values) -> bool:
        finite, whole = _finite_points(values), bool(self.inputs) and not self.gaps[start]
        before = run.finite_points.setdefault(variable, np.maximum(finite, self.stepper.grid.size if whole else 1))
        return bool((finite < (before[: len(finite)] if len(before) >= len(finite) else before.min())).any())


def _finite_points(values: Values) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = np.count_nonzero(np.isfinite(values), axis=1)
    return counts
