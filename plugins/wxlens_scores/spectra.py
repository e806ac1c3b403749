"""Power spectra on each source's own grid, and the scale at which a forecast blurs."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from wxlens.data import EARTH_RADIUS_KM, Floats, Grid, Indices, ProjectedGrid, RowGrid, Values
from wxlens.plugin import Block, CaseMetric, Native, NotApplicable, Subject, Sums, View, Zones
from wxlens_scores import questions
from wxlens_scores.sharing import per_block
from wxlens_scores.spherical import highest_degree, spherical_power
from wxlens_scores.zonal import highest_wavenumber, zonal_power

_ROUNDING_POWER = 1e-15
"""The share of a field's mean square that storing it as float32 adds."""


@dataclass(frozen=True)
class _Transform:
    highest: Callable[[Zones], int]
    """Raises `NotApplicable` for a grid that has no such spectrum."""
    power: Callable[[Values, Zones, NDArray[np.bool_]], tuple[Floats, Floats]]

    def sources(self, subject: Subject) -> dict[str, Native]:
        """The forecast, and the truth if there is one with such a spectrum."""
        sources = {"forecast": subject.native()}
        self.highest(sources["forecast"].zones)
        with contextlib.suppress(NotApplicable):
            self.highest(subject.native(truth=True).zones)
            sources["truth"] = subject.native(truth=True)
        return sources


_TRANSFORMS = {
    "zonal": _Transform(highest_wavenumber, zonal_power),
    "spherical": _Transform(highest_degree, spherical_power),
}


@functools.lru_cache(maxsize=8)
def _cells(common: RowGrid | ProjectedGrid, own: Grid) -> Indices:
    return common.locate(own.lat, own.lon)


def _scored_on(grid: Grid, block: Block) -> NDArray[np.bool_]:
    """`[case, point]`: the points of a source's own grid that lie in scored cells."""
    if grid == block.grid:
        return block.scored
    if not isinstance(block.grid, RowGrid | ProjectedGrid) or (block.grid.is_global and block.scored.all()):
        return np.ones((len(block.rows), grid.size), bool)
    cells = _cells(block.grid, grid)
    return block.scored[:, cells] & (cells >= 0)


@per_block
def _spectra(block: Block, transform: _Transform) -> Sums:
    sums = {}
    for name, native in transform.sources(block.subject).items():
        if native.zones.grid == block.grid:
            values = block.forecast if name == "forecast" else block.truth[:, None]
        else:
            values = native.read(block.rows)
        known = _scored_on(native.zones.grid, block) & np.isfinite(values).any(axis=1)
        sums[name], sums[f"{name}_weight"] = transform.power(values, native.zones, known)
    return sums


def _mean_power(sums: Sums, source: str) -> Floats:
    return sums[source] / sums[f"{source}_weight"][..., None]


class _Spectrum(CaseMetric):
    question = questions.SHARPNESS
    reading = "Short waves are to the right. Below the truth's line the forecast is blurred, above it noisy."
    limits = (0, None)
    needs_truth = False
    intervals = False

    transform: ClassVar[_Transform]

    def check(self, subject: Subject) -> None:
        self.transform.sources(subject)

    def parts(self, subject: Subject) -> list[str]:
        return [
            f"{name}:{wavenumber}"
            for name, native in self.transform.sources(subject).items()
            for wavenumber in range(self.transform.highest(native.zones) + 1)
        ]

    def sums(self, block: Block) -> Sums:
        return _spectra(block, self.transform)

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return np.concatenate([_mean_power(sums, name) for name in ("forecast", "truth") if name in sums], -1)

    def units(self, subject: Subject) -> str:
        units = subject.units
        return units if units in ("", "1") else f"{units}²" if units.isalpha() else f"({units})²"


class ZonalSpectrum(_Spectrum):
    """Power by zonal wavenumber, of the members and of the truth, each on its own grid.

    The parts `forecast:K` and `truth:K` are the area-weighted mean power of K waves round a circle of latitude, and add
    up to the field's mean square. Where a region, the grid's edge or a gap cuts a circle, each stretch gets a cosine
    transform, whose power is spread over the wavenumbers that it cannot tell apart.

    Source: the usual definition; the treatment of cut circles is wxlens' own.
    """

    name = "zonal_spectrum"
    view = View("profile", x_label="zonal wavenumber", y_label="power", log=True)
    transform = _TRANSFORMS["zonal"]


class SphericalSpectrum(_Spectrum):
    """Power by spherical harmonic degree, of the members and of the truth, each on its own grid.

    The parts `forecast:L` and `truth:L` are the power of all orders of degree L, whose wavelength is about 40,000 km /
    L. They add up to the mean square of all in the field that has a degree which the grid determines. It needs whole
    global fields, so other regions, and cases with gaps, have no value.

    Source: the usual definition.
    """

    name = "spherical_spectrum"
    view = View("profile", x_label="spherical harmonic degree", y_label="power", log=True)
    transform = _TRANSFORMS["spherical"]


def _last_kept(forecast: Floats, truth: Floats, share: float) -> Floats:
    """The wavenumber, with its fraction, at which power `[..., wavenumber]` falls below a share of the truth's."""
    size = min(forecast.shape[-1], truth.shape[-1])
    wavenumbers = np.arange(size)
    real = truth[..., :size] > _ROUNDING_POWER * truth.sum(axis=-1, keepdims=True)
    real[..., 0] = False
    ratio = forecast[..., :size] / truth[..., :size]
    kept = real & (ratio >= share)
    so_far = kept.cumsum(axis=-1, dtype=np.int32)
    stays_below = so_far.take(np.minimum(wavenumbers * 3 // 2 + 3, size - 1), axis=-1) == so_far
    lost = real & ~kept & stays_below
    first = lost.argmax(axis=-1, keepdims=True)
    before, after = (np.take_along_axis(ratio, at, -1) for at in (first - 1, first))
    back = np.where(np.take_along_axis(kept, first - 1, -1), (share - after) / (before - after), 0)
    last = np.where(lost.any(axis=-1), (first - back)[..., 0], (wavenumbers * real).max(axis=-1))
    return np.where(real.any(axis=-1) & np.isfinite(forecast[..., 0]), last, np.nan)


class EffectiveResolution(CaseMetric):
    """The wavelength in km below which the members have less than half of the truth's power.

    It is that of the first wavenumber K at which the power is below this share and stays so up to 1.5 K + 3, so that
    neither a chance dip nor noise at the grid's scale decides. If there is none, it is the shortest wave that both
    grids hold and the truth has. Zonal wavelengths are those at the region's mean cosine of latitude.

    Source: wxlens' own.
    """

    name = "effective_resolution"
    question = questions.SHARPNESS
    reading = "Features shorter than this are blurred. Smaller is sharper, though not always more accurate."
    limits = (0, None)

    share: float = Field(0.5, gt=0, lt=1)
    """The share of the truth's power that counts as resolved."""
    spectrum: Literal["zonal", "spherical"] = "zonal"
    """`spherical` treats all directions and latitudes alike, but needs whole global fields."""

    def check(self, subject: Subject) -> None:
        for native in (subject.native(), subject.native(truth=True)):
            _TRANSFORMS[self.spectrum].highest(native.zones)

    def sums(self, block: Block) -> Sums:
        radius = np.cos(np.radians(block.grid.lat)) if self.spectrum == "zonal" else np.ones(1)
        return {**_spectra(block, _TRANSFORMS[self.spectrum]), **block.sums(radius=radius)}

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        circumference = 2 * np.pi * EARTH_RADIUS_KM * sums["radius"] / sums["weight"]
        return circumference / _last_kept(_mean_power(sums, "forecast"), _mean_power(sums, "truth"), self.share)

    def units(self, subject: Subject) -> str:
        return "km"
