"""A gridded network, and stepping it forward. The caller decides whether gradients are recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wxlens.data import Seconds
from wxlens.modelling.layout import Layout


@dataclass(frozen=True)
class State:
    """All that a step reads, as float32 in physical units."""

    frames: Tensor
    """`[batch, frame, input, point]`, the oldest frame first."""
    forcings: Tensor
    """`[batch, frame, forcing, point]`, at the frames' times."""
    statics: Tensor
    """`[static, point]`."""
    time: Seconds
    """`[batch]`: the newest frame's, since 1970."""


class Network(torch.nn.Module):
    """Subclasses write `forward`, and `forcings_at` if they name forcings."""

    forcings: Mapping[str, str] = {}
    """The inputs that it computes from the time, with their units."""
    architecture: Mapping[str, Any] | None = None
    """The plugin's options with which `create` makes this network again, if a publisher's file decided them."""
    precision: torch.dtype = torch.float32
    """With bfloat16, `forward` runs under autocast. The weights stay float32."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout

    def forward(self, frames: Tensor, forcings: Tensor, statics: Tensor) -> Tensor:
        """The next time's `[batch, output, point]`. `forcings` has one frame more, at that time."""
        raise NotImplementedError

    def forcings_at(self, times: Seconds) -> Tensor:
        """`[time, forcing, point]`, on the CPU."""
        return torch.empty(len(times), 0, len(self.layout.lat) * len(self.layout.lon))

    def bytes_per_member(self) -> int:
        """Roughly what a step without gradients takes for each member of a batch."""
        layout = self.layout
        return 32 * len(layout.lat) * len(layout.lon) * (layout.frames * len(layout.inputs) + len(layout.outputs))

    def moments(self, variables: Sequence[str], which: str) -> Tensor:
        """`mean`, `std` or `step_std` of the layout's variables, as `[variable, 1]`."""
        return torch.tensor([getattr(self.layout.moments[name], which) for name in variables]).reshape(-1, 1)

    def start(self, frames: Tensor, statics: Tensor, time: Seconds) -> State:
        times = time[:, None] - self.layout.time_step * np.arange(self.layout.frames - 1, -1, -1)
        forcings = self.forcings_at(times.ravel()).unflatten(0, times.shape)
        return State(frames, forcings.to(frames), statics, time)

    def step(self, state: State) -> tuple[State, Tensor]:
        """The next state, and the outputs `[batch, output, point]` at its time."""
        layout, time = self.layout, state.time + self.layout.time_step
        forcings = torch.cat([state.forcings, self.forcings_at(time).to(state.forcings)[:, None]], dim=1)
        with torch.autocast(state.frames.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            outputs = self(state.frames, forcings, state.statics).to(state.frames.dtype)
        same = layout.inputs == layout.outputs
        newest = (outputs if same else outputs[:, [layout.outputs.index(name) for name in layout.inputs]])[:, None]
        frames = newest if layout.frames == 1 else torch.cat([state.frames[:, 1:], newest], dim=1)
        return State(frames, forcings[:, 1:], state.statics, time), outputs
