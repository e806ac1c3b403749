"""Running one model into a file, with nothing to score."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from wxlens.data import (
    Field,
    InputError,
    RegularGrid,
    count,
    format_duration,
    format_time,
    listing,
    on_grid,
    rain_interval,
    split_level,
)
from wxlens.engine.inputs import Inputs
from wxlens.engine.models import ModelSource
from wxlens.engine.notes import Notes
from wxlens.engine.storing import check_store, storing
from wxlens.experiment import Experiment

_OF_SCORING = ("store", "free_run", "height_correction")


class _Placed(ModelSource):
    """On the experiment's grid, if it has one."""

    def _build(self, name: str) -> Field:
        field, degrees = super()._build(name), self._inputs.experiment.grid
        if not isinstance(degrees, float):
            return field
        return on_grid(field, RegularGrid.of_step(degrees), self._inputs.experiment.regrid)


class ForecastRun:
    """Of an experiment's one forecast. It writes the experiment's `variables`, or all that the model has."""

    def __init__(self, experiment: Experiment, path: Path) -> None:
        check_store(path)
        ((name, forecast),) = experiment.forecasts.items()
        if idle := [key for key in _OF_SCORING if getattr(forecast, key)]:
            raise InputError(f"`{idle[0]}` belongs in an experiment, and does nothing here. Leave it out.")
        if isinstance(experiment.grid, str):
            raise InputError(f"A forecast's `grid` is a step in degrees, not '{experiment.grid}'.")
        inputs, self._path = Inputs(experiment), path
        self._variables, initial = experiment.variables, inputs.initials[name]
        changing = [each for each in initial.names if each not in ("orog", "lsm")] or initial.names
        wanted = [
            each for each in changing if not self._variables or {each, split_level(each)[0]} & set(self._variables)
        ]
        totals = [each for each in self._variables or () if rain_interval(each)]
        offered = wanted or [each for each in changing if each != "tp" or not totals]
        self.model, self.notes = _Placed(name, inputs, [*offered, *totals]), Notes()
        for origin, variable, remarks in self.model.read_notes:
            self.notes.add(origin, variable, *remarks)
        self._check_cases(experiment, initial.label)

    def _check_cases(self, experiment: Experiment, initial: str) -> None:
        """The file must hold the starts and the last lead that were named."""
        rollout, inits, leads = self.model.rollout, experiment.inits, experiment.leads
        if leads and leads.to is not None and rollout.cases.lead.max() != leads.to:
            step = format_duration(leads.every or rollout.stepper.time_step)
            raise InputError(
                f"Steps of {step} do not reach the lead {format_duration(leads.to)}. Choose a multiple of {step}."
            )
        if inits and inits.only and len(lacking := np.setdiff1d(inits.only, rollout.cases.init)):
            raise InputError(
                f"{initial} lacks the initial states of {listing(map(format_time, lacking), 6)}. Leave those out, or "
                "name a source that has them."
            )
        if inits and inits.start is not None and inits.end is not None and inits.every:
            asked, made = (inits.end - inits.start) // inits.every + 1, len(np.unique(rollout.cases.init))
            if made < asked:
                self.notes.add(initial, None, f"gives {count(made, 'start')} of the {asked:,} that were asked for")

    def run(self, progress: Callable[[int, int], object] = lambda done, total: None) -> list[str]:
        """Gives a sentence for each start that failed."""
        rollout = self.model.rollout
        with storing(self.model, self._path, self._variables) as store:
            for row, start in enumerate(store.starts):
                for at, lead in enumerate(store.leads):
                    store.write(start, lead)
                    progress(row * len(store.leads) + at + 1, len(store.starts) * len(store.leads))
                rollout.release([start])
        return [
            f"{rollout.name} from {format_time(start)} stopped being finite at {format_duration(elapsed)}"
            f"{rollout.cause([start])}, and is missing from there on."
            for start, elapsed in sorted(rollout.failures.items())
        ]
