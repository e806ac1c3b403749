"""What a catalog says of an archive: the times that it covers, and which file holds each start, lead and member."""

import datetime as dt
import functools
import re
import string
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from wxlens.data.errors import InputError, count, listing
from wxlens.data.fields import Cases
from wxlens.data.options import Options
from wxlens.data.parallel import Item, Outcome
from wxlens.data.remote.journal import Journal
from wxlens.data.remote.transport import overlapped_map
from wxlens.data.times import DAY, HOUR, Duration, EndTime, Seconds, Time, format_time

MOST_CASES = 20_000_000
MOST_LEADS = MOST_MEMBERS = 10_000
_FORMATS = {"init": r"(%[YymdHj]|[\w/=.-])+", "lead": r"(0\d)?d?", "number": r"(0\d)?d?", "member": "", "station": ""}
_EPOCH = dt.datetime(1970, 1, 1)
_STARTS_TRIED = (8, 1000)


class LeadRange(Options):
    start: Annotated[Duration, Field(ge=0, multiple_of=HOUR)] = 0
    to: Duration
    every: Annotated[Duration, Field(gt=0, multiple_of=HOUR)] = 6 * HOUR

    @model_validator(mode="after")
    def _within_limit(self) -> "LeadRange":
        if not 0 <= (self.to - self.start) // self.every < MOST_LEADS:
            raise ValueError(f"a range must hold from 1 to {MOST_LEADS:,} leads")
        return self


class Files(Options):
    """Files with one pattern."""

    path: str
    """Below the data's `url`, with `{init:%Y%m%d}`, `{lead:03}` in hours, `{member}`, its `{number}` or `{station}`."""
    first: Time | None = None
    last: EndTime | None = None
    hours: tuple[Annotated[int, Field(ge=0, le=23)], ...] = Field((0, 6, 12, 18), min_length=1)
    leads: tuple[LeadRange, ...] = Field((), max_length=8)
    members: tuple[str, ...] = ("",)
    """Labels, or ranges of them such as `p01..p30`."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The only columns to read of a Parquet file, each with its header. `{pa}` in one is `{hpa}` in the other."""

    @field_validator("path")
    @classmethod
    def _only_known_fields(cls, path: str) -> str:
        """`{init.x[y]}` could walk from a value to the environment."""
        for _, name, form, conversion in string.Formatter().parse(path):
            if name is not None and (
                conversion or name not in _FORMATS or not re.fullmatch(_FORMATS[name], form or "")
            ):
                raise ValueError(
                    f"'{{{name}}}' is not accepted so. Use {{init:%Y%m%d%H}}, {{lead:03}}, {{member}}, {{number}} "
                    "or {station}"
                )
        return path

    @field_validator("members")
    @classmethod
    def _spelled_out(cls, written: tuple[str, ...]) -> tuple[str, ...]:
        labels: list[str] = []
        for each in written:
            if ends := re.fullmatch(r"(\D*)(\d{1,5})\.\.\1(\d{1,5})", each):
                labels += [f"{ends[1]}{number:0{len(ends[2])}}" for number in range(int(ends[2]), int(ends[3]) + 1)]
            else:
                labels.append(each)
            if len(labels) > MOST_MEMBERS:
                raise ValueError(f"that is more than the limit of {MOST_MEMBERS:,} members")
        if not labels:
            raise ValueError("it names no member")
        return tuple(labels)

    @functools.cached_property
    def listed_leads(self) -> frozenset[int]:
        return frozenset(lead for each in self.leads for lead in range(each.start, each.to + 1, each.every))

    @functools.cached_property
    def sample_lead(self) -> int:
        """The first from 6 hours on, by when a forecast has all its fields."""
        return min(self.listed_leads or {0}, key=lambda lead: (lead < 6 * HOUR, abs(lead - 6 * HOUR)))

    @property
    def mixes_members(self) -> bool:
        return len(self.members) > 1 and "{member" not in self.path and "{number" not in self.path

    def has(self, starts: Any) -> Any:
        within = (self.first is None or starts >= self.first) & (self.last is None or starts <= self.last)
        return within & np.isin(starts % DAY // HOUR, self.hours)

    def ending(self, init: int, lead: int = 0, member: str = "", station: str = "") -> str:
        number = int(re.sub(r"\D", "", member) or 0)
        moment = _EPOCH + dt.timedelta(seconds=init)
        return "/" + self.path.format(
            init=moment, lead=max(lead, 0) // HOUR, member=member, number=number, station=station
        )


@dataclass(frozen=True)
class Wanted:
    """What an experiment needs of an archive, as far as that is known before anything is opened."""

    period: tuple[int, int] | None = None
    """From its first start to its last valid time."""
    keeps: Callable[[Seconds], NDArray[np.bool_]] | None = None
    """Which starts it takes, if it takes no others."""
    notes: tuple[str, ...] = ()
    without_gaps: bool = False
    """It must know beforehand which starts are there, as a series does."""


class Archive(Options):
    """`metadata.wxlens.archive` of a catalog entry."""

    first: Time | None = None
    last: EndTime | None = None
    """The first and last start or, without leads, time. Without `last` it is still growing."""
    usual: tuple[Time, EndTime] | None = None
    """The starts that are scored if the experiment names none."""
    public: bool = False
    """`WXLENS_MIRROR` stands in for it."""
    format: Literal["grib", "netcdf", "table"] | None = None
    index: Literal[".idx", ".index"] = ".idx"
    files: tuple[Files, ...] = Field((), max_length=64)
    example_station: str = ""

    @model_validator(mode="after")
    def _complete(self) -> "Archive":
        if bool(self.files) != bool(self.format) or (self.files and self.first is None):
            raise ValueError("`files` and `format` go together, and need `first`")
        if self.format == "grib" and not all(files.leads for files in self.files):
            raise ValueError("GRIB files need `leads`, for analyses `[{to: 0h}]`")
        if self.format != "grib" and any(files.members != ("",) for files in self.files):
            raise ValueError("only GRIB files take `members`")
        return self

    @property
    def end(self) -> int:
        return (int(time.time()) // DAY + 1) * DAY - 1 if self.last is None else self.last

    @property
    def coverage(self) -> str:
        if self.first is None:
            return ""
        return format_end(self.first) + (" on" if self.last is None else f" to {format_end(self.last)}")

    def starts(self, wanted: Wanted, label: str) -> Seconds:
        first = self.first or 0
        hours = np.unique([hour for files in self.files for hour in files.hours])
        starts = (np.arange(first // DAY, self.end // DAY + 1)[:, None] * DAY + hours * HOUR).ravel()
        kept = (starts >= first) & (starts <= self.end) & np.any([files.has(starts) for files in self.files], axis=0)
        if not (kept := kept & wanted.keeps(starts) if wanted.keeps else kept).any():
            raise InputError(
                f"{label} has none of the starts asked for. It covers {self.coverage}, at the hours {listing(hours)}."
            )
        return np.asarray(starts[kept])

    def present(self, starts: Seconds, wanted: Wanted, journal: Journal, label: str) -> Seconds:
        """If that is wanted, only the starts of which a first file exists, at one request for each."""
        if not wanted.without_gaps:
            return starts
        found = np.zeros(len(starts), bool)
        for files in self.files:
            rows = np.flatnonzero(files.has(starts) & ~found)
            endings = [files.ending(init, files.sample_lead, files.members[0]) for init in starts[rows].tolist()]
            distinct = list(dict.fromkeys(endings))
            exists = dict(zip(distinct, overlapped_map(journal.has, distinct), strict=True))
            found[rows] = [exists[ending] for ending in endings]
        if not found.any():
            raise InputError(f"{label} has no file of the {count(len(starts), 'start')} asked for, at {journal.url}.")
        return starts[found]

    def cases(self, starts: Seconds) -> Cases:
        """All that its patterns name, whether or not the files are there."""
        leads = np.array(sorted(frozenset[int]().union(*(files.listed_leads for files in self.files))), np.int64)
        if not len(leads):
            return Cases.at(starts)
        if len(starts) * len(leads) > MOST_CASES:
            raise InputError(f"An archive has more than the limit of {MOST_CASES:,} starts and leads. Narrow `inits`.")
        named = np.zeros((len(starts), len(leads)), bool)
        for files in self.files:
            named[np.ix_(files.has(starts), np.isin(leads, list(files.listed_leads)))] = True
        start, lead = np.nonzero(named)
        return Cases.of(starts[start], leads[lead], starts[start] + leads[lead])

    def holding(self, init: int, lead: int, member: str = "") -> Iterator[Files]:
        for files in self.files:
            if member in files.members and (lead in files.listed_leads or not files.leads) and files.has(init):
                yield files

    def samples(self, starts: Seconds, wanted: Wanted) -> Iterator[list[int]]:
        """Starts at which to look for a file that shows what the archive holds: a few, and failing those, many."""
        first, last = wanted.period or (self.usual[0] if self.usual else int(starts[0]), self.end)
        within = starts[(starts >= first) & (starts <= last)]
        within = within if len(within) else starts[::-1]
        for most in _STARTS_TRIED:
            spread = np.linspace(0, len(within) - 1, most).astype(int)
            yield list(dict.fromkeys([*within[: most // 2].tolist(), *within[spread].tolist()]))


def format_end(moment: int) -> str:
    """Of a period. A day's first or last second is shown as the day."""
    return format_time(moment).removesuffix("T00:00").split("T23:59")[0]


def first_found(look: Callable[[Item], Outcome | None], places: Sequence[Item]) -> Outcome | None:
    """The first place is nearly always right. After it, ever more are tried at once."""
    done = 0
    while some := places[done : 2 * done + 1]:
        if found := next(filter(None, overlapped_map(look, some)), None):
            return found
        done += len(some)
    return None


def none_found(label: str, tried: list[str]) -> InputError:
    which = f"none of the {len(tried):,} files that were looked for, such as" if tried[1:] else "no file"
    return InputError(f"{label} has {which} {tried[0]}. The archive has a gap there, or has moved.")
