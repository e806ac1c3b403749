"""What a probe takes from the experiment, whatever its network reads."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from wxlens.data import HOUR, Floats, Grid, InputError, Seconds, SourceSpec
from wxlens.data.regions import Region
from wxlens.data.seasons import in_season
from wxlens.data.stations import StationSource
from wxlens.data.times import as_dates
from wxlens.engine.cells import start_groups
from wxlens.engine.reliance import Reliance, rely
from wxlens.engine.studies import Brief
from wxlens.plugin import NotApplicable, Sums
from wxlens.plugin.outcome import Score
from wxlens.plugin.probe import Area, Estimate, Place, Probe
from wxlens.results.intervals import LEAST_STARTS, resample


class PlannedProbe(Probe):
    _starts: Seconds

    def __init__(self, brief: Brief, forecast: str, snapshot: str, time_step: int) -> None:
        self.forecast, self.snapshot, self.time_step = forecast, snapshot, time_step
        self._inputs, self._notes, self._experiment = brief.inputs, brief.notes, brief.inputs.experiment
        self._areas: dict[str, Area] = {}
        self.variables, self.regions = self._experiment.variables or (), self._experiment.regions
        listed = self._experiment.leads.listed(time_step) if self._experiment.leads else None
        self.leads = [] if listed is None else listed[listed > 0].tolist()
        self.leads = self.leads or [time_step]

    @property
    def starts(self) -> Seconds:
        rely(Reliance.COMPANY)
        return self._starts

    def inside(self, region: Region, grid: Grid) -> NDArray[np.bool_]:
        return region.select(grid, self._inputs.library)

    def area(self, place: Place) -> Area:
        if (key := place_key(place)) not in self._areas:
            self._areas[key] = self._find_area(place)
        return self._areas[key]

    @abstractmethod
    def _find_area(self, place: Place) -> Area: ...

    def groups(self, starts: Seconds) -> Mapping[str, NDArray[np.bool_]]:
        rely(Reliance.COMPANY)
        keys, names = start_groups(starts, self._experiment.group_by)
        return {name: keys == key for key, name in names.items()}

    def estimate(self, sums: Sums, finish: Callable[[Sums], Floats]) -> Estimate:
        with np.errstate(invalid="ignore", divide="ignore"):
            value = finish({name: own.sum(axis=0, keepdims=True) for name, own in sums.items()})[0]
            if len(next(iter(sums.values()))) < LEAST_STARTS or not value.size:
                return Estimate(value, *np.full((2, *value.shape), np.nan))
            return Estimate(value, *resample(sums, finish).interval(value))

    def scorer(self, starts: Seconds, lead: int, group: str = "") -> Callable[..., Score]:
        years = as_dates(starts + lead).astype("datetime64[Y]").astype(int) + 1970
        trained = np.zeros(len(years), bool)
        for first, last in self._inputs.training_years(self.forecast):
            trained |= (years >= first) & (years <= last)
        return functools.partial(
            Score,
            forecast=self.forecast,
            group=" ".join(filter(None, [self.snapshot, group])),
            lead_hours=lead / HOUR,
            cases=len(starts),
            in_training=float(trained.mean()),
        )

    def note(self, remark: str) -> None:
        self._notes.add(self.forecast, None, remark)

    def _learned(self, years: Sequence[tuple[int, int]]) -> None:
        known = self._inputs.learned_years
        known[self.forecast] = sorted({*known.get(self.forecast, ()), *((first, last) for first, last in years)})

    def _chosen(self, possible: Seconds, needs: str) -> Seconds:
        """`needs` completes "It needs ...", with what the source has."""
        inits = self._experiment.inits
        starts = possible[inits.keeps(possible)] if inits else possible
        if not len(starts):
            among = " among those chosen" * bool(inits)
            raise InputError(f"Nothing to compare: {self.forecast} has no start{among}. It needs {needs}.")
        return starts

    def in_season(self, valid: Seconds) -> NDArray[np.bool_]:
        season = self._experiment.season
        return in_season(valid, season) if season else np.ones(len(valid), bool)

    def _reference(self) -> SourceSpec:
        """What errors are measured against."""
        truth = self._inputs.truths.get(self.forecast)
        if truth is not None and isinstance(truth, StationSource) == (self.grid is None):
            return self._inputs.truth_specs[self.forecast]
        why = f", as {truth.label} is not of the kind that the model reads" if truth else ""
        self.note(f"impacts are verified against its initial source{why}")
        return self._inputs.initial_specs[self.forecast]


def place_key(place: Place) -> str:
    """A mask in memory is neither hashable nor told apart by its text."""
    return f"{place!r} {id(getattr(place, 'mask', None))}"


def nowhere(place: Region | tuple[float, float]) -> NotApplicable:
    name = (
        f"the region '{place.name}'" if isinstance(place, Region) else f"latitude {place[0]:g}, longitude {place[1]:g}"
    )
    return NotApplicable(f"finds none of the model's points in or about {name}. Choose a larger region, or a `point`")
