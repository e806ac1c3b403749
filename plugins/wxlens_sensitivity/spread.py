"""Where impacts lie, and how they vary with the innovation."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from wxlens.data import Floats, Grid, RegularGrid, Values
from wxlens.plugin import Kind, on_map
from wxlens_sensitivity.labelling import hours
from wxlens_sensitivity.norms import Norm
from wxlens_sensitivity.starts import Start

_CLOUD_POINTS = 3000


class Spread:
    """Each data type's impacts summed in cells, and a seeded sample of them."""

    def __init__(self, grid: Grid | None, cell: float) -> None:
        rows, columns = round(180 / cell), round(360 / cell)
        cells = RegularGrid((np.arange(rows) + 0.5) * 180 / rows - 90, (np.arange(columns) + 0.5) * 360 / columns)
        self._grid = grid if isinstance(grid, RegularGrid) and grid.spacing >= cell else cells
        self._sums: dict[tuple[Norm, str], Floats] = {}
        """`[impact and count, cell]`."""
        self._samples: dict[tuple[Norm, str], Floats] = {}
        """`[lot, innovation and impact, point]`: the points that drew the lowest lots."""

    def add(self, norm: Norm, start: Start, impacts: Values) -> None:
        sheet, size, random = start.trial.inputs, self._grid.size, np.random.default_rng(abs(start.trial.start))
        cells = self._grid.locate(sheet.grid.lat, sheet.grid.lon)
        for kind, rows, points, _ in start.layers:
            sums = [np.bincount(cells[points], weights, size) for weights in (impacts[rows], None)]
            sample = [random.random(rows.stop - rows.start), start.background[rows] - sheet.values[rows], impacts[rows]]
            self._pool((norm, kind.name), np.array(sums), np.array(sample))

    def absorb(self, other: "Spread") -> None:
        for key, sums in other._sums.items():
            self._pool(key, sums, other._samples[key])

    def _pool(self, key: tuple[Norm, str], sums: Floats, sample: Floats) -> None:
        pool = np.hstack([self._samples.get(key, sample[:, :0]), sample])
        self._samples[key] = pool[:, np.argpartition(pool[0], min(_CLOUD_POINTS, pool.shape[1] - 1))[:_CLOUD_POINTS]]
        self._sums[key] = self._sums.get(key, 0) + sums

    def shares(self, norms: Sequence[Norm], kind: Kind, least: int) -> xr.DataArray:
        """Each cell's part of all types' summed impact, in percent. NaN with fewer than `least` values."""
        values, labels = _by_norm(norms, self._grid.size)
        for norm in norms:
            if (norm, kind.name) in self._sums:
                impact, count = self._sums[norm, kind.name]
                total = abs(sum(own[0].sum() for (each, _), own in self._sums.items() if each == norm)) or np.nan
                values[_place(labels, norm)] = np.where(count >= least, 100 * impact / total, np.nan)
        return on_map(values, self._grid, "%", "share of the impact", **labels)

    def cloud(self, norms: Sequence[Norm], kind: Kind) -> tuple[xr.DataArray, xr.DataArray]:
        """The innovations and their impacts."""
        values, labels = _by_norm(norms, 2, _CLOUD_POINTS)
        for norm in norms:
            if (own := self._samples.get((norm, kind.name))) is not None:
                values[_place(labels, norm)][:, : own.shape[1]] = own[1:]
        names = ("innovation: background − observed, in z-scores", "impact")
        x, y = (
            xr.DataArray(values[:, :, axis], labels, (*labels, "point"), attrs={"long_name": name})
            for axis, name in enumerate(names)
        )
        return x, y


def _by_norm(norms: Sequence[Norm], *shape: int) -> tuple[Values, dict[str, list[object]]]:
    labels: dict[str, list[object]] = {
        "lead_hours": [*hours(sorted({norm.lead for norm in norms}))],
        "region": list(dict.fromkeys(norm.region for norm in norms)),
    }
    return np.full((*map(len, labels.values()), *shape), np.nan, np.float32), labels


def _place(labels: dict[str, list[object]], norm: Norm) -> tuple[int, int]:
    return labels["lead_hours"].index(hours([norm.lead])[0]), labels["region"].index(norm.region)
