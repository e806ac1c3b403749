"""One remote file, read in ranges."""

import hashlib
import io
import uuid
from dataclasses import dataclass
from typing import Any

from wxlens.data.cache import cached
from wxlens.data.errors import InputError
from wxlens.data.remote.addresses import public_url
from wxlens.data.remote.transport import NoRangesError, get

BLOCK = 16 << 10
"""Headers are read in blocks of this size."""
_UNKNOWN = "unknown "


@dataclass(frozen=True)
class RemoteFile:
    address: str
    size: int
    version: str
    head: bytes

    @classmethod
    def open(cls, address: str) -> "RemoteFile | None":
        """None if there is no such object. A signed address allows GET only, so the first block stands in for HEAD."""
        answer = get(address, 0, BLOCK)
        return cls(address, answer.size or 0, answer.version or unknown_version(), answer.content) if answer else None

    def __str__(self) -> str:
        return public_url(self.address)

    @property
    def key(self) -> tuple[str, int, str]:
        return self.address, self.size, self.version

    def read(self, start: int, stop: int) -> bytes:
        if stop <= len(self.head) or stop <= start:
            return self.head[start:stop]
        return cached((*self.key, start, stop), lambda: self.fetch(start, stop)) or b""

    def fetch(self, start: int, stop: int) -> bytes:
        """Past the cache."""
        if stop > self.size:
            raise InputError(f"{self} is cut short: it has {self.size:,} bytes, and needs {stop:,}.")
        if stop <= len(self.head):
            return self.head[start:stop]
        answer = get(self.address, start, stop)
        comparable = answer and answer.version and not self.version.startswith(_UNKNOWN)
        if answer is None or answer.size != self.size or (comparable and answer.version != self.version):
            raise InputError(f"{self} has changed since it was opened. Run again.")
        return answer.content

    def stream(self) -> "Stream":
        return Stream(self)


class Stream(io.RawIOBase):
    """For libraries that find their way through a file: small reads come from blocks, and large ones as they are."""

    def __init__(self, file: RemoteFile) -> None:
        self.name, self._file, self._position, self._blocks = str(file), file, 0, dict[int, bytes]()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = int(offset) + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start, end = self._position, self._file.size
        stop = self._position = max(start, end if size is None or size < 0 else min(start + int(size), end))
        if stop - start > BLOCK or stop == start:
            return self._file.read(start, stop) if stop > start else b""
        corners = range(start - start % BLOCK, stop, BLOCK)
        for corner in corners:
            if corner not in self._blocks:
                self._blocks[corner] = self._file.read(corner, min(corner + BLOCK, end))
        return b"".join(self._blocks[corner] for corner in corners)[start % BLOCK :][: stop - start]


def unknown_version() -> str:
    return _UNKNOWN + uuid.uuid4().hex


def url_fingerprint(address: str, **facts: Any) -> dict[str, Any]:
    """A query may choose the data as well as sign for it, so its digest counts unless an ETag decides."""
    query = address.partition("?")[2]
    if query and not str(facts.get("version")).endswith('"'):
        facts["query"] = hashlib.sha256(query.encode()).hexdigest()[:12]
    return {"url": public_url(address), **facts}


def whole_file(address: str) -> tuple[bytes, str] | None:
    """The content and version of a file that is of no use in parts."""
    try:
        file = RemoteFile.open(address)
    except NoRangesError:
        answer = get(address)
        return (answer.content, answer.version or unknown_version()) if answer else None
    return (file.head + file.read(len(file.head), file.size), file.version) if file else None
