"""Soundings in the fixed-width format of NOAA's Integrated Global Radiosonde Archive, version 2."""

import re

import numpy as np

from wxlens.data.errors import InputError
from wxlens.data.grids.base import Floats
from wxlens.data.observations.form import Batch, Integers, Readings, Reports, assemble, calendar_seconds, unknown
from wxlens.data.observations.labels import Labels
from wxlens.data.observations.notes import Notes
from wxlens.data.units import GRAVITY

IGRA_START = re.compile(rb"#\w{11} \d{4} \d\d \d\d \d\d \d{4} ")
_HEADER_WIDTH, _LEVEL_WIDTH = 71, 51
_FREEZING = 273.15


class _Lines:
    """Lines of one kind, as offsets into the file's bytes."""

    def __init__(self, name: str, content: bytes, starts: Integers) -> None:
        self.name, self.content, self.starts = name, content, starts
        self._bytes = np.frombuffer(content, np.uint8)

    def damaged(self, index: int, cause: str) -> InputError:
        line = self.content.count(b"\n", 0, self.starts[index]) + 1
        return InputError(f"{self.name}, line {line}: {cause}. It is truncated, or not IGRA2 sounding data.")

    def text(self, first: int, last: int) -> list[str]:
        return [self.content[start + first - 1 : start + last].decode() for start in self.starts.tolist()]

    def number(self, first: int, last: int) -> Floats:
        """The whole numbers in these columns, counted from 1 as NOAA's description does."""
        size = np.zeros(self.starts.size)
        negative = np.zeros(self.starts.size, bool)
        for column in range(first, last + 1):
            character = self._bytes[self.starts + column - 1]
            digit = (character >= ord("0")) & (character <= ord("9"))
            negative |= character == ord("-")
            valid = digit | ((column < last) & ((character == ord("-")) | (character == ord(" "))))
            if not valid.all():
                raise self.damaged(int(valid.argmin()), f"columns {first} to {last} hold no number")
            size = size * 10 + np.where(digit, character - ord("0"), 0)
        return np.where(negative, -size, size)

    def measured(self, first: int, last: int) -> Floats:
        """-9999 was never reported, and -8888 was removed by NOAA's quality control."""
        values = self.number(first, last)
        return np.where((values == -9999) | (values == -8888), np.nan, values)


def read_igra(name: str, content: bytes, notes: Notes) -> Batch:
    headers, levels = _split(name, content)
    sounding = np.searchsorted(headers.starts, levels.starts) - 1
    found, announced = np.bincount(sounding, minlength=headers.starts.size), headers.number(33, 36)
    if (found != announced).any():
        index = int((found != announced).argmax())
        raise headers.damaged(index, f"the sounding has {found[index]} of {announced[index]:g} levels")
    notes.tally("Read {} from IGRA2.", found.size, "sounding")

    pressure = levels.measured(10, 15) / 100
    notes.tally("Left out {} without a pressure.", (~(pressure > 0)).sum(), "level")
    temperature = levels.measured(23, 27) / 10 + _FREEZING
    values = {
        "z": levels.measured(17, 21) * GRAVITY,
        "t": temperature,
        "td": temperature - levels.measured(35, 39) / 10,
        "r": levels.measured(29, 33) / 10,
    }
    readings = [Readings(variable, sounding, value, pressure) for variable, value in values.items()]
    speed, direction = levels.measured(47, 51) / 10, levels.measured(41, 45)
    readings.append(Readings("ws", sounding, speed, pressure, direction=direction))
    return assemble(_launches(headers, notes), [each.only(pressure > 0) for each in readings], notes)


def _split(name: str, content: bytes) -> tuple[_Lines, _Lines]:
    data = np.frombuffer(content, np.uint8)
    ends = np.append(np.flatnonzero(data == ord("\n")), data.size)
    starts = np.append(0, ends[:-1] + 1)
    widths = ends - starts - (data[ends - 1] == ord("\r"))
    starts, widths = starts[widths > 0], widths[widths > 0]
    is_header = data[starts] == ord("#")
    short = widths < np.where(is_header, _HEADER_WIDTH, _LEVEL_WIDTH)
    if short.any() or not content.isascii():
        index = short.argmax() if short.any() else np.searchsorted(ends, data.argmax())
        raise _Lines(name, content, starts).damaged(min(int(index), starts.size - 1), "the line is not whole")
    return _Lines(name, content, starts[is_header]), _Lines(name, content, starts[~is_header])


def _launches(headers: _Lines, notes: Notes) -> Reports:
    hour, release_hour, release_minute = (headers.number(first, first + 1) for first in (25, 28, 30))
    by_release = hour == 99
    released = by_release & (release_hour != 99)
    notes.tally("Took the release time for {} without a nominal hour.", released.sum(), "sounding")
    time = calendar_seconds(
        headers.number(14, 17),
        headers.number(19, 20),
        headers.number(22, 23),
        np.where(by_release, release_hour, hour),
        np.where(by_release & (release_minute != 99), release_minute, 0),
    )
    return Reports(
        time=time,
        lat=headers.number(56, 62) / 10_000,
        lon=headers.number(64, 71) / 10_000,
        height=unknown(time.size),
        station=Labels.of(headers.text(2, 12)),
        instrument=Labels.same("sonde", time.size),
        zenith=unknown(time.size),
    )
