"""The index files that lie beside remote GRIB files: NCEP's `.idx` and ECMWF's `.index`."""

import functools
import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from wxlens.data.errors import InputError
from wxlens.data.quantities import identify
from wxlens.data.readers.pieces import member_label, placed
from wxlens.data.remote.addresses import extended, public_url
from wxlens.data.remote.transport import get
from wxlens.data.times import unit_seconds

_NCEP_STEP = re.compile(r"(?:(\d+)-)?(\d+) (min|hour|day) (?:(\w+) )?fcst")
_NCEP_SINGLE_LEVELS = ("surface", "mean sea level", "entire atmosphere")


class Record(NamedTuple):
    name: str | None
    """Canonical. None for what is none of wxlens' quantities."""
    stored_name: str
    start: int
    stop: int | None
    """None for the last message, which runs to the end of the file."""
    part: int | None
    """The field's number within a message that holds several."""
    member: str
    window: tuple[int, int] | None
    """The leads between which it is summed, if the index says."""


@dataclass(frozen=True)
class Index:
    records: list[Record]

    @functools.cached_property
    def by_name(self) -> dict[str, list[Record]]:
        found: dict[str, list[Record]] = {}
        for record in self.records:
            if record.name:
                found.setdefault(record.name, []).append(record)
        return found


def index_address(address: str, suffix: str) -> str:
    """NCEP appends its suffix. ECMWF's takes the place of `.grib2`."""
    return extended(re.sub(r"\.grib2(?=$|\?)", "", address) if suffix == ".index" else address, suffix)


def fetch_index(address: str) -> Index | None:
    """As a range, whose answer states its length: an index that broke off would seem to lack fields."""
    answer = get(address, 0)
    return Index(parse_index(answer.content, public_url(address))) if answer else None


def parse_index(content: bytes, origin: str) -> list[Record]:
    try:
        lines = [line for line in content.decode().splitlines() if line.strip()]
        records = _ecmwf(lines) if lines[0].startswith("{") else _ncep(lines)
        if all(record.start >= 0 and (record.stop is None or record.stop > record.start) for record in records):
            return records
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(f"{origin} is damaged, cut short or no index of a GRIB file. It begins {content[:40]!r}.")


def _ncep(lines: list[str]) -> list[Record]:
    rows = [line.split(":") for line in lines]
    starts = [int(row[1]) for row in rows]
    fields_at = Counter(starts)
    stops = dict(zip(fields_at, [*list(fields_at)[1:], None], strict=True))
    records, seen = [], Counter[int]()
    for start, (_, _, _, stored, level, step, *rest) in zip(starts, rows, strict=True):
        process, window = _ncep_step(step)
        qualifier = "".join(rest)
        member = re.fullmatch(r"ENS=(?:\+(\d+)|.*ctl)", qualifier)
        # An ensemble's spread, a probability or a maximum keeps the name of the plain quantity.
        plain = process == ("acc" if stored == "APCP" else "") and (member or qualifier in ("", "ens mean"))
        name = _ncep_name(stored, level) if plain else None
        part = seen[start] if fields_at[start] > 1 else None
        records.append(Record(name, stored, start, stops[start], part, (member[1] or "0") if member else "", window))
        seen[start] += 1
    return records


@functools.lru_cache(4096)
def _ncep_step(step: str) -> tuple[str, tuple[int, int] | None]:
    if (match := _NCEP_STEP.fullmatch(step)) is None:
        return "" if step == "anl" else step, None
    unit = int(unit_seconds(match[3]) or 0)
    return match[4] or "", (int(match[1]) * unit, int(match[2]) * unit) if match[1] else None


@functools.lru_cache(4096)
def _ncep_name(stored: str, level: str) -> str | None:
    if match := re.fullmatch(r"([\d.]+) (mb|m above ground)", level):
        return _known(stored, *((float(match[1]), None) if match[2] == "mb" else (None, float(match[1]))))
    if stored == "PRATE" or not level.startswith(_NCEP_SINGLE_LEVELS):
        return None
    return _known("sp" if (stored, level) == ("PRES", "surface") else stored, ground=level == "surface")


def _ecmwf(lines: list[str]) -> list[Record]:
    records = []
    for row in json.loads(f"[{','.join(lines)}]"):
        stored, kind, start = row["param"], row.get("levtype"), int(row["_offset"])
        name = _known(stored, float(row["levelist"])) if kind == "pl" else _known(stored, ground=True)
        plain = kind in ("pl", "sfc") and row.get("type") in ("an", "fc", "cf", "pf")
        member = "0" if row.get("type") == "cf" else member_label(row.get("number", ""))
        records.append(Record(name if plain else None, stored, start, start + int(row["_length"]), None, member, None))
    return records


@functools.lru_cache(4096)
def _known(stored: str, level: float | None = None, height: float | None = None, ground: bool = False) -> str | None:
    name, identity = placed(stored, identify(stored), level, height, ground)
    if identity is None or identity.quantity.on_levels != (identity.level is not None):
        return None
    return name if identity.level == level else None
