"""A gridded network as a stepper."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wxlens.data import Values
from wxlens.modelling.network import Network, State
from wxlens.plugin import earlier

_BATCH_BYTES = 1 << 30
_ONE_AT_A_TIME = threading.Lock()
"""A step takes every core, or the GPU, and much of the memory."""


@dataclass(frozen=True)
class _Member:
    state: State
    outputs: Tensor | None = None
    """`[output, point]`, after the first step."""


class NetworkStepper:
    members = ("",)

    def __init__(self, network: torch.nn.Module, batch: int | None = None) -> None:
        if not isinstance(network, Network):
            raise TypeError(f"A gridded model must give a wxlens.modelling.Network, not {type(network).__name__}.")
        self.network, layout = network, network.layout
        self.grid, self.time_step, self.training_years = layout.grid, layout.time_step, layout.training_years
        self._frames = [
            [earlier(name, age * layout.time_step) for name in layout.inputs] for age in reversed(range(layout.frames))
        ]
        self.inputs = [name for frame in reversed(self._frames) for name in frame]
        self.statics = layout.statics
        self.outputs = {name: layout.units_of(name) for name in layout.outputs}
        self.diagnostics = [name for name in layout.outputs if name not in layout.inputs]
        self._device = next(iter(network.state_dict().values()), torch.empty(0)).device
        room = torch.cuda.mem_get_info(self._device)[0] // 2 if self._device.type == "cuda" else _BATCH_BYTES
        self._batch = batch or max(1, room // network.bytes_per_member())

    def state(self, inputs: Mapping[str, Values], time: int) -> State:
        """A batch of one, from the arrays `[1, point]` of `inputs` and `statics`."""
        frames = np.array([[[inputs[name][0] for name in frame] for frame in self._frames]], np.float32)
        statics = np.array([inputs[name][0] for name in self.statics], np.float32).reshape(-1, self.grid.size)
        tensors = (torch.from_numpy(array).to(self._device) for array in (frames, statics))
        return self.network.start(next(tensors), next(tensors), np.array([time]))

    def start(self, inputs: Mapping[str, Values], time: int) -> _Member:
        return _Member(self.state(inputs, time))

    def advance(self, state: _Member) -> _Member:
        return self.advance_together([state])[0]

    def advance_together(self, members: Sequence[_Member]) -> list[_Member]:
        advanced = []
        for first in range(0, len(members), self._batch):
            states = [member.state for member in members[first : first + self._batch]]
            with _ONE_AT_A_TIME, torch.no_grad():
                after, outputs = self.network.step(states[0] if len(states) == 1 else _joined(states))
            for at in range(len(states)):
                own = slice(at, at + 1)
                state = State(after.frames[own], after.forcings[own], after.statics, after.time[own])
                advanced.append(_Member(state, outputs[at]))
        return advanced

    def output(self, state: _Member, variable: str) -> Values:
        layout = self.network.layout
        if state.outputs is None:
            return state.state.frames[:, -1, layout.inputs.index(variable)].cpu().numpy().copy()
        return state.outputs[None, layout.outputs.index(variable)].cpu().numpy().copy()

    def snapshot(self, state: _Member) -> dict[str, Values]:
        tensors = {"frames": state.state.frames, "statics": state.state.statics, "outputs": state.outputs}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items() if tensor is not None}

    def resume(self, arrays: Mapping[str, Values], time: int) -> _Member:
        tensors = {name: torch.tensor(array, device=self._device) for name, array in arrays.items()}
        state = self.network.start(tensors["frames"], tensors["statics"], np.array([time]))
        return _Member(state, tensors.get("outputs"))


def _joined(states: Sequence[State]) -> State:
    return State(
        torch.cat([state.frames for state in states]),
        torch.cat([state.forcings for state in states]),
        states[0].statics,
        np.concatenate([state.time for state in states]),
    )
