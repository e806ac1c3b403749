"""All that touches `fme`. Only its stepper is used: its runner, logging and writers never start."""

import contextlib
import logging
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cftime
import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from wxlens.data import Floats, InputError, Values
from wxlens.modelling import load_tensors, torch_device

# On import, fme warns that a library is missing which only its HEALPix models use.
logging.getLogger("fme.ace.models.healpix.healpix_paddings").setLevel(logging.ERROR)

_ONE_AT_A_TIME = threading.Lock()
"""fme keeps its device and its timer in globals."""
_GRID_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Atmosphere:
    """One member at one time, under fme's names and in its units."""

    time: int
    fields: Mapping[str, Values]
    """`[lat, lon]`."""
    carried: Mapping[str, NDArray[Any]]
    """What else fme passes from step to step, such as the mass of dry air that it conserves."""


class Emulator:
    def __init__(self, checkpoint: Path, device: str) -> None:
        saved, self._checkpoint, self._device = _restricted(checkpoint), checkpoint, torch_device(device)
        from fme.ace.stepper import Stepper
        from fme.core.ema import load_ema_params_if_available

        try:
            # Building the network draws random weights, which must not move the caller's generator.
            with self._running(), torch.random.fork_rng(devices=[]):
                self._stepper = stepper = Stepper.from_state(saved["stepper"])
                load_ema_params_if_available(saved, stepper.modules, str(checkpoint))
        except Exception as error:
            raise InputError(
                f"fme cannot build a model from {checkpoint}: {error!r}. Use the published file, or upgrade fme."
            ) from None
        stepper.set_eval()
        self.prognostics: list[str] = sorted(stepper.prognostic_names)
        self.diagnostics: list[str] = sorted(stepper.out_names - stepper.prognostic_names)
        self.forcings: list[str] = sorted(stepper.config.get_forcing_window_data_requirements(1).names)
        self.time_step = int(stepper.training_dataset_info.timestep.total_seconds())

    def require_grid(self, lat: Floats, lon: Floats, forcing: Path) -> None:
        """A checkpoint of 2024 has only its grid's shape, and runs from south to north as all of ACE's data does."""
        from fme.core.dataset_info import MissingDatasetInfo

        info = self._stepper.training_dataset_info
        fits = tuple(info.img_shape) == (len(lat), len(lon))
        try:
            own = info.horizontal_coordinates.coords
            fits = fits and np.allclose([*own["lat"], *own["lon"]], [*lat, *lon], atol=_GRID_TOLERANCE)
        except MissingDatasetInfo:
            fits = fits and lat[0] < lat[-1] and 0 <= lon[0] == lon.min()
        if not fits:
            raise InputError(
                f"{forcing} has {len(lat)} x {len(lon)} points from latitude {lat[0]:g} and longitude {lon[0]:g}, "
                f"which is not the grid of {self._checkpoint} ({' x '.join(map(str, info.img_shape))}, from the "
                "south). Use the forcing that was published with it."
            )

    def begin(self, fields: Mapping[str, Values], time: int, seed: int) -> Atmosphere:
        """The seed matters only to stochastic checkpoints."""
        from fme.core.random_state import RandomState
        from fme.core.stepper_state import StepperState

        carried = StepperState(random_state=RandomState.from_seed(seed)).to_state_dict()
        return Atmosphere(time, {name: fields[name] for name in self.prognostics}, _arrays(carried))

    def step(self, now: Atmosphere, forcing: Mapping[str, Values]) -> Atmosphere:
        """`forcing` is `[time, lat, lon]`, at both ends of the step."""
        from fme.ace.data_loading.batch_data import BatchData, PrognosticState
        from fme.core.stepper_state import StepperState

        times = [now.time, now.time + self.time_step]
        dates = xr.DataArray(cftime.num2date([times], "seconds since 1970-01-01", "proleptic_gregorian"))
        dates = dates.rename(dim_0="sample", dim_1="time")
        with self._running():
            carried = StepperState.from_state_dict({key: torch.tensor(each) for key, each in now.carried.items()})
            fields = self._one_sample({name: now.fields[name][None] for name in self.prognostics})
            state = PrognosticState(BatchData(fields, dates[:, :1], stepper_state=carried.to_device()))
            after, _ = self._stepper.predict(state, BatchData(self._one_sample(forcing), dates))
        outputs = {name: values[0, 0] for name, values in _arrays(after.data).items()}
        return Atmosphere(times[1], outputs, _arrays(after.stepper_state.to_state_dict()))

    def _one_sample(self, arrays: Mapping[str, Values]) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(each[None], device=self._device) for name, each in arrays.items()}

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        from fme.core.device import force_cpu
        from fme.core.timing import GlobalTimer

        with _ONE_AT_A_TIME, force_cpu(self._device.type == "cpu"), GlobalTimer(), torch.no_grad():
            yield


def _arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, NDArray[Any]]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def _restricted(checkpoint: Path) -> Mapping[str, Any]:
    """fme would unpickle the file without restriction, so it gets only what a restricted load gives."""
    saved = load_tensors(checkpoint) if checkpoint.is_file() else None
    if not (isinstance(saved, Mapping) and isinstance(stepper := saved.get("stepper"), Mapping)):
        raise InputError(f"{checkpoint} is not a checkpoint of ACE. Give ace2_era5_ckpt.tar, or the name `era5`.")
    # In the layout of 2024, such paths are only a record of the training.
    if "dataset_info" in stepper and (places := list(_statistics_paths(stepper.get("config")))):
        raise InputError(
            f"{checkpoint} is refused: it would have fme read its statistics from {places[0]}. "
            "Use a checkpoint that holds them, as those do that fme's training saves."
        )
    return saved


def _statistics_paths(config: Any) -> Iterator[Any]:
    if isinstance(config, Mapping):
        yield from filter(None, map(config.get, ("global_means_path", "global_stds_path")))
        config = list(config.values())
    for part in config if isinstance(config, list | tuple) else ():
        yield from _statistics_paths(part)
