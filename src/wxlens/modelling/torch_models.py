"""The plugin classes of models in PyTorch. Importing them imports no torch."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import PositiveInt

from wxlens.data import InputError
from wxlens.data.documents import validate
from wxlens.modelling.checkpoints import CheckpointModel
from wxlens.modelling.layout import Layout
from wxlens.modelling.loading import load_once
from wxlens.modelling.material import Material
from wxlens.modelling.training_files import OWN_SUFFIX
from wxlens.plugin import Request, Stepper

if TYPE_CHECKING:
    from torch.nn import Module

    from wxlens.modelling.learner import Learner
    from wxlens.modelling.network import Network


class TorchModel(CheckpointModel):
    """A model that `wxlens train` can train."""

    precision: Literal["float32", "bfloat16"] = "float32"

    @abstractmethod
    def restore(self, settings: Mapping[str, Any]) -> "Module":
        """The untrained network that a learner's `settings` describe."""

    @abstractmethod
    def learner(self, material: Material, network: "Module | None") -> "Learner":
        """To train `network` further or, without one, a new one. torch is seeded."""

    def load(self, path: Path) -> "Module":
        """The network in a publisher's file."""
        raise InputError(f"{path} is no checkpoint of '{self.name}'. Those come from `wxlens train`, as *{OWN_SUFFIX}.")

    def network(self, checkpoint: Path) -> "Module":
        """The network in any checkpoint, on its device and with its weights frozen."""
        from wxlens.modelling.weights import open_network

        return load_once(self, checkpoint, lambda: open_network(self, checkpoint))


class NetworkModel(TorchModel):
    """A gridded model. Subclasses write `load` to run a publisher's file, and `create` to be trained."""

    frames: ClassVar[int] = 1
    """How many times a new network reads."""

    batch: PositiveInt | None = None
    """The most members in one step; by default what memory allows."""

    def create(self, layout: Layout) -> "Network":
        """An untrained network, sized by this plugin's options."""
        raise InputError(f"The model '{self.name}' cannot be trained: its plugin has no `create`.")

    def architecture(self) -> dict[str, Any]:
        """The options that the subclass adds."""
        return self.model_dump(mode="json", exclude=set(NetworkModel.model_fields))

    def restore(self, settings: Mapping[str, Any]) -> "Network":
        stored = settings["architecture"]
        for key, value in self.architecture().items():
            if key in self.model_fields_set and stored.get(key, value) != value:
                raise InputError(f"The checkpoint was trained with `{key}: {stored[key]}`, not {value}. Leave it out.")
        network = validate(type(self), stored, self.name).create(Layout.model_validate(settings["layout"]))
        network.architecture = stored
        return network

    def learner(self, material: Material, network: "Module | None") -> "Learner":
        from wxlens.modelling.gridded_learner import GriddedLearner

        return GriddedLearner(self, material, network)

    def stepper(self, checkpoint: Path, request: Request) -> Stepper:
        from wxlens.modelling.network_stepper import NetworkStepper

        return NetworkStepper(self.network(checkpoint), self.batch)
