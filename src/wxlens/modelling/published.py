"""Publishers' checkpoints, downloaded once into the cache."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wxlens.data import InputError, replacing
from wxlens.data.remote.addresses import Access, public_url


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
            from rich.live import Live

            console = Console(stderr=True, markup=False, highlight=False)
            console.print(f"Downloading into {folder}. Licence: {self.licence}", soft_wrap=True)
            for name in lacking:
                with replacing(folder / name) as partial, Live(_Growth(name, partial), console=console, transient=True):
                    _download(self.files[name], partial)
        return folder / next(iter(self.files))


@dataclass(frozen=True)
class _Growth:
    name: str
    file: Path

    def __rich__(self) -> str:
        return f"{self.name}: {self.file.stat().st_size // 10**6 if self.file.exists() else 0:,} MB"


def _download(url: str, path: Path) -> None:
    from wxlens.data.remote.transport import get

    address = Access(public=True).address(url)
    try:
        if get(address, into=path) is None:
            raise InputError(f"There is no file at {public_url(address)}.")
    except InputError as error:
        raise InputError(f"{error} You can also fetch {public_url(url)} yourself, and give its path.") from None
