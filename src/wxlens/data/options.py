"""The base of everything that users configure, and the words that describe a source."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)

from wxlens.data.paths import user_path
from wxlens.data.times import HOUR, Duration, Time


class Options(BaseModel):
    """Frozen, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)


def one_or_more(value: Any) -> Any:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | Mapping | BaseModel)
    return value if value is None or is_several else [value]


OneOrMore = BeforeValidator(one_or_more)
"""Annotates a list that may be written as its one item."""


def words_or(*schemas: Any) -> dict[str, Any]:
    """The JSON schema of a word, a list of words, or any of these."""
    return {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}, *schemas]}


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / user_path(path)


LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path that is relative to the experiment or catalog in which it is written."""


def _year_ranges(value: Any) -> Any:
    if value is None:
        return ()
    ranges = []
    for each in one_or_more(value):
        text = "-".join(map(str, each)) if isinstance(each, list | tuple) else str(each)
        match = re.fullmatch(r"\s*(\d+)\s*(?:[-–]\s*(\d+)\s*)?", text)
        years = [int(year) for year in match.groups() if year] if match else []
        if not years or years[0] > years[-1]:
            raise ValueError("each range is FIRST-LAST, such as 1979-2017")
        ranges.append(years)
    if len(ranges) == 2 and all(len(each) == 1 for each in ranges):
        raise ValueError(f"write a range as {ranges[0][0]}-{ranges[1][0]}, or two single years as ranges of one")
    return [(each[0], each[-1]) for each in ranges]


Years = Annotated[
    tuple[tuple[int, int], ...],
    BeforeValidator(_year_ranges),
    WithJsonSchema({"type": ["array", "string", "integer", "null"]}),
]
"""Ranges with both ends included, as in `[1979-2017, 2020-2021]` or `[[1979, 2017]]`."""


class Description(Options):
    """What a source's files do not say about themselves."""

    rename: dict[str, str] = Field(default_factory=dict)
    """From a variable's, dimension's or column's name in the files to the name that wxlens knows."""
    units: dict[str, str] = Field(default_factory=dict)
    """Units by variable or axis, under its name in the files or its new name. They replace any label."""
    missing: tuple[float | str, ...] = ()
    """Values that mark missing data."""
    accumulation: Literal["since_start"] | Duration | None = None
    """What rain is summed over: a duration that ends at each time stamp, or `since_start`."""
    bucket: Duration | None = None
    """Rain is a running total that is reset after each such duration."""
    lead_offset: Duration = 0
    """Added to every lead. For data with starts but no lead, it is the lead."""
    time_offset: Duration = 0
    """Added to every time stamp, as for local time or totals stamped with their first day."""
    init_time: Literal["first"] | Time | None = None
    """The start of files that hold valid times only: a time, or `first` for each file's first."""
    pattern: str | None = None
    """The end of each file's path, with `{init_time}`, `{lead_hours}` or `{member}` where it names them."""
    control: str | None = None
    """The label of the control member, if it is not 0."""
    stations: LocalPath | None = None
    """A table of station positions, for observations that have none."""
    time_format: str | None = None
    """How a table writes its times, in strptime's notation."""
    decimal: Literal[".", ","] | None = None
    """A table's decimal mark, where its numbers leave that open."""
    tolerance: Duration = HOUR // 2
    """How far from a valid time an observation may lie."""
    training_years: Years = ()
    """The years that the forecasting model learned from, such as 1979-2017. Scores in them are marked."""
    simulated: bool = False
    """The data is simulated, and is labelled so wherever it shows."""

    @field_validator("missing", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        marks = () if value is None else one_or_more(value)
        return [float(mark) if re.fullmatch(r"[+-]?[\d.]*\d([eE][+-]?\d+)?", str(mark)) else mark for mark in marks]
