"""A table as it was found, with the meaning of its headers, and its cells as numbers or labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wxlens.data.errors import InputError
from wxlens.data.grids.base import Floats
from wxlens.data.observations.headers import ROLES, Layout, Meaning, find_layout, meanings
from wxlens.data.observations.labels import Labels
from wxlens.data.options import Description

TEXT = "string[pyarrow]"
_SPACES = "[ \t\n\r\f\v\\x00\u00a0\u202f\u2009\u3000]+"
_MISSING = (
    *("", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "none", "missing", "\\n", "<na>"),
    *("m", "mq", "vrb", "-", "--", "---", "–", "—", ".", "?", "/", "//", "///", "////"),
)
_NUMBER_ROLES = ("lat", "lon", "height", "level", "pressure", "value", "measurement", "direction", "zenith")
_IN_DOUBT = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def _number_pattern(decimal: str) -> str:
    thousands = "[ ',]" if decimal == "." else "[ '.]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"


@dataclass
class Sheet:
    """Columns are addressed by their index, since headers may repeat."""

    name: str
    headers: Sequence[str]
    columns: Sequence[pd.Series]
    description: Description
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str | None = None

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame, description: Description) -> "Sheet":
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        if levels or (isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None):
            frame = frame.reset_index(levels) if levels else frame.reset_index(names="timestamp")
        columns = [column for _, column in frame.reset_index(drop=True).items()]
        return cls(name, [str(header) for header in frame.columns], columns, description)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def layout(self) -> Layout:
        return find_layout(self.headers)

    @cached_property
    def meanings(self) -> list[Meaning]:
        return meanings(self.headers, self.description, self.layout)

    @property
    def is_long(self) -> bool:
        return bool(self.having("variable") and self.having("value"))

    def having(self, *roles: str) -> list[int]:
        return [column for column, each in enumerate(self.meanings) if each.role in roles]

    def find(self, role: str) -> int | None:
        """The column that best serves a role."""
        ranked = sorted((ROLES[self.meanings[column].name][1], column) for column in self.having(role))
        for rank, other in ranked[1:]:
            if rank == ranked[0][0] and not self.columns[other].equals(self.columns[ranked[0][1]]):
                raise self.twice(ranked[0][1], other, role)
        return ranked[0][1] if ranked else None

    def twice(self, column: int, other: int, what: str) -> InputError:
        return InputError(
            f"{self.name}: columns {column + 1} ('{self.headers[column]}') and {other + 1} "
            f"('{self.headers[other]}') both hold {what}. Remove one, or rename it to something unknown."
        )

    def error(self, column: int, rows: Any, problem: str) -> InputError:
        """About the first cell of those that the mask `rows` marks."""
        row = int(np.argmax(rows))
        cell = str(self.columns[column].iloc[row]).strip()[:60]
        return InputError(f"{self.name}, {self.locate(row)}: '{cell}' in column '{self.headers[column]}' {problem}")

    def distinct(self, column: int) -> tuple[Any, pd.Series]:
        """Codes and texts, so that each spelling is parsed once. Missing cells have the last text, ''."""
        codes, written = self._factorized(column)
        texts = pa.concat_arrays([self._tidied(written, _MISSING).fill_null(""), pa.array([""], written.type)])
        return codes, pd.Series(texts, dtype=TEXT)

    def labels(self, column: int, lower: bool = False) -> Labels:
        codes, written = self._factorized(column)
        texts = self._tidied(written, ("",))
        merged = (pc.utf8_lower(texts) if lower else texts).dictionary_encode()
        if len(merged.dictionary) < len(written):
            codes = np.append(merged.indices.fill_null(-1), np.int32(-1))[codes]
        return Labels(codes, pd.Index(merged.dictionary, dtype=TEXT))

    def _factorized(self, column: int) -> tuple[Any, pa.Array]:
        """Each cell's position among the distinct ones, -1 if it is empty, and those as texts."""
        cells = self.columns[column].array
        if isinstance(cells, pd.Categorical):
            codes, values = cells.codes, cells.categories
        elif isinstance(cells, pd.arrays.ArrowExtensionArray) and is_text(cells.__arrow_array__().type):
            encoded = cells.__arrow_array__().dictionary_encode().combine_chunks()
            return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.cast(pa.large_string())
        else:
            try:
                codes, values = pd.factorize(self.columns[column])
            except TypeError:
                raise self.error(column, 0, "is not a single value.") from None
            codes = codes.astype(np.int32)
        if values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and (values % 1 == 0).all():
            values = values.astype(np.int64)
        texts = pa.array(values if values.dtype.kind in "iu" else values.astype(str)).cast(pa.large_string())
        return codes, texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts

    def _tidied(self, texts: pa.Array, missing: Sequence[str]) -> pa.Array:
        """With single spaces and none at the ends, and null for the marks of missing data."""
        # Read as signed bytes, nothing above 32 is or belongs to a space.
        if np.frombuffer(texts.buffers()[2] or b"", np.int8).min(initial=33) <= 32:
            texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _SPACES, " "))
        marks = [*missing, *(str(mark).strip().lower() for mark in self.description.missing)]
        absent = pc.is_in(pc.utf8_lower(texts) if any(marks) else texts, pa.array(marks, texts.type))
        return pc.if_else(absent, None, texts) if absent.true_count else texts

    def numbers(self, column: int) -> Floats:
        """NaN where missing."""
        cells = self.columns[column]
        values: Floats
        values = cells.to_numpy(np.float64, na_value=np.nan) if cells.dtype.kind in "fiu" else self._parsed(column)
        for mark in self._numeric_marks:
            values = np.where(np.isclose(values, mark, rtol=1e-7, atol=0), np.nan, values)
        return values

    @cached_property
    def _numeric_marks(self) -> Floats:
        marks = pd.to_numeric(np.array(self.description.missing, dtype=object), errors="coerce")
        return np.asarray(marks[~np.isnan(marks)])

    def _spellings(self, column: int) -> tuple[Any, pd.Series]:
        codes, texts = self.distinct(column)
        texts = texts.str.lower().str.replace("−", "-").str.replace("’", "'")  # noqa: RUF001
        identity = self.meanings[column].identity
        is_rain = identity is not None and identity.quantity.name == "tp"
        return codes, texts.mask(texts.isin(["t", "trace"]), "0") if is_rain else texts

    def _parsed(self, column: int) -> Floats:
        codes, texts = self._spellings(column)
        decimal = self.description.decimal or self._decimal_mark(column, codes, texts)
        is_number = texts.str.fullmatch(_number_pattern(decimal))
        if (wrong := ~(is_number | (texts == "")).to_numpy(bool)[codes]).any():
            how = "Correct it or, if it marks missing data, name it in the source's `missing`."
            raise self.error(column, wrong, f"is not a number with the decimal mark '{decimal}'. {how}")
        plain = texts.str.replace(rf"[^\d{decimal}e+-]", "", regex=True).str.replace(",", ".").where(is_number)
        return np.asarray(plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)[codes])

    def _decimal_mark(self, column: int, codes: Any, texts: pd.Series) -> str:
        """A number such as 1,5 decides for its column. Failing that, the other columns do."""
        if own := _marks_shown(texts):
            return own[0]
        doubtful = texts.str.fullmatch(_IN_DOUBT).to_numpy(bool)
        if not doubtful.any():
            return "."
        others = [other for other in self.having(*_NUMBER_ROLES) if self.columns[other].dtype.kind not in "fiu"]
        marks = {mark for other in others for mark in _marks_shown(self._spellings(other)[1])}
        if len(marks) == 1:
            return marks.pop()
        if self.separator in (",", None) and not texts.str.contains(",").any():
            return "."
        problem = "may have a decimal mark or a thousands mark, and no other number decides."
        raise self.error(column, doubtful[codes], f"{problem} Give the source `decimal: '.'` or `decimal: ','`.")


def is_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (pa.string(), pa.large_string())


def _marks_shown(texts: pd.Series) -> list[str]:
    """The decimal marks that some number needs, the commoner first."""
    point, comma = (texts.str.fullmatch(_number_pattern(mark)) for mark in ".,")
    needed = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return sorted((mark for mark in needed if needed[mark]), key=lambda mark: -needed[mark])
