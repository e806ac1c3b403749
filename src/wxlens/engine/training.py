"""Carrying out a training into its folder. Run again, it resumes; it never replaces another's weights."""

import itertools
import json
import os
import uuid
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from wxlens.data import InputError, format_time, replacing
from wxlens.data.errors import listing
from wxlens.data.fingerprints import fingerprint
from wxlens.data.locking import writing_into
from wxlens.data.remote.addresses import without_secrets
from wxlens.engine.identity import digest
from wxlens.engine.material import TrainingMaterial
from wxlens.experiment import Experiment, ModelForecast, Training
from wxlens.experiment.keys import dump_with_model
from wxlens.modelling import Layout, require_extra
from wxlens.modelling.statistics import names_asked, statistics_digest
from wxlens.modelling.training_files import MANIFEST, TrainingFiles, read_manifest, sets_in

FORMAT_VERSION = 1

TrainingProgress = Callable[[str, int, int, dict[str, Any] | None], object]
"""Told the name of the weights, the iterations done and in all, and the history's latest row."""


@dataclass(frozen=True)
class Trained:
    checkpoints: list[Path]
    """One for each member."""
    snapshots: list[Path]
    history: pd.DataFrame
    """The losses, by member and iteration."""


class TrainingRun:
    def __init__(self, training: Training) -> None:
        require_extra("models", "Training")
        self._training, self._material, model = training, TrainingMaterial(training), training.model
        self._checkpoints: list[Path] = model.checkpoints() if model.checkpoint else []
        if len(self._checkpoints) not in (0, 1, training.members):
            raise InputError(f"To fine-tune {len(self._checkpoints)} checkpoints, give `members` that number.")
        # Data in memory cannot be recognised again.
        sources = self._material.source.provenance.fingerprints or [{"in_memory": uuid.uuid4().hex}]
        files = [*self._checkpoints, *(own for _, own in model if isinstance(own, Path) and own.is_file())]
        where = ("name", "devices", "device", "checkpoint", "catalogs")
        self._identity = {
            "training": {
                key: value for key, value in without_secrets(dump_with_model(training)).items() if key not in where
            },
            "sources": json.loads(json.dumps([*sources, *map(fingerprint, files)])),
        }

    def folder_within(self, parent: Path) -> Path:
        """The one that holds this training, or else a new one."""
        name = f"{self._training.name}-{digest(self._identity)[:8]}"
        held = (folder for folder in sorted(parent.glob(f"{self._training.name}-*")) if self._is_in(folder))
        new = (parent / (name + f"-{number}" * (number > 1)) for number in itertools.count(1))
        return next(held, None) or next(folder for folder in new if not (folder / MANIFEST).exists())

    def into(self, folder: Path, progress: TrainingProgress) -> Trained:
        training = self._training
        names = [f"member-{number + 1}" for number in range(training.members)] if training.members > 1 else [""]
        members = [TrainingFiles(folder / name) for name in names]
        snapshots = [files.snapshot(number) for files in members for number in sorted(set(training.snapshots))]
        self._check(folder)
        if unfinished := {number: files for number, files in enumerate(members) if not files.weights.exists()}:
            # The further devices' copies of the program work under the first one's lock.
            with nullcontext() if int(os.environ.get("LOCAL_RANK", 0)) else writing_into(folder):
                self._train(folder, unfinished, progress)
        history = pd.concat(pd.read_csv(files.history).assign(member=at + 1) for at, files in enumerate(members))
        return Trained([files.weights for files in members], snapshots, history.reset_index(drop=True))

    def _check(self, folder: Path) -> None:
        """Another training may have other members and snapshots, which a glob would later mix with these."""
        files = [file for own in sets_in(folder) for file in (own.weights, own.history, own.progress, *own.snapshots())]
        taken = [file for file in (folder / MANIFEST, *files) if file.exists()]
        # A training that failed at once leaves nothing to lose.
        has_failed = taken == [folder / MANIFEST] and "training" in read_manifest(folder)
        if taken and not has_failed and not self._is_in(folder):
            raise InputError(
                f"{folder} holds {listing((file.relative_to(folder) for file in taken), 4)} from other options, data, "
                "statistics or another program, which wxlens will not replace. Choose another output folder, or delete "
                "them."
            )

    def _is_in(self, folder: Path) -> bool:
        stored = read_manifest(folder)
        same = all(stored.get(key) == own for key, own in self._identity.items())
        # Manifests of 0.2.0 and before state neither.
        scaling = self._scaling(stored.get("statistics", ()) if same else ())
        return same and all(stored.get(key, own) == own for key, own in scaling.items())

    def _scaling(self, statistics: Iterable[str]) -> dict[str, Any]:
        """What a checkpoint leaves to the files of these names beside it, or to its plugin's class."""
        layout = getattr(self._training.model, "layout", None)
        return {
            "statistics": {name: [statistics_digest(each, name) for each in self._checkpoints] for name in statistics},
            "moments": layout.model_dump(mode="json")["moments"] if isinstance(layout, Layout) else {},
        }

    def _train(self, folder: Path, members: dict[int, TrainingFiles], progress: TrainingProgress) -> None:
        import torch

        from wxlens.modelling.training_loop import Lesson, Trainer, launch

        training, material, model = self._training, self._material, self._training.model
        fabric, checkpoints = launch(model.device, training.devices), self._checkpoints
        statistics = set(read_manifest(folder).get("statistics", ()) if self._is_in(folder) else ())
        for number, files in members.items():
            torch.manual_seed(training.seed + number)
            network = model.network(checkpoints[number % len(checkpoints)]) if checkpoints else None
            statistics.update(*map(names_asked, checkpoints))
            learner = model.learner(material, network)
            learner.network.precision = getattr(torch, model.precision)
            lesson = Lesson(model.name, training, material.period, material.validation, number, bool(network), files)
            trainer = Trainer(fabric, learner, lesson)
            if fabric.is_global_zero:
                self._write_manifest(folder, sorted(statistics))
            name = training.name + f", member {number + 1}" * (training.members > 1)

            def report(done: int, row: dict[str, Any] | None, name: str = name) -> None:
                if fabric.is_global_zero:
                    progress(name, done, training.length, row)

            trainer.run(report)
        if not fabric.is_global_zero:
            # The further devices' copies of the program have done their part.
            raise SystemExit(0)

    def _write_manifest(self, folder: Path, statistics: Iterable[str]) -> None:
        material = self._material
        facts = {
            "simulated": material.source.provenance.simulated,
            "period": list(map(format_time, material.period)),
            "validation": list(map(format_time, material.validation or ())),
            "versions": {library: version(library) for library in ("wxlens", "torch")},
        }
        manifest = {"format_version": FORMAT_VERSION} | self._identity | self._scaling(statistics) | facts
        with replacing(folder / MANIFEST) as partial:
            partial.write_text(json.dumps(manifest, indent=2), "utf-8")


def with_trained_weights(experiment: Experiment, folder: Path, progress: TrainingProgress) -> Experiment:
    """Carries out the trainings that its forecasts name, unless `folder` already has their weights."""
    forecasts, trained = dict(experiment.forecasts), dict[str, Trained]()
    for name, forecast in forecasts.items():
        if isinstance(forecast, ModelForecast) and (own := forecast.training):
            if own not in trained:
                run = TrainingRun(experiment.training(own))
                trained[own] = run.into(run.folder_within(folder / "weights"), progress)
            files = trained[own].snapshots if forecast.snapshots else trained[own].checkpoints
            model = forecast.model.model_copy(update={"checkpoint": tuple(map(str, files))})
            forecasts[name] = forecast.model_copy(update={"model": model})
    return experiment.model_copy(update={"forecasts": forecasts})
