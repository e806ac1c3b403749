"""Which of a chart's many states a report without selectors shows."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from wxlens.data import HOUR, Duration, InputError
from wxlens.plugin import Findings, Report
from wxlens_reports import wording
from wxlens_reports.chart import Chart, Choice, Sheet, pick
from wxlens_reports.contents import Contents

T = TypeVar("T")
Some = Annotated[
    tuple[T, ...] | Literal["all"] | None,
    BeforeValidator(lambda value: value if value in ("all", None) or isinstance(value, list | tuple) else [value]),
]
_MOST_BY_DEFAULT = {"metric": None, "variable": 6, "part": 4}
_ONE_BY_DEFAULT = {"region", "group", "lead"}
_NAMED = {*_MOST_BY_DEFAULT, *_ONE_BY_DEFAULT}
"""The selectors that have an option of their own."""


@dataclass(frozen=True)
class State:
    sheet: Sheet
    """Picked."""
    subtitle: str
    labels: list[str]
    """What tells it from the chart's other states."""


class StaticReport(Report):
    metrics: Some[str] = None
    """By default all."""
    variables: Some[str] = None
    """By default each metric's first six; or `all`. A scorecard always has all."""
    regions: Some[str] = None
    """By default the first; or `all`."""
    groups: Some[str] = None
    """By default the first; or `all`."""
    leads: Some[Duration] = None
    """For charts at one lead. By default the one halfway to the longest; or `all`."""
    parts: Some[str] = None
    """For charts of one threshold, field or the like. By default the first four; or `all`."""
    others: dict[str, Some[str | float]] = Field(default_factory=dict)
    """For a figure's other dimensions, such as `{snapshot: all}`. By default the first four labels of each."""

    def states(self, chart: Chart) -> Iterator[State]:
        if chart.metric and not self._positions("metric", [chart.metric]):
            return
        keys = list(chart.sheets)
        for key in (keys[at] for at in self._positions(chart.switch, keys)):
            sheet = chart.sheets[key]
            options = [self._positions(own.name, own.labels, own.default) for own in sheet.selectors]
            for positions in itertools.product(*options):
                chosen = list(zip(sheet.selectors, positions, strict=True))
                choice: Choice = {own.name: at for own, at in chosen}
                labels = list(filter(None, [key, *(own.labels[at] for own, at in chosen)]))
                yield State(pick(sheet, choice), sheet.subtitle(choice), labels)

    def check_names(self, findings: Findings, shown: Contents) -> None:
        known: dict[str, dict[str, None]] = {"metric": dict.fromkeys(map(str, findings.tree.children))}
        for chart in shown.charts:
            known.setdefault(chart.switch, {}).update(dict.fromkeys(chart.sheets))
            for selector in (own for sheet in chart.sheets.values() for own in sheet.selectors):
                known.setdefault(selector.name, {}).update(dict.fromkeys(filter(None, selector.labels)))
        if unknown := self.others.keys() - (known.keys() - _NAMED):
            raise InputError(
                f"The report '{self.name}' has '{min(unknown)}' under `others`, but no figure leaves that to choose. "
                f"They leave: {', '.join(sorted(known.keys() - _NAMED)) or 'nothing'}."
            )
        for name, labels in known.items():
            for spellings in self._wanted(name):
                if labels and not labels.keys() & set(spellings):
                    raise InputError(
                        f"The report '{self.name}' asks for the {name} '{spellings[0]}', which the results lack. "
                        f"They have: {', '.join(list(labels)[:30])}."
                    )

    def _option(self, name: str) -> Any:
        return getattr(self, f"{name}s") if name in _NAMED else self.others.get(name)

    def _wanted(self, name: str) -> list[list[str]]:
        """The labels that each wanted item may have."""
        option = self._option(name)
        if not isinstance(option, tuple):
            return []
        if name != "lead":
            return [[label if isinstance(label, str) else f"{label:g}"] for label in option]
        # Beside a whole month, a lead is labelled in months; beside one hour, in hours.
        return [[wording.lead_labels(np.array([lead / HOUR, other]))[0] for other in (1, 730)] for lead in option]

    def _positions(self, name: str, labels: Sequence[str], default: int = 0) -> list[int]:
        option, every = self._option(name), list(range(len(labels)))
        if option == "all" or list(labels) == [""]:
            return every
        if option is None:
            return [default] if name in _ONE_BY_DEFAULT else every[: _MOST_BY_DEFAULT.get(name, 4)]
        return [at for at in every if any(labels[at] in spellings for spellings in self._wanted(name))]
