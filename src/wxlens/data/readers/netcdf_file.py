"""Local netCDF files, through the netCDF library."""

import functools
import gc
import warnings
from pathlib import Path
from typing import Any

import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from wxlens.data.readers.netcdf_headers import EDITION, dataset_of, header_of
from wxlens.data.readers.remembering import remembered


def open_netcdf_file(path: Path, group: str | None) -> xr.Dataset:
    """Lazily, and with nothing decoded. A file that was seen before is opened only when a field is read."""
    manager = xr.backends.CachingFileManager(_without_chunk_caches, path.absolute(), lock=NETCDF4_PYTHON_LOCK)
    opened = functools.cache(lambda: _opened(manager, path, group))

    def read(name: str, key: tuple[Any, ...]) -> Any:
        with NETCDF4_PYTHON_LOCK, manager.acquire_context(needs_lock=False) as root:
            variable = (root[group] if group and group.strip("/") else root).variables[name]
            variable.set_auto_maskandscale(False)
            return variable[key]

    header = remembered("netcdf", path, [EDITION, group], lambda: header_of(opened()))
    return opened() if header is None else dataset_of(header, read)


def _opened(manager: Any, path: Path, group: str | None) -> xr.Dataset:
    store = xr.backends.NetCDF4DataStore(manager, group, mode="r")
    # Indexes would take a third of the time of opening a small file, and nothing is looked up by label.
    dataset = xr.open_dataset(store, engine="store", decode_cf=False, cache=False, create_default_indexes=False)
    for axis in dataset.variables.keys() & set(dataset.dims):
        dataset.variables[axis].load()
    if store.format.startswith("NETCDF3"):
        _check_classic_length(path, dataset)
    return dataset


def _without_chunk_caches(path: Path) -> Any:
    """The library would keep up to 64 MB for each variable of each open file. wxlens' slabs have one limit for all."""
    import netCDF4

    groups = [root := netCDF4.Dataset(path)]
    for group in groups if root.data_model.startswith("NETCDF4") else ():
        groups += group.groups.values()
        for variable in group.variables.values():
            if variable.ndim > 1 and variable.chunking() != "contiguous":
                variable.set_var_chunk_cache(size=0)
    return root


def _check_classic_length(path: Path, dataset: xr.Dataset) -> None:
    """The netCDF library reads what is cut off a classic file as zeros."""
    if path.stat().st_size < sum(variable.nbytes for variable in dataset.variables.values()):
        raise OSError("it is shorter than its header says")
    with path.open("rb") as file:
        if file.read(4) == b"CDF\x05":
            return
    from scipy.io import netcdf_file

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            netcdf_file(path, mmap=True).close()
            return
        except (ValueError, TypeError):
            pass
        gc.collect()  # scipy's half-read file warns as it goes
    raise OSError("it is shorter than its header says")
