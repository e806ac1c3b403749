"""The plugin and its options."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from pydantic import Field, PositiveInt

from wxlens.data import InputError, LocalPath, validate
from wxlens.modelling import Material, TorchModel
from wxlens.plugin import Request, Stepper
from wxlens_graphdop.architecture import PRESETS, Architecture, Box, Preset, Resolution

if TYPE_CHECKING:
    from torch.nn import Module

    from wxlens.modelling import Learner
    from wxlens_graphdop.network import GraphDopNetwork


class GraphDop(TorchModel):
    """GraphDOP: forecasts at any place from observations alone. Train it with `wxlens train`."""

    name = "graphdop"

    preset: Preset = "tiny"
    """The sizes of a new network. The options below replace them one by one."""
    resolution: Resolution | None = None
    """The latent grid's rows in a hemisphere: 96 is o96."""
    features: PositiveInt | None = None
    """Of a latent node."""
    layers: PositiveInt | None = None
    heads: PositiveInt | None = None
    window: PositiveInt | None = None
    """A node attends to so many before it and after it along the rows."""
    mlp_ratio: PositiveInt | None = None
    width: PositiveInt | None = None
    """The features of a report in the encoders and decoders."""
    node_features: PositiveInt | None = None
    """Learned for each node."""
    region: Box | Literal["global"] | None = None
    """`lat` and `lon`, each with two edges. By default the box around the training's observations."""
    withhold: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the input reports that each training step leaves out."""
    exclude: LocalPath | None = None
    """A CSV or Parquet file of the `data_type` and `station` that are not to be read. A training's stays in force."""

    def restore(self, settings: Mapping[str, Any]) -> "GraphDopNetwork":
        from wxlens_graphdop.exclusions import Exclusions
        from wxlens_graphdop.network import GraphDopNetwork, Settings

        stored = validate(Settings, settings, "the checkpoint")
        trained = dict(stored.architecture) | {"region": stored.region}
        asked = (PRESETS[self.preset] if "preset" in self.model_fields_set else {}) | self._sizes()
        for key, value in (asked | {"region": self._box() or stored.region}).items():
            if trained[key] != value:
                raise InputError(f"The checkpoint was trained with `{key}` {trained[key]}, not {value}. Leave it out.")
        network = GraphDopNetwork(stored)
        network.exclusions = Exclusions.read(self.exclude, stored.types, stored.exclusions)
        return network

    def learner(self, material: Material, network: "Module | None") -> "Learner":
        from wxlens_graphdop.learner import GraphDopLearner, new_settings

        if material.grid:
            raise InputError("GraphDOP learns from observations where they lie. In place of `grid`, give `resolution`.")
        if network is not None and (material.variables or material.time_step):
            raise InputError("A checkpoint has its own `variables` and `time_step`. Leave them out.")
        if network is None:
            architecture = validate(Architecture, PRESETS[self.preset] | self._sizes(), self.name)
            network = self.restore(new_settings(material, architecture, self._box(), self.exclude).model_dump())
        return GraphDopLearner(cast("GraphDopNetwork", network), material, self.withhold)

    def stepper(self, checkpoint: Path, request: Request) -> Stepper:
        from wxlens_graphdop.stepper import GraphDopStepper

        return GraphDopStepper(cast("GraphDopNetwork", self.network(checkpoint)), request)

    def _sizes(self) -> dict[str, Any]:
        return self.model_dump(include=set(Architecture.model_fields), exclude_none=True)

    def _box(self) -> Box | None:
        return Box() if self.region == "global" else self.region
