"""Pickles that are safe to open. An output folder may come from anyone, so only what this user sealed is unpickled."""

import functools
import hmac
import os
import pickle
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from wxlens.data import cache_folder

_SEAL_BYTES = 32


def sealed(label: str, value: Any) -> bytes | None:
    """None if it cannot be pickled."""
    try:
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return _seal(label, content) + content


def unsealed(label: str, package: memoryview) -> Any:
    """None unless this user sealed it under this label."""
    seal, content = package[:_SEAL_BYTES], package[_SEAL_BYTES:]
    return pickle.loads(content) if hmac.compare_digest(seal, _seal(label, content)) else None


def _seal(label: str, content: bytes | memoryview) -> bytes:
    return hmac.digest(hmac.digest(_secret(cache_folder("seal")), label.encode(), "sha256"), content, "sha256")


@functools.cache
def _secret(path: Path) -> bytes:
    """One that cannot be kept lasts as long as the process, which costs time and not results."""
    own = secrets.token_bytes(_SEAL_BYTES)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a+b", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(own[file.tell() :])
            file.seek(0)
            return file.read(_SEAL_BYTES)
    return own
