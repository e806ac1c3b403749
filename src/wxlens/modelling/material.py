"""What a model is given to learn from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import pandas as pd

from wxlens.data import Field, Grid


class Material(ABC):
    """A training's data, with what its file says of it."""

    period: tuple[int, int]
    """The first and last second of the training. Statistics must come from within it."""
    variables: Sequence[str] | None
    """Those that the user chose."""
    weights: Mapping[str, float]
    """Each variable's weight in the loss, where it is not 1."""
    time_step: int | None
    grid: Grid | None

    @abstractmethod
    def names(self) -> Sequence[str]:
        """The variables that the source stores."""

    @abstractmethod
    def fields(self, variables: Sequence[str], grid: Grid | None = None) -> Mapping[str, Field]:
        """Each by valid time, on `grid` or else its own. One error lists all that the source lacks."""

    @abstractmethod
    def observations(self) -> pd.DataFrame:
        """The source's observation table, for all times."""
