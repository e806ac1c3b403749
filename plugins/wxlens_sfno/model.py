"""The plugin and its options."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PositiveInt

from wxlens.data import InputError
from wxlens.modelling import Layout, NetworkModel, Published

if TYPE_CHECKING:
    from wxlens.modelling import Network

PUBLISHED_SCALE_FACTOR = 6
_PUBLISHED_LATITUDES = 721
_ADDRESS = "https://get.ecmwf.int/repository/test-data/ai-models/fourcastnetv2/small/"
SMALL = Published(
    {name: _ADDRESS + name for name in ("weights.tar", "global_means.npy", "global_stds.npy")},
    "Apache-2.0, NVIDIA. Cite Bonev et al., arXiv:2306.03838.",
    ((1979, 2015),),
)


class Sfno(NetworkModel):
    """A spherical Fourier neural operator: FourCastNet V2 small, or one that wxlens trained.

    A checkpoint decides every option below, except that a published one does not state its `scale_factor`.
    """

    name = "sfno"
    published: ClassVar[Mapping[str, Published]] = {"small": SMALL}

    scale_factor: PositiveInt | None = None
    """How much coarser the inner grid is. By default the published 6; a new network on a coarser grid takes less."""
    width: PositiveInt = 32
    """Channels at each point."""
    hidden: PositiveInt | None = None
    """Channels within the filters and MLPs; by default twice `width`."""
    blocks: int = Field(4, ge=2)
    spectral_layers: PositiveInt = 1
    """Hidden layers of each filter."""
    increment: bool = True
    """Forecast the change over a step, not the whole state."""
    clock: bool = True
    """Read the local time of day and the season."""
    mode_gains: bool = True
    """Let the filters tell degrees and orders apart, so that they can move and damp waves by their size."""

    def create(self, layout: Layout) -> "Network":
        from wxlens_sfno.network import SphericalOperator

        # Coarse grids have little detail to spare, so their inner grid shrinks only with the root of their size.
        suited = max(1, round(PUBLISHED_SCALE_FACTOR * math.sqrt(len(layout.lat) / _PUBLISHED_LATITUDES)))
        scale_factor, hidden = self.scale_factor or suited, self.hidden or 2 * self.width
        options: dict[str, Any] = self.architecture() | {"scale_factor": scale_factor, "hidden": hidden}
        network = SphericalOperator(layout, **options)
        network.architecture = options
        return network

    def load(self, path: Path) -> "Network":
        from wxlens_sfno.fourcastnet import FourCastNetFile

        file = FourCastNetFile(path)
        for key, value in file.architecture.items():
            if key in self.model_fields_set and getattr(self, key) not in (value, None):
                raise InputError(f"{path} has `{key}: {value}`, not {getattr(self, key)}. Leave that option out.")
        options = file.architecture | {"scale_factor": self.scale_factor or PUBLISHED_SCALE_FACTOR}
        return file.network(self.model_copy(update=options))
