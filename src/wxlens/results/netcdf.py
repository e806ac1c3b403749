"""A tree of many small arrays, to and from netCDF."""

from pathlib import Path
from typing import Any

import xarray as xr
from xarray.backends import NetCDF4DataStore
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from wxlens.data import InputError
from wxlens.results.tree import Group


class _Postponed(list[tuple[Any, Any]]):
    """Takes the place of xarray's writer, which would fill each variable as soon as it is defined."""

    def add(self, source: Any, target: Any) -> None:
        self.append((source, target))


def read_groups(path: Path) -> dict[str, Group]:
    try:
        with xr.open_datatree(path, engine="netcdf4", decode_timedelta=False, create_default_indexes=False) as tree:
            return {label: Group.of(node.to_dataset()) for label, node in tree.children.items()}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Run the experiment again.") from None


def write_tree(tree: xr.DataTree, path: Path) -> None:
    """As `to_netcdf`, but all is defined first: at each turn from defining to writing, netCDF walks the whole file."""
    arrays = _Postponed()
    # To choose a lock by itself, xarray would import Dask's scheduler.
    with NetCDF4DataStore.open(path, "w", lock=NETCDF4_PYTHON_LOCK) as root:
        for node in tree.subtree:
            store = NetCDF4DataStore(root.ds, node.path, "w")
            node.to_dataset(inherit=False).dump_to_store(store, writer=arrays)
        for values, variable in arrays:
            variable[...] = values
