"""A store or an archive has too many objects to fingerprint, so the versions of those that are read are noted."""

import contextlib
import functools
import itertools
import json
import threading
import uuid
from pathlib import Path

from wxlens.data.cache import cached
from wxlens.data.fingerprints import digest
from wxlens.data.paths import replacing
from wxlens.data.remote.addresses import Access, extended, public_url
from wxlens.data.remote.transport import NoRangesError, get, overlapped_map

ABSENT = "absent"
LACKING = "lacking"
"""Absent from an archive. That is only a missing case, so its arrival leaves the epoch as it is."""
Note = tuple[str, str]
"""What follows the root in an object's URL, which holds no password or signature, and the object's version."""


class Journal:
    """Of the objects below one URL."""

    def __init__(self, root: str, access: Access, folder: Path | None) -> None:
        self._root, self._access, self._lock = root, access, threading.Lock()
        self.url = public_url(access.address(root)).rstrip("/")
        self._path = folder and folder / f"{digest(self.url)}.jsonl"
        self._versions, self._unwritten = dict[str, str](), list[Note]()
        self._written: set[Note] | None = None
        self._lacked: list[str] = []

    def address(self, ending: str) -> str:
        return self._access.address(extended(self._root, ending))

    def has(self, ending: str) -> bool:
        return get(self.address(ending), 0, 1) is not None

    def read(self, ending: str, start: int | None = None, stop: int | None = None) -> bytes | None:
        """From the cache if the object's version is still the same. None if there is no such object."""

        def fetch() -> bytes | None:
            # The answer to a range states its length, so nothing that broke off is kept.
            answer = get(self.address(ending), start or 0, stop)
            return f"{answer.version}\n".encode() + answer.content if answer else None

        def holds(entry: bytes) -> bool:
            return self._holds((ending, entry[: entry.index(b"\n")].decode()))

        if (entry := cached((self.address(ending), start, stop), fetch, holds)) is None:
            return None
        version, _, content = entry.partition(b"\n")
        self.note(ending, version.decode())
        return content

    def note(self, ending: str, version: str) -> None:
        with self._lock:
            if self._versions.get(ending) != version:
                self._versions[ending] = version
                self._unwritten.append((ending, version))
                self._write()

    def hand_over(self) -> list[Note]:
        """What a cluster's worker has noted since it was last asked."""
        with self._lock:
            notes, self._unwritten = self._unwritten, []
        return notes

    @functools.cached_property
    def epoch(self) -> str:
        """The same in every run into a folder, for as long as no object that those runs read has changed."""
        if self._path is None:
            return "" if self._access.public else uuid.uuid4().hex
        try:
            epoch, *lines = self._path.read_text().splitlines()
            noted = {(ending, version) for ending, version in map(json.loads, lines)}
        except (FileNotFoundError, ValueError):
            epoch, noted = "", set()
        if not epoch or not all(overlapped_map(self._holds, [note for note in noted if note[1] != LACKING])):
            epoch, noted = uuid.uuid4().hex, set()
            with replacing(self._path) as partial:
                partial.write_text(epoch)
        with self._lock:
            self._written, self._lacked = noted, sorted(ending for ending, version in noted if version == LACKING)
            self._write()
        return epoch

    def arrivals(self) -> list[str]:
        """The objects that earlier runs lacked and that are there now. They change a climate taken over many cases."""
        lacked = self._lacked if self.epoch else []
        return list(itertools.compress(lacked, overlapped_map(self.has, lacked)))

    def _holds(self, note: Note) -> bool:
        ending, version = note
        if version and ending not in self._versions:
            with contextlib.suppress(NoRangesError):
                return version == (answer.version if (answer := get(self.address(ending), 0, 1)) else ABSENT)
        return bool(version) and version == self._versions.get(ending)

    def _write(self) -> None:
        """At once, so that a note is on disk before any sum that came from its object."""
        if self._path is not None and self._written is not None:
            with self._path.open("a") as file:
                file.writelines(f"\n{json.dumps(note)}" for note in self._unwritten if note not in self._written)
            self._unwritten = []


class Journals(dict[tuple[str, Access], Journal]):
    """Those of one run, which keeps them in `folder`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def __missing__(self, key: tuple[str, Access]) -> Journal:
        return self.setdefault(key, Journal(*key, self._folder))
