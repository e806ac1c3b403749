"""The plugin and its options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from wxlens.data import InputError, LocalPath
from wxlens.modelling import CheckpointModel, Published
from wxlens.plugin import Request, Stepper

if TYPE_CHECKING:
    from wxlens_ace.stepper import AceStepper

_REPOSITORY = "https://huggingface.co/allenai/ACE2-ERA5"
_ERA5 = Published(
    {"ace2_era5_ckpt.tar": f"{_REPOSITORY}/resolve/main/ace2_era5_ckpt.tar"},
    "Apache-2.0, Allen Institute for AI.",
    ((1940, 1995), (2011, 2019), (2021, 2022)),
)


class Ace(CheckpointModel):
    """Ai2's climate emulator ACE2, run by its own package `fme`.

    It starts from ACE2's initial-condition files, and sees the sea temperatures that its forcing files prescribe.
    """

    name = "ace"
    extra = "ace"
    published: ClassVar[Mapping[str, Published]] = {"era5": _ERA5}

    forcing: LocalPath | None = None
    """A netCDF file or a folder of them; by default `forcing_data` beside the checkpoint."""
    members: int | None = Field(None, ge=1, le=100)
    """Each member starts from the state that the one before it has after a day, with the clock set back."""

    def stepper(self, checkpoint: Path, request: Request) -> "AceStepper":
        from wxlens_ace.emulator import Emulator
        from wxlens_ace.forcing import Forcing
        from wxlens_ace.stepper import AceStepper

        emulator = Emulator(checkpoint, self.device)
        place = self.forcing or checkpoint.parent / "forcing_data"
        if not (files := [place] if place.is_file() else sorted(place.glob("*.nc"))):
            raise InputError(
                f"The model 'ace' finds no forcing files in {place}. Fetch `forcing_data` from {_REPOSITORY} for the "
                "years to be run, and give that folder as `forcing`."
            )
        forcing = Forcing(files, emulator.forcings, emulator.time_step)
        emulator.require_grid(forcing.lat, forcing.lon, files[0])
        stepper = AceStepper(emulator, forcing, _ERA5.training_years)
        stepper.require_forcing(request)
        return stepper

    def build(self, request: Request) -> Sequence[Stepper]:
        from wxlens_ace.stepper import AceStepper

        steppers = [each for each in super().build(request) if isinstance(each, AceStepper)]
        if self.members is None:
            return steppers
        if len(steppers) not in (1, self.members):
            raise InputError(f"`members: {self.members}` cannot be paired with {len(steppers)} checkpoints. Drop it.")
        return [steppers[number % len(steppers)].successor(number) for number in range(self.members)]
