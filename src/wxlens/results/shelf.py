"""Arrays with unlike labels in one data set, none of them realigned."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr


class Shelf:
    def __init__(self, dataset: xr.Dataset) -> None:
        self._arrays = {str(name): own.variable for name, own in dataset.data_vars.items()}
        self._coordinates = {str(name): own.variable for name, own in dataset.coords.items()}
        self._axes: dict[frozenset[str], xr.Dataset] = {
            frozenset([str(dim)]): xr.Dataset(coords={dim: dataset[dim].variable}) for dim in dataset.dims
        }
        """By the names that they took, with the names that they came with."""

    @property
    def dataset(self) -> xr.Dataset:
        return xr.Dataset(self._arrays, self._coordinates)

    def put(self, arrays: Mapping[str, xr.DataArray]) -> tuple[dict[str, str], dict[str, str]]:
        """The arrays have the first one's coordinates. Gives the names that they took, and those of their axes.

        A name that is taken, or an axis whose labels differ from its namesake's, gets the ending `_2`, `_3`, ...
        """
        first, axes = next(iter(arrays.values())), dict[str, str]()
        for names in _bundles(first):
            axes |= self._put_axis(first, names)
        scalars = {str(name): str(own.values) for name, own in first.coords.items() if not own.ndim}
        taken = {}
        for name, array in arrays.items():
            taken[name] = next(name + end for end in _endings() if self._is_free(name + end))
            self._arrays[taken[name]] = _storable(array.variable, axes, scalars)
        return taken, axes

    def _put_axis(self, array: xr.DataArray, names: set[str]) -> dict[str, str]:
        coordinates = {name: _storable(array[name].variable, {}, {}) for name in names}
        axis = xr.Dataset(coords=coordinates)
        for ending in _endings():
            renamed = {name: name + ending for name in names}
            key = frozenset(renamed.values())
            if key in self._axes and self._axes[key].equals(axis):
                break
            if all(map(self._is_free, key)):
                self._axes[key] = axis
                self._coordinates |= {
                    renamed[name]: _storable(own, renamed, {})
                    for name, own in coordinates.items()
                    if name in array.coords
                }
                break
        return renamed

    def _is_free(self, name: str) -> bool:
        return name not in self._arrays and name not in self._coordinates and not any(name in own for own in self._axes)


def _endings() -> Iterator[str]:
    return itertools.chain([""], (f"_{number}" for number in itertools.count(2)))


def _bundles(array: xr.DataArray) -> list[set[str]]:
    """The dimensions and coordinates that only make sense together, such as those of a grid."""
    linked: list[set[Hashable]] = [{dim} for dim in array.dims]
    linked += [{name, *own.dims} for name, own in array.coords.items() if own.ndim]
    linked += [{"lat", "lon"}] * ({"lat", "lon"} <= set(array.dims))
    bundles: list[set[str]] = []
    for link in ({str(name) for name in own} for own in linked):
        bundles = [own for own in bundles if not own & link] + [link.union(*(own for own in bundles if own & link))]
    return bundles


def _storable(variable: xr.Variable, axes: Mapping[str, str], attrs: Mapping[str, Any]) -> xr.Variable:
    """As it will be read back: in memory, with plain strings and attributes, and with durations in hours."""
    values = np.asarray(variable.values)
    attrs = {
        key: own if np.asarray(own).dtype.kind in "iuf" else str(own)
        for key, own in {**attrs, **variable.attrs}.items()
    }
    if values.dtype.kind in "OT":
        values = np.array([str(own) for own in values.ravel().tolist()], str).reshape(values.shape)
    elif values.dtype.kind == "m":
        values, attrs = values / np.timedelta64(1, "h"), {**attrs, "units": "h"}
    dims = [axes.get(str(dim), dim) for dim in variable.dims]
    return xr.Variable(dims, values, attrs)
