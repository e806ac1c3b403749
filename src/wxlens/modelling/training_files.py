"""The files of one set of trained weights."""

from dataclasses import dataclass
from pathlib import Path

from wxlens.modelling.checkpoints import OWN_SUFFIX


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
