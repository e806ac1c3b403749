"""What the shared training loop needs of a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from wxlens.data import Seconds


class Learner(torch.nn.Module):
    """A network with its data. Calling it gives a batch's loss."""

    network: torch.nn.Module
    """What is trained and saved."""

    def settings(self) -> Mapping[str, Any]:
        """JSON from which the plugin's `restore` makes the network again, ready for its `state_dict`."""
        raise NotImplementedError

    def starts(self, steps: int, period: tuple[int, int]) -> Seconds:
        """The starts of rollouts of `steps` steps that have all their inputs and targets within `period`."""
        raise NotImplementedError

    def forward(self, starts: Seconds, steps: int, random: np.random.Generator) -> torch.Tensor:
        """The mean loss. All chance must come from `random`, so that a resumed run repeats an unbroken one."""
        raise NotImplementedError
