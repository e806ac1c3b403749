"""The framing of GRIB 1 and 2: where messages lie, and the sections that say what their fields are."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from wxlens.data.errors import InputError

Read = Callable[[int, int], bytes]
"""A file's bytes from one position up to another."""

_WINDOW, _WIDEST_WINDOW = 512, 1 << 20
_START, _END = b"GRIB", b"7777"
_PREVIOUS_BITMAP = 254
_SHORTEST_SECTION = 28
"""Of the first two in GRIB 1. ecCodes crashes on one that is not there."""


class FramingError(Exception):
    """The lengths that a message states do not add up."""


class Message(NamedTuple):
    offset: int
    length: int
    heads: list[bytes]
    """For each of its fields, the sections before the values."""

    @property
    def end(self) -> int:
        return self.offset + self.length


class _Window:
    """Neighbouring reads of a few bytes cost one."""

    def __init__(self, read: Read, size: int) -> None:
        self._read, self._size, self._start, self._content = read, size, 0, b""

    def __call__(self, start: int, stop: int) -> bytes:
        if stop > self._size:
            raise FramingError("the last message has no end")
        if start < self._start or stop > self._start + len(self._content):
            self._start, self._content = start, self._read(start, min(stop + _WINDOW, self._size))
        return self._content[start - self._start : stop - self._start]


def message_after(read: Read, size: int, end: int) -> Message | None:
    """The next after the one that should end at `end`, or the first. Padding and bulletins' headings lie between."""
    window, width = _Window(read, size), _WINDOW
    if end and window(end - len(_END), end) != _END:
        raise FramingError(f"no message ends at byte {end:,}")
    while (found := window(end, stop := min(end + width, size)).find(_START)) < 0:
        if stop == size:
            return None
        end, width = stop - len(_START), min(2 * width, _WIDEST_WINDOW)
    offset = end + found
    if (edition := window(offset + 7, offset + 8)[0]) not in (1, 2):
        raise FramingError(f"the message at byte {offset:,} is of edition {edition}")
    message = (_first_edition if edition == 1 else _second_edition)(window, offset)
    if message.end > size:
        raise FramingError("the last message has no end")
    return message


def _first_edition(read: Read, offset: int) -> Message:
    def number(at: int) -> int:
        return int.from_bytes(read(at, at + 3))

    length, flags = number(offset + 4), read(offset + 15, offset + 16)[0]
    has_grid, has_bitmap = flags & 0x80, flags & 0x40
    stop = offset + 8
    for _ in range(2 if has_grid else 1):
        if number(stop) < _SHORTEST_SECTION:
            raise FramingError(f"the message at byte {offset:,} lacks a section")
        stop += number(stop)
    head = read(offset, stop)
    # ECMWF counts a very long message in units of 120 bytes, and puts the excess in place of the data's length.
    if length & 0x800000 and (excess := number(stop + (number(stop) if has_bitmap else 0))) < 120:
        length = (length & 0x7FFFFF) * 120 - excess + len(_END)
    if length <= len(head):
        raise FramingError(f"the message at byte {offset:,} is shorter than its sections")
    return Message(offset, length, [head])


def _second_edition(read: Read, offset: int) -> Message:
    indicator = read(offset, offset + 16)
    heads = [b"".join([indicator, *sections]) for sections in _fields(read, offset, up_to=4)]
    return Message(offset, int.from_bytes(indicator[8:]), heads)


def _fields(read: Read, offset: int, up_to: int) -> Iterator[list[bytes]]:
    """The sections of each field in a GRIB 2 message. A field takes over those that it does not repeat."""
    at, stop = offset + 16, offset + int.from_bytes(read(offset + 8, offset + 16)) - len(_END)
    latest, number = dict[int, bytes](), 0
    while at < stop:
        start = read(at, at + 6)
        length, number = int.from_bytes(start[:4]), start[4]
        if not (5 <= length <= stop - at and 1 <= number <= 7):
            break
        if number <= up_to and (number, start[5]) != (6, _PREVIOUS_BITMAP):
            latest[number] = read(at, at + length)
        if number == 7:
            yield [latest[each] for each in sorted(latest)]
        at += length
    if (at, number) != (stop, 7):
        raise FramingError(f"the sections of the message at byte {offset:,} do not fill it")


def field_in(content: bytes, part: int | None, place: str) -> bytes:
    """The message that `content` begins with or, as a message of its own, one of its fields."""

    def read(start: int, stop: int) -> bytes:
        return content[start:stop]

    try:
        message = message_after(read, len(content), 0)
    except FramingError:
        message = None
    if not message or message.offset or not content.endswith(_END, 0, message.end) or len(message.heads) <= (part or 0):
        raise InputError(
            f"{place} is no whole GRIB message. The file is cut short, has changed or does not match its index."
        )
    if part is None:
        return content[: message.length]
    body = b"".join([*list(_fields(read, 0, up_to=7))[part], _END])
    return content[:8] + (16 + len(body)).to_bytes(8) + body
