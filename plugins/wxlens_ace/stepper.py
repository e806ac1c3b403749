"""One member of ACE as a stepper."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, RegularGrid, Values
from wxlens_ace.emulator import Atmosphere, Emulator
from wxlens_ace.forcing import Forcing
from wxlens_ace.variables import translate

_CARRIED = "carried."


class AceStepper:
    members = ("",)

    def __init__(
        self, emulator: Emulator, forcing: Forcing, training_years: Sequence[tuple[int, int]], number: int = 0
    ) -> None:
        self._emulator, self._forcing, self._number = emulator, forcing, number
        self.grid, self.time_step = RegularGrid(forcing.lat, forcing.lon), emulator.time_step
        self.training_years = training_years
        known = {own: translate(own, self.time_step) for own in (*emulator.prognostics, *emulator.diagnostics)}
        self._own = {each.name: (own, np.float32(each.scale)) for own, each in known.items()}
        self.inputs = [known[own].name for own in emulator.prognostics]
        self.diagnostics = [known[own].name for own in emulator.diagnostics]
        self.outputs = {each.name: each.units for each in known.values()}

    def successor(self, number: int) -> "AceStepper":
        """The member that comes so many after this first one. They share the network and the forcing."""
        return AceStepper(self._emulator, self._forcing, self.training_years, number)

    def start(self, inputs: Mapping[str, Values], time: int) -> Atmosphere:
        fields = {
            own: np.asarray(inputs[name][0] / scale, np.float32).reshape(self.grid.shape)
            for name, (own, scale) in self._own.items()
            if name in self.inputs
        }
        state = self._emulator.begin(fields, time, seed=time)
        for number in range(1, self._number + 1):
            while state.time < time + DAY:
                state = self.advance(state)
            state = self._emulator.begin(state.fields, time, seed=time + number)
        return state

    def advance(self, state: Atmosphere) -> Atmosphere:
        return self._emulator.step(state, self._forcing.over_step(state.time))

    def output(self, state: Atmosphere, variable: str) -> Values:
        own, scale = self._own[variable]
        return state.fields[own].reshape(1, -1) * scale

    def snapshot(self, state: Atmosphere) -> dict[str, NDArray[Any]]:
        return {**state.fields, **{_CARRIED + key: values for key, values in state.carried.items()}}

    def resume(self, arrays: Mapping[str, NDArray[Any]], time: int) -> Atmosphere:
        """The state of a `snapshot` that was taken at `time`."""
        carried = {key.removeprefix(_CARRIED): values for key, values in arrays.items() if key.startswith(_CARRIED)}
        return Atmosphere(
            time, {key: values for key, values in arrays.items() if not key.startswith(_CARRIED)}, carried
        )
