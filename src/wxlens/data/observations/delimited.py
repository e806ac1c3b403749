"""Delimited text as people save it: finding the separator, the header, a row of units and the data."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wxlens.data.errors import InputError
from wxlens.data.observations.headers import find_layout, meaning, split_label, table_units
from wxlens.data.observations.notes import Notes
from wxlens.data.observations.sheet import Sheet
from wxlens.data.options import Description

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_TO_SEARCH = 200


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]


def read_delimited(name: str, content: bytes, description: Description, notes: Notes) -> Sheet:
    text = _decoded(name, content).replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", _LINES_TO_SEARCH)[:_LINES_TO_SEARCH]
    header = _find_header(name, lines, description)
    notes.tally("Skipped {} above the header.", sum(map(_has_words, lines[: header.line])), "line")
    headers, start = header.cells, header.line + 1
    while start < len(lines) and not _has_words(lines[start]):
        start += 1
    units = _cells(lines[start], header.separator) if start < len(lines) else []
    if _is_units_row(units) and units != headers:
        headers = [_labelled(cell, unit) for cell, unit in zip(headers, units + [""] * len(headers), strict=False)]
        start += 1
    body = text[sum(len(line) + 1 for line in lines[:start]) :]
    separator = header.separator
    if separator == " ":
        body = re.sub(r"(?m)^[ \t]+|[ \t]+$|(?<=[ \t])[ \t]+", "", body).replace("\t", " ")
    first_row = next((row for line in lines[start:] if len(row := _cells(line, separator)) > 1), headers)
    # A separator may end the header and not the rows, or the rows and not the header.
    if not any(headers[len(first_row) :]) and not any(first_row[len(headers) :]):
        headers = [*headers, *[""] * len(first_row)][: len(first_row)]
    columns, line_numbers = _parse(name, body, separator, len(headers), start + 1, notes)
    keep = _data_rows(columns, header.cells, notes)
    columns = [pd.Series(column[keep]) for column in columns]
    return Sheet(name, headers, columns, description, lambda row: f"line {line_numbers[keep][row]}", separator)


def _decoded(name: str, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name} is neither a format that wxlens reads nor UTF-8 text (line {line}). "
            "If it is a table, save it as CSV in UTF-8."
        ) from None
    if not text.strip():
        raise InputError(f"{name} is empty.")
    return text


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return []


def _has_words(line: str) -> bool:
    return bool(re.search(r"\w", line))


def _find_header(name: str, lines: Sequence[str], description: Description) -> _Header:
    """The line and separator that give the most known names. Spaces count last: a title has them too."""

    def known(header: _Header) -> int:
        layout = find_layout(header.cells)
        meanings = [meaning(cell, description, layout) for cell in header.cells if 0 < len(cell) < 100]
        return len({each.name for each in meanings if each.role})

    for separators in (_SEPARATORS[:-1], _SEPARATORS):
        candidates = [
            _Header(number, separator, _cells(line, separator))
            for number, line in enumerate(lines)
            for separator in separators
            if separator in line and 2 * len(re.findall("[A-Za-z]", line)) > len(re.findall(r"\d", line))
        ]
        best = max(candidates, key=known, default=None)
        if best and known(best) >= (1 if " " in separators else 2):
            return best
    start = next(filter(str.strip, lines), "")
    raise InputError(
        f"{name} is neither a format that wxlens reads nor a table with a header that it knows. It starts "
        f"{start[:80]!r}. A table needs a header such as `time,station,lat,lon,t2m`, or `rename` for its own."
    )


def _is_units_row(cells: Sequence[str]) -> bool:
    """A row of data has a year or a coordinate, so somewhere two digits stand together."""
    return any(cells) and len(cells) > 1 and not re.search(r"\d\d|\d[.,]\d", " ".join(cells))


def _labelled(header: str, cell: str) -> str:
    """The header with the unit that stands below it."""
    (name, own), unit = split_label(header), table_units(cell.strip("()[] "))
    units = dict.fromkeys(filter(None, (table_units(own), unit)))
    return f"{name} [{' or '.join(units)}]" if unit and name else header


def _parse(
    name: str, body: str, separator: str, width: int, first_line: int, notes: Notes
) -> tuple[list[pd.Categorical], Any]:
    import pyarrow.csv

    skipped: list[int] = []
    ragged: list[Any] = []

    def odd_row(row: Any) -> str:
        is_remark = row.text.startswith("#") or (row.actual_columns == 1 and re.match(r"\D\S* \S", row.text))
        if _has_words(row.text) and not is_remark:
            ragged.append(row)
            return "error"
        notes.tally("Skipped {} among the rows.", _has_words(row.text), "remark")
        skipped.append(row.number - 1)
        return "skip"

    names = [str(column) for column in range(width)]
    # To pyarrow, a quote after a space is part of the cell.
    data = (body.replace(f'{separator} "', f'{separator}"') + "\n").encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=odd_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"{name} cannot be read as a table: {error}") from None
        row = ragged[0]
        raise InputError(
            f"{name}, line {first_line + row.number - 1}: {row.text[:80]!r} has {row.actual_columns} cells "
            f"where the header has {width}. The file is truncated, or a separator or quote is astray."
        ) from None
    line_numbers = np.delete(np.arange(table.num_rows + len(skipped)), skipped) + first_line
    columns = [column.to_pandas().array for column in table.columns]
    swallowed_row = rf"\n(?:[^\n]*{re.escape(separator)}){{{width - 1}}}"
    for column in columns if '"' in body else []:
        if (rows := np.asarray(column.categories.astype(str).str.contains(swallowed_row))[column.codes]).any():
            raise InputError(f"{name}, line {line_numbers[rows.argmax()]}: a quote is never closed.")
    return columns, line_numbers


def _data_rows(columns: Sequence[pd.Categorical], headers: Sequence[str], notes: Notes) -> Any:
    """Not empty rows, remarks that a spreadsheet padded with separators, or the header given again."""
    filled = np.zeros(len(columns[0]), np.int32)
    like_header = np.zeros_like(filled)
    for column, header in zip(columns, [*headers, *[""] * len(columns)], strict=False):
        texts = column.categories.astype(str).str.strip(" \t\ufeff")
        filled += np.asarray(texts != "")[column.codes]
        like_header += np.asarray((texts == header) & (texts != ""))[column.codes]
    first = np.asarray(columns[0].categories.astype(str).str.startswith("#"))[columns[0].codes]
    notes.tally("Skipped {} among the rows.", ((filled == 1) | first).sum(), "remark")
    return (filled > 1) & (like_header < filled) & ~first
