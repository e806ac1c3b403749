"""An archive of GRIB files with indexes. A few indexes show what it holds, and the others are read with their cases."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wxlens.data.cache import Recent
from wxlens.data.errors import InputError, listing
from wxlens.data.fields import Cases, Field
from wxlens.data.grids.base import Grid, Indices, Values
from wxlens.data.options import Description
from wxlens.data.quantities import identify
from wxlens.data.readers.grib import canonical_name, grid_of, values_of
from wxlens.data.readers.grib_headers import Header, header_of, opened
from wxlens.data.readers.grib_messages import field_in
from wxlens.data.readers.pieces import Contents, Piece, member_label, stated_units
from wxlens.data.remote.addresses import public_url
from wxlens.data.remote.archive import Archive, Files, Wanted, first_found, none_found
from wxlens.data.remote.indexes import Index, Record, fetch_index, index_address
from wxlens.data.remote.journal import LACKING, Journal
from wxlens.data.remote.transport import overlapped_map
from wxlens.data.spans import described_spans
from wxlens.data.times import format_duration, format_time
from wxlens.data.units import conversion, tidy_units

_RECORDS_KEPT = 400_000
_CONSTANT = ("orog", "lsm")
_FOR_OTHER_FILES = {"rename", "lead_offset", "time_offset", "init_time", "pattern"}

_Place = tuple[Files, int, int, str]
"""With a start, a lead and a member."""


@dataclass(frozen=True)
class _Sample:
    files: Files
    init: int
    lead: int
    member: str
    index: Index


class GribArchive:
    def __init__(self, journal: Journal, archive: Archive, description: Description) -> None:
        self._journal, self._archive, self._description = journal, archive, description
        self._indexes = Recent[Index | None](_RECORDS_KEPT, lambda index: len(index.records) if index else 1)
        self._parameter_names: dict[Any, tuple[str, str]] = {}
        self._names_by_path: dict[str, set[str]] = {}

    def contents(self, wanted: Wanted, label: str) -> Contents:
        if unusable := _FOR_OTHER_FILES & self._description.model_fields_set:
            raise InputError(f"{label} takes its names and times from its indexes. Leave out {listing(unusable)}.")
        starts = self._archive.present(self._archive.starts(wanted, label), wanted, self._journal, label)
        samples = self._samples(self._archive.samples(starts, wanted), label)
        holders: dict[str, list[_Sample]] = {}
        for sample in samples:
            self._names_by_path.setdefault(sample.files.path, set()).update(sample.index.by_name)
            for name in sample.index.by_name:
                holders.setdefault(name, []).append(sample)
        self._header, self._grid = self._first_field(samples, label)
        everything, seen = self._archive.cases(starts), {sample.lead > 0 for sample in samples}

        @functools.cache
        def cases(*later: bool) -> Cases:
            return everything[np.isin(everything.lead > 0, later)]

        contents = Contents(names={*holders, *(each.stored_name for one in samples for each in one.index.records)})
        for name, own in holders.items():
            # Many fields are absent from the analysis, and some from all else.
            lacking = seen - {sample.lead > 0 for sample in own} | ({False} if name == "tp" else set())
            if name == "tp" and not (self._description.bucket or self._description.accumulation):
                contents.left_out[name] = (
                    f"{label} needs `bucket` or `accumulation` to say what its rain is summed over."
                )
            elif len(kept := cases(*sorted({False, True} - lacking))):
                contents.pieces.append(self._piece(name, own[0], kept))
        return contents

    def _index_address(self, ending: str) -> str:
        return index_address(self._journal.address(ending), self._archive.index)

    def _index(self, ending: str) -> Index | None:
        return self._indexes.get(ending, lambda: fetch_index(self._index_address(ending)))

    def _shown(self, ending: str, record: Record) -> str:
        return f"{self._journal.url}{ending}, '{record.stored_name}' at byte {record.start},"

    def _samples(self, rounds: Iterable[list[int]], label: str) -> list[_Sample]:
        """For each pattern, an index of the analysis and one of a forecast."""

        def look(place: _Place) -> _Sample | None:
            index = self._index(Files.ending(*place))
            return _Sample(*place, index) if index else None

        for tries in map(self._places, rounds):
            if samples := list(filter(None, overlapped_map(functools.partial(first_found, look), tries))):
                return samples
        endings = [Files.ending(*place) for places in tries for place in places]
        raise none_found(label, [public_url(self._index_address(each)) for each in endings])

    def _places(self, starts: list[int]) -> list[list[_Place]]:
        tries: dict[tuple[str, bool], list[_Place]] = {}
        for (turn, init), files in itertools.product(enumerate(starts), self._archive.files):
            for lead in ({0, files.sample_lead} & files.listed_leads) if files.has(init) else ():
                member = files.members[turn % 2 % len(files.members)]
                tries.setdefault((files.path, lead > 0), []).append((files, init, lead, member))
        return list(tries.values())

    def _first_field(self, samples: list[_Sample], label: str) -> tuple[Header, Grid]:
        for sample in samples:
            known = [record for records in sample.index.by_name.values() for record in records]
            ending = sample.files.ending(sample.init, sample.lead, sample.member)
            if known and (found := self._decoded(ending, min(known, key=_size))):
                return found[:2]
        raise InputError(
            f"{label} has indexes, such as for {self._journal.url}{ending}, but no field that wxlens knows."
        )

    def _piece(self, name: str, sample: _Sample, cases: Cases) -> Piece:
        record, identity = sample.index.by_name[name][0], identify(name)
        assert identity is not None
        stated = stated_units(self._description, record.stored_name, name)
        units = stated or ("m" if record.stored_name in ("HGT", "gh") else identity.quantity.units)
        members = list(dict.fromkeys(member for files in self._archive.files for member in files.members))
        field = Field(name, units, self._grid, cases, np.empty, period="instant")
        if name == "tp":
            notes = ["converted to mm from the unit of each message"] * (not stated)
            field = described_spans(field.view(*notes, period=None), self._description)
        if name in _CONSTANT:
            members = [sample.member]
            field = field.view(cases=Cases.of(sample.init, sample.lead, sample.init + sample.lead))

        def member_reader(some: Sequence[int], cases: Cases = field.cases) -> Any:
            return functools.partial(self._read, name, None if stated else units, cases, [members[at] for at in some])

        field = field.view(
            read=member_reader(range(len(members))),
            members=tuple(map(member_label, members)),
            bytes_per_case=min(_size(record), 4 * self._grid.size) * len(members),
        )
        if name in _CONSTANT:
            field = field.view(cases=Cases.at(0), cycle=(), members=("",), period=None)
        return Piece(field, self._journal.url, record.stored_name, identity, self._header.grid_relative, member_reader)

    def _read(self, name: str, units: str | None, cases: Cases, members: list[str], rows: Indices) -> Values:
        out = np.empty((len(rows), len(members), self._grid.size), np.float32)

        def fill(job: tuple[int, int]) -> None:
            case, member = job
            init, lead, _, span = (int(column[rows[case]]) for column in cases.columns)
            values = self._field(name, units, init, lead, span, members[member])
            out[job] = np.nan if values is None else values

        overlapped_map(fill, list(itertools.product(range(len(rows)), range(len(members)))))
        return out

    def _field(self, name: str, units: str | None, init: int, lead: int, span: int, member: str) -> Values | None:
        for files in self._archive.holding(init, lead, member):
            ending = files.ending(init, lead, member)
            if name not in self._names_by_path.get(files.path, (name,)):
                continue
            if (index := self._index(ending)) is None:
                self._journal.note(index_address(ending, self._archive.index), LACKING)
                continue
            records = index.by_name.get(name, [])
            records = [each for each in records if not files.mixes_members or each.member == member_label(member)]
            if not records:
                continue
            fitting = [each for each in records if each.window in (None, (lead - span, lead))]
            if not fitting:
                raise InputError(
                    f"{self._journal.url}{ending} has no {name} over the {format_duration(span)} that its source "
                    "states. Give the source the right `bucket` or `accumulation`."
                )
            if found := self._decoded(ending, fitting[0]):
                return self._checked(*found, name, units, init + lead, self._shown(ending, fitting[0]))
        return None

    def _decoded(self, ending: str, record: Record) -> tuple[Header, Grid, Values] | None:
        if (content := self._journal.read(ending, record.start, record.stop)) is None:
            self._journal.note(ending, LACKING)
            return None
        message = field_in(content, record.part, place := self._shown(ending, record))
        with opened(message, place) as handle:
            header = header_of(handle, self._parameter_names)
            grid = grid_of(header, lambda: opened(message, place))
            return header, grid, values_of(handle)

    def _checked(
        self, header: Header, grid: Grid, values: Values, name: str, units: str | None, valid: int, place: str
    ) -> Values:
        """An index that belongs to another version of its file points at other fields."""
        found, identity = canonical_name(header, header.name)
        if (identity is not None and found != name) or header.init + header.last_step != valid:
            raise InputError(
                f"{place} should be {name} for {format_time(valid)}, but is {found} for "
                f"{format_time(header.init + header.last_step)}. The file does not match its name or its index."
            )
        if (reorder := grid.reordering(self._grid)) is None:
            raise InputError(f"{place} lies on another grid ({grid}) than the rest ({self._grid}). Narrow `inits`.")
        own = tidy_units(header.units)
        try:
            return np.asarray(reorder(conversion(own, units)(values) if own and units and own != units else values))
        except InputError as error:
            raise InputError(f"{place}: {error}. If its label is wrong, give the source `units`.") from None


def _size(record: Record) -> int:
    return (record.stop or record.start + (1 << 30)) - record.start
