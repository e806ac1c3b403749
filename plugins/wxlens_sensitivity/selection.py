"""The options that choose leads, places and data, and finding what they choose."""

import fnmatch
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from wxlens.data import Duration, Floats, OneOrMore, Options, Region, Seconds, Sites, listing, split_level, suggestion
from wxlens.plugin import Kind, ModelMetric, NotApplicable, Probe, Sheet

_SHOWN = 4
Names = Annotated[tuple[str, ...] | None, OneOrMore, Field(min_length=1)]
Position = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-360, le=360)]]


class Diagnostic(ModelMetric):
    lead: Annotated[tuple[Annotated[Duration, Field(gt=0)], ...] | None, OneOrMore] = Field(None, min_length=1)
    """One or several. By default the experiment's, or else the model's step."""

    def leads(self, probe: Probe) -> list[int]:
        leads = sorted(set(self.lead or probe.leads))
        for lead in leads:
            probe.steps(lead)
        return leads

    def leads_from(self, probe: Probe, start: int) -> list[int]:
        """Those whose valid times are in season."""
        leads = np.array(self.leads(probe))
        return list(leads[probe.in_season(start + leads)].tolist())

    def in_season(self, probe: Probe, starts: Seconds) -> Seconds:
        kept = np.any([probe.in_season(starts + lead) for lead in self.leads(probe)], axis=0)
        if not kept.any():
            raise NotApplicable("has no valid time in the experiment's `season`")
        return starts[kept]


class Located(Diagnostic):
    """About one variable in one place."""

    variable: str | None = None
    """Such as `t2m`, or a data type such as `atms 6`. By default the experiment's, if it has one."""
    region: Region | None = None
    """By default the experiment's, if it has one."""
    point: Position | str | None = None
    """In place of a region: `[LAT, LON]`, or a station's name."""
    show: Names = None
    """The data types to draw maps of. By default the four strongest."""

    @model_validator(mode="before")
    @classmethod
    def _point_by_keys(cls, options: Any) -> Any:
        point = options.get("point") if isinstance(options, dict) else None
        if isinstance(point, dict) and set(point) == {"lat", "lon"}:
            return options | {"point": (point["lat"], point["lon"])}
        return options

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.region and self.point:
            raise ValueError("give `region` or `point`, not both")
        return self

    def kind(self, probe: Probe, among: Sequence[Kind]) -> Kind:
        names = [self.variable] if self.variable else self.variables or probe.variables
        if len(names) != 1:
            raise NotApplicable(
                f"takes one variable. As `variable`, name one of {listing(kind.name for kind in among)}"
            )
        kinds = named(among, names)
        exact = [kind for kind in kinds if names[0] in (kind.name, kind.variable)]
        if len(exact) != 1:
            raise NotApplicable(f"takes one variable, but '{names[0]}' is {listing(kind.name for kind in kinds)}")
        return exact[0]

    def place(self, probe: Probe) -> Region | tuple[float, float] | str:
        if not (self.point or self.region) and len(probe.regions) > 1:
            raise NotApplicable("takes one place, and the experiment has several. Give it a `region` or a `point`")
        return self.point or self.region or probe.regions[0]

    def place_name(self, probe: Probe) -> str:
        place = self.place(probe)
        if isinstance(place, tuple):
            lat, lon = place[0], (place[1] + 180) % 360 - 180
            return f"{abs(lat):g}{'NS'[lat < 0]} {abs(lon):g}{'EW'[lon < 0]}"
        return place if isinstance(place, str) else place.name


class Selection(Options):
    """The data that meet all the conditions given."""

    variable: Names = None
    """Such as `t850`, `t` for every level, or a data type such as `atms 6`."""
    level: Annotated[tuple[float, ...] | None, OneOrMore] = Field(None, min_length=1)
    """In hPa."""
    instrument: Names = None
    region: Region | None = None
    stations: Names = None
    """Names, which may hold `*`."""

    def kinds(self, among: Sequence[Kind]) -> list[Kind]:
        kinds = named(among, self.variable) if self.variable else list(among)
        for instrument in self.instrument or ():
            if instrument not in (known := {kind.instrument for kind in among} - {""}):
                raise NotApplicable(f"knows no instrument '{instrument}'. {suggestion(instrument, known)}")
        kinds = [kind for kind in kinds if not self.instrument or kind.instrument in self.instrument]
        kinds = [kind for kind in kinds if not self.level or split_level(kind.variable)[1] in self.level]
        if not kinds:
            raise NotApplicable(f"finds no '{self.data_name}' among {listing((kind.name for kind in among), 30)}")
        return kinds

    def check_stations(self, probe: Probe) -> None:
        for pattern in self.stations or ():
            if not _matching(probe.stations, [pattern]):
                hint = suggestion(pattern, probe.stations) if probe.grid is None else "The model reads grids."
                raise NotApplicable(f"knows no station '{pattern}'. {hint}")

    def points(self, probe: Probe, sheet: Sheet, region: Region | None) -> NDArray[np.bool_]:
        """Which of the sheet's points are of the stations, and in the region."""
        chosen = probe.inside(region, sheet.grid) if region else np.ones(sheet.grid.size, bool)
        if self.stations and sheet.stations is not None:
            stations = pd.Series(sheet.stations)
            chosen = chosen & stations.isin(_matching(stations.unique().tolist(), self.stations)).to_numpy()
        return chosen

    @property
    def data_name(self) -> str:
        levels = [f"{level:g}hPa" for level in self.level or ()]
        return " ".join("+".join(own) for own in (self.instrument, self.variable, levels) if own)

    def place_name(self, region: Region | None) -> str:
        words = [region.name] if region and not (self.stations and region.name == "global") else []
        return " ".join(words + [listing(self.stations or (), 4)] * bool(self.stations))


def answers_to(kind: Kind, name: str) -> bool:
    return name in (kind.name, kind.variable, split_level(kind.variable)[0], kind.instrument)


def named(among: Sequence[Kind], names: Sequence[str]) -> list[Kind]:
    """The data types that go by any of these names, as a whole or by their variable or instrument."""
    for name in names:
        if not any(answers_to(kind, name) for kind in among):
            known = {own for kind in among for own in (kind.name, kind.variable)}
            raise NotApplicable(f"finds no '{name}' among the model's own variables. {suggestion(name, known)}")
    return [kind for kind in among if any(answers_to(kind, name) for name in names)]


def weather(probe: Probe) -> list[Kind]:
    """The inputs that have a background."""
    return [kind for kind in probe.inputs if not kind.fixed]


def shown(among: Sequence[Kind], names: Sequence[str] | None, strengths: Floats) -> list[Kind]:
    """Those named, or else the strongest of the weather."""
    ranked = [among[at] for at in np.argsort(-np.abs(strengths), kind="stable") if not among[at].fixed]
    return named(among, names) if names else ranked[:_SHOWN]


def marks(sites: Sites) -> list[tuple[float, float]]:
    """Each place once, for a map to point out."""
    return [(lat, lon) for lat, lon in np.unique(np.c_[sites.lat, sites.lon], axis=0).tolist()]


def _matching(stations: Sequence[str], patterns: Sequence[str]) -> list[str]:
    known = set(stations)
    return [own for each in patterns for own in ([each] if each in known else fnmatch.filter(stations, each))]
