"""A remote GRIB file, of which only the headers and the wanted messages are fetched."""

import contextlib
import functools
from collections.abc import Iterator

from wxlens.data.errors import InputError
from wxlens.data.readers.grib import GribFile
from wxlens.data.readers.grib_messages import FramingError, Message, message_after
from wxlens.data.readers.grib_scan import headers_of
from wxlens.data.remote.indexes import fetch_index, index_address
from wxlens.data.remote.objects import RemoteFile
from wxlens.data.remote.transport import connections, overlapped_map


def open_grib(file: RemoteFile) -> GribFile:
    return GribFile(str(file), headers_of(_messages(file), str(file), file.key), file.read, overlapped_map)


def _messages(file: RemoteFile) -> Iterator[Message]:
    """Each tells where the next is. So as not to wait for each in turn, likely places are looked at beforehand."""
    after = functools.cache(functools.partial(message_after, file.fetch, file.size))

    def look(end: int) -> None:
        with contextlib.suppress(FramingError):
            after(end)

    overlapped_map(look, _indexed_starts(file))
    end = step = alike = 0
    while message := after(end):
        yield message
        alike = alike + 1 if message.end - end == step else 0
        end, step = message.end, message.end - end
        # Simple packing gives messages of one length. The longer such a run has been, the more of it is expected.
        if alike.bit_count() == 1 or alike % connections() == 0:
            overlapped_map(look, range(end, file.size, step)[: min(alike, connections())])


def _indexed_starts(file: RemoteFile) -> list[int]:
    for suffix in (".idx", ".index"):
        # A signature holds for the file alone, and cfgrib's own `.idx` is something else.
        with contextlib.suppress(InputError):
            if index := fetch_index(index_address(file.address, suffix)):
                return sorted({record.start for record in index.records})
    return []
