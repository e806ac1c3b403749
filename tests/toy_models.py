"""Tiny plugins whose results can be worked out by hand."""

import contextlib
import os
import signal
from pathlib import Path

import torch

from wxlens.modelling import Layout, Network, NetworkModel, beside, load_tensors
from wxlens.plugin import CaseMetric

LAT, LON = (-67.5, -22.5, 22.5, 67.5), tuple(range(0, 360, 45))


class Extrapolating(Network):
    """t2m goes on by `gain` times its last change, plus the orography in km. It rains a hundredth of the old t2m."""

    def __init__(self, layout, gain):
        super().__init__(layout)
        self.gain = torch.nn.Parameter(torch.as_tensor(gain))

    def forward(self, frames, forcings, statics):
        old, new = frames.unbind(1)
        return torch.cat([new + self.gain * (new - old) + statics / 1000, new / 100], dim=1)


class Extrapolation(NetworkModel):
    """Extrapolates."""

    name = "extrapolation"

    def load(self, path):
        layout = Layout(
            lat=LAT, lon=LON, time_step=6 * 3600, frames=2, inputs=["t2m"], outputs=["t2m", "tp6h"], statics=["orog"],
            training_years=[(2000, 2023)],
        )  # fmt: skip
        return Extrapolating(layout, load_tensors(path)["gain"])


def gain_file(path, gain):
    torch.save({"gain": torch.tensor(float(gain))}, path)
    return path


class Shifting(Network):
    """Mixes each point with its neighbours to the west and east, from the identity on."""

    def __init__(self, layout):
        super().__init__(layout)
        self.mix = torch.nn.Parameter(torch.zeros(3))

    def forward(self, frames, forcings, statics):
        now = frames[:, -1].unflatten(-1, (len(self.layout.lat), -1))
        anomaly = now - self.moments(self.layout.inputs, "mean")[..., None]
        neighbours = torch.stack([anomaly.roll(shift, -1) for shift in (1, 0, -1)], dim=-1)
        return (now + neighbours @ self.mix).flatten(-2)


class Stencil(NetworkModel):
    """A stencil along each latitude."""

    name = "stencil"

    def create(self, layout):
        return Shifting(layout)


class Fatal(CaseMetric):
    """The mean error. The first process to reach the sixth start while `fuse` exists removes it and dies."""

    name = "fatal"
    fuse: Path

    def sums(self, block):
        if block.subject.cases.init[10] in block.cases.init:
            with contextlib.suppress(FileNotFoundError):
                self.fuse.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        return {"error": block.totals.error, "weight": block.totals.weight}

    def finish(self, sums, subject):
        return sums["error"] / sums["weight"]


class Counted(Extrapolation):
    """Notes each process that loads its weights."""

    def load(self, path):
        with path.with_suffix(".loads").open("a") as file:
            file.write(f"{os.getpid()}\n")
        return super().load(path)


class Scaled(Extrapolation):
    """Its gain is multiplied by the number in `scale.txt`."""

    def load(self, path):
        network = super().load(path)
        network.gain.data *= float(beside(path, "scale.txt").read_text())
        return network
