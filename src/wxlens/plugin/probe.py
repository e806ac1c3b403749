"""Metrics that call the model and its gradients, and the one view of every network that they get.

Whether a network reads grids or observations, its inputs at a start are one flat vector of z-scores.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wxlens.data import Floats, Grid, Indices, OneOrMore, Seconds, Sites, Values
from wxlens.data.regions import Region
from wxlens.plugin.metric import Metric, Sums
from wxlens.plugin.outcome import Outcome, Score

if TYPE_CHECKING:
    from torch import Tensor

Place = Region | tuple[float, float] | str
"""A region, a latitude and longitude, or a station."""


class Kind(NamedTuple):
    """A data type: a variable at one level, or what one instrument measures at one level or in one channel."""

    name: str
    """`t850` on a grid; `sonde t850` or `atms 6` among observations."""
    variable: str
    units: str
    mean: float
    std: float
    instrument: str = ""
    fixed: bool = False
    """It is not weather: a static field, or a forcing that follows from the time."""


class Layer(NamedTuple):
    """The values of one data type in a sheet."""

    kind: Kind
    rows: slice
    """In the sheet's `values`."""
    points: slice
    """In the sheet's `grid`."""
    age: int | None = 0
    """Seconds before the sheet's time, for the earlier fields that a network reads. None for static ones."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """A labelled vector of z-scores. No layer is empty, and together they cover `values` in order."""

    values: Values
    layers: Sequence[Layer]
    grid: Grid
    """The network's grid, or a site for each observation."""
    times: Seconds | None = None
    stations: NDArray[Any] | None = None
    """Both by point, for observations."""


class Targets(NamedTuple):
    """Some forecast values. They can be read after so many `steps`."""

    steps: int
    address: Any


class Area(NamedTuple):
    """A weighted mean over some places. The weights add up to 1."""

    sites: Sites
    weights: Floats


class Estimate(NamedTuple):
    value: Floats
    low: Floats
    high: Floats
    """The 95% interval, NaN with too few starts."""


class Trial(ABC):
    """One start of one network. Its methods on tensors are differentiable."""

    start: int
    inputs: Sheet

    @abstractmethod
    def tensor(self, values: Values) -> "Tensor":
        """On the network's device and in its number type."""

    @abstractmethod
    def advance(self, step: int, state: "Tensor") -> Any:
        """The latent state after a step, counted from 0. The first step's `state` is laid out as `inputs`."""

    @abstractmethod
    def carry(self, step: int, latent: Any) -> "Tensor":
        """The next step's state."""

    @abstractmethod
    def read(self, latent: Any, targets: Targets) -> "Tensor":
        """Z-scores, from the latent state after the targets' last step."""

    @abstractmethod
    def background(self) -> Values:
        """`inputs.values` as the start one step earlier forecast them. What it did not forecast is unchanged."""

    @abstractmethod
    def outputs(self, lead: int, *, truth: bool = False) -> tuple[Sheet, Callable[[Indices], Targets]]:
        """All that is forecast at a lead, and a function that makes targets of some of its rows.

        With `truth` these are what can be verified, with their true values. Unknown values are NaN.
        """

    @abstractmethod
    def targets(self, kind: Kind, lead: int, area: Area) -> Targets:
        """One value at each of the area's sites."""


class Probe(ABC):
    """One checkpoint of one forecast, with its data."""

    forecast: str
    snapshot: str
    """The checkpoint's name, if the forecast has several."""
    time_step: int
    grid: Grid | None
    """None if it reads observations. Those can be withheld, as NaN."""
    inputs: Sequence[Kind]
    outputs: Sequence[Kind]
    stations: Sequence[str] = ()
    size: int
    """How many values it reads at a usual start."""

    leads: Sequence[int]
    """The experiment's, or else one step."""
    variables: Sequence[str]
    """The experiment's, if it names any."""
    regions: Sequence[Region]

    @property
    @abstractmethod
    def starts(self) -> Seconds:
        """Those of the experiment's for which there are inputs."""

    @abstractmethod
    def can_start(self, times: Seconds) -> NDArray[np.bool_]: ...

    @abstractmethod
    def in_season(self, valid: Seconds) -> NDArray[np.bool_]: ...

    @abstractmethod
    def can_verify(self, starts: Seconds, lead: int) -> NDArray[np.bool_]:
        """In season, against the forecast's truth or, without one that suits the network, its initial source."""

    @abstractmethod
    def steps(self, lead: int) -> int:
        """Raises `NotApplicable` if the network cannot stop at this lead."""

    @abstractmethod
    def area(self, place: Place) -> Area:
        """Raises `NotApplicable` if the network has no point there."""

    @abstractmethod
    def inside(self, region: Region, grid: Grid) -> NDArray[np.bool_]: ...

    @abstractmethod
    def trial(self, start: int) -> Trial: ...

    @abstractmethod
    def groups(self, starts: Seconds) -> Mapping[str, NDArray[np.bool_]]:
        """The starts in each of the experiment's groups."""

    @abstractmethod
    def estimate(self, sums: Sums, finish: Callable[[Sums], Floats]) -> Estimate:
        """From sums `[start, ...]` in order of time. `finish` turns totals `[sample, ...]` into values."""

    @abstractmethod
    def scorer(self, starts: Seconds, lead: int, group: str = "") -> Callable[..., Score]:
        """`Score`, with all filled in that follows from the forecast, the starts and the lead."""

    @abstractmethod
    def note(self, remark: str) -> None: ...


class ModelMetric(Metric):
    """Calls the model and its gradients. Forecasts that are stored, or have no gradients, are left out."""

    needs_truth: ClassVar[bool] = False
    most_starts: ClassVar[int | None] = None
    """It takes only the first so many."""

    forecasts: Annotated[tuple[str, ...] | None, OneOrMore] = Field(None, min_length=1)
    """Those to take it of; by default all."""

    def starts(self, probe: Probe) -> Seconds:
        """Those that it can use. Called while planning, so raise `NotApplicable` or `InputError` here."""
        return probe.starts

    @abstractmethod
    def measure(self, probe: Probe, trial: Trial) -> Any:
        """Of one start. The result must pickle, as it is kept for reruns and sent by workers. Notes would be lost."""

    def gather(self, probe: Probe, measurements: Iterable[Any]) -> Any:
        """From those of the starts that all forecasts share, which arrive in order of time."""
        return list(measurements)

    @abstractmethod
    def conclude(self, measured: Mapping[Probe, Any]) -> Outcome:
        """From what was gathered."""

    def companions(self) -> Mapping[str, "ModelMetric"]:
        """Metrics that conclude from this one's measurements, by the ending that their labels add to its own."""
        return {}
