"""A training's data, read as an experiment's initial states are."""

from collections.abc import Mapping, Sequence

import pandas as pd

from wxlens.data import Field, Grid, InputError, RegularGrid, format_time
from wxlens.data.errors import listing
from wxlens.data.times import to_seconds
from wxlens.engine.initial import can_supply, placed, timeline
from wxlens.engine.inputs import Inputs, observation_table
from wxlens.experiment import Experiment, ModelForecast, Training
from wxlens.modelling import Material

_HELD_OUT_SHARE = 0.1


class TrainingMaterial(Material):
    def __init__(self, training: Training) -> None:
        forecast = ModelForecast(model=training.model, initial=training.data)
        document = {"forecasts": {training.name: forecast}}
        experiment = Experiment.model_validate(document, context={"folder": training.folder})
        experiment = experiment.model_copy(update={"catalogs": training.catalogs})
        self._inputs, self._spec = Inputs(experiment), training.data
        self.source = self._inputs.initials[training.name]
        self.weights, self.time_step = training.weights, training.time_step
        self.grid = RegularGrid.of_step(training.grid) if training.grid else None
        self.variables = None
        if training.variables and self.source.observed:
            self.variables = training.variables
        elif training.variables:
            spelled = (name for asked in training.variables for name in self._inputs.supply.spelled_out(asked))
            self.variables = list(dict.fromkeys(spelled))

        first, last = self._extent()
        self.period, self.validation = training.period or (first, last), training.validation or None
        if self.validation and not training.period:
            self.period = (first, self.validation[0] - 1)
        if self.period[1] < first or self.period[0] > last:
            raise InputError(
                f"There is nothing to learn from: {self.source.label} runs from {format_time(first)} to "
                f"{format_time(last)}, outside the `period`, or not before `validation`."
            )
        self.period = (max(first, self.period[0]), min(last, self.period[1]))
        if training.validation is None:
            cut = self.period[1] - round(_HELD_OUT_SHARE * (self.period[1] - self.period[0]))
            self.period, self.validation = (self.period[0], cut - 1), (cut, self.period[1])

    def _extent(self) -> tuple[int, int]:
        if self.source.observed:
            times = to_seconds(self.observations()["time"].to_numpy())
        else:
            name = min(self.variables or self.names(), key=lambda name: name in ("orog", "lsm"))
            times = self._inputs.field(self._spec, name).cases.valid
        return int(times.min()), int(times.max())

    def names(self) -> Sequence[str]:
        return self.source.names

    def fields(self, variables: Sequence[str], grid: Grid | None = None) -> Mapping[str, Field]:
        inputs, spec = self._inputs, self._spec
        if lacking := [variable for variable in variables if not can_supply(inputs, spec, variable)]:
            raise InputError(f"{self.source.label} lacks {listing(lacking, 300)}, which the model needs to learn.")
        fields = {name: timeline(inputs, spec, name) for name in variables}
        if several := [field for field in fields.values() if len(field.members) > 1]:
            raise InputError(
                f"{self.source.label} has {len(several[0].members)} members of {several[0].name}, but a network learns "
                "from one. To use the first, write `data: {source: SOURCE, members: 1}`."
            )
        return {name: placed(field, grid, inputs) if grid else field for name, field in fields.items()}

    def observations(self) -> pd.DataFrame:
        return observation_table(self.source)
