"""The compiled loop of `spill`, apart so that opening a source does not load numba."""

import numpy as np

from wxlens.data.compiling import compiled
from wxlens.data.grids.base import Indices, Values


@compiled
def scatter(values: Values, places: Indices, out: Values) -> None:
    """`out[:, places] = values`, without holding the GIL."""
    for row in range(len(values)):
        source, target = values[row], out[row]
        for at in range(len(places)):
            target[np.uintp(places[at])] = source[at]
