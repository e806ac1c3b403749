"""Maps of an ensemble."""

from typing import Annotated, Literal

import numpy as np

from wxlens.data import Floats, OneOrMore, Time, Values, format_time
from wxlens.plugin import Block, MapMetric, NotApplicable, Subject
from wxlens_ensemble import questions

_MEMBER = "member "


class Maps(MapMetric):
    """Maps of the ensemble mean, the spread, the mean's error and single members.

    They are means over all starts, unless `start` picks one. The spread is the root of the mean member variance, with
    divisor M − 1, and the error is the ensemble mean minus the truth. A single forecast has neither spread nor members.

    Source: figures 3, 5 and 17 of the MLGEFS study.
    """

    name = "maps"
    pointwise = True
    question = questions.PLACES
    reading = "Compare where the forecasts are uncertain or wrong, and how much detail a single member has."

    show: Annotated[tuple[Literal["mean", "spread", "error", "truth"], ...], OneOrMore] = ("mean", "spread", "error")
    """What to map, besides members. Without `error` and `truth`, no truth is needed."""
    members: Annotated[tuple[str, ...] | None, OneOrMore] = None
    """The labels of the members to map. By default the first, which is the control if there is one."""
    start: Time | None = None
    """Map this start alone, as for a case study."""

    def uses_truth(self) -> bool:
        return "error" in self.show or "truth" in self.show

    def parts(self, subject: Subject) -> list[str]:
        if len(subject.members) == 1:
            return [part for part in dict.fromkeys(self.show) if part != "spread"]
        members = subject.members[:1] if self.members is None else self.members
        return list(dict.fromkeys([*self.show, *(_MEMBER + label for label in members)]))

    def check(self, subject: Subject) -> None:
        if not self.parts(subject):
            subject.require_ensemble()
            raise NotApplicable("has nothing to map; name `show` or `members`")
        for label in self.members or ():
            if len(subject.members) > 1 and label not in subject.members:
                first, last = subject.members[0], subject.members[-1]
                raise NotApplicable(f"needs a member '{label}', but they run from '{first}' to '{last}'")
        if self.start is not None and self.start not in subject.cases.init:
            raise NotApplicable(f"needs the start {format_time(self.start)}")

    def fields(self, block: Block) -> Values:
        fields = np.stack([_field(part, block) for part in self.parts(block.subject)], axis=1)
        if self.start is not None:
            fields[block.cases.init != self.start] = np.nan
        return fields

    def finish(self, means: Floats, subject: Subject) -> Floats:
        parts = zip(self.parts(subject), means, strict=True)
        return np.stack([np.sqrt(mean) if part == "spread" else mean for part, mean in parts])

    def signed(self, part: str) -> bool:
        return part == "error"


def _field(part: str, block: Block) -> Values:
    match part:
        case "mean":
            return block.mean
        case "spread":
            return block.points.variance
        case "error":
            return block.points.error
        case "truth":
            return block.truth
    return block.forecast[:, block.subject.members.index(part.removeprefix(_MEMBER))]
