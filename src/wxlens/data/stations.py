"""An observation table as a source, whose fields lie on its stations."""

import functools

import numpy as np
import pandas as pd

from wxlens.data.compiling import read_only
from wxlens.data.errors import InputError
from wxlens.data.fields import Cases, Field, label_rows
from wxlens.data.grids import Sites
from wxlens.data.grids.base import Indices, Values
from wxlens.data.observations import Observations
from wxlens.data.quantities import QUANTITIES, level_name, split_level
from wxlens.data.source import Provenance, Source

STANDARD_LEVELS = (1000, 925, 850, 700, 500, 400, 300, 250, 200, 150, 100, 70, 50, 30, 20, 10)
LAPSE_RATE = 0.0065
"""Kelvin per metre, that of the standard atmosphere."""


class StationSource(Source):
    observed = True

    def __init__(self, observations: Observations, tolerance: int, provenance: Provenance) -> None:
        provenance.notes += observations.notes
        self._observations, self._tolerance = observations, tolerance
        self._sites = functools.cache(self._find_sites)
        left_out = {
            name: f"{provenance.label}: '{name}' is not a quantity that forecasts hold."
            for name in observations.series
            if name not in QUANTITIES
        }
        super().__init__(provenance, left_out)

    @property
    def table(self) -> pd.DataFrame:
        return self._observations.table

    @functools.cached_property
    def names(self) -> list[str]:
        """Sondes report at many levels. The standard ones are listed, and the others can be asked for."""
        names = []
        for name in self._observations.series:
            if name in QUANTITIES and QUANTITIES[name].on_levels:
                pressure = self._observations.moments(name)[1]
                levels = np.unique(pressure[~np.isnan(pressure)])
                listed = levels if len(levels) <= len(STANDARD_LEVELS) else np.intersect1d(levels, STANDARD_LEVELS)
                names += [level_name(name, level) for level in sorted(listed)]
            elif name in QUANTITIES:
                names.append(name)
        return names

    def _moments(self, name: str) -> Indices:
        variable, level = split_level(name)
        if variable not in self._observations.series:
            return np.zeros(0, np.intp)
        pressure = self._observations.moments(variable)[1]
        return np.flatnonzero(np.isnan(pressure) if level is None else np.isclose(pressure, level))

    def __contains__(self, name: str) -> bool:
        return name in self.names or (split_level(name)[1] is not None and len(self._moments(name)) > 0)

    def _find_sites(self, aloft: bool) -> tuple[Sites, Indices]:
        """The places of all surface reports, or of all soundings, and each place's number among them."""
        from wxlens.data.observations.kernels import note_latest

        places, height = self._observations.places, self._observations.reports.height
        latest = np.full(len(places.lat), -2)
        for name, series in self._observations.series.items():
            if name in QUANTITIES and QUANTITIES[name].on_levels == aloft:
                note_latest(series.place, read_only(series.readings.report), height, latest)
        chosen = np.flatnonzero(latest > -2)
        # In order of position, interpolation walks through a field instead of jumping about in it.
        chosen = chosen[np.argsort(places.lat[chosen] + 1e-10 * places.lon[chosen])]
        site_of = np.full(len(latest), -1)
        site_of[chosen] = np.arange(len(chosen))
        heights = np.where(latest[chosen] < 0, np.nan, height[latest[chosen]])
        return Sites(places.lat[chosen], places.lon[chosen], heights), site_of

    def _build(self, name: str) -> Field:
        from wxlens.data.observations.kernels import scatter

        variable, level = split_level(name)
        series, moments = self._observations.series[variable], self._moments(name)
        sites, site_of = self._sites(level is not None)
        times, _, spans = self._observations.moments(variable)
        times, spans = times[moments], spans[moments]
        # Pressures that differ only by rounding are moments of one case.
        firsts, case_of = label_rows(times, spans)
        of_case = np.split(moments[np.argsort(case_of)], np.cumsum(np.bincount(case_of))[:-1])
        values = read_only(series.readings.value)

        def read(cases: Indices) -> Values:
            out = np.full((len(cases), 1, sites.size), np.nan)
            for field, case in zip(out[:, 0], cases.tolist(), strict=True):
                rows = [series.moments.rows(moment) for moment in of_case[case]]
                scatter(np.sort(np.concatenate(rows)) if rows[1:] else rows[0], series.place, values, site_of, field)
            return out

        return Field(
            name,
            QUANTITIES[variable].units,
            sites,
            Cases.at(times[firsts], spans[firsts]),
            read,
            tolerance=self._tolerance,
            bytes_per_case=values.nbytes // len(series.moments),
        )


def height_corrected(temperature: Field, ground: Field) -> Field:
    """A forecast at stations, moved from the model's ground to each station's height. Both are on the sites."""
    sites = temperature.grid
    if not isinstance(sites, Sites) or np.isnan(sites.height).all():
        raise InputError("`height_correction` needs a truth of stations with their heights.")
    warming = LAPSE_RATE * (ground.read(np.zeros(1, np.intp))[0, 0] - sites.height)
    unknown = int(np.isnan(sites.height).sum())
    note = f"corrected to the stations' heights by {LAPSE_RATE * 1000:g} K/km"
    note += f", except at {unknown:,} of unknown height" if unknown else ""
    return temperature.mapped(lambda values: values + np.nan_to_num(warming).astype(values.dtype), note)
