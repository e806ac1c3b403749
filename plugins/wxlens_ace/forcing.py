"""ACE's forcing files, read a window at a time so that a run of any length takes the same memory."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from wxlens.data import Floats, InputError, Values, format_time

_WINDOW = 20
"""Times read at once: 20 MB for ACE2."""
_WINDOWS_KEPT = 4
_LATITUDES, _LONGITUDES = ("latitude", "lat", "grid_yt"), ("longitude", "lon", "grid_xt")


class Forcing:
    lat: Floats
    lon: Floats

    def __init__(self, files: Sequence[Path], names: Sequence[str], time_step: int) -> None:
        self._names, self._time_step, self._folder = names, time_step, files[0].parent
        self._places: dict[int, tuple[Path, int]] = {}
        self._window = functools.lru_cache(_WINDOWS_KEPT)(self._read_window)
        for file in files:
            with self._open(file) as data:
                if file == files[0]:
                    self.lat, self.lon = data.lat.values, data.lon.values
                if not (np.array_equal(data.lat, self.lat) and np.array_equal(data.lon, self.lon)):
                    raise InputError(f"The forcing files {files[0]} and {file} differ in their grid. Move one away.")
                for row, time in enumerate(data.time.values.astype("datetime64[s]").astype(np.int64).tolist()):
                    if time in self._places:
                        raise InputError(
                            f"The forcing of {format_time(time)} is in both {self._places[time][0]} and {file}. "
                            "Keep one of them in the folder."
                        )
                    self._places[time] = file, row

    def require(self, first: int, last: int) -> None:
        for time in range(first, last + 1, self._time_step):
            if time not in self._places:
                raise InputError(
                    f"The model 'ace' needs forcing from {format_time(first)} to {format_time(last)}, but the files in "
                    f"{self._folder} lack {format_time(time)}. Add that year's file, or choose other starts or leads."
                )

    def over_step(self, time: int) -> dict[str, Values]:
        """`[time, lat, lon]`, at both ends of the step that begins at `time`."""
        self.require(time, time + self._time_step)
        places = (self._places[time], self._places[time + self._time_step])
        ends = [(self._window(file, row // _WINDOW), row % _WINDOW) for file, row in places]
        return {name: np.stack([window[name][row] for window, row in ends]) for name in self._names}

    def _read_window(self, file: Path, number: int) -> Mapping[str, Values]:
        with self._open(file) as data:
            window = data[[*self._names, "time", "lat", "lon"]].isel(
                time=slice(number * _WINDOW, (number + 1) * _WINDOW)
            )
            window = window.load().astype(np.float32, copy=False)
        sizes = {axis: window.sizes[axis] for axis in ("time", "lat", "lon")}
        return {name: window[name].variable.set_dims(sizes).values for name in self._names}

    @contextmanager
    def _open(self, file: Path) -> Iterator[xr.Dataset]:
        # The netCDF library is not thread-safe, and xarray takes its lock for values but not while it opens a file.
        with NETCDF4_PYTHON_LOCK:
            try:
                stored = xr.open_dataset(file, engine="netcdf4", decode_timedelta=False, lock=False)
            except (OSError, ValueError):
                raise InputError(f"The forcing file {file} is damaged or not netCDF. Fetch it again.") from None
            with stored:
                yield self._checked(stored, file)

    def _checked(self, stored: xr.Dataset, file: Path) -> xr.Dataset:
        axes = dict.fromkeys(_LATITUDES, "lat") | dict.fromkeys(_LONGITUDES, "lon")
        data = stored.rename({name: axis for name, axis in axes.items() if name in stored.dims})
        lacking = [axis for axis in ("time", "lat", "lon") if axis not in data.indexes]
        lacking += [name for name in self._names if name not in data]
        if lacking or data.time.dtype.kind != "M":
            raise InputError(
                f"{file} is not a forcing file of this checkpoint: it lacks "
                f"{', '.join(lacking) or 'dates in the Gregorian calendar'}. As `forcing`, give ACE2's `forcing_data`."
            )
        return data
