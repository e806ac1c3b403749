"""The plugin and its options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from wxlens.data import DAY, InputError, LocalPath
from wxlens.modelling import CheckpointModel, Published, load_once
from wxlens.plugin import Request, Stepper
from wxlens_ace.variables import translate

if TYPE_CHECKING:
    from wxlens_ace.stepper import AceStepper

_REPOSITORY = "https://huggingface.co/allenai/ACE2-ERA5"
_ERA5 = Published(
    {"ace2_era5_ckpt.tar": f"{_REPOSITORY}/resolve/main/ace2_era5_ckpt.tar"},
    "Apache-2.0, Allen Institute for AI.",
    ((1940, 1995), (2011, 2019), (2021, 2022)),
)
_FORCING_FOLDER, _FORCING_YEARS = "forcing_data", (1940, 2022)


class Ace(CheckpointModel):
    """Ai2's climate emulator ACE2, run by its own package `fme`.

    It starts from ACE2's initial-condition files, and sees the sea temperatures that its forcing files prescribe.
    """

    name = "ace"
    extra = "ace"
    published: ClassVar[Mapping[str, Published]] = {"era5": _ERA5}

    forcing: LocalPath | None = None
    """A netCDF file or a folder of them; by default `forcing_data` beside the checkpoint, or fetched with `era5`."""
    members: int | None = Field(None, ge=1, le=100)
    """Each member starts from the state that the one before it has after a day, with the clock set back."""

    def stepper(self, checkpoint: Path, request: Request) -> "AceStepper":
        from wxlens_ace.emulator import Emulator
        from wxlens_ace.forcing import Forcing
        from wxlens_ace.stepper import AceStepper

        emulator = load_once(self, checkpoint, lambda: Emulator(checkpoint, self.device))
        runs = self._runs(request, translate(emulator.prognostics[0], emulator.time_step).name)
        files = _fetch_forcing(checkpoint, runs) if self._fetches_forcing else self._forcing_files(checkpoint)
        forcing = Forcing(files, emulator.forcings, emulator.time_step)
        emulator.require_grid(forcing.lat, forcing.lon, files[0])
        # Refuse now a run that would stop for lack of forcing, perhaps days into it.
        for start, end in runs:
            forcing.require(start, end)
        return AceStepper(emulator, forcing, _ERA5.training_years)

    def build(self, request: Request) -> Sequence[Stepper]:
        from wxlens_ace.stepper import AceStepper

        steppers = [each for each in super().build(request) if isinstance(each, AceStepper)]
        if self.members is None:
            return steppers
        if len(steppers) not in (1, self.members):
            raise InputError(f"`members: {self.members}` cannot be paired with {len(steppers)} checkpoints. Drop it.")
        return [steppers[number % len(steppers)].successor(number) for number in range(self.members)]

    def files(self) -> list[Path]:
        checkpoints = self.checkpoints()
        if self._fetches_forcing:
            # Published files never change, and fetching another year must not outdate what was run.
            return checkpoints
        return checkpoints + [file for checkpoint in checkpoints for file in self._forcing_files(checkpoint)]

    @property
    def _fetches_forcing(self) -> bool:
        return self.forcing is None and self.checkpoint == ("era5",) and not self.control_checkpoint

    def _forcing_files(self, checkpoint: Path) -> list[Path]:
        place = self.forcing or checkpoint.parent / _FORCING_FOLDER
        if files := [place] if place.is_file() else sorted(place.glob("*.nc")):
            return files
        raise InputError(
            f"The model 'ace' finds no forcing files in {place}. Fetch `{_FORCING_FOLDER}` from {_REPOSITORY} for the "
            "years to be run, and give that folder as `forcing`."
        )

    def _runs(self, request: Request, variable: str) -> list[tuple[int, int]]:
        """The first and last time of each. Starts at which the initial source lacks `variable` are not run."""
        try:
            cases = request.cases[np.isin(request.cases.init, request.initial(variable).cases.valid)]
        except InputError:
            # The engine goes on to list all that the source lacks.
            return []
        shortest = DAY * ((self.members or 1) > 1)
        ends = pd.Series(cases.valid).groupby(cases.init).max()
        return [(start, max(end, start + shortest)) for start, end in ends.items()]


def _fetch_forcing(checkpoint: Path, runs: Sequence[tuple[int, int]]) -> list[Path]:
    first, last = _FORCING_YEARS
    spans = pd.to_datetime(np.ravel(runs), unit="s").year.to_numpy().reshape(-1, 2)
    # Even with nothing to run, one file must give the grid.
    years = sorted({year for start, end in spans for year in range(start, end + 1)}) or [first]
    if years[0] < first or years[-1] > last:
        raise InputError(
            f"ACE2's published forcing covers {first} to {last}, but the runs span {years[0]} to {years[-1]}. "
            "Choose other starts or leads, or give your own `forcing`."
        )
    names = [f"{_FORCING_FOLDER}/forcing_{year}.nc" for year in years]
    Published({name: f"{_REPOSITORY}/resolve/main/{name}" for name in names}, _ERA5.licence).fetch(checkpoint.parent)
    return [checkpoint.parent / name for name in names]
