"""What tells, without reading them, that local files have changed."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

from wxlens.data.parallel import parallel_map

IMPORTED_NS = time.time_ns()
"""When this process began to load wxlens."""


def fingerprint(path: Path) -> dict[str, Any]:
    """Copying can keep a file's size and time of modification, but not the time at which its inode changed."""
    status = path.stat()
    if path.is_dir():
        parts = parallel_map(_tree, sorted(os.scandir(path), key=lambda entry: entry.name))
        return {"path": str(path.resolve()), "size": sum(size for size, _ in parts), "digest": digest(parts)}
    facts = {"size": status.st_size, "modified_ns": status.st_mtime_ns, "changed_ns": status.st_ctime_ns}
    return {"path": str(path.resolve())} | facts


def _tree(top: os.DirEntry[str]) -> tuple[int, str]:
    """The size of all the files at or below an entry, and a digest of their names, sizes and times."""
    size, hashed, pending, linked = 0, hashlib.sha256(), [top], set[str]()
    while pending:
        entry = pending.pop()
        if entry.is_file():
            status = entry.stat()
            size += status.st_size
            hashed.update(os.fsencode(f"{entry.name}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}/"))
        elif entry.is_dir():
            if entry.is_symlink():
                if (target := os.path.realpath(entry)) in linked:
                    continue
                linked.add(target)
            hashed.update(os.fsencode(entry.path[len(top.path) - len(top.name) :]) + b"\0")
            pending += sorted(os.scandir(entry), key=lambda each: each.name)
    return size, hashed.hexdigest()


def digest(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, default=str).encode()).hexdigest()[:32]
