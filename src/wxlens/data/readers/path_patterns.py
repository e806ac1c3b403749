"""The start, lead or member that a file's path names, by its source's `pattern`."""

import re
from dataclasses import dataclass

from wxlens.data.errors import InputError, listing
from wxlens.data.readers.pieces import member_label
from wxlens.data.times import HOUR, parse_time


@dataclass(frozen=True)
class PathFacts:
    init: int | None = None
    lead: int | None = None
    member: str | None = None


_CAPTURES = {
    "init_time": r"\d{4}-?\d\d-?\d\d(?:T?\d\d(?::?\d\d)?)?",
    "lead_hours": r"\d+",
    "member": r"[^/]+?",
}


def path_facts(path: str, pattern: str | None) -> PathFacts:
    if pattern is None:
        return PathFacts()
    parts = re.split(r"(\{\w+\}|\*+)", pattern)
    captured = [part[1:-1] for part in parts[1::2] if part[0] == "{"]
    if not set(captured) <= set(_CAPTURES) or len(set(captured)) < len(captured) or len(parts) > 13:
        raise InputError(
            f"The pattern '{pattern}' may hold each of {listing(f'{{{name}}}' for name in _CAPTURES)} once, "
            "and six captures and wildcards in all."
        )
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = ["[^/]*?" if part[0] == "*" else f"(?P<{part[1:-1]}>{_CAPTURES[part[1:-1]]})" for part in parts[1::2]]
    match = re.search("".join(parts) + "$", path.replace("\\", "/"))
    if match is None:
        raise InputError(f"{path} does not end in the pattern '{pattern}'. Change the pattern or leave the file out.")
    found = match.groupdict()
    try:
        init = parse_time(found["init_time"]) if "init_time" in found else None
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    lead = int(found["lead_hours"]) * HOUR if "lead_hours" in found else None
    return PathFacts(init, lead, member_label(found["member"]) if "member" in found else None)
