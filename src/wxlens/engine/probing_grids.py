"""A gridded network as model metrics see it. Imported only once one is run, as it needs torch."""

import functools
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wxlens.data import Field, Grid, Indices, RegularGrid, Seconds, Sites, Values, format_duration
from wxlens.data.errors import count, listing
from wxlens.data.regions import Region
from wxlens.data.timeline import at_times, rows_at
from wxlens.engine.initial import can_supply, check_instants, initial_states, placed, timeline
from wxlens.engine.probing_base import PlannedProbe, nowhere, place_key
from wxlens.engine.reliance import Reliance, rely
from wxlens.engine.studies import Brief
from wxlens.modelling import Network, State
from wxlens.modelling.network_stepper import NetworkStepper
from wxlens.modelling.rollout import read_inputs
from wxlens.plugin import NotApplicable
from wxlens.plugin.probe import Area, Kind, Layer, Place, Sheet, Targets, Trial


class GridProbe(PlannedProbe):
    grid: RegularGrid

    def __init__(self, brief: Brief, forecast: str, snapshot: str, network: Network) -> None:
        layout = network.layout
        super().__init__(brief, forecast, snapshot, layout.time_step)
        self.network, self.grid, self._stepper = network, layout.grid, NetworkStepper(network)
        self._learned(layout.training_years)
        self._masks: dict[str, NDArray[np.bool_]] = {}
        source, spec = self._inputs.initials[forecast], self._inputs.initial_specs[forecast]
        dated = [name for name in (*layout.inputs, *source.names) if can_supply(self._inputs, spec, name)]
        known = timeline(self._inputs, spec, dated[0]).cases
        self._states = initial_states(forecast, self._inputs, self._stepper, np.unique(known.valid))
        self._possible = functools.reduce(np.intersect1d, (own.cases.valid for own in self._states.values()))
        needs = f"all inputs at {count(layout.frames, 'time')}, with a step of {format_duration(layout.time_step)}"
        self._starts = self._chosen(self._possible, f"{needs}, and {source.label} has {known}")
        self._note_reading(self._states)
        self.size = self.grid.size * (
            layout.frames * (len(layout.inputs) + len(network.forcings)) + len(layout.statics)
        )

        kinds = self._kinds(self.state(int(self.starts[0])))
        self.inputs = [kinds[name] for name in (*layout.inputs, *network.forcings, *layout.statics)]
        self.outputs = [kinds[name] for name in layout.outputs]
        ages = [age * layout.time_step for age in reversed(range(layout.frames))]
        changing = [(kinds[name], age) for names in (layout.inputs, network.forcings) for age in ages for name in names]
        self.input_layers = self._layers([*changing, *((kinds[name], None) for name in layout.statics)])
        self.output_layers = self._layers([(kind, 0) for kind in self.outputs])

    def can_start(self, times: Seconds) -> NDArray[np.bool_]:
        return np.isin(times, self._possible)

    def can_verify(self, starts: Seconds, lead: int) -> NDArray[np.bool_]:
        if lacking := [kind.name for kind in self.outputs if kind.name not in self._truths]:
            self.note(f"the error norm leaves out {listing(lacking)}, for want of a truth")
        if guessed := [name for name in self._truths if name not in self.network.layout.moments]:
            self.note(f"states no statistics of {listing(guessed)}, so the first start's field gives their z-scores")
        known = [rows_at(at_times(own, starts + lead), starts + lead) >= 0 for own in self._truths.values()]
        return np.asarray(np.any(known, axis=0) & self.in_season(starts + lead))

    def steps(self, lead: int) -> int:
        if lead % self.time_step:
            step, asked = format_duration(self.time_step), format_duration(lead)
            raise NotApplicable(f"needs leads that are multiples of the model's step of {step}, which {asked} is not")
        return lead // self.time_step

    def _find_area(self, place: Place) -> Area:
        if isinstance(place, str):
            raise NotApplicable(f"knows no station '{place}', as the model reads grids. Give `point: [LAT, LON]`")
        if isinstance(place, Region):
            points = np.flatnonzero(self.inside(place, self.grid))
            weights = self.grid.area[points]
        else:
            points, weights = (own[0] for own in self.grid.neighbours(np.array(place[:1]), np.array(place[1:]) % 360))
        points, weights = points[weights > 0], weights[weights > 0]
        if not len(points):
            raise nowhere(place)
        return Area(Sites(self.grid.lat[points], self.grid.lon[points]), weights / weights.sum())

    def inside(self, region: Region, grid: Grid) -> NDArray[np.bool_]:
        if grid is not self.grid:
            return super().inside(region, grid)
        if (key := place_key(region)) not in self._masks:
            self._masks[key] = super().inside(region, grid)
        return self._masks[key]

    def trial(self, start: int) -> Trial:
        return _GridTrial(self, start)

    def state(self, start: int) -> State:
        return self._stepper.state(
            {name: _watched(own) for name, own in read_inputs(self._states, start).items()}, start
        )

    def truth(self, valid: int) -> Values:
        values = np.full((len(self.outputs), self.grid.size), np.nan, np.float32)
        for row, kind in zip(values, self.outputs, strict=True):
            if kind.name in self._truths and len((own := at_times(self._truths[kind.name], np.array([valid]))).cases):
                row[:] = (_watched(own.read(np.zeros(1, np.intp))[0])[0] - kind.mean) / kind.std
        return values.ravel()

    @cached_property
    def _truths(self) -> dict[str, Field]:
        inputs, spec = self._inputs, self._reference()
        names = [kind.name for kind in self.outputs if can_supply(inputs, spec, kind.name)]
        truths = {name: placed(timeline(inputs, spec, name), self.grid, inputs, whole=False) for name in names}
        if not truths:
            raise NotApplicable(f"finds none of the model's variables in {spec.label}")
        for own in truths.values():
            check_instants(self.forecast, own, self.time_step)
            if own.inside is not None:
                self.note(f"errors are measured only where {own.origin} has values")
        self._note_reading(truths)
        return truths

    def _note_reading(self, fields: Mapping[str, Field]) -> None:
        for own in fields.values():
            first = [f"gradients take the first of {len(own.members)} members"] * (len(own.members) > 1)
            self._notes.add(f"{self.forecast}, from {own.origin}", own.name, *own.notes, *first)

    def _kinds(self, state: State) -> dict[str, Kind]:
        """Where the network states no moments, they are those of the field in this state."""
        network, layout = self.network, self.network.layout
        fields = [*state.frames[0, -1], *state.forcings[0, -1], *state.statics]
        samples = dict(zip((*layout.inputs, *network.forcings, *layout.statics), fields, strict=True))
        if set(layout.outputs) - set(samples) - set(layout.moments):
            with torch.no_grad():
                samples = dict(zip(layout.outputs, network.step(state)[1][0], strict=True)) | samples
        moments = {name: (float(own.mean()), float(own.std()) or 1.0) for name, own in samples.items()}
        moments |= {name: (own.mean, own.std) for name, own in layout.moments.items()}
        units = {name: layout.units_of(name) for name in moments} | dict(network.forcings)
        return {
            name: Kind(name, name, units[name], *moments[name], fixed=name not in layout.outputs) for name in moments
        }

    def _layers(self, kinds: list[tuple[Kind, int | None]]) -> list[Layer]:
        size = self.grid.size
        return [
            Layer(kind, slice(at * size, (at + 1) * size), slice(None), age) for at, (kind, age) in enumerate(kinds)
        ]


def _watched(members: Values) -> Values:
    if np.isnan(members[0]).all():
        rely(Reliance.ABSENCE)
    return members


class _GridTrial(Trial):
    """The latent state is the next state, and the outputs in physical units."""

    def __init__(self, probe: GridProbe, start: int) -> None:
        self._probe, self.start = probe, start
        state = probe.state(start)
        self._device = state.frames.device
        self._shapes = [state.frames.shape, state.forcings.shape, state.statics.shape]
        self._moments, self._output_moments = (
            self.tensor(np.array([[[own.kind.mean], [own.kind.std]] for own in layers])).unbind(1)
            for layers in (probe.input_layers, probe.output_layers)
        )
        self.inputs = Sheet(self._flat(state).cpu().numpy(), probe.input_layers, probe.grid)

    def tensor(self, values: Values) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)

    def advance(self, step: int, state: Tensor) -> tuple[State, Tensor]:
        mean, std = self._moments
        physical = torch.addcmul(mean, state.view(len(mean), -1), std).ravel()
        parts = physical.split([shape.numel() for shape in self._shapes])
        frames, forcings, statics = (part.view(shape) for part, shape in zip(parts, self._shapes, strict=True))
        time = np.array([self.start + step * self._probe.time_step])
        return self._probe.network.step(State(frames, forcings, statics, time))

    def carry(self, step: int, latent: tuple[State, Tensor]) -> Tensor:
        return self._flat(latent[0])

    def read(self, latent: tuple[State, Tensor], targets: Targets) -> Tensor:
        rows = torch.as_tensor(targets.address, device=self._device)
        mean, std = (own[rows // self._probe.grid.size, 0] for own in self._output_moments)
        return (latent[1].ravel()[rows] - mean) / std

    def background(self) -> Values:
        with torch.no_grad():
            forecast, _ = self._probe.network.step(self._probe.state(self.start - self._probe.time_step))
        values, predicted = self.inputs.values.copy(), self._flat(forecast).cpu().numpy()
        for layer in self.inputs.layers:
            if layer.age == 0 and not layer.kind.fixed:
                values[layer.rows] = predicted[layer.rows]
        return values

    def outputs(self, lead: int, *, truth: bool = False) -> tuple[Sheet, Callable[[Indices], Targets]]:
        probe = self._probe
        unknown = np.broadcast_to(np.float32(np.nan), len(probe.outputs) * probe.grid.size)
        sheet = Sheet(probe.truth(self.start + lead) if truth else unknown, probe.output_layers, probe.grid)
        return sheet, functools.partial(Targets, probe.steps(lead))

    def targets(self, kind: Kind, lead: int, area: Area) -> Targets:
        probe = self._probe
        points = probe.grid.locate(area.sites.lat, area.sites.lon)
        return Targets(probe.steps(lead), probe.outputs.index(kind) * probe.grid.size + points)

    def _flat(self, state: State) -> Tensor:
        mean, std = self._moments
        fields = torch.cat([state.frames.flatten(0, 2), state.forcings.flatten(0, 2), state.statics])
        return ((fields - mean) / std).ravel()
