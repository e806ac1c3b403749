"""Handing each tile of points to the metrics, and gathering what they measure."""

import functools
from collections.abc import Container, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wxlens.data import DAY, Floats, Seconds, Values, parallel_map
from wxlens.data.compiling import read_only
from wxlens.engine.series_days import Daily
from wxlens.engine.series_plan import Job, Meeting, VariablePlan
from wxlens.engine.series_store import TileStore
from wxlens.engine.studies import Progress
from wxlens.plugin.series import Days, Measured, Tile, member_mean

_MOST_TILES = 8
"""At once, which bounds the memory."""
_ROUND = 32

Key = tuple[Job, str] | tuple[Meeting, str, str]
Sums = dict[Key, Floats]
"""Area-weighted sums, and the sums of their weights, `[2, region, ...]`."""


class Measuring:
    def __init__(self, plan: VariablePlan, store: TileStore, rollouts: Container[str]) -> None:
        """The gaps of `rollouts` are failures, which take no day from the other forecasts."""
        self._plan, self._store, self._rollouts = plan, store, rollouts
        self._points: dict[Job, dict[str, Values]] = {job: {} for meeting in plan.meetings for job in meeting.jobs}
        self._sums: Sums = {}

    def run(self, steps: int, progress: Progress) -> None:
        tiles = self._store.tiles
        for first in range(0, len(tiles), _ROUND):
            # Added in order, so that the number of threads changes no digit.
            for sums in parallel_map(self._measure, tiles[first : first + _ROUND], _MOST_TILES):
                for key, own in sums.items():
                    self._sums[key] = self._sums.get(key, 0) + own
            progress(steps * min(first + _ROUND, len(tiles)) // len(tiles) - steps * first // len(tiles))

    def results(self) -> Iterator[tuple[Job, Measured]]:
        means: dict[Job, dict[str, Floats]] = {job: {} for job in self._points}
        for key, (total, weight) in self._sums.items():
            if isinstance(key[0], Job):
                means[key[0]][key[1]] = total / weight
        for meeting in self._plan.meetings:
            for job in meeting.jobs:
                total, weight = self._sums[meeting, job.subject.forecast, "scored"]
                yield job, Measured(job.subject, self._points[job], means[job], total / weight)

    def missing(self, meeting: Meeting, forecast: str) -> float:
        """The share of the truth's values that the forecast lacks."""
        return float(
            self._sums[meeting, forecast, "lacking"][0].sum() / self._sums[meeting, forecast, "known"][0].sum()
        )

    def _measure(self, points: slice) -> Sums:
        plan, reader = self._plan, _Reader(self._plan.series, self._store, points)
        weights, sums = read_only(plan.places.weights[:, points]), Sums()
        with np.errstate(all="ignore"):
            for meeting in plan.meetings:
                pairs = self._pairs(meeting, reader, weights, sums)
                for job in meeting.jobs:
                    subject, pairing = job.subject, plan.pairings[job.subject.forecast]
                    start_error = None
                    if subject.has_start_error and pairing.at_start:
                        starts = meeting.days.times - (meeting.lead_day or 0) * DAY
                        forecast, truth = (reader.on(series, starts) for series in pairing.at_start)
                        start_error = member_mean(forecast - truth)
                    history, shared = reader.history(pairing.truth, subject.history)
                    found = job.metric.measure(Tile(subject, *pairs[subject.forecast], history, start_error, shared))
                    for name, values in found.items():
                        sums[job, name] = self._keep(job, name, np.asarray(values), points, weights)
        return sums

    def _keep(self, job: Job, name: str, values: NDArray[Any], points: slice, weights: Floats) -> Floats:
        if values.shape[:1] != weights.shape[1:]:
            raise ValueError(
                f"The metric '{job.metric.name}' gave '{name}' the shape {values.shape}, not [point, ...]."
            )
        if values.ndim == 1:
            if name not in (kept := self._points[job]):
                kept.setdefault(name, np.empty(len(self._plan.places.points), np.float32))
            kept[name][points] = values
        return _regional_sums(values, weights)

    def _pairs(
        self, meeting: Meeting, reader: "_Reader", weights: Floats, sums: Sums
    ) -> dict[str, tuple[Values, Values]]:
        """Each forecast and its truth, missing wherever any stored forecast or truth is."""
        pairs, lacking, unknown = {}, {}, {}
        for name in meeting.forecasts:
            pairing = self._plan.pairings[name]
            forecast, truth = (
                reader.on(own, meeting.days.times) for own in (pairing.leads[meeting.lead_day], pairing.truth)
            )
            pairs[name], lacking[name], unknown[name] = (
                (forecast, truth[0]),
                np.isnan(forecast).all(axis=0),
                np.isnan(truth[0]),
            )
        joint = functools.reduce(
            np.logical_or, [*unknown.values(), *(own for name, own in lacking.items() if name not in self._rollouts)]
        )
        for name, (forecast, truth) in pairs.items():
            gaps = joint | lacking[name]
            shares = dict.fromkeys(("scored", "known"), np.ones(len(gaps))) | {"lacking": np.zeros(len(gaps))}
            if gaps.any():
                pairs[name] = read_only(np.where(gaps, np.nan, forecast)), read_only(np.where(gaps, np.nan, truth))
                masks = {"scored": ~gaps, "known": ~unknown[name], "lacking": lacking[name] & ~unknown[name]}
                shares = {kind: mask.mean(axis=-1) for kind, mask in masks.items()}
            sums |= {(meeting, name, kind): _regional_sums(share, weights) for kind, share in shares.items()}
        return pairs


def _regional_sums(values: NDArray[Any], weights: Floats) -> Floats:
    from wxlens.engine.series_kernels import weighted_sums

    flat = values.reshape(len(values), -1).astype(np.float32 if values.dtype == np.float32 else np.float64, copy=False)
    return weighted_sums(read_only(flat), weights).reshape(2, len(weights), *values.shape[1:])


class _Reader:
    """One tile's series, each read once."""

    def __init__(self, series: Mapping[Daily, Daily], store: TileStore, points: slice) -> None:
        self._series, self._store, self._points = series, store, points
        self._whole: dict[Daily, Values] = {}
        self._histories: dict[tuple[Daily, Days], tuple[Values, dict[Hashable, Any]]] = {}

    def on(self, series: Daily, days: Seconds) -> Values:
        """`[member, point, day]`, NaN on the days that it lacks."""
        stored = self._series[series]
        if series not in self._whole:
            self._whole[series] = self._store.read(stored, self._points)
        values, at = self._whole[series], np.searchsorted(stored.days, days).clip(max=len(stored.days) - 1)
        if (lacking := stored.days[at] != days).any():
            return np.where(lacking, np.nan, values.take(at, axis=-1))
        in_a_row = len(at) and at[-1] - at[0] < len(at)
        return read_only(values[..., at[0] : at[-1] + 1] if in_a_row else values.take(at, axis=-1))

    def history(self, truth: Daily, days: Days) -> tuple[Values, dict[Hashable, Any]]:
        """The values, and a place for what metrics compute of them."""
        if (truth, days) not in self._histories:
            self._histories[truth, days] = self.on(truth, days.times)[0], {}
        return self._histories[truth, days]
