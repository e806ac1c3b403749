"""The plugin, and finding the files of one model."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from wxlens.data import HOUR, InputError, OneOrMore
from wxlens.modelling import CheckpointModel, Published, load_once
from wxlens.plugin import Request, Stepper
from wxlens_pangu.graphs import Graphs, file_of
from wxlens_pangu.stepper import PanguStepper

_STEM = "pangu_weather_"
_ADDRESS = "https://get.ecmwf.int/repository/test-data/ai-models/pangu-weather/"
_ERA5 = Published(
    {name: _ADDRESS + name for name in (f"{_STEM}6.onnx", f"{_STEM}24.onnx")},
    "CC BY-NC-SA 4.0, Huawei Cloud: no commercial use. Cite Bi et al., Nature 619, 533-538 (2023).",
    ((1979, 2017),),
)
_USUAL_STEP = 6 * HOUR


class Pangu(CheckpointModel):
    """Pangu-Weather's ONNX files, which are not for commercial use.

    `checkpoint` is their folder or any one of them. A lead is reached by the longest step that fits, again and again.
    """

    name = "pangu"
    extra = "pangu"
    published: ClassVar[Mapping[str, Published]] = {"era5": _ERA5}

    steps: Annotated[tuple[Literal[1, 3, 6, 24], ...], OneOrMore] = Field((1, 3, 6, 24), min_length=1)
    """The hours of the files that may be used. Only those that the leads need must exist."""

    def checkpoints(self) -> list[Path]:
        """One path for each set of files."""
        paths = super().checkpoints()
        control = paths[: bool(self.control_checkpoint)]
        members: dict[Path, Path] = {}
        for path in paths[len(control) :]:
            members.setdefault(_stem(path), path)
        return [*control, *members.values()]

    def files(self) -> list[Path]:
        paths = (file_of(_stem(checkpoint), hours) for checkpoint in self.checkpoints() for hours in self.steps)
        return [path for path in paths if path.is_file()]

    def stepper(self, checkpoint: Path, request: Request) -> Stepper:
        graphs = load_once(self, checkpoint, lambda: Graphs(_stem(checkpoint), self.device))
        steps = sorted({hours * HOUR for hours in self.steps}, reverse=True)

        def longest_within(seconds: int) -> int:
            return next((step for step in steps if seconds % step == 0), steps[-1])

        # Steps that no lead needs cost nothing, so the time step need not follow the leads, and lagged starts neither.
        time_step = longest_within(math.gcd(request.time_step, _USUAL_STEP))
        grid = graphs.grid(longest_within(request.time_step))
        return PanguStepper(graphs, grid, steps, time_step, _ERA5.training_years)


def _stem(checkpoint: Path) -> Path:
    """What the paths of a set's files share: all before the hours."""
    if checkpoint.is_dir():
        return checkpoint.resolve() / _STEM
    if match := re.fullmatch(r"(.*\D)(?:1|3|6|24)\.onnx", checkpoint.name):
        return checkpoint.parent.resolve() / match[1]
    raise InputError(
        f"{checkpoint} is no file of Pangu-Weather. Their names end in the hours that they advance, as {_STEM}6.onnx "
        "does. Give one of them, or their folder."
    )
