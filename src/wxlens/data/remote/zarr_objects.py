"""A remote Zarr store, for zarr to read."""

import asyncio
import functools
import hashlib
from collections.abc import AsyncIterator
from typing import Any

from zarr.storage import MemoryStore

from wxlens.data.fingerprints import digest
from wxlens.data.readers.zarr_store import ZarrPlace
from wxlens.data.remote.addresses import Access, extended, public_url
from wxlens.data.remote.cache import Recent, cached
from wxlens.data.remote.objects import names_in
from wxlens.data.remote.transport import get, overlapped_map

_METADATA = ("zarr.json", ".zmetadata", ".zgroup", ".zarray", ".zattrs")
_METADATA_KEPT = 10_000


class RemoteStore(MemoryStore):
    """It takes from the empty store in memory only its refusal to write."""

    def __init__(self, url: str, access: Access) -> None:
        super().__init__(read_only=True)
        self._url, self._access = url, access
        self._metadata, self._versions = Recent[bytes | None](_METADATA_KEPT), dict[str, tuple[str, str]]()

    def __eq__(self, other: object) -> bool:
        return other is self

    def __str__(self) -> str:
        return public_url(self._url)

    @property
    def place(self) -> ZarrPlace:
        return ZarrPlace(str(self), self, "", self.load, overlapped_map)

    @functools.cached_property
    def version(self) -> str:
        """Of the metadata, which is read before any chunk and never from the cache."""
        return digest([sorted(self._versions.items()), self._access.epoch])

    def load(self, key: str, start: int | None = None, stop: int | None = None) -> bytes | None:
        address = self._access.address(extended(self._url, f"/{key.lstrip('/')}"))

        def fetch_metadata() -> bytes | None:
            if answer := get(address):
                self._versions[key] = answer.version, hashlib.sha256(answer.content).hexdigest()
            return answer and answer.content

        if key.endswith(_METADATA):
            return self._metadata.get(key, fetch_metadata)
        return cached(
            (address, self.version, start, stop), lambda: (each := get(address, start, stop)) and each.content
        )

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        start = -byte_range.suffix if hasattr(byte_range, "suffix") else getattr(byte_range, "offset", None)
        start, stop = getattr(byte_range, "start", start), getattr(byte_range, "end", None)
        content = await asyncio.to_thread(self.load, key, start, stop)
        return None if content is None else prototype.buffer.from_bytes(content)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await asyncio.to_thread(names_in, extended(self._url, f"/{prefix}"), self._access):
            yield name
