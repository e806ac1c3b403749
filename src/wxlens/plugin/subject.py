"""What a metric is told about the forecast and variable that it scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from wxlens.data import Cases, ClimatologySpec, Grid, Indices, Statistic, Values
from wxlens.plugin.zones import Zones

Reader = Callable[[Indices], Values]
"""From a block's `rows` to values `[case, member, point]`."""


class NotApplicable(Exception):
    """A metric cannot be taken of this subject. The message completes "left out: ...", as in "needs a control"."""


@dataclass(frozen=True)
class Native:
    """A forecast or truth on its own grid, before regridding and the joint mask."""

    zones: Zones
    read: Reader


class Subject(ABC):
    """One variable of one forecast, with its truth.

    Its methods remember their answers. Call those that `sums` will need in `check` too, so that what they
    refuse or convert is known before the run.
    """

    forecast: str
    variable: str
    units: str
    members: tuple[str, ...]
    has_control: bool
    zones: Zones
    cases: Cases
    """Those of all forecasts of the variable. A block's `rows` index them."""

    @property
    @abstractmethod
    def forecasts(self) -> tuple[str, ...]:
        """Every forecast that has the variable."""

    @property
    @abstractmethod
    def variables(self) -> tuple[str, ...]:
        """The experiment's."""

    @property
    @abstractmethod
    def baseline(self) -> str | None: ...

    @property
    def grid(self) -> Grid:
        return self.zones.grid

    def require_ensemble(self) -> None:
        if len(self.members) < 2:
            raise NotApplicable("needs an ensemble")

    def require_control(self) -> None:
        self.require_ensemble()
        if not self.has_control:
            raise NotApplicable("needs a control, and no member is 0 or named as `control`")

    @abstractmethod
    def other(self, *, variable: str | None = None, forecast: str | None = None) -> "Subject":
        """Another variable or forecast on the same grid and cases. Raises `NotApplicable` if there is none."""

    @abstractmethod
    def climate(self, spec: ClimatologySpec | None, statistic: Statistic | None = None) -> Reader:
        """The climatological mean, or a statistic of the history. Equal statistics are computed once."""

    @abstractmethod
    def native(self, *, truth: bool = False) -> Native: ...
