"""Models that have weights, and finding the files that hold them."""

import glob
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import ValidationInfo, field_validator

from wxlens.data import InputError, cache_folder
from wxlens.data.errors import listing
from wxlens.data.paths import user_path
from wxlens.modelling.extras import require_extra
from wxlens.modelling.published import Published
from wxlens.modelling.statistics import possible_statistics
from wxlens.modelling.training_files import trained_weights
from wxlens.plugin import Model, Request, Stepper


class CheckpointModel(Model):
    """Subclasses write `stepper`, for one member. wxlens makes the ensembles."""

    published: ClassVar[Mapping[str, Published]] = {}
    extra: ClassVar[str] = "models"

    checkpoint: tuple[str, ...] = ()
    """A published name, a file, a training's folder, a glob or a list. Several are the members of an ensemble."""
    control_checkpoint: str | None = None
    """The control member's, beside those."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is CUDA where there is one."""

    @abstractmethod
    def stepper(self, checkpoint: Path, request: Request) -> Stepper: ...

    @field_validator("checkpoint", "control_checkpoint", mode="before")
    @classmethod
    def _beside_the_file(cls, value: Any, info: ValidationInfo) -> Any:
        def located(name: Any) -> Any:
            if not isinstance(name, str | os.PathLike) or name in cls.published:
                return name
            return str(((info.context or {}).get("folder", Path()) / user_path(name)).absolute())

        if info.field_name == "control_checkpoint":
            return located(value)
        return tuple(map(located, value if isinstance(value, list | tuple) else [value]))

    def checkpoints(self) -> list[Path]:
        """The files in order, the control's first. Published ones are downloaded if need be."""
        require_extra(self.extra, f"The model '{self.name}'")
        if not self.checkpoint:
            raise InputError(f"The model '{self.name}' has no weights. {self._how_to_name()}")
        control = self._files(self.control_checkpoint) if self.control_checkpoint else []
        if len(control) > 1:
            raise InputError(f"`control_checkpoint` must be one file, but matches {listing(control, 4)}.")
        # A glob over the members' folder may take in the control's file too.
        return control + [
            file
            for name in self.checkpoint
            for file in self._files(name)
            if not (control and glob.has_magic(name) and file.samefile(control[0]))
        ]

    def files(self) -> list[Path]:
        """All that its forecasts depend on: the checkpoints, and the statistics or graphs that may go with them."""
        checkpoints = self.checkpoints()
        return checkpoints + sorted({file for checkpoint in checkpoints for file in possible_statistics(checkpoint)})

    def build(self, request: Request) -> Sequence[Stepper]:
        files = self.checkpoints()
        steppers = {file: self.stepper(file, request) for file in dict.fromkeys(files)}
        return [steppers[file] for file in files]

    def _files(self, name: str) -> list[Path]:
        if name in self.published:
            return [self.published[name].fetch(cache_folder("checkpoints") / self.name / name)]
        matches = [name] if Path(name).exists() else glob.glob(name)  # noqa: PTH207
        if matches == [name] and Path(name).is_dir():
            # A folder that holds no training is left to the model.
            matches = list(map(str, trained_weights(Path(name)))) or matches
        if not matches:
            raise InputError(f"No checkpoint of '{self.name}' matches {name}. {self._how_to_name()}")
        return list(map(Path, sorted(matches, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(12), path))))

    def _how_to_name(self) -> str:
        published = f", or a published name ({listing(self.published)})" if self.published else ""
        return f"As `checkpoint` (--checkpoint), give a file{published}."
