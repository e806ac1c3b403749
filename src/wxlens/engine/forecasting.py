"""Running one model into a file, with nothing to score."""

from collections.abc import Callable
from pathlib import Path

from wxlens.data import format_duration, format_time, rain_interval, split_level
from wxlens.engine.inputs import Inputs
from wxlens.engine.models import ModelSource
from wxlens.engine.notes import Notes
from wxlens.engine.storing import check_store, storing
from wxlens.experiment import Experiment


class ForecastRun:
    """Of an experiment's one forecast. It writes the experiment's `variables`, or all that the model has."""

    def __init__(self, experiment: Experiment, path: Path) -> None:
        check_store(path)
        (name,), inputs, self._path = experiment.forecasts, Inputs(experiment), path
        self._variables, initial = experiment.variables, inputs.initials[name]
        changing = [each for each in initial.names if each not in ("orog", "lsm")] or initial.names
        wanted = [
            each for each in changing if not self._variables or {each, split_level(each)[0]} & set(self._variables)
        ]
        totals = [each for each in self._variables or () if rain_interval(each)]
        self.model, self.notes = ModelSource(name, inputs, [*(wanted or changing), *totals]), Notes()
        for origin, variable, remarks in self.model.read_notes:
            self.notes.add(origin, variable, *remarks)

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
