"""An archive of observations in one file a day, a year or a station. Those asked for are read when it is opened."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from wxlens.data.errors import InputError, count, listing
from wxlens.data.fingerprints import digest
from wxlens.data.observations.files import Fetched
from wxlens.data.remote.addresses import Access, extended, public_url
from wxlens.data.remote.archive import Archive, Files, Wanted, none_found
from wxlens.data.remote.objects import RemoteFile, whole_file
from wxlens.data.remote.transport import overlapped_map
from wxlens.data.source import Provenance
from wxlens.data.times import DAY, format_time, parse_end, parse_time

MOST_FILES = 50_000
_DAYS_BEFORE, _DAYS_AFTER = 2, 1
"""A model reads the reports before its start, and a day's file ends before the day does."""


def fetch_tables(
    root: str, access: Access, archive: Archive, parameters: Mapping[str, Any], wanted: Wanted, origin: Provenance
) -> list[Fetched]:
    places = {
        access.address(extended(root, ending)): files
        for ending, files in _endings(archive, parameters, wanted, origin.label).items()
    }
    fetched = overlapped_map(lambda address: _fetch(address, places[address]), list(places))
    found = dict(zip(places, fetched, strict=True))
    lacking = [public_url(address) for address, each in found.items() if each is None]
    if len(lacking) == len(found):
        raise none_found(origin.label, lacking)
    if lacking:
        names = listing((each.rpartition("/")[2] for each in lacking), 4)
        origin.notes += (f"the archive lacks {len(lacking):,} of {count(len(found), 'file')}: {names}",)
    versions = [(public_url(address), each[1]) for address, each in found.items() if each]
    origin.facts.append({"url": public_url(access.address(root)), "objects": len(versions), "digest": digest(versions)})
    return [Fetched(public_url(address), each[0]) for address, each in found.items() if each and len(each[0])]


def _endings(archive: Archive, parameters: Mapping[str, Any], wanted: Wanted, label: str) -> dict[str, Files]:
    paths, stations, starts = " ".join(files.path for files in archive.files), [""], None
    if "{station" in paths:
        stations = list(dict.fromkeys(str(parameters.get("ids", "")).upper().replace(",", " ").split()))
        if not stations or not all(re.fullmatch(r"[\w-]+", station) for station in stations):
            raise InputError(
                f"{label} has files for each station. Name the stations by their identifiers, with commas between, "
                f"as in `parameters: {{ids: {archive.example_station}}}`."
            )
    if "{init" in paths:
        first, last = _period(archive, parameters, wanted, label)
        starts = archive.starts(Wanted(keeps=lambda times: (times >= first - first % DAY) & (times <= last)), label)
    endings: dict[str, Files] = {}
    for files in archive.files:
        times = [0] if starts is None else starts[files.has(starts)].tolist()
        times = list({files.ending(time): time for time in times}.values())
        if len(endings) + len(times) * len(stations) > MOST_FILES:
            raise InputError(f"{label} is asked for more than the limit of {MOST_FILES:,} files. Ask for fewer.")
        endings |= {files.ending(time, station=station): files for time in times for station in stations}
    return endings


def _period(archive: Archive, parameters: Mapping[str, Any], wanted: Wanted, label: str) -> tuple[int, int]:
    start, end = parameters.get("start"), parameters.get("end")
    if not (start and end) and wanted.period is None:
        raise InputError(
            f"{label} needs to know which days to fetch. Give the experiment `inits` (--inits), or the source "
            f"`parameters: {{start: DAY, end: DAY}}`. It covers {archive.coverage}."
        )
    first, last = wanted.period or (0, 0)
    try:
        first = parse_time(start) if start else first - _DAYS_BEFORE * DAY
        last = parse_end(end) if end else last + _DAYS_AFTER * DAY
    except ValueError as error:
        raise InputError(f"{label}: {error}.") from None
    if last < max(first, archive.first or first) or first > archive.end:
        raise InputError(
            f"{label} covers {archive.coverage}, so it has nothing from {format_time(first)} to {format_time(last)}."
        )
    return first, last


def _fetch(address: str, files: Files) -> tuple[bytes | pd.DataFrame, str] | None:
    if not files.columns:
        return whole_file(address)
    file = RemoteFile.open(address)
    return (_columns(file, files.columns), file.version) if file else None


def _columns(file: RemoteFile, headers: Mapping[str, str]) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        parquet, chosen = pq.ParquetFile(file.stream(), pre_buffer=False), {}
        for stored, header in headers.items():
            pattern = re.compile(re.escape(stored).replace(r"\{pa\}", r"(\d+)", 1))
            for match in filter(None, map(pattern.fullmatch, parquet.schema_arrow.names)):
                chosen[match[0]] = header.replace("{hpa}", f"{int(match[1]) / 100:g}") if match.groups() else header
        table = parquet.read(list(chosen), use_threads=False)
        return table.to_pandas(ignore_metadata=True).rename(columns=chosen)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is a truncated or damaged Parquet file. {error}") from None
