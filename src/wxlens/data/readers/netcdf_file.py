"""Local netCDF files, through the netCDF library. Large deflated variables are read by chunk, on every core."""

import contextlib
import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from wxlens.data.cache import remembered
from wxlens.data.fingerprints import fingerprint
from wxlens.data.readers.hdf5_chunks import Hdf5Chunks
from wxlens.data.readers.netcdf_classic import ClassicHeader
from wxlens.data.readers.netcdf_headers import EDITION, dataset_of, header_of

_LEAST_BYTES, _LEAST_CHUNK_BYTES = 8 << 20, 32 << 10


def open_netcdf_file(path: Path, group: str | None) -> xr.Dataset:
    """Lazily, and with nothing decoded. A file that was seen before is opened only when a field is read."""
    manager = xr.backends.CachingFileManager(_without_chunk_caches, path.absolute(), lock=NETCDF4_PYTHON_LOCK)
    opened = functools.cache(lambda: _opened(manager, path, group))

    def read(name: str, key: tuple[Any, ...]) -> Any:
        with NETCDF4_PYTHON_LOCK, manager.acquire_context(needs_lock=False) as root:
            variable = (root[group] if group and group.strip("/") else root).variables[name]
            variable.set_auto_maskandscale(False)
            return variable[key]

    header = remembered(("netcdf", EDITION, fingerprint(path), group), lambda: header_of(opened()))
    if header is None:
        return opened()
    chunked = functools.cache(
        lambda name: _by_chunk(path.absolute(), f"{group or ''}/{name}", header["variables"][name])
    )
    return dataset_of(header, read, chunked)


def _by_chunk(path: Path, name: str, facts: dict[str, Any]) -> Hdf5Chunks | None:
    """The library inflates under its global lock, on one core. Small variables would not repay a second opening."""
    size = np.dtype(facts["dtype"]).itemsize
    chunk, whole = size * math.prod(facts["chunks"].values()), size * math.prod(facts["shape"])
    if not facts["deflated"] or chunk < _LEAST_CHUNK_BYTES or whole < _LEAST_BYTES:
        return None
    import pyfive  # type: ignore[import-untyped]

    def read(start: int, stop: int) -> bytes:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(stop - start)

    # pyfive has no one kind of error for what it cannot parse.
    with contextlib.suppress(Exception), path.open("rb") as file:
        array = pyfive.File(file)[name]
        # A variable may be shorter than its unlimited dimension.
        if array.id.index and list(array.shape) == facts["shape"]:
            return Hdf5Chunks(array, read, contextlib.nullcontext())
    return None


def _opened(manager: Any, path: Path, group: str | None) -> xr.Dataset:
    store = xr.backends.NetCDF4DataStore(manager, group, mode="r")
    # Indexes would take a third of the time of opening a small file, and nothing is looked up by label.
    dataset = xr.open_dataset(store, engine="store", decode_cf=False, cache=False, create_default_indexes=False)
    for axis in dataset.variables.keys() & set(dataset.dims):
        dataset.variables[axis].load()
    if store.format.startswith("NETCDF3"):
        # The library would read what is cut off as zeros.
        with path.open("rb") as file:
            ClassicHeader(file.read, path.stat().st_size)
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
