"""One variable's forecasts, placed on a common grid and matched case by case."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wxlens.data import Cases, ClimatologySpec, Field, Indices, InputError, Statistic, Values, on_grid
from wxlens.data.fields import find_rows
from wxlens.data.timeline import at_times, rows_at
from wxlens.engine import limits
from wxlens.engine.climates import Past
from wxlens.engine.reliance import Reliance, rely
from wxlens.engine.stage import Stage, in_units
from wxlens.plugin import Native, NotApplicable, Subject, Zones
from wxlens.plugin.subject import Reader


def _reader(field: Field, own_rows: Indices) -> Reader:
    """Reads a field by the rows of other cases. `own_rows` is -1 for those it lacks, which are NaN."""

    def read(rows: Indices) -> Values:
        own = own_rows[rows]
        if own.min() >= 0:
            return field.read(own)
        values = np.full((len(rows), len(field.members), field.grid.size), np.nan)
        if (own >= 0).any():
            values[own >= 0] = field.read(own[own >= 0])
        return values

    return read


def _by_case(forecast: Field, cases: Cases) -> Reader:
    return _reader(forecast, find_rows(forecast.cases.columns[:3], cases.columns[:3]))


def _by_valid_time(timeline: Field, cases: Cases) -> Reader:
    field = at_times(timeline, cases.valid)
    return _reader(field, rows_at(field, cases.valid))


class Comparison:
    """The subjects of one variable."""

    def __init__(
        self,
        stage: Stage,
        variable: str,
        cases: Cases,
        zones: Zones,
        forecasts: Mapping[str, Field],
        truths: Mapping[str, Field],
    ) -> None:
        self.stage, self.variable, self.cases, self.zones = stage, variable, cases, zones
        truth_readers = {id(truth): _by_valid_time(truth, cases) for truth in truths.values()}
        self.subjects = {
            name: PlannedSubject(
                self, name, tuple(forecasts), field, truths.get(name), truth_readers.get(id(truths.get(name)))
            )
            for name, field in forecasts.items()
        }
        for name, field in forecasts.items():
            stage.notes.add(name, variable, *field.notes)
        for truth in truths.values():
            stage.notes.add(truth.origin, variable, *at_times(truth, cases.valid).notes)
        self.siblings = {variable: self}
        self._lacking: dict[str, str] = {}
        self._climates: dict[Any, Reader] = {}
        self._climate_notes: set[str] = set()

    def climate_notes(self) -> list[str]:
        return sorted(note for each in self.siblings.values() for note in each._climate_notes)

    def sibling(self, variable: str) -> "Comparison":
        if variable not in self.siblings and variable not in self._lacking:
            try:
                forecasts, truths = self.stage.placed(variable, self.zones.grid)
                other = Comparison(self.stage, variable, self.cases, self.zones, forecasts, truths)
                self.siblings[variable], other.siblings = other, self.siblings
            except InputError as error:
                self._lacking[variable] = f"needs {variable} too, but {error}"
        if variable in self._lacking:
            raise NotApplicable(self._lacking[variable])
        return self.siblings[variable]

    def climate(self, subject: "PlannedSubject", spec: ClimatologySpec | None, statistic: Statistic | None) -> Reader:
        inputs, grid = self.stage.inputs, self.zones.grid
        if (spec := spec or inputs.experiment.climatology) is None:
            raise InputError(
                "A metric needs a climatology, and none is named. Give the experiment `climatology: SOURCE` "
                "(--climatology), or `climatology: truth` to build one from the truth's past."
            )
        source = spec.source if isinstance(spec.source, str | tuple) else id(spec.source)
        key = (source, spec.model_dump_json(), id(subject.truth), statistic)
        if key not in self._climates:

            def place(field: Field) -> Field:
                return on_grid(in_units(field, subject.units, subject.forecast), grid, inputs.experiment.regrid)

            past = Past.open(inputs, spec, subject.forecast, self.variable, grid)
            field = past.climate(spec, self.cases, statistic, place)
            if field.inside is not None and (self.zones.in_any_region & ~field.inside).any():
                raise InputError(
                    f"The climatology ({field.origin}) covers only part of the regions. Choose regions within it."
                )
            self.stage.notes.add(f"Climatology from {field.origin}", self.variable, *field.notes)
            self._climate_notes.update(field.notes)
            rows = rows_at(field, self.cases.valid)
            self._climates[key] = lambda wanted: field.read(rows[wanted])
        return self._climates[key]


class PlannedSubject(Subject):
    def __init__(
        self,
        comparison: Comparison,
        name: str,
        forecasts: tuple[str, ...],
        field: Field,
        truth: Field | None,
        read_truth: Reader | None,
    ) -> None:
        self._comparison, self.field, self.truth = comparison, field, truth
        self.forecast, self._forecasts, self.variable, self.units = name, forecasts, comparison.variable, field.units
        self.members, self.has_control = field.members, field.has_control and len(field.members) > 1
        self.zones, self.cases = comparison.zones, comparison.cases
        self._natives: dict[bool, Native] = {}
        self._read_whole, self._read_truth, self._batches = _by_case(field, self.cases), read_truth, list[Reader]()
        size = max(len(field.members) * field.grid.size, field.values_per_case)
        if size > limits.WHOLE_VALUES and len(field.members) > 1 and name in comparison.stage.inputs.forecasts:
            step = max(1, len(field.members) * limits.PIECE_VALUES // size)
            batches = (field.members[first : first + step] for first in range(0, len(field.members), step))
            stages = (comparison.stage.of_members(name, batch) for batch in batches)
            self._batches = [_by_case(own.placed(self.variable, field.grid)[0][name], self.cases) for own in stages]
            size = len(field.members) * field.grid.size + limits.PIECE_VALUES
        self.values_per_case = size
        """At the largest stage, which for a regridded forecast is its own grid."""

    @property
    def forecasts(self) -> tuple[str, ...]:
        rely(Reliance.COMPANY)
        return self._forecasts

    @property
    def variables(self) -> tuple[str, ...]:
        rely(Reliance.COMPANY)
        return self._comparison.stage.chosen

    @property
    def baseline(self) -> str | None:
        rely(Reliance.COMPANY)
        return self._comparison.stage.inputs.experiment.baseline

    def read_in_batches(self, rows: Indices) -> Iterator[Values]:
        """Some members at a time, if all would be too many."""
        return (read(rows) for read in self._batches or [self._read_whole])

    def read_forecast(self, rows: Indices) -> Values:
        return np.concatenate(list(self.read_in_batches(rows)), axis=1) if self._batches else self._read_whole(rows)

    def read_truth(self, rows: Indices) -> Values:
        if self._read_truth is None:
            return np.zeros((len(rows), self.grid.size), np.float32)
        return self._read_truth(rows)[:, 0]

    def other(self, *, variable: str | None = None, forecast: str | None = None) -> Subject:
        variable, forecast = variable or self.variable, forecast or self.forecast
        if forecast not in (named := self._comparison.stage.inputs.experiment.forecasts):
            raise InputError(f"A metric names the forecast '{forecast}', but there are only {', '.join(named)}.")
        if (variable, forecast) != (self.variable, self.forecast):
            rely(Reliance.COMPANY)
        subjects = self._comparison.sibling(variable).subjects
        if forecast not in subjects:
            raise NotApplicable(f"needs {variable} from {forecast} too")
        return subjects[forecast]

    def climate(self, spec: ClimatologySpec | None, statistic: Statistic | None = None) -> Reader:
        rely(Reliance.CLIMATE)
        return self._comparison.climate(self, spec, statistic)

    def native(self, *, truth: bool = False) -> Native:
        if truth not in self._natives:
            stage = self._comparison.stage
            forecasts, truths = stage.unplaced(self.variable)
            field = (truths if truth else forecasts).get(self.forecast)
            if field is None:
                raise NotApplicable("needs a truth")
            read = _by_valid_time(field, self.cases) if truth else _by_case(field, self.cases)
            self._natives[truth] = Native(stage.zones(field.grid, may_be_empty=True), read)
        return self._natives[truth]
