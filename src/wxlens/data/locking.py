"""One writer at a time in an output folder. The lock is the system's, so it goes with a killed process."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from wxlens.data.errors import InputError
from wxlens.data.paths import OWN_FOLDER


@contextmanager
def writing_into(folder: Path) -> Iterator[None]:
    """A thread may nest it. A new folder into which nothing came is removed again."""
    own, new = folder / OWN_FOLDER, [path for path in (folder, *folder.parents) if not path.exists()]
    lock = filelock.FileLock((own / "lock").resolve(), is_singleton=True)
    outermost = not lock.is_locked
    try:
        own.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another wxlens is writing into {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror or error}.") from None
    try:
        if outermost:
            shutil.rmtree(own / "scratch", ignore_errors=True)
        yield
    finally:
        if new and [path.name for path in folder.rglob("*") if path.is_file()] in ([], ["lock"]):
            shutil.rmtree(own, ignore_errors=True)
            with suppress(OSError):
                for path in new:
                    path.rmdir()
        lock.release()
