"""The files of an output folder. They are replaced all together or not at all, and only if wxlens wrote them."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from wxlens.data import InputError
from wxlens.data.errors import listing
from wxlens.data.locking import writing_into
from wxlens.data.paths import OWN_FOLDER
from wxlens.plugin.report import FORMAT_VERSION, Run

MANIFEST, TABLE, TREE = "run.json", "scores.csv", "results.nc"
_READY = Path(OWN_FOLDER, "ready")
"""A whole draft. One rename puts it here, and from then on whoever opens the folder finishes moving it in."""


def stored_run(folder: Path) -> Run:
    _settle(folder)
    if (run := _manifest(folder)) is None:
        raise InputError(f"{folder} holds no wxlens results: it has no {MANIFEST} that wxlens wrote.")
    return run


def check_folder(folder: Path) -> None:
    """Refuses one where wxlens would have to replace files that it did not write."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"The output {folder} cannot be a folder, as a file is in the way. Choose another.")
    _settle(folder)
    _refuse_foreign(folder, [TABLE, TREE, MANIFEST])


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder on the same disk, while the output folder is locked."""
    check_folder(folder)
    try:
        with writing_into(folder):
            (scratch := folder / OWN_FOLDER / "scratch").mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=scratch) as name:
                (draft := Path(name, "draft")).mkdir()
                yield draft
    except OSError as error:
        raise InputError(f"Cannot write the results into {folder}: {error.strerror or error}.") from None


def publish(draft: Path, folder: Path, run: Run, keep_earlier: bool) -> list[Path]:
    """Moves a draft in, with `run` as its manifest."""
    files = _files_in(draft)
    _refuse_foreign(folder, files)
    run.files = sorted({*files, MANIFEST, *(_own_files(folder) if keep_earlier else ())})
    (draft / MANIFEST).write_text(run.model_dump_json(indent=2), "utf-8")
    draft.rename(folder / _READY)
    try:
        _settle(folder)
    except KeyboardInterrupt:
        _settle(folder)
        raise
    return [folder / file for file in (*files, MANIFEST)]


def _settle(folder: Path) -> None:
    if not (ready := folder / _READY).exists():
        return
    with writing_into(folder):
        if run := _manifest(ready):
            # The manifest goes last, since until then the earlier one says what may be replaced.
            files = sorted(_files_in(ready), key=lambda file: file == MANIFEST)
            _refuse_foreign(folder, files)
            for stale in _own_files(folder) - set(run.files):
                (folder / stale).unlink(missing_ok=True)
            for file in files:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (ready / file).replace(folder / file)
        shutil.rmtree(ready, ignore_errors=True)


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _manifest(folder: Path) -> Run | None:
    try:
        document = json.loads((folder / MANIFEST).read_bytes())
        if "wxlens" in document["versions"] and document["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} was written by a later wxlens ({document['versions']['wxlens']}). Upgrade to open it."
            )
        return Run.model_validate(document)
    except (OSError, ValidationError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        return None


def _own_files(folder: Path) -> set[str]:
    if (run := _manifest(folder)) is None:
        return set()
    inside = (file for file in run.files if (folder / file).resolve().is_relative_to(folder.resolve()))
    return {MANIFEST, *(file for file in inside if not (folder / file).is_dir())}


def _refuse_foreign(folder: Path, files: Sequence[str]) -> None:
    own = _own_files(folder)
    foreign = [file for file in files if file not in own and os.path.lexists(folder / file)]
    # Found only while moving in, a file in the place of a subfolder would leave the results half replaced.
    parents = sorted({parent.as_posix() for file in files for parent in Path(file).parents[:-1]})
    foreign += [name for name in parents if os.path.lexists(folder / name) and not (folder / name).is_dir()]
    if foreign:
        raise InputError(
            f"{folder} holds {listing(foreign)}, which wxlens did not write and will not replace. "
            "Choose another output folder."
        )
