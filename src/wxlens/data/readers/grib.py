"""Fields of GRIB 1 and 2 files."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field, Period, label_rows
from wxlens.data.fingerprints import fingerprint
from wxlens.data.grids import Grid, RegularGrid, grid_from_mesh, grid_from_points
from wxlens.data.grids.base import Indices, Values
from wxlens.data.options import Description
from wxlens.data.parallel import parallel_map
from wxlens.data.paths import read_range
from wxlens.data.quantities import Identity, identify
from wxlens.data.readers.grib_headers import Header, opened
from wxlens.data.readers.grib_messages import Message, Read, field_in, message_after
from wxlens.data.readers.grib_scan import headers_of
from wxlens.data.readers.path_patterns import path_facts
from wxlens.data.readers.pieces import Contents, Piece, disagree, placed, stated_units
from wxlens.data.times import MONTH, month_number, month_start
from wxlens.data.units import tidy_units

_SINGLE_LEVELS = ("surface", "meanSea", "entireAtmosphere", "atmosphere", "atmosphereSingleLayer", "nominalTop")
_MONTHLY_MEANS = ("avgua", "avgad", "avgid", "avgas", "avgia")
_grids: dict[str, Grid] = {}


@dataclass(frozen=True)
class GribFile:
    path: str
    headers: Sequence[Header]
    read: Read
    map: Callable[..., Any] = parallel_map

    @classmethod
    def at(cls, path: Path) -> "GribFile":
        headers = headers_of(_messages(path), str(path), fingerprint(path))
        return cls(str(path), headers, functools.partial(read_range, path))

    def opened(self, header: Header) -> AbstractContextManager[Any]:
        place = f"{self.path}: the field '{header.name}' at byte {header.offset}"
        return opened(field_in(self.read(header.offset, header.offset + header.length), header.part, place), place)


def _messages(path: Path) -> Iterator[Message]:
    read, size, end = functools.partial(read_range, path), path.stat().st_size, 0
    while message := message_after(read, size, end):
        yield message
        end = message.end


def read_grib(file: GribFile, description: Description) -> Contents:
    groups: dict[Any, list[Header]] = defaultdict(list)
    for header in file.headers:
        statistic = header.member if header.member in ("mean", "statistic") else ""
        key = (header.name, header.units, header.level_type, header.level, header.step_type, header.grid, statistic)
        groups[key].append(header)
    contents = Contents(names={key[0] for key in groups})
    for (name, *_, statistic), headers in groups.items():
        if statistic == "statistic":
            reason = f"{file.path}: a spread, probability or percentile of '{name}' is no forecast of it."
            contents.left_out.setdefault(name, reason)
            continue
        try:
            contents.pieces.append(_piece(file, headers, description))
        except InputError as error:
            contents.left_out[name] = f"{file.path}, '{name}': {error}."
            contents.unreadable.add(name)
    return contents


def canonical_name(header: Header, stored: str) -> tuple[str, Identity | None]:
    kind, level = header.level_type, header.level
    identity = identify(stored)
    if header.step_type in ("max", "min") and identity is not None:
        stored, identity = f"{stored}_{header.step_type}", None
    if kind in ("isobaricInhPa", "isobaricInPa"):
        on_levels = identity if identity and identity.quantity.on_levels else None
        return placed(stored, on_levels, level=level / 100 if kind == "isobaricInPa" else level)
    if kind == "heightAboveGround":
        if identity is None and not stored.startswith(f"{level:g}"):
            return f"{stored}_{level:g}m", None
        return placed(stored, identity, height=level)
    if kind in _SINGLE_LEVELS:
        return placed(stored, identity, ground=kind == "surface")
    return f"{stored}_{kind}{f'_{level:g}' if level else ''}", None


def _piece(file: GribFile, headers: list[Header], description: Description) -> Piece:
    first = headers[0]
    stored = description.rename.get(first.name, first.name)
    name, identity = canonical_name(first, stored)
    is_rain = identity is not None and identity.quantity.name == "tp"
    units = stated_units(description, first.name, stored) or first.units
    cases, period = _cases(headers, is_rain, description)
    if is_rain and first.step_type in _MONTHLY_MEANS and units == "m":
        units = "m/day"

    named = path_facts(file.path, description.pattern).member
    labels = [named or header.member for header in headers]
    members = list(dict.fromkeys(labels))
    firsts, case_of = label_rows(*cases.columns)
    cells: list[list[tuple[int, Header]]] = [[] for _ in firsts]
    for case, label, header in zip(case_of.tolist(), labels, headers, strict=True):
        cells[case].append((members.index(label), header))
    grid = grid_of(first, lambda: file.opened(first))
    read = functools.partial(_read, file, cells, grid.size)
    field = Field(
        name,
        tidy_units(units) or "",
        grid,
        cases[firsts],
        functools.partial(read, range(len(members))),
        members=tuple(members),
        period=period,
        bytes_per_case=sum(header.length for header in headers) // len(firsts),
    )
    return Piece(field, file.path, stored, identity, first.grid_relative, lambda some: functools.partial(read, some))


def _cases(headers: list[Header], is_rain: bool, description: Description) -> tuple[Cases, Period | None]:
    first = headers[0]
    init, begin, end = np.array([(header.init, header.first_step, header.last_step) for header in headers]).T
    init = init + description.time_offset
    if first.month is not None:
        lead = np.array([header.month for header in headers])
        return Cases.of(init, lead, month_start(month_number(init) + lead // MONTH)), "month"
    if first.step_type in _MONTHLY_MEANS:
        return Cases.at(month_start(month_number(init))), "month"
    lead = end + description.lead_offset
    if not is_rain:
        return Cases.of(init, lead, init + lead), "instant" if first.step_type == "instant" else None
    # ECMWF's GRIB 1 marks running totals as instants.
    running = first.step_type == "instant" and "s**-1" not in first.units
    return Cases.of(init, lead, init + lead, end if running else end - begin), None


def grid_of(header: Header, open_message: Callable[[], AbstractContextManager[Any]]) -> Grid:
    if header.grid not in _grids:
        with open_message() as handle:
            _grids[header.grid] = _geometry(handle)
    return _grids[header.grid]


def _geometry(handle: Any) -> Grid:
    import eccodes

    kind = eccodes.codes_get(handle, "gridType")
    if kind in ("sh", "unstructured_grid", "healpix"):
        raise InputError(f"its grid is of the type '{kind}', which wxlens does not read. Regrid it first")
    keys = ("Ni", "Nj", "jPointsAreConsecutive", "iScansNegatively", "jScansPositively", "alternativeRowScanning")
    columns, rows, by_column, westward, northward, zigzag = (
        eccodes.codes_get_long(handle, key) if eccodes.codes_is_defined(handle, key) else 0 for key in keys
    )
    if zigzag:
        raise InputError("its rows run in alternate directions, which wxlens does not read")
    if kind == "regular_ll":
        # From the corners alone: ecCodes' list of all points takes longer than scoring a field does.
        lat0, lat1, lon0, lon1 = (
            eccodes.codes_get_double(handle, f"{axis}Of{end}GridPointInDegrees")
            for axis in ("latitude", "longitude")
            for end in ("First", "Last")
        )
        sign = -1 if westward else 1
        extent = (sign * (lon1 - lon0)) % 360 or 360 * (columns > 1)
        if extent == 360:
            raise InputError("its last column repeats its first, which wxlens does not read in GRIB")
        first, last = sorted((lat0, lat1), reverse=not northward)
        lats = np.linspace(first, last, rows)
        return RegularGrid(lats, lon0 + sign * np.linspace(0, extent, columns), lon_first=bool(by_column))
    lat, lon = (eccodes.codes_get_double_array(handle, key) for key in ("latitudes", "longitudes"))
    if columns * rows == len(lat):
        shape = (columns, rows) if by_column else (rows, columns)
        return grid_from_mesh(lat.reshape(shape), lon.reshape(shape))
    if grid := grid_from_points(lat, lon):
        return grid
    raise InputError(f"its grid of the type '{kind}' is not made of rows, which wxlens needs")


def _read(
    file: GribFile, cells: list[list[tuple[int, Header]]], points: int, members: Sequence[int], rows: Indices
) -> Values:
    out = np.empty((len(rows), len(members), points), np.float32)
    jobs = []
    for values, row in zip(out, rows.tolist(), strict=True):
        by_member: dict[int, list[Header]] = defaultdict(list)
        for member, header in cells[row]:
            by_member[member].append(header)
        jobs += [(by_member[member], own) for member, own in zip(members, values, strict=True)]

    def fill(job: tuple[list[Header], Values]) -> None:
        headers, values = job
        values[:] = _decode(file, headers[0]) if headers else np.nan
        if any(disagree(values, _decode(file, twin)) for twin in headers[1:]):
            raise InputError(
                f"{file.path} holds different fields of '{headers[0].name}' for one time, level and member, at bytes "
                f"{headers[0].offset} and {headers[1].offset}. Split the file so that each is one forecast."
            )

    file.map(fill, jobs)
    return out


def _decode(file: GribFile, header: Header) -> Values:
    with file.opened(header) as handle:
        return values_of(handle)


def values_of(handle: Any) -> Values:
    import eccodes

    eccodes.codes_set_double(handle, "missingValue", np.nan)
    return np.asarray(eccodes.codes_get_values(handle), np.float32)
