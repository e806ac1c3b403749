"""The files of a training's folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wxlens.data import InputError

OWN_SUFFIX = ".safetensors"
"""Of the checkpoints that `wxlens train` writes."""
MANIFEST = "training.json"


@dataclass(frozen=True)
class TrainingFiles:
    """Of one set of weights."""

    folder: Path

    @property
    def weights(self) -> Path:
        """Written last, so it shows that the training is finished."""
        return self.folder / f"model{OWN_SUFFIX}"

    @property
    def history(self) -> Path:
        return self.folder / "history.csv"

    @property
    def progress(self) -> Path:
        """The weights and the optimiser's state, until the training is finished."""
        return self.folder / "progress.pt"

    def snapshot(self, iteration: int) -> Path:
        return self.folder / "snapshots" / f"iteration-{iteration}{OWN_SUFFIX}"

    def snapshots(self) -> list[Path]:
        """Those that exist."""
        return sorted(self.folder.glob(f"snapshots/iteration-*{OWN_SUFFIX}"))


def sets_in(folder: Path) -> list[TrainingFiles]:
    """Where a training's folder may have weights: at its top, or for each member."""
    return list(map(TrainingFiles, [folder, *sorted(folder.glob("member-*"))]))


def read_manifest(folder: Path) -> dict[str, Any]:
    """Empty if there is none, or if it is damaged."""
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def trained_weights(folder: Path) -> list[Path]:
    """The final weights in a training's folder: one set, or each member's. None in any other folder."""
    sets, stated = sets_in(folder), read_manifest(folder).get("training")
    weights = [files.weights for files in sets if files.weights.is_file()]
    members = stated.get("members", 1) if isinstance(stated, dict) else 0
    if len(weights) < members or any(files.progress.exists() for files in sets):
        raise InputError(
            f"The training in {folder} is not finished. Run `wxlens train` again to resume it, or name the files."
        )
    return weights
