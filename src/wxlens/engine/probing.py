"""Running model metrics."""

import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import numpy as np

from wxlens.data import InputError, Seconds, format_time
from wxlens.data.errors import count, listing, suggestion
from wxlens.engine.probing_reuse import Measurement, ProbeKeeper
from wxlens.engine.reliance import watching
from wxlens.engine.studies import Brief, Memory, Progress, Study
from wxlens.experiment import ModelForecast
from wxlens.modelling import TorchModel
from wxlens.plugin import NotApplicable
from wxlens.plugin.outcome import Outcome
from wxlens.plugin.probe import ModelMetric, Probe

_NO_GRADIENTS = "needs a model in PyTorch, run by wxlens from its checkpoint"


class ModelStudy(Study):
    def __init__(self, brief: Brief) -> None:
        self._brief, self._metrics = brief, cast(dict[str, ModelMetric], dict(brief.metrics))
        self.companions = self._label_companions()
        self._refusals: dict[str, list[str]] = {label: [] for label in self._metrics}
        opened = functools.cache(self._open)
        self._work = {label: self._plan(label, opened) for label in self._metrics}
        self.size = sum(len(probes) * len(starts) for probes, starts in self._work.values())

    def describe(self) -> Sequence[str]:
        return [
            f"{label}: {count(len(starts), 'start')} ({_span(starts)}) of {listing(map(_title, probes))}"
            for label, (probes, starts) in self._work.items()
        ]

    def run(self, progress: Progress, memory: Memory | None) -> Mapping[str, Outcome]:
        outcomes = {}
        for label, (probes, _) in self._work.items():
            metric, measured = self._metrics[label], dict[Probe, Any]()
            for number, probe in enumerate(probes):
                try:
                    with closing(self._measurements(label, number, memory)) as measurements:
                        measured[probe] = metric.gather(probe, _counted(measurements, progress))
                except NotApplicable as reason:
                    self._leave_out(label, _title(probe), str(reason))
            if not measured:
                raise self._nothing_left(label)
            for own, each in {label: metric, **self.companions[label]}.items():
                outcomes[own] = cast(ModelMetric, each).conclude(measured)
        return outcomes

    def _measurements(self, label: str, number: int, memory: Memory | None) -> Generator[Any, None, None]:
        def measure(starts: list[int]) -> Iterator[Measurement]:
            return self.spread(self._measure, [(label, number, start) for start in starts], 1)

        probes, starts = self._work[label]
        if memory is None:
            yield from (own.value for own in measure(starts.tolist()))
        else:
            keeper = ProbeKeeper(label, self._metrics[label], probes[number], self._brief.inputs, memory)
            yield from keeper.measurements(starts.tolist(), measure)

    def _measure(self, job: tuple[str, int, int]) -> Measurement:
        label, number, start = job
        probe = self._work[label][0][number]
        with watching() as noted:
            value = self._metrics[label].measure(probe, probe.trial(start))
        return Measurement(value, sum(noted))

    def _label_companions(self) -> dict[str, dict[str, ModelMetric]]:
        """A companion that the experiment also lists, without options, is measured once."""
        taken = {metric.label or metric.name for metric in self._brief.inputs.experiment.metrics or ()}
        taken |= set(self._metrics)
        companions: dict[str, dict[str, ModelMetric]] = {}
        for label, metric in list(self._metrics.items()):
            for ending, companion in metric.companions().items():
                own = f"{label}_{ending}"
                if own in self._metrics and not self._metrics[own].model_fields_set:
                    del self._metrics[own]
                elif own in taken:
                    own = next(name for number in itertools.count(2) if (name := f"{own}_{number}") not in taken)
                taken.add(own)
                companions.setdefault(label, {})[own] = companion
        return {label: companions.get(label, {}) for label in self._metrics}

    def _open(self, name: str) -> list[Probe]:
        inputs = self._brief.inputs
        forecast = inputs.experiment.forecasts[name]
        probes: list[Probe] = []
        if isinstance(forecast, ModelForecast) and isinstance(model := forecast.model, TorchModel):
            files = list(dict.fromkeys(model.checkpoints()))[: forecast.members]
            from wxlens.engine.probing_grids import GridProbe
            from wxlens.engine.probing_observations import ObservationProbe
            from wxlens.modelling import Network
            from wxlens.modelling.observing import ObservingNetwork

            for file, snapshot in zip(files, _snapshot_names(files), strict=True):
                network = model.network(file)
                if isinstance(network, Network):
                    probes.append(GridProbe(self._brief, name, snapshot, network))
                elif isinstance(network, ObservingNetwork):
                    probes.append(ObservationProbe(self._brief, name, snapshot, network))
            named = (inputs.experiment.inits and inputs.experiment.inits.only) or ()
            if probes and len(lacking := np.setdiff1d(np.array(named, int), probes[0].starts)):
                probes[0].note(f"no gradients at {listing(map(format_time, lacking), 4)}, for want of inputs")
            if forecast.perturbation:
                self._brief.notes.add(name, None, "its gradients are those of the run without perturbations")
        return probes

    def _plan(self, label: str, opened: Callable[[str], list[Probe]]) -> tuple[list[Probe], Seconds]:
        metric, known, usable = self._metrics[label], self._brief.inputs.experiment.forecasts, {}
        for name in metric.forecasts or known:
            if name not in known:
                raise InputError(f"The metric '{label}' names no forecast with '{name}'. {suggestion(name, known)}")
            if not opened(name):
                self._leave_out(label, name, _NO_GRADIENTS)
            for probe in opened(name):
                try:
                    usable[probe] = metric.starts(probe)
                except NotApplicable as reason:
                    self._leave_out(label, name, str(reason))
        if not usable:
            raise self._nothing_left(label)
        shared = functools.reduce(np.intersect1d, usable.values())
        if not len(shared):
            own = {f"{probe.forecast} has {_span(starts)}": None for probe, starts in usable.items()}
            raise InputError(f"Nothing to compare for '{label}': no start is shared. {'; '.join(own)}.")
        for probe, starts in usable.items():
            if (extra := len(starts) - len(shared)) and not metric.most_starts:
                probe.note(f"{count(extra, 'start')} left out of {label}, as other forecasts lack them")
        return list(usable), shared[: metric.most_starts]

    def _leave_out(self, label: str, forecast: str, why: str) -> None:
        self._refusals[label].append(f"For {forecast}, it {why.rstrip('.')}.")
        self._brief.notes.add(forecast, None, f"no {label}: it {why}")

    def _nothing_left(self, label: str) -> InputError:
        reasons = " ".join(dict.fromkeys(self._refusals[label])).replace("?.", "?")
        return InputError(f"The metric '{label}' can be taken of no forecast. {reasons}")


def _counted(measurements: Iterable[Any], progress: Progress) -> Iterator[Any]:
    for measurement in measurements:
        yield measurement
        progress(1)


def _snapshot_names(files: Sequence[Path]) -> list[str]:
    """The shortest kind of name that tells them apart."""
    if len(files) == 1:
        return [""]
    kinds = ([file.stem for file in files], [file.parent.name for file in files], list(map(str, files)))
    return next(names for names in kinds if len(set(names)) == len(files))


def _title(probe: Probe) -> str:
    return f"{probe.forecast} ({probe.snapshot})" if probe.snapshot else probe.forecast


def _span(starts: Seconds) -> str:
    return " to ".join(dict.fromkeys(map(format_time, starts[[0, -1]]))) if len(starts) else "none"
