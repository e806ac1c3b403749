"""Keeping what was found in a file's headers in the user's cache, for as long as the file stays the same."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wxlens.data.fingerprints import digest, fingerprint
from wxlens.data.paths import cache_folder, replacing


def remembered(purpose: str, path: Path, edition: Any, scan: Callable[[], Any]) -> Any:
    """What `scan` gives, as it is or back from JSON. `edition` stands for all else that it depends on."""
    version = [edition, facts := fingerprint(path)]
    cached = cache_folder(purpose) / f"{digest(facts['path'])}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        cached_version, found = json.loads(cached.read_bytes())
        if cached_version == version:
            return found
    found = scan()
    # A cache that cannot be written costs time, not results.
    with contextlib.suppress(OSError), replacing(cached) as partial:
        partial.write_text(json.dumps([version, found]))
    return found
