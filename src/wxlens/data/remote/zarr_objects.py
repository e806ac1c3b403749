"""A remote Zarr store, for zarr to read."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from typing import Any

from zarr.storage import MemoryStore

from wxlens.data.cache import Recent
from wxlens.data.fingerprints import digest
from wxlens.data.readers.zarr_store import ZarrPlace
from wxlens.data.remote.addresses import Access, extended, public_url
from wxlens.data.remote.journal import ABSENT, Journal
from wxlens.data.remote.listings import names_in
from wxlens.data.remote.transport import get, overlapped_map

_METADATA = ("zarr.json", ".zmetadata", ".zgroup", ".zarray", ".zattrs")
_METADATA_KEPT = 10_000


class RemoteStore(MemoryStore):
    """It takes from the empty store in memory only its refusal to write."""

    def __init__(self, url: str, access: Access, journal: Journal) -> None:
        super().__init__(read_only=True)
        self._url, self._access, self._journal = url, access, journal
        self._metadata, self._versions = Recent[bytes | None](_METADATA_KEPT), dict[str, str]()

    def __eq__(self, other: object) -> bool:
        return other is self

    def __str__(self) -> str:
        return public_url(self._url)

    @property
    def place(self) -> ZarrPlace:
        return ZarrPlace(str(self), self, "", self.load, overlapped_map)

    @property
    def version(self) -> str:
        """Of the metadata, which is read before any chunk and never from the cache."""
        return digest(sorted(self._versions.items()))

    def load(self, key: str, start: int | None = None, stop: int | None = None) -> bytes | None:
        ending = f"/{key.lstrip('/')}"

        def fetch_metadata() -> bytes | None:
            if answer := get(self._journal.address(ending)):
                self._versions[key] = hashlib.sha256(answer.content).hexdigest()
            return answer.content if answer else None

        if key.endswith(_METADATA):
            return self._metadata.get(key, fetch_metadata)
        if (content := self._journal.read(ending, start, stop)) is None:
            # It is read as the array's fill value, which may be a number.
            self._journal.note(ending, ABSENT)
        return content

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        start = -byte_range.suffix if hasattr(byte_range, "suffix") else getattr(byte_range, "offset", None)
        start, stop = getattr(byte_range, "start", start), getattr(byte_range, "end", None)
        content = await asyncio.to_thread(self.load, key, start, stop)
        return None if content is None else prototype.buffer.from_bytes(content)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await asyncio.to_thread(names_in, extended(self._url, f"/{prefix}"), self._access):
            yield name
