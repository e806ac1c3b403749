"""Keeping what the series metrics measured in the output folder, for as long as nothing that bears on it changes."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wxlens.data import replacing
from wxlens.data.paths import OWN_FOLDER
from wxlens.engine.identity import digest, identity_of
from wxlens.engine.inputs import Inputs
from wxlens.engine.series_plan import VariablePlan
from wxlens.engine.series_tiles import Measurements
from wxlens.experiment import ModelForecast

_WITHOUT_BEARING = {"name", "metrics", "reports", "baseline", "group_by"}


class Kept:
    """One file, of the latest run. Archives may have grown since, and a free run has its own logbook."""

    def __init__(self, inputs: Inputs, plans: Sequence[VariablePlan]) -> None:
        self._path = Path(inputs.output or "", OWN_FOLDER, "series.npz")
        self._key, self._plans = _key(inputs, plans) if inputs.output else None, len(plans)

    def load(self) -> list[Measurements] | None:
        """For each plan."""
        if self._key is None:
            return None
        found = [Measurements() for _ in range(self._plans)]
        try:
            with np.load(self._path) as saved:
                if saved["key"] != self._key:
                    return None
                for plan, kind, key, arrays in json.loads(str(saved["index"])):
                    getattr(found[plan], kind)[tuple(key)] = {name: saved[entry] for name, entry in arrays}
        except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        return found

    def save(self, found: Sequence[Measurements]) -> None:
        if self._key is None:
            return
        index, entries = [], dict[str, Any]()
        for plan, own in enumerate(found):
            for kind in ("points", "sums"):
                for key, arrays in getattr(own, kind).items():
                    names = {name: str(at) for at, name in enumerate(arrays, len(entries))}
                    entries |= {entry: arrays[name] for name, entry in names.items()}
                    index.append([plan, kind, key, list(names.items())])
        with replacing(self._path) as partial:
            np.savez(partial, key=self._key, index=json.dumps(index), **entries)


def _key(inputs: Inputs, plans: Sequence[VariablePlan]) -> str | None:
    models = [own for own in inputs.experiment.forecasts.values() if isinstance(own, ModelForecast)]
    if any(own.free_run for own in models):
        return None
    sources = [source.provenance.fingerprints for source in inputs.library.sources]
    metrics = {job.label: job.metric for plan in plans for meeting in plan.meetings for job in meeting.jobs}
    plugins = [identity_of(own, inputs.began_ns) for own in (*metrics.values(), *(own.model for own in models))]
    if None in plugins or not all(sources) or any("url" in each for own in sources for each in own):
        return None
    experiment = inputs.experiment.model_dump(mode="json", exclude=_WITHOUT_BEARING)
    return digest(experiment, sources, list(metrics), plugins, [_outline(plan) for plan in plans])


def _outline(plan: VariablePlan) -> list[Any]:
    places = plan.places
    arrays = [places.points, places.weights, *(meeting.days.times for meeting in plan.meetings)]
    jobs = [[[job.subject.forecast, job.label] for job in meeting.jobs] for meeting in plan.meetings]
    hashed = hashlib.sha256(b"".join(own.tobytes() for own in arrays)).hexdigest()
    return [plan.variable, places.grid.digest.hex(), jobs, hashed]
