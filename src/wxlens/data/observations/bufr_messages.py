"""BUFR messages decoded by ecCodes into stacks of one shape each."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wxlens.data.errors import InputError
from wxlens.data.observations.bufr_stack import Stack
from wxlens.data.observations.notes import Notes
from wxlens.data.readers.grib_headers import released
from wxlens.data.times import DAY, HOUR

_START = re.compile(rb"BUFR(...)[\x02-\x04]|B(?:U(?:FR?)?)?\Z|BUFR.{0,3}\Z", re.DOTALL)
_FACTOR = re.compile("(Replication|Repetition)Factor$")
_PERIOD_SECONDS = {"004023": DAY, "004024": HOUR, "004025": 60, "004026": 1}


@dataclass(frozen=True)
class _Template:
    """What a message's headers say, before its data is unpacked."""

    category: int
    subsets: int
    compressed: bool
    wanted: bool
    replication_factors: tuple[str, ...]
    descriptors: tuple[Any, ...]


class Decoder:
    """Gathers the `numbers` and `texts` of each message whose template has any of the `measurements`."""

    def __init__(self, measurements: Collection[str], numbers: Collection[str], texts: Collection[str]):
        import eccodes

        self._codes = eccodes
        self._measurements, self._texts = set(measurements), set(texts)
        self._wanted = {*measurements, *numbers, *texts}
        self._templates: dict[bytes, _Template] = {}
        self.stacks: dict[Any, Stack] = {}

    def decode(self, name: str, content: bytes, notes: Notes) -> None:
        for message in _messages(name, content):
            try:
                if (headers := _headers(message)) not in self._templates:
                    with self._opened(message) as handle:
                        self._templates[headers] = self._template(handle)
                template = self._templates[headers]
                if template.wanted:
                    with self._opened(message) as handle:
                        self._gather(handle, template)
            except self._codes.CodesInternalError as error:
                notes.tally(f"Left out {{}} that ecCodes cannot decode: {error}.", 1, "BUFR message")
                continue
            notes.tally("Read {} from BUFR.", template.subsets, "report")
            if not template.wanted:
                notes.tally("Left out {} with no variable that wxlens reads.", template.subsets, "BUFR report")

    def _opened(self, message: bytes) -> AbstractContextManager[int]:
        return released(self._codes.codes_new_from_message(message))

    def _template(self, handle: int) -> _Template:
        number = partial(self._codes.codes_get_long, handle)
        elements = set(self._codes.codes_get_string_array(handle, "expandedAbbreviations"))
        return _Template(
            category=number("dataCategory"),
            subsets=number("numberOfSubsets"),
            compressed=bool(number("compressedData")),
            wanted=bool(elements & self._measurements and number("numberOfSubsets")),
            replication_factors=tuple(sorted(filter(_FACTOR.search, elements))),
            descriptors=(
                self._codes.codes_get_long_array(handle, "unexpandedDescriptors").tobytes(),
                *map(number, ("masterTablesVersionNumber", "localTablesVersionNumber", "bufrHeaderCentre")),
            ),
        )

    def _gather(self, handle: int, template: _Template) -> None:
        codes = self._codes
        codes.codes_set_long(handle, "skipExtraKeyAttributes", 1)
        codes.codes_set_long(handle, "unpack", 1)
        replications = tuple(
            codes.codes_is_defined(handle, factor) and codes.codes_get_long_array(handle, factor).tobytes()
            for factor in template.replication_factors
        )
        rows, subsets_per_row = (template.subsets, 1) if template.compressed else (1, template.subsets)
        shape = (template.descriptors, template.category, replications, subsets_per_row)
        if shape not in self.stacks:
            self.stacks[shape] = self._new_stack(handle, template.category, subsets_per_row)
        stack = self.stacks[shape]
        values = [self._values(handle, name, places.size, rows) for name, places in stack.places.items()]
        stack.rows += rows
        for name, chunk in zip(stack.places, values, strict=True):
            stack.chunks[name].append(chunk)

    def _values(self, handle: int, name: str, occurrences: int, rows: int) -> Any:
        get = self._codes.codes_get_string_array if name in self._texts else self._codes.codes_get_double_array
        if rows == 1:
            return get(handle, name)
        # Compression keeps one value where all subsets agree, so each occurrence has a length of its own.
        values = np.empty((rows, occurrences), object if name in self._texts else float)
        for rank in range(occurrences):
            values[:, rank] = get(handle, f"#{rank + 1}#{name}")
        return values.ravel().astype(str) if name in self._texts else values.ravel()

    def _new_stack(self, handle: int, category: int, subsets: int) -> Stack:
        codes = self._codes
        places: dict[str, list[int]] = defaultdict(list)
        subset_starts, place = [], 0
        keys = codes.codes_bufr_keys_iterator_new(handle)
        while codes.codes_bufr_keys_iterator_next(keys):
            key = codes.codes_bufr_keys_iterator_get_name(keys)
            if key == "subsetNumber":
                subset_starts.append(place)
            elif key.startswith("#") and (name := key.rpartition("#")[2]) in self._wanted:
                places[name].append(place)
                place += 1
        codes.codes_bufr_keys_iterator_delete(keys)
        periods = codes.codes_get_string_array(handle, "timePeriod->code") if "timePeriod" in places else []
        return Stack(
            category=category,
            subsets_per_row=subsets,
            places={name: np.array(found) for name, found in places.items()},
            subset_starts=np.array(subset_starts or [0]),
            period_seconds=np.array([_PERIOD_SECONDS.get(code, np.nan) for code in periods]),
        )


def _messages(name: str, content: bytes) -> Iterator[bytes]:
    """Each message states its length and ends in 7777. Bulletins put headings between messages."""
    end = 0
    while start := _START.search(content, end):
        end = start.start() + int.from_bytes(start[1] or b"")
        message = content[start.start() : end]
        if end > len(content) or not message.endswith(b"7777"):
            raise InputError(
                f"{name} is truncated or damaged: the BUFR message at byte {start.start():,} has no end. "
                "Fetch the file again."
            )
        yield message


def _headers(message: bytes) -> bytes:
    """Section 1 up to its date, and section 3. Messages that share them need be asked only once."""
    flags, date = (17, 23) if message[7] == 4 else (15, 20)
    start = 8 + int.from_bytes(message[8:11])
    if message[flags : flags + 1] >= b"\x80":  # The optional section 2 is there.
        start += int.from_bytes(message[start : start + 3])
    return message[7:date] + message[start : start + int.from_bytes(message[start : start + 3])]
