"""A network of observations as model metrics see it. Imported only once one is run, as it needs torch."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wxlens.data import QUANTITIES, Cases, Indices, RegularGrid, Seconds, Sites, Values, format_duration
from wxlens.data.errors import listing, suggestion
from wxlens.data.regions import Region
from wxlens.engine.inputs import observation_table
from wxlens.engine.probing_base import PlannedProbe, nowhere
from wxlens.engine.studies import Brief
from wxlens.modelling.observing import DataType, ObservingNetwork, Window, Windows, seconds_of
from wxlens.plugin import NotApplicable
from wxlens.plugin.probe import Area, Kind, Layer, Place, Sheet, Targets, Trial

_RADIANCE_UNITS = {"bt": "K", "radiance": "W/(m² sr m⁻¹)"}
_AREA_STEPS = (4, 2, 1, 0.5, 0.25)
_AREA_POINTS = 200
"""A region's mean is taken on the coarsest of these grids, in degrees, that has so many points in it."""
_SAME_PLACE = 0.01
"""Degrees within which a point is a station, and takes its height."""


class ObservationProbe(PlannedProbe):
    def __init__(self, brief: Brief, forecast: str, snapshot: str, network: ObservingNetwork) -> None:
        super().__init__(brief, forecast, snapshot, network.time_step)
        self.network, self.grid = network, None
        self._learned(network.training_years)
        self.inputs = self.outputs = list(map(_kind, network.types))
        self._table = observation_table(self._inputs.initials[forecast])
        network.review(self._table)
        self.windows, self.stations = Windows(network, self._table), self._table["station"].unique().tolist()
        times = self._candidates()
        needs = f"{format_duration(self.time_step)} of {listing((kind.name for kind in self.inputs), 5)} in its region"
        has = f"{self._inputs.initials[forecast].label} has such reports at {Cases.at(np.unique(self.windows.times))}"
        self._starts = self._chosen(times[self.can_start(times)], f"{needs}, and {has}")
        self.size = int(np.median(self.windows.counts(self.starts)))

    @cached_property
    def truth(self) -> Windows:
        table = observation_table(self._inputs.library.open(self._reference()))
        return self.windows if table is self._table else Windows(self.network, table)

    def can_start(self, times: Seconds) -> NDArray[np.bool_]:
        return self._filled(self.windows, times)

    def can_verify(self, starts: Seconds, lead: int) -> NDArray[np.bool_]:
        return self._filled(self.truth, starts + lead) & self.in_season(starts + lead)

    def steps(self, lead: int) -> int:
        return -(-lead // self.time_step)

    def _find_area(self, place: Place) -> Area:
        if isinstance(place, Region):
            return self._region_mean(place)
        table = self._table
        if isinstance(place, str):
            own = table[table["station"] == place]
            if not len(own):
                raise NotApplicable(f"knows no station '{place}'. {suggestion(place, self.stations)}")
            place = own["lat"].iloc[0], own["lon"].iloc[0]
        away = np.maximum(np.abs(table["lat"] - place[0]), np.abs((table["lon"] - place[1] + 180) % 360 - 180))
        sites = Sites(place[:1], place[1:], table["height"][away <= _SAME_PLACE].max())
        if not self.network.covers(sites.lat, sites.lon).all():
            raise nowhere(place)
        return Area(sites, np.ones(1))

    def trial(self, start: int) -> Trial:
        return _ObservationTrial(self, start)

    def _candidates(self) -> Seconds:
        """Windows follow one another from the first start, or from midnight, unless the experiment says otherwise."""
        inits, times = self._experiment.inits, self.windows.times
        if inits and inits.only:
            return np.unique(inits.only)
        if not len(times):
            return times
        step, origin = (inits and inits.every) or self.time_step, (inits and inits.start) or 0
        return np.arange(times[0] + (origin - times[0]) % step, times[-1] + self.time_step, step)

    def _filled(self, windows: Windows, ends: Seconds) -> NDArray[np.bool_]:
        """A window at either end of the table that holds under half the usual rows is a stub, and not used."""
        times, counts = windows.times, windows.counts(ends)
        if not len(times):
            return np.zeros(len(ends), bool)
        usual = windows.counts(np.arange(times[-1], times[0] - 1, -self.time_step))
        within = (ends - self.time_step >= times[0]) & (ends <= times[-1])
        return np.asarray((counts > 0) & (within | (2 * counts >= np.median(usual))))

    def _region_mean(self, region: Region) -> Area:
        for step in _AREA_STEPS:
            grid = RegularGrid.of_step(step)
            points = np.flatnonzero(self.inside(region, grid) & self.network.covers(grid.lat, grid.lon))
            if len(points) >= _AREA_POINTS:
                break
        if not len(points):
            raise nowhere(region)
        return Area(Sites(grid.lat[points], grid.lon[points]), grid.area[points] / grid.area[points].sum())


def _kind(own: DataType) -> Kind:
    units = QUANTITIES[own.variable].units if own.variable in QUANTITIES else _RADIANCE_UNITS.get(own.variable, "")
    return Kind(own.name, own.quantity, units, own.mean, own.std, own.instrument)


class _ObservationTrial(Trial):
    """As in its forecasts, predictions are fed back where and when the first window's reports were made."""

    def __init__(self, probe: ObservationProbe, start: int) -> None:
        self._probe, self._network, self.start = probe, probe.network, start
        self._first = probe.windows.ending(start)
        self._windows = [_by_type(self._first.only(~self._network.excludes(self._first)))]
        self._like = self._network.values(self._windows[0])
        self.inputs = self._sheet(self._windows[0])

    def tensor(self, values: Values) -> Tensor:
        return torch.as_tensor(values).to(self._like)

    def advance(self, step: int, state: Tensor) -> Tensor:
        return self._network.advance(self._window(step), state)

    def carry(self, step: int, latent: Tensor) -> Tensor:
        return self._network.decode(latent, self._window(step + 1))

    def read(self, latent: Tensor, targets: Targets) -> Tensor:
        return self._network.decode(latent, targets.address)

    def background(self) -> Values:
        previous = self._probe.windows.ending(self.start - self._probe.time_step)
        with torch.no_grad():
            return self._network.forecast(previous, self._network.values(previous), self._windows[0]).cpu().numpy()

    def outputs(self, lead: int, *, truth: bool = False) -> tuple[Sheet, Callable[[Indices], Targets]]:
        steps = self._probe.steps(lead)
        ahead = steps * self._probe.time_step
        window = self._probe.truth.ending(self.start + ahead) if truth else self._first.later(ahead)
        window = _by_type(window.only(seconds_of(window.rows) <= self.start + lead))
        return self._sheet(window), lambda rows: Targets(steps, window.only(rows))

    def targets(self, kind: Kind, lead: int, area: Area) -> Targets:
        steps, sites = self._probe.steps(lead), area.sites
        own = self._network.targets(
            self._probe.outputs.index(kind), sites.lat, sites.lon, self.start + lead, sites.height
        )
        return Targets(steps, Window(self.start + steps * self._probe.time_step, own.rows, own.types))

    def _window(self, step: int) -> Window:
        """Only the last two are kept beside the first, as their graphs would make memory grow with the lead."""
        if not step:
            return self._windows[0]
        end = self.start + step * self._probe.time_step
        window = next((own for own in self._windows if own.end == end), None)
        if window is None:
            window = self._windows[0].later(end - self.start)
            self._windows[1:] = [*self._windows[1:][-1:], window]
        return window

    def _sheet(self, window: Window) -> Sheet:
        kinds, firsts, sizes = np.unique(window.types, return_index=True, return_counts=True)
        spans = [slice(first, first + size) for first, size in zip(firsts.tolist(), sizes.tolist(), strict=True)]
        layers = [Layer(self._probe.inputs[kind], span, span) for kind, span in zip(kinds, spans, strict=True)]
        rows, values = window.rows, self._network.values(window).cpu().numpy()
        return Sheet(values, layers, Sites(rows["lat"], rows["lon"]), seconds_of(rows), rows["station"].to_numpy())


def _by_type(window: Window) -> Window:
    return window.only(np.argsort(window.types, kind="stable"))
