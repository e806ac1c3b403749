"""Correlations with other variables and other forecasts."""

import itertools
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wxlens.data import Floats, OneOrMore, Values
from wxlens.plugin import Block, NotApplicable, Subject, View
from wxlens_ensemble import questions
from wxlens_ensemble.per_start import Correlation, correlation

Kind = Literal["control", "mean", "spread"]
Names = Sequence[str] | None

_STUDY_VARIABLES = ("t2m", "msl", "z500", "t850")
_SAME_FIELD = {"gh500": "z500"}


def _partners(
    subject: Subject, variables: Names, forecasts: Names, check: Callable[[Subject], None], optional: bool
) -> dict[str, Subject]:
    """The other subjects that pass `check`, by their parts' names. Only `optional` ones may fail it."""
    partners = {}
    for forecast, variable in itertools.product(forecasts or [""], variables or [""]):
        try:
            check(partner := subject.other(variable=variable or None, forecast=forecast or None))
            partners[f"{forecast} {variable}".strip()] = partner
        except NotApplicable:
            if not optional:
                raise
    return partners


def _study_variables(subject: Subject) -> list[str]:
    return [name for name in _STUDY_VARIABLES if name != _SAME_FIELD.get(subject.variable, subject.variable)]


def _block_of(block: Block, partner: Subject) -> Block:
    return block.other(variable=partner.variable, forecast=partner.forecast)


def _require(kind: Kind, subject: Subject) -> None:
    if kind == "spread":
        subject.require_ensemble()
    elif kind == "control" and len(subject.members) > 1:
        subject.require_control()


def _values(kind: Kind, block: Block) -> Values:
    if kind == "control":
        return block.forecast[:, 0]
    return block.mean if kind == "mean" else np.sqrt(block.points.variance)


class FieldCorrelation(Correlation):
    """Spatial correlation of two fields: two variables, two systems' spreads, or spread and an instability.

    Centred and area-weighted, taken at each start and then averaged; a start at which either field is constant is left
    out. The first field is of the variable scored, and each part names a second. A single forecast is its own control
    and mean. For example:

        field_correlation: {other_variables: [msl]}     # the control's two variables
        field_correlation: {field: spread}              # with every other ensemble's spread
        field_correlation: {field: spread, other_field: mean, other_variables: [baroclinicity850]}

    Source: figures 6, 7 and 10 of the MLGEFS study.
    """

    name = "field_correlation"
    question = questions.COUPLING
    reading = "Near 1 the two fields have the same pattern, near −1 opposite ones; look for curves that run alike."
    view = View(x_label="correlated with")
    needs_truth = False

    field: Kind = "control"
    """The first field: the control, the ensemble mean, or the members' standard deviation."""
    other_field: Kind | None = None
    """The second field; by default of the same kind."""
    other_variables: Annotated[tuple[str, ...] | None, OneOrMore] = Field(None, min_length=1)
    """The second field's variables. If nothing is said of it: those of t2m, msl, z500 and t850 that there are."""
    other_forecasts: Annotated[tuple[str, ...] | None, OneOrMore] = Field(None, min_length=1)
    """The second field's forecasts. If nothing is said of it, all others, for `spread` or for want of variables."""

    def _partners(self, subject: Subject) -> dict[str, Subject]:
        kind = self.other_field or self.field

        def find(variables: Names, forecasts: Names, optional: bool) -> dict[str, Subject]:
            found = _partners(subject, variables, forecasts, lambda other: _require(kind, other), optional)
            return {part or kind: other for part, other in found.items() if other is not subject or kind != self.field}

        if self.other_variables or self.other_forecasts or kind != self.field:
            return find(self.other_variables, self.other_forecasts, optional=False)
        variables = {} if kind == "spread" else find(_study_variables(subject), None, optional=True)
        return variables or find(None, subject.forecasts, optional=True)

    def also_reads(self, variable: str) -> Sequence[str]:
        return self.other_variables or ()

    def check(self, subject: Subject) -> None:
        _require(self.field, subject)
        if not self._partners(subject):
            raise NotApplicable("needs a second field; name `other_variables` or `other_forecasts`")

    def parts(self, subject: Subject) -> list[str]:
        return list(self._partners(subject))

    def statistic(self, block: Block) -> Floats:
        own, kind = _values(self.field, block), self.other_field or self.field
        others = (_values(kind, _block_of(block, other)) for other in self._partners(block.subject).values())
        return np.stack([correlation(block.comoments(own, other)) for other in others], axis=-1)


class PerformanceRankCorrelation(Correlation):
    """Correlation, over the members, of two variables' `performance_rank` shares.

    Centred, taken at each start and then averaged; a start at which either histogram is flat is left out. Each part
    names the second variable.

    Source: figure 12 of the MLGEFS study.
    """

    name = "performance_rank_correlation"
    question = questions.COUPLING
    reading = "Above zero, the members that do well in one variable do well in the other too."
    view = View(x_label="correlated with")
    needs = frozenset({"closest"})
    depends_on_members = True

    other_variables: Annotated[tuple[str, ...] | None, OneOrMore] = Field(None, min_length=1)
    """By default those of t2m, msl, z500 and t850 that the forecast and the truth have."""

    def _partners(self, subject: Subject) -> dict[str, Subject]:
        def same_members(other: Subject) -> None:
            if other.members != subject.members:
                raise NotApplicable(f"needs the same members in {other.variable}")

        variables = self.other_variables or _study_variables(subject)
        found = _partners(subject, variables, None, same_members, optional=not self.other_variables)
        return {part: other for part, other in found.items() if other is not subject}

    def also_reads(self, variable: str) -> Sequence[str]:
        return self.other_variables or ()

    def check(self, subject: Subject) -> None:
        subject.require_ensemble()
        if not self._partners(subject):
            raise NotApplicable("needs a second variable; name `other_variables`")

    def parts(self, subject: Subject) -> list[str]:
        return list(self._partners(subject))

    def statistic(self, block: Block) -> Floats:
        partners = self._partners(block.subject).values()
        y = np.stack([_block_of(block, other).totals.closest for other in partners], axis=2)
        x = np.broadcast_to(block.totals.closest[:, :, None], y.shape)
        return correlation(np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=-1).sum(axis=-2))
