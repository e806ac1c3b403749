"""Which reader a file needs. Its content decides, not its name."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wxlens.data.errors import InputError, listing
from wxlens.data.observations.bufr import read_bufr
from wxlens.data.observations.collection import Observations, collect
from wxlens.data.observations.delimited import read_delimited
from wxlens.data.observations.igra import IGRA_START, read_igra
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.positions import is_station_list
from wxlens.data.observations.sheet import Sheet, is_text
from wxlens.data.observations.tables import read_sheet
from wxlens.data.options import Description

# A bulletin's heading may come before the first message. The eighth byte is the edition.
_BUFR_START = re.compile(rb".{0,256}?BUFR...[\x02-\x04]", re.DOTALL)


class Fetched(NamedTuple):
    """A remote file's bytes, or some of its columns."""

    name: str
    content: bytes | pd.DataFrame

    def __str__(self) -> str:
        return self.name


def read_observations(paths: Sequence[Path | Fetched], description: Description) -> Observations:
    """Read Parquet, delimited text, BUFR and IGRA2 files, plain or compressed, into one table."""
    notes = Notes()
    batches, sheets = [], []
    for path in paths:
        if isinstance(path, Fetched) and isinstance(path.content, pd.DataFrame):
            sheets.append(Sheet.from_frame(path.name, path.content, description))
            continue
        for name, content in _contents(path):
            if _BUFR_START.match(content):
                batches.append(read_bufr(name, content, notes))
            elif IGRA_START.match(content):
                batches.append(read_igra(name, content, notes))
            else:
                sheets.append(_sheet(name, content, description, notes))
    lists = [sheet for sheet in sheets if is_station_list(sheet)]
    sheets = [sheet for sheet in sheets if not is_station_list(sheet)]
    if lists and not sheets and not batches:
        raise InputError(
            f"{lists[0].name} has positions but no variable that wxlens knows, only "
            f"{listing(lists[0].headers)}. If it lists stations, give it with the files of observations. "
            "Otherwise name a column, as in `rename: {NAME: t2m}`."
        )
    for sheet in lists:
        notes.add(f"Took {sheet.name} as a list of stations: it has positions and no variables.")
    lists = _station_lists(description) + lists
    batches += [read_sheet(sheet, lists, notes) for sheet in sheets]
    return collect([batch for batch in batches if batch], [str(path) for path in paths], description.time_offset, notes)


def observations_from_frame(frame: pd.DataFrame, description: Description) -> Observations:
    """Read a long or wide DataFrame as if it were a file. Named index levels count as columns."""
    notes = Notes()
    sheet = Sheet.from_frame("the DataFrame", frame, description)
    batch = read_sheet(sheet, _station_lists(description), notes)
    return collect([batch], [sheet.name], description.time_offset, notes)


def _station_lists(description: Description) -> list[Sheet]:
    if description.stations is None:
        return []
    return [_sheet(name, content, description, Notes()) for name, content in _contents(description.stations)]


def _contents(path: Path | Fetched) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of a file, or of each file in it."""
    try:
        content = path.content if isinstance(path, Fetched) else path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if not content.startswith(b"PK\x03\x04"):
            yield str(path), content
            return
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise InputError(f"{path} is a spreadsheet or an office document. Save the table as CSV.")
            for member in archive.infolist():
                if not member.is_dir() and not Path(member.filename).name.startswith("."):
                    yield f"{path}/{member.filename}", archive.read(member)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Fetch it again.") from None
    except (OSError, RuntimeError) as error:  # RuntimeError: a ZIP with a password or an exotic method
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from None


def _sheet(name: str, content: bytes, description: Description, notes: Notes) -> Sheet:
    if not content.startswith(b"PAR1"):
        return read_delimited(name, content, description, notes)
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Parquet stores text as codes and distinct values, which is the form that it is needed in.
        texts = [field.name for field in pq.read_schema(pa.BufferReader(content)) if is_text(field.type)]
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts).read()
        frame = table.to_pandas(
            split_blocks=True, types_mapper=lambda kind: pd.ArrowDtype(kind) if is_text(kind) else None
        )
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is a truncated or damaged Parquet file. Fetch it again. {error}") from None
    return Sheet.from_frame(name, frame, description)
