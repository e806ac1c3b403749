"""Keeping things up to a size limit: in memory or, for downloads and files' headers, in the user's cache.

Processes share that without locks: an entry appears whole by a rename, carries a checksum, and may vanish at any time.
"""

import contextlib
import hashlib
import json
import math
import os
import re
import threading
import zlib
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar

import cachetools

from wxlens.data.errors import InputError
from wxlens.data.parallel import lock_for
from wxlens.data.paths import cache_folder, replacing

Value = TypeVar("Value")

_LEAST_BYTES = 32 << 10
"""What the smallest entry counts for, which bounds their number."""
_HEADER_BYTES = 100_000 * _LEAST_BYTES
_ENTRY = re.compile(r"(\.[0-9a-f]{32}\.)?[0-9a-f]{64}")
_guard = threading.Lock()
_room: dict[tuple[Path, int], int] = {}
"""What this process may write before it looks at the folder's size again."""


class Recent(Generic[Value]):
    """What was last made, in memory. Threads that want the same thing make it once."""

    def __init__(self, most: int, size: Callable[[Value], int] = lambda value: 1) -> None:
        self._kept = cachetools.LRUCache[Hashable, Value](most, getsizeof=lambda value: min(most, size(value)))

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with lock_for((id(self), key)):
            with _guard, contextlib.suppress(KeyError):
                return self._kept[key]
            value = make()
            with _guard:
                self._kept[key] = value
            return value

    def clear(self) -> None:
        with _guard:
            self._kept.clear()


def most_bytes() -> int:
    setting = os.environ.get("WXLENS_CACHE_GB") or "10"
    with contextlib.suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return int(float(setting) * 1e9)
    raise InputError(f"WXLENS_CACHE_GB is '{setting}'. Set it to a number of gigabytes, or to 0 for no cache.")


def cached(
    key: tuple[Any, ...], fetch: Callable[[], bytes | None], holds: Callable[[bytes], bool] = lambda kept: True
) -> bytes | None:
    """`key` names the version, unless `holds` checks it. A missing object is not remembered, as it may yet appear."""
    return _through("remote", limit, key, fetch, holds) if (limit := most_bytes()) else fetch()


def remembered(key: tuple[Any, ...], scan: Callable[[], Any]) -> Any:
    """What `scan` finds in a file's headers, back from JSON. `key` names the file's version and the scan's."""
    content = _through("headers", _HEADER_BYTES, key, lambda: json.dumps(scan()).encode(), lambda kept: True)
    return json.loads(content or "")


def _through(
    purpose: str, limit: int, key: tuple[Any, ...], fetch: Callable[[], bytes | None], holds: Callable[[bytes], bool]
) -> bytes | None:
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    path = cache_folder(purpose) / name[:2] / name
    with lock_for(name):
        if (content := _kept(path)) is not None and holds(content):
            return content
        if (content := fetch()) is not None:
            # A cache that cannot be written costs time, not results.
            with contextlib.suppress(OSError):
                _keep(path, content, limit)
        return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4, "big")


def _kept(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        with path.open("rb") as file:
            checksum, content = file.read(4), file.read()
        if checksum == _checksum(content):
            with contextlib.suppress(OSError):
                os.utime(path)
            return content
    return None


def _keep(path: Path, content: bytes, limit: int) -> None:
    """Each process makes room for a tenth of the limit at a time."""
    folder, size, share = path.parents[1], max(len(content) + 4, _LEAST_BYTES), limit // 10
    if size > share:
        return
    with lock_for(folder):
        if _room.get((folder, limit), 0) < size:
            _trim(folder, limit - 2 * share)
            _room[folder, limit] = share
        _room[folder, limit] -= size
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines([_checksum(content), content])


def _trim(folder: Path, target: int) -> None:
    """Delete the entries that were used longest ago, among them what killed processes left half written."""
    entries = []
    for path in folder.glob("??/*"):
        if _ENTRY.fullmatch(path.name):
            with contextlib.suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, max(status.st_size, _LEAST_BYTES), path))
    excess = sum(size for _, size, _ in entries) - target
    for _, size, path in sorted(entries):
        if excess <= 0:
            return
        path.unlink(missing_ok=True)
        excess -= size
