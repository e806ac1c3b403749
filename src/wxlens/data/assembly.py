"""Joining the pieces that many files hold of one variable."""

import dataclasses
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np

from wxlens.data.conversion import converted, without_marks
from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field, label_rows
from wxlens.data.grids.base import Indices, Values
from wxlens.data.members import settle_members
from wxlens.data.options import Description
from wxlens.data.parallel import parallel_map
from wxlens.data.readers.pieces import Piece, disagree
from wxlens.data.regridding import on_grid
from wxlens.data.spans import described_spans, spans_of_rates
from wxlens.data.times import format_time
from wxlens.data.units import is_rate


def group_pieces(pieces: Sequence[Piece]) -> dict[str, list[Piece]]:
    """Pieces by variable. Of two forms of a quantity in one file, such as `z` and `gh`, the plainer is taken."""
    by_file: dict[tuple[str, str], list[Piece]] = defaultdict(list)
    for piece in pieces:
        by_file[piece.path, piece.field.name].append(piece)
    groups: dict[str, list[Piece]] = defaultdict(list)
    for (_, name), rivals in by_file.items():
        best = min(rivals, key=_awkwardness) if len(rivals) > 1 else rivals[0]
        for piece in rivals:
            also_totals = name == "tp" and _awkwardness(piece)[:2] == (False, False)
            if piece.stored_name == best.stored_name or also_totals:
                groups[name].append(piece)
            elif piece.identity is not None and piece.identity.level is None and piece.stored_name != name:
                own = piece.field.view(name=piece.stored_name)
                groups[own.name].append(dataclasses.replace(piece, field=own, identity=None))
    return dict(groups)


def _awkwardness(piece: Piece) -> tuple[bool, bool, bool]:
    field = piece.field
    rate = field.name == "tp" and is_rate(field.units)
    return (
        rate,
        not field.cases.span.any(),
        piece.identity is None or piece.stored_name != piece.identity.quantity.name,
    )


def assemble(
    pieces: Sequence[Piece],
    description: Description,
    units_by_value: Callable[[Piece], str],
    only: Collection[str] = (),
) -> Field:
    """One field in canonical units from all the pieces of a variable. An ensemble's may keep `only` some members."""
    pieces, members, has_control = settle_members(pieces, description.control)
    first = pieces[0]
    target = first.field.units if first.identity is None else first.identity.quantity.units
    everything = Cases.joined([piece.field.cases for piece in pieces])
    if kept := tuple(label for label in members if label in only):
        members, has_control = kept, has_control and kept[0] == members[0]
        pieces = [with_members(each, kept, description) for each in pieces if set(each.field.members) & set(kept)]
    fields = []
    for piece in pieces:
        field, units = piece.field, piece.field.units
        if piece.identity is not None and not units:
            units = units_by_value(piece)
            field = field.view(f"has no unit, and is taken as {units}")
        if field.name == "tp":
            field = described_spans(field, description)
            field = spans_of_rates(field, everything) if is_rate(units) else field
        _check_alike(first, piece)
        fields.append(on_grid(converted(dataclasses.replace(piece, field=field), units, target), first.field.grid))
    return _joined(fields, [piece.path for piece in pieces], members).view(has_control=has_control)


def unmarked(piece: Piece, description: Description) -> Piece:
    marks = [mark for mark in description.missing if isinstance(mark, float)]
    return dataclasses.replace(piece, field=without_marks(piece.field, marks)) if marks else piece


def with_members(piece: Piece, labels: Collection[str], description: Description) -> Piece:
    field, wanted = piece.field, set(labels)
    if len(places := [at for at, label in enumerate(field.members) if label in wanted]) == len(field.members):
        return piece
    read = piece.member_reader(places) if piece.member_reader else lambda rows: field.read(rows)[:, places]
    size = field.bytes_per_case * len(places) // len(field.members)
    fewer = field.view(read=read, members=tuple(field.members[at] for at in places), bytes_per_case=size)
    return unmarked(dataclasses.replace(piece, field=fewer, member_reader=None), description)


def _check_alike(first: Piece, other: Piece) -> None:
    one, two = first.field, other.field
    if two.grid.reordering(one.grid) is None:
        difference = f"lie on different grids, ({one.grid}) and ({two.grid})"
    elif (one.cycle, one.cases.has_leads) != (two.cycle, two.cases.has_leads):
        difference = f"have different kinds of time axis ({one.coverage()}; {two.coverage()})"
    else:
        return
    raise InputError(
        f"{first.path} and {other.path} both hold {one.name}, but {difference}. Give them as separate sources."
    )


def _joined(fields: Sequence[Field], paths: Sequence[str], members: tuple[str, ...]) -> Field:
    first = fields[0]
    everything = Cases.joined([field.cases for field in fields])
    firsts, case_of = label_rows(*everything.columns)
    if len(fields) == 1 and len(firsts) == len(everything) and first.members == members:
        return first
    lengths = [len(field.cases) for field in fields]
    field_of = np.repeat(np.arange(len(fields)), lengths)
    row_of = np.concatenate([np.arange(length) for length in lengths])
    by_case = np.argsort(case_of, kind="stable")
    starts = np.searchsorted(case_of[by_case], np.arange(len(firsts) + 1))
    slot = {label: position for position, label in enumerate(members)}
    slots = [np.array([slot[label] for label in field.members]) for field in fields]
    cases = everything[firsts]

    def read(rows: Indices) -> Values:
        counts = starts[rows + 1] - starts[rows]
        places = np.repeat(np.arange(len(rows)), counts)
        copy_number = np.arange(len(places)) - np.repeat(np.cumsum(counts) - counts, counts)
        entries = by_case[starts[rows][places] + copy_number]
        # A file that repeats a time is read once for each repeat.
        job_firsts, job_of = label_rows(field_of[entries], copy_number)
        jobs = [(int(field_of[entries[at]]), job_of == job) for job, at in enumerate(job_firsts)]
        if len(jobs) == 1 and fields[jobs[0][0]].members == members:
            return fields[jobs[0][0]].read(row_of[entries])

        out: list[Values] = []
        filled_by = np.full((len(rows), len(members)), -1)
        lock = threading.Lock()

        def fill(job: tuple[int, np.ndarray]) -> None:
            number, chosen = job
            values, at = fields[number].read(row_of[entries[chosen]]), np.ix_(places[chosen], slots[number])
            with lock:
                if not out:
                    out.append(np.empty((len(rows), len(members), values.shape[-1]), values.dtype))
                out[0] = out[0].astype(np.result_type(out[0], values), copy=False)
                repeats = np.argwhere(filled_by[at] >= 0)
                values = values.copy() if len(repeats) else values
                for case, member in repeats:
                    where = places[chosen][case], slots[number][member]
                    if disagree(out[0][where], values[case, member]):
                        raise _conflict(first.name, paths[filled_by[where]], paths[number], cases.valid[rows[where[0]]])
                    np.copyto(values[case, member], out[0][where], where=np.isnan(values[case, member]))
                out[0][at], filled_by[at] = values, number

        parallel_map(fill, jobs)
        out[0][filled_by < 0] = np.nan
        return out[0]

    return first.view(
        *(note for field in fields[1:] for note in field.notes),
        cases=cases,
        read=read,
        members=members,
        bytes_per_case=sum(field.bytes_per_case * len(field.cases) for field in fields) // max(len(cases), 1),
    )


def _conflict(name: str, one: str, other: str, valid: int) -> InputError:
    holders = f"{one} holds" if one == other else f"{min(one, other)} and {max(one, other)} hold"
    return InputError(
        f"{holders} different values of {name} for {format_time(valid)}. If each file is a start, give the source "
        "`init_time: first` or a `pattern` with {init_time}; if a member, a `pattern` with {member}. "
        "Otherwise leave one out."
    )
