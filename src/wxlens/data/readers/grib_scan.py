"""The headers of all the fields in a GRIB file.

ecCodes takes half a millisecond to parse one. Most differ from an earlier one only in start, member or step, and take
over the rest from that.
"""

import datetime as dt
from collections.abc import Iterable
from typing import Any, NamedTuple

from wxlens.data.cache import remembered
from wxlens.data.errors import InputError
from wxlens.data.readers.grib_headers import Header, header_of, opened
from wxlens.data.readers.grib_messages import FramingError, Message

_EDITION = 5
"""Of headers in the user's cache."""
_START_BYTES = {1: (32, 20, 21, 22, 23, 24), 2: (28, 29, 30, 31, 32, 33)}
"""In a head of each edition: two for the year, then month, day, hour and minute."""


def headers_of(messages: Iterable[Message], path: str, version: Any) -> list[Header]:
    """`messages` are gone through unless the user's cache has this `version` of the file."""

    def columns() -> list[Any]:
        found = zip(*_scan(messages, path), strict=True)
        return [column[:1] if len(set(column)) == 1 else column for column in found]

    kept = remembered(("grib", _EDITION, version), columns)
    length = max(map(len, kept), default=0)
    return list(map(Header._make, zip(*(column * (length // len(column)) for column in kept), strict=True)))


def _scan(messages: Iterable[Message], path: str) -> list[Header]:
    headers, parser = list[Header](), _Parser()
    try:
        for offset, length, heads in messages:
            for part, head in enumerate(heads):
                header = parser.header(head, f"{path} is damaged: the field at byte {offset}")
                headers.append(header._replace(offset=offset, length=length, part=part if heads[1:] else None))
    except InputError:
        raise
    except (FramingError, ValueError, IndexError) as error:
        raise InputError(
            f"{path} is damaged or cut short after {len(headers)} GRIB fields: {error}. Fetch it again."
        ) from None
    return headers


class _Layout(NamedTuple):
    """Where a head holds the member's number and an instant's step. Empty for what it lacks."""

    member: range
    step: range

    def numbers(self, head: bytes) -> list[int]:
        """0 for one that is not positive, as that may bear on other things: member 0 may be the control."""
        numbers = (int.from_bytes(head[span.start : span.stop]) for span in self)
        return [number if number < 1 << 31 else 0 for number in numbers]

    def likeness(self, head: bytes) -> tuple["_Layout", bytes]:
        rest = bytearray(head)
        for at in _START_BYTES[head[7]]:
            rest[at] = 0
        for span, number in zip(self, self.numbers(head), strict=True):
            if number:
                rest[span.start : span.stop] = b"\1" * len(span)
        return self, bytes(rest)


class _Parser:
    def __init__(self) -> None:
        self._names: dict[Any, tuple[str, str]] = {}
        self._layouts: dict[int, set[_Layout]] = {}
        """By the length of the head."""
        self._parsed: dict[tuple[_Layout, bytes], tuple[Header, int]] = {}
        """With the seconds in a unit of its step."""

    def header(self, head: bytes, place: str) -> Header:
        for layout in self._layouts.get(len(head), ()):
            if (like := self._parsed.get(layout.likeness(head))) and (header := _varied(*like, head, layout)):
                return header
        with opened(head, place, only_header=True) as handle:
            header = header_of(handle, self._names)
            if layout_found := _layout_of(handle, head):
                unit = header.last_step // max(layout_found.numbers(head)[1], 1)
                if _varied(header, unit, head, layout_found) == header:
                    self._layouts.setdefault(len(head), set()).add(layout_found)
                    self._parsed[layout_found.likeness(head)] = header, unit
        return header


def _layout_of(handle: Any, head: bytes) -> _Layout | None:
    """None for a seasonal forecast, whose lead is counted from its start."""
    import eccodes

    def span(key: str, width: int) -> range:
        if not width or not eccodes.codes_is_defined(handle, key):
            return range(0)
        return range(len(head))[eccodes.codes_get_offset(handle, key) :][:width]

    if eccodes.codes_is_defined(handle, "verifyingMonth"):
        return None
    if head[7] == 1:
        step = span("P1", {0: 1, 10: 2}.get(eccodes.codes_get_long(handle, "timeRangeIndicator"), 0))
    else:
        step = span("forecastTime", 4 * (eccodes.codes_get_long(handle, "productDefinitionTemplateNumber") <= 1))
    return _Layout(span("number", 1), step)


def _varied(like: Header, unit: int, head: bytes, layout: _Layout) -> Header | None:
    """None if the start is no plain date."""
    high, low, month, day, hour, minute = (head[at] for at in _START_BYTES[head[7]])
    if head[7] == 1 and low > 100:  # a climatology's
        return None
    year = 100 * (high - 1) + low if head[7] == 1 else 256 * high + low
    try:
        header = like._replace(init=int(dt.datetime(year, month, day, hour, minute, tzinfo=dt.UTC).timestamp()))
    except ValueError:
        return None
    member, step = layout.numbers(head)
    header = header._replace(member=str(member)) if member else header
    return header._replace(first_step=step * unit, last_step=step * unit) if step else header
