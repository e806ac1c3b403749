"""A value for each input or output, at some starts and leads: as arrays, as a table and as maps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wxlens.data import HOUR, Grid, InputError, Sites, format_time, split_level
from wxlens.plugin import Figure, Kind, Layer, Map, Probe, Sheet, on_map
from wxlens_sensitivity.cases import Case
from wxlens_sensitivity.labelling import by_probe, families, hours, observation_rows, one_table, physical

_MOST_VALUES = {"grid": 500_000_000, "observations": 30_000_000}


def check_size(probe: Probe, samples: int, fix: str) -> None:
    """Such results are held in memory until they are written."""
    if samples * probe.size > (limit := _MOST_VALUES["grid" if probe.grid else "observations"]) and samples > 1:
        raise InputError(
            f"{probe.forecast} would give {samples:,} × {probe.size:,} values, past the limit of {limit:,}. {fix}"
        )


@dataclass(frozen=True)
class Samples:
    name: str
    by_probe: Mapping[Probe, Sequence[Case]]
    units: Callable[[Kind], str]
    same_valid_time: bool = False
    """The dimension of time is `valid_time`, not `init_time`."""

    def arrays(self) -> dict[str, xr.DataArray]:
        """Of gridded models, by each variable's name without its level."""
        arrays = {}
        for ending, probes in families(probe for probe in self.by_probe if probe.grid).items():
            own = {probe: self._fields(probe) for probe in probes}
            for name in dict.fromkeys(name for fields in own.values() for name in fields):
                arrays[name + ending] = by_probe({probe: own[probe][name] for probe in probes if name in own[probe]})
        return arrays

    def tables(self) -> dict[str, pd.DataFrame]:
        """Of models that read observations."""
        tables = [
            observation_rows(
                probe, own.start, own.lead, own.sheet, value=physical(own.sheet), **{self.name: own.values}
            )
            for probe, samples in self.by_probe.items()
            if probe.grid is None
            for own in samples
        ]
        return {"observations.parquet": one_table(tables)} if tables else {}

    def maps(self, kinds: Mapping[Probe, Sequence[Kind]], **options: Any) -> list[Figure]:
        """Of the newest fields, at the first time."""
        figures: list[Figure] = []
        for ending, probes in families(self.by_probe).items():
            first = min(self._time(own) for probe in probes for own in self.by_probe[probe])
            samples = {probe: [own for own in self.by_probe[probe] if self._time(own) == first] for probe in probes}
            remark = f"{'Valid at' if self.same_valid_time else 'From'} {format_time(first)}"
            for kind in {kind.name: kind for probe in probes for kind in kinds[probe]}.values():
                if (values := self._map(kind, samples)) is not None:
                    panels = [dim for dim in ("snapshot", "lead_hours", "forecast") if values.sizes.get(dim, 0) > 1]
                    figures.append(
                        Map(
                            f"{self.name}_map{ending}",
                            values,
                            variable=kind.name,
                            panels=panels[:2],
                            remark=remark,
                            **options,
                        )
                    )
        return figures

    def _time(self, sample: Case) -> int:
        return sample.start + sample.lead * self.same_valid_time

    def _fields(self, probe: Probe) -> dict[str, xr.DataArray]:
        samples, families = self.by_probe[probe], dict[str, list[Layer]]()
        times, leads = sorted({self._time(own) for own in samples}), sorted({own.lead for own in samples})
        grid = samples[0].sheet.grid
        for layer in samples[0].sheet.layers:
            families.setdefault(split_level(layer.kind.name)[0], []).append(layer)
        arrays = {}
        for name, layers in families.items():
            places = [(-(layer.age or 0) / HOUR, split_level(layer.kind.name)[1] or 0) for layer in layers]
            ages, levels = (sorted(set(own)) for own in zip(*places, strict=True))
            values = np.full((len(times), len(leads), len(ages), len(levels), grid.size), np.nan, np.float32)
            for sample in samples:
                at = values[times.index(self._time(sample)), leads.index(sample.lead)]
                for layer, (age, level) in zip(layers, places, strict=True):
                    at[ages.index(age), levels.index(level)] = sample.values[layer.rows]
            time = "valid_time" if self.same_valid_time else "init_time"
            labels: dict[str, Any] = {time: np.array(times, "datetime64[s]")}
            array = on_map(
                values,
                grid,
                self.units(layers[0].kind),
                **labels,
                lead_hours=hours(leads),
                input_hours=ages,
                level=levels,
            )
            lacking = ["level"] * (levels == [0]) + ["input_hours"] * (layers[0].age is None)
            arrays[name] = array.squeeze(lacking, drop=True)
        return arrays

    def _map(self, kind: Kind, samples: Mapping[Probe, Sequence[Case]]) -> xr.DataArray | None:
        """Observations differ from start to start, so the panels share all their sites, with NaN at the others'."""
        panels = {
            (probe, own.lead): (probe.grid or _sites(own.sheet, layer), own.values[layer.rows])
            for probe in samples
            for own in samples[probe]
            for layer in own.sheet.layers
            if layer.kind.name == kind.name and not layer.age
        }
        if not panels:
            return None
        distinct: list[Grid] = list(dict.fromkeys(grid for grid, _ in panels.values() if isinstance(grid, Sites)))
        firsts = dict(zip(distinct, np.cumsum([0, *(own.size for own in distinct)]).tolist(), strict=False))
        union = Sites(*np.hstack([(own.lat, own.lon) for own in distinct])) if distinct else None
        arrays = {}
        for probe in dict.fromkeys(probe for probe, _ in panels):
            leads, grid = [lead for own, lead in panels if own is probe], probe.grid or union
            assert grid is not None
            values = np.full((len(leads), grid.size), np.nan, np.float32)
            for row, lead in zip(values, leads, strict=True):
                own, found = panels[probe, lead]
                row[firsts.get(own, 0) :][: own.size] = found
            arrays[probe] = on_map(values, grid, self.units(kind), self.name, lead_hours=hours(leads))
        return by_probe(arrays)


def _sites(sheet: Sheet, layer: Layer) -> Sites:
    return Sites(sheet.grid.lat[layer.points], sheet.grid.lon[layer.points])
