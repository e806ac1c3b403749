"""The files of one set of trained weights."""

from dataclasses import dataclass
from pathlib import Path

OWN_SUFFIX = ".safetensors"
"""Of the checkpoints that `wxlens train` writes."""


@dataclass(frozen=True)
class TrainingFiles:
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


def trained_weights(folder: Path) -> list[Path]:
    """The final weights in a training's folder: one set, or each member's."""
    sets = [folder, *folder.glob("member-*")]
    return [files.weights for files in map(TrainingFiles, sets) if files.weights.is_file()]
