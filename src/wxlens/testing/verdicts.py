"""Comparing what must be the same."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import listing
from wxlens.results import Results

Arrays = Mapping[str, NDArray[Any]]
ROUNDING = 1e-4
"""Of an array's largest value: what another order of float32 sums may change."""


class NotConforming(AssertionError):
    """The message names the check, what was tried and what changed."""


def numbers(results: Results, label: str) -> dict[str, NDArray[Any]]:
    """All that a metric gave, maps and figures included."""
    arrays = results.tree[label].data_vars.items()
    return {str(name): array.to_numpy() for name, array in arrays if array.dtype.kind == "f"}


def require_same(found: Arrays, expected: Arrays, fault: str, tolerance: float = ROUNDING) -> None:
    if found.keys() != expected.keys():
        raise NotConforming(f"{fault} It gave {listing(found)}, in place of {listing(expected)}.")
    for name, wanted in expected.items():
        if found[name].shape != wanted.shape:
            raise NotConforming(f"{fault} `{name}` has the shape {found[name].shape}, in place of {wanted.shape}.")
        largest = np.abs(wanted).max(where=np.isfinite(wanted), initial=0)
        if (wrong := ~np.isclose(found[name], wanted, 0, tolerance * largest, equal_nan=True)).any():
            raise NotConforming(
                f"{fault} `{name}` differs in {wrong.sum()} of {wrong.size} values, "
                f"such as {found[name][wrong][0]:.8g} for {wanted[wrong][0]:.8g}."
            )
