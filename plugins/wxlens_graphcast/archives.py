"""Reading NumPy archives, without pickle."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import InputError

Arrays = dict[str, NDArray[Any]]


def read_archive(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Name an .npz file.") from None
    except (ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise InputError(f"{path} is refused: it holds pickled objects, which could run code.") from None
        raise InputError(f"{path} is damaged, cut short or not an .npz file. Fetch it again.") from None
