"""The measures of forecast error (Equation 2 of the paper) whose change is shared out among the inputs."""

from typing import Annotated, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Field

from wxlens.data import Region, Seconds, Sites, format_duration, format_time, listing
from wxlens.plugin import Kind, NotApplicable, Probe, Sheet, Trial
from wxlens_sensitivity import questions
from wxlens_sensitivity.goals import Goal
from wxlens_sensitivity.path import MOST_NODES
from wxlens_sensitivity.selection import Diagnostic, Selection, answers_to, named


class Norm(NamedTuple):
    """The summed squared error, in z-scores, of some data types in one region at one lead."""

    lead: int
    region: str
    variable: str


class Judged(Diagnostic, Selection):
    """With an error norm. Grid points weigh by their area, with a mean of 1, and observations weigh 1."""

    question = questions.IMPACT

    nodes: Annotated[int, Field(ge=2, le=MOST_NODES)] | Literal["auto"] = 2
    """Gradients along the path from the background. 2 is the paper's formula; `auto` adds more until closure is 1%."""

    @classmethod
    def like(cls, other: "Judged") -> Self:
        """With the other's options, as far as it has them."""
        options = {name: getattr(other, name) for name in other.model_fields_set & set(cls.model_fields)}
        return cast(Self, cls.model_construct(**options))

    def starts(self, probe: Probe) -> Seconds:
        self.verified(probe)
        self.check_stations(probe)
        starts, leads = probe.starts, self.leads(probe)
        with_background = probe.can_start(starts - probe.time_step)
        for lead in leads:
            if not (with_background & probe.can_verify(starts, lead)).any():
                raise NotApplicable(
                    f"needs inputs {format_duration(probe.time_step)} before a start, for the background, and a truth "
                    f"{format_duration(lead)} after it. No start has both, of {listing(map(format_time, starts), 3)}"
                )
        usable = with_background & np.any([probe.can_verify(starts, lead) for lead in leads], axis=0)
        if not usable.all():
            lacking = f"{(~usable).sum():,} of {len(starts):,} starts"
            probe.note(f"{lacking} are left out of {self.label or self.name}, for want of a background or truth")
        return starts[np.flatnonzero(usable)]

    def verified(self, probe: Probe) -> list[Kind]:
        """The data types in the norm. If it names none, the experiment's variables select them."""
        kinds = self.kinds(probe.outputs)
        if self.variables:
            return named(kinds, self.variables)
        if self.variable or self.instrument or self.level or not probe.variables:
            return kinds
        own = [name for name in probe.variables if any(answers_to(kind, name) for kind in kinds)]
        return named(kinds, own or probe.variables)

    def regions(self, probe: Probe) -> dict[str, Region]:
        return {self.place_name(region): region for region in ([self.region] if self.region else probe.regions)}

    def norm_name(self, probe: Probe) -> str:
        if self.data_name and not self.variables:
            return self.data_name
        kinds = self.verified(probe)
        return "all" if len(kinds) == len(probe.outputs) else listing(dict.fromkeys(own.variable for own in kinds), 4)

    def goals(self, probe: Probe, trial: Trial, split: bool = False) -> tuple[dict[Norm, Goal], Sites | None]:
        """The norms that have a truth at this start, and the observations that verify them."""
        goals, kinds, whole, places = {}, set(self.verified(probe)), self.norm_name(probe), []
        for lead in self.leads(probe):
            if not probe.can_verify(np.array([trial.start]), lead)[0]:
                continue
            sheet, pick = trial.outputs(lead, truth=True)
            for place, region in self.regions(probe).items():
                parts = _rows(sheet, kinds, self.points(probe, sheet, region))
                if parts and not split:
                    parts = {whole: np.concatenate(list(parts.values()))}
                for name, rows in parts.items():
                    points = rows % sheet.grid.size
                    weights = sheet.grid.area[points] / sheet.grid.area.mean()
                    goals[Norm(lead, place, name)] = Goal(pick(rows), weights, sheet.values[rows])
                    places += [(sheet.grid.lat[points], sheet.grid.lon[points])] * bool(self.stations)
        return goals, Sites(*np.hstack(places)) if places else None


def _rows(sheet: Sheet, kinds: set[Kind], points: np.ndarray) -> dict[str, np.ndarray]:
    """By data type, those at the chosen points that have a value."""
    rows = {
        layer.kind.name: layer.rows.start + np.flatnonzero(points[layer.points] & np.isfinite(sheet.values[layer.rows]))
        for layer in sheet.layers
        if layer.kind in kinds
    }
    return {name: own for name, own in rows.items() if len(own)}
