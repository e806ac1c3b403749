"""Writing a model's forecasts as they are computed, in canonical form, to Zarr or netCDF."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wxlens.data import Cases, InputError, format_time
from wxlens.data.canonical import to_dataset
from wxlens.data.times import to_seconds
from wxlens.engine.models import ModelSource

_MAKER = "wxlens"


def open_stored(path: Path) -> xr.Dataset:
    if path.suffix == ".zarr":
        return xr.open_dataset(path, engine="zarr", consolidated=False, decode_timedelta=True)
    return xr.open_dataset(path, engine="netcdf4", decode_timedelta=True)


def check_store(path: Path) -> None:
    if path.suffix not in (".nc", ".zarr"):
        raise InputError(f"A forecast is stored as FILE.nc or FILE.zarr, not as {path}.")
    if path.exists():
        try:
            with open_stored(path) as stored:
                if stored.attrs.get("written_by") == _MAKER:
                    return
        except (OSError, ValueError):
            pass
        raise InputError(f"{path} is no forecast that wxlens wrote, so it will not be replaced. Choose another name.")


class Store:
    """Each start is written by one thread at a time, lead by lead, so that the model takes each step once."""

    def __init__(self, dataset: xr.Dataset, arrays: dict[str, Any], lock: Any) -> None:
        self._dataset, self._arrays, self._lock = dataset, arrays, lock
        self.starts: list[int] = to_seconds(dataset["init_time"].values).tolist()
        self.leads: list[int] = to_seconds(dataset["lead_time"].values).tolist()
        self._written = dict.fromkeys(self.starts, 0)
        self._rows = {start: row for row, start in enumerate(self.starts)}

    def write(self, start: int, up_to: float = np.inf) -> None:
        while (at := self._written.get(start, len(self.leads))) < len(self.leads) and self.leads[at] <= up_to:
            for name, array in self._arrays.items():
                values = self._dataset.variables[name][self._rows[start], at].values
                with self._lock:
                    array[self._rows[start], at] = values
            self._written[start] += 1

    def write_up_to(self, cases: Cases) -> None:
        for start, lead in zip(cases.init.tolist(), cases.lead.tolist(), strict=True):
            self.write(start, lead)


@contextmanager
def storing(model: ModelSource, path: Path, variables: Sequence[str] | None = None) -> Iterator[Store]:
    """What has not been written by the end is computed then. Only a whole file takes the place of `path`."""
    check_store(path)
    read = (file for source in model.library.sources for file in source.provenance.files)
    if path.exists() and any(file.exists() and path.samefile(file) for file in read):
        raise InputError(f"{path} is read by this run, so it will not be replaced. Choose another name.")
    dataset = to_dataset(model, variables or model.stored_names).assign_attrs(written_by=_MAKER, model=model.kind)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".wxlens-") as scratch:
        draft = Path(scratch, path.name)
        with ExitStack() as stack:
            root, arrays, lock = (_new_zarr if path.suffix == ".zarr" else _new_netcdf)(dataset, draft, stack)
            store = Store(dataset, arrays, lock)
            yield store
            for start in store.starts:
                store.write(start)
                model.rollout.release([start])
            if failures := model.rollout.failures:
                root("failed_starts", ", ".join(map(format_time, sorted(failures))))
        if path.is_dir():
            shutil.move(path, Path(scratch, "replaced"))
        draft.replace(path)


def _layouts(dataset: xr.Dataset) -> Iterator[tuple[str, xr.Variable, list[int], dict[Any, Any]]]:
    """A chunk is one field."""
    for name, array in dataset.data_vars.items():
        whole = ("lat", "lon", "y", "x", "point")
        chunks = [size if dim in whole else 1 for dim, size in array.sizes.items()]
        beside = " ".join(str(each) for each in array.coords if each not in array.dims)
        yield str(name), array.variable, chunks, array.attrs | ({"coordinates": beside} if beside else {})


def _new_zarr(dataset: xr.Dataset, path: Path, stack: ExitStack) -> tuple[Any, dict[str, Any], Any]:
    import zarr

    # Version 3 has no settled type for members that are named by text.
    dataset.drop_vars(list(dataset.data_vars)).to_zarr(path, zarr_format=2, consolidated=False)
    group = zarr.open_group(path, mode="r+")
    arrays = {
        name: group.create_array(
            name,
            shape=variable.shape,
            dtype="float32",
            chunks=tuple(chunks),
            fill_value=np.nan,
            attributes=attrs | {"_ARRAY_DIMENSIONS": list(map(str, variable.dims))},
        )
        for name, variable, chunks, attrs in _layouts(dataset)
    }
    stack.callback(zarr.consolidate_metadata, path)
    return group.attrs.__setitem__, arrays, threading.Lock()


def _new_netcdf(dataset: xr.Dataset, path: Path, stack: ExitStack) -> tuple[Any, dict[str, Any], Any]:
    import netCDF4
    from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

    dataset.drop_vars(list(dataset.data_vars)).to_netcdf(path, engine="netcdf4")
    file, arrays = stack.enter_context(netCDF4.Dataset(path, "a")), {}
    for name, variable, chunks, attrs in _layouts(dataset):
        dims = tuple(map(str, variable.dims))
        arrays[name] = file.createVariable(name, "f4", dims, chunksizes=chunks, fill_value=np.nan)
        arrays[name].setncatts(attrs)
    # The library is not thread-safe, and other threads may be reading sources through xarray.
    return file.setncattr, arrays, NETCDF4_PYTHON_LOCK
