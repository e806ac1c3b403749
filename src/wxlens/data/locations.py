"""From where a source's files lie to the opened source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from wxlens.data.errors import InputError, listing
from wxlens.data.options import Description
from wxlens.data.readers.files import find_files, format_of, read_gridded
from wxlens.data.readers.pieces import Contents
from wxlens.data.remote.addresses import Access, is_url
from wxlens.data.remote.archive import Archive, Wanted
from wxlens.data.remote.journal import Journals
from wxlens.data.source import GriddedSource, Provenance, Source


@dataclass(frozen=True)
class Location:
    """Files that wxlens' own readers open."""

    urls: tuple[str, ...]
    endpoint: str | None = None
    group: str | None = None
    archive: Archive | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    optional_names: frozenset[str] = frozenset()
    """Those that its description may name though the files lack them."""

    @property
    def access(self) -> Access:
        return Access(self.endpoint, self.archive is not None and self.archive.public)


def open_location(
    location: Location, description: Description, wanted: Wanted, journals: Journals, provenance: Provenance
) -> Source:
    if location.archive is not None and location.archive.files:
        return _open_archive(location, description, wanted, journals, provenance)
    remote, files = list[Contents](), list[Path]()
    for url in location.urls:
        if not is_url(url):
            files += (local := find_files(url))
            provenance.files += local
            continue
        from wxlens.data.remote.single_files import open_url

        for found, facts in open_url(url, location.access, journals, description, location.group):
            provenance.facts.append(facts)
            if isinstance(found, Path):
                files.append(found)
            else:
                remote.append(found)
    formats = {file: format_of(file) for file in files}
    tables = [file for file, kind in formats.items() if kind == "table"]
    if tables and len(tables) == len(formats) and not remote:
        return open_stations(tables, description, provenance)
    if tables:
        provenance.notes += (f"left out, as they are not gridded data: {listing(tables, 5)}",)
    gridded = [Contents(names=set(location.optional_names)), *remote]
    for file, kind in formats.items():
        if kind != "table":
            gridded += read_gridded(file, description, location.group)
    return GriddedSource(Contents.joined(gridded), description, provenance)


def _open_archive(
    location: Location, description: Description, wanted: Wanted, journals: Journals, provenance: Provenance
) -> Source:
    root, access, archive = location.urls[0], location.access, location.archive
    assert archive is not None
    if len(location.urls) > 1 or not is_url(root):
        raise InputError(
            f"{provenance.label} has `files`, so its data's `url` must be the one address that they lie under."
        )
    if archive.format == "table":
        from wxlens.data.remote.table_archive import fetch_tables

        tables = fetch_tables(root, access, archive, location.parameters, wanted, provenance)
        return open_stations(tables, description, provenance)
    journal = journals[root, access]
    provenance.facts.append({"url": journal.url, "epoch": lambda: journal.epoch})
    if archive.format == "netcdf":
        from wxlens.data.remote.netcdf_archive import NetcdfArchive

        return NetcdfArchive(journal, archive, description, wanted, provenance)
    from wxlens.data.remote.grib_archive import GribArchive

    contents = GribArchive(journal, archive, description).contents(wanted, provenance.label)
    return GriddedSource(contents, description, provenance)


def open_stations(data: pd.DataFrame | Sequence[Any], description: Description, provenance: Provenance) -> Source:
    from wxlens.data.observations import observations_from_frame, read_observations
    from wxlens.data.stations import StationSource

    if isinstance(data, pd.DataFrame):
        observations = observations_from_frame(data, description)
    else:
        observations = read_observations(data, description)
    # An object in memory has no fingerprint, and must not seem to have one.
    if description.stations is not None and (provenance.facts or provenance.files):
        provenance.files.append(description.stations)
    return StationSource(observations, description.tolerance, provenance)
