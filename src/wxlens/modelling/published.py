"""Publishers' checkpoints, downloaded once into the cache."""

import http.client
import shutil
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wxlens.data import InputError, replacing

_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Published:
    files: Mapping[str, str]
    """From each file's path within the download's folder to its address. The first is the checkpoint."""
    licence: str
    training_years: tuple[tuple[int, int], ...] = ()

    def fetch(self, folder: Path) -> Path:
        """The checkpoint, with the other files in place beside it."""
        if lacking := [name for name in self.files if not (folder / name).exists()]:
            from rich.console import Console
            from rich.progress import DownloadColumn, Progress

            console = Console(stderr=True, markup=False, highlight=False)
            console.print(f"Downloading into {folder}. Licence: {self.licence}", soft_wrap=True)
            with Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress:
                for name in lacking:
                    url = self.files[name]
                    try:
                        with (
                            urllib.request.urlopen(url, timeout=_PATIENCE_SECONDS) as answer,
                            replacing(folder / name) as partial,
                            partial.open("wb") as copy,
                        ):
                            size = answer.length
                            source = progress.wrap_file(answer, size, description=name) if size else answer
                            shutil.copyfileobj(source, copy)
                            if size is not None and copy.tell() != size:
                                raise OSError(f"it broke off after {copy.tell():,} of {size:,} bytes")
                    except (OSError, http.client.HTTPException) as error:
                        raise InputError(
                            f"Cannot download {url}: {error}. Try again, or fetch it yourself and give its path as "
                            "`checkpoint`."
                        ) from None
        return folder / next(iter(self.files))
