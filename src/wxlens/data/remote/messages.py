"""GRIB 2 messages out of a remote file, and a whole such file seen through its index."""

import itertools
from collections.abc import Iterator
from typing import Any

from wxlens.data.errors import InputError
from wxlens.data.readers.grib import GribFile
from wxlens.data.readers.grib_index import Header, header_of, opened
from wxlens.data.remote.indexes import Record, fetch_index, index_address
from wxlens.data.remote.objects import RemoteFile
from wxlens.data.remote.transport import overlapped_map

_HEADER_BYTES = 512
_PREVIOUS_BITMAP = 254


def _length(message: bytes) -> int:
    """As its first bytes state it, or 0 if it is no GRIB 2."""
    return int.from_bytes(message[8:16], "big") if message.startswith(b"GRIB") and message[7:8] == b"\x02" else 0


def _sections(message: bytes) -> Iterator[tuple[int, slice]]:
    at = 16
    while at + 5 <= len(message) and (length := int.from_bytes(message[at : at + 4], "big")) >= 5:
        yield message[at + 4], slice(at, at + length)
        at += length


def field_in(content: bytes, part: int | None, place: str) -> bytes:
    """The message that `content` begins with or, as a message of its own, one of its fields."""
    length = _length(content)
    if length and content[length - 4 : length] == b"7777":
        if part is None:
            return content[:length]
        # Each field takes over the sections that it does not repeat.
        latest, fields = dict[int, bytes](), itertools.count()
        for number, section in _sections(content[:length]):
            if number != 6 or content[section][5] != _PREVIOUS_BITMAP:
                latest[number] = content[section]
            if number == 7 and next(fields) == part:
                body = b"".join(latest[each] for each in sorted(latest)) + b"7777"
                return content[:8] + (16 + len(body)).to_bytes(8, "big") + body
    raise InputError(f"{place} is no whole GRIB 2 message. The file is cut short, or does not match its index.")


def indexed_grib(file: RemoteFile) -> GribFile | None:
    """None unless an index lists every message of the file. Only their first bytes are read, for the headers."""
    if not _length(file.head) or not (records := _records(file)):
        return None
    names: dict[Any, tuple[str, str]] = {}

    def message(offset: int, length: int, part: int | None) -> bytes:
        return field_in(file.read(offset, offset + length), part, f"{file}, at byte {offset},")

    def header(record: Record) -> Header | None:
        length = (record.stop or file.size) - record.start
        head = file.read(record.start, record.start + min(length, _HEADER_BYTES))
        if _length(head) != length:
            return None
        partial = record.part is None and any(number > 5 for number, _ in _sections(head))
        content = head if partial else message(record.start, length, record.part)
        with opened(lambda: content, f"{file}: the field at byte {record.start}", partial) as handle:
            return header_of(handle, record.start, length, record.part, names)

    headers = overlapped_map(header, records)
    if None in headers:
        return None
    return GribFile(str(file), list(filter(None, headers)), lambda each: message(*each[:3]), overlapped_map)


def _records(file: RemoteFile) -> list[Record]:
    for suffix in (".idx", ".index"):
        try:
            index = fetch_index(index_address(file.address, suffix))
        except InputError:  # A signature holds for the file alone, and cfgrib's own `.idx` is something else.
            continue
        if index is not None:
            records = sorted(index.records, key=lambda record: record.start)
            starts, stops = {each.start for each in records}, {each.stop or file.size for each in records}
            if starts - stops == {0} and stops - starts == {file.size} and max(starts) < file.size:
                return records
    return []
