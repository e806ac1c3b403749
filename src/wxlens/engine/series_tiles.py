"""Handing each tile of points to the metrics, and gathering what they measure."""

import functools
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wxlens.data import Floats, Seconds, Values
from wxlens.data.compiling import read_only
from wxlens.engine.series_days import Daily
from wxlens.engine.series_plan import Job, Key, Meeting, VariablePlan
from wxlens.modelling.rollout import prefixed, unprefixed
from wxlens.plugin.series import Days, Measured, Tile, member_mean


class Gaps(NamedTuple):
    """What is true of a forecast's days, whatever other forecasts stand beside it."""

    in_forecast: bool = False
    in_truth: bool = False


@dataclass
class Measurements:
    points: dict[Key, dict[str, Values]] = field(default_factory=dict)
    sums: dict[Key, dict[str, Floats]] = field(default_factory=dict)
    """Area-weighted sums, and the sums of their weights, `[2, region, ...]`."""

    def add(self, other: "Measurements", tile: slice, points: int) -> None:
        for key, arrays in other.sums.items():
            own = self.sums.setdefault(key, {})
            own |= {name: own.get(name, 0) + sums for name, sums in arrays.items()}
        for key, values in other.points.items():
            if key not in self.points:
                self.points[key] = {name: np.empty(points, np.float32) for name in values}
            for name, whole in self.points[key].items():
                whole[tile] = values[name]

    def arrays(self, key: Key) -> dict[str, NDArray[Any]]:
        return prefixed("points", self.points[key]) | prefixed("sums", self.sums[key])

    def enter(self, key: Key, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.points[key], self.sums[key] = unprefixed("points", arrays), unprefixed("sums", arrays)

    def gaps(self, meeting: int, forecast: str) -> Gaps:
        sums = self.sums[meeting, forecast, None]
        return Gaps(bool(sums["lacking"][0].any()), bool(np.less(*sums["known"]).any()))

    def by_job(self, plan: VariablePlan) -> Iterator[tuple[Job, Measured]]:
        for number, meeting in enumerate(plan.meetings):
            for job in meeting.jobs:
                key, gaps = (number, job.subject.forecast, job.label), self.sums[number, job.subject.forecast, None]
                means = {name: total / weight for name, (total, weight) in self.sums[key].items()}
                coverage = np.asarray(np.divide(*gaps["scored"])).round(12)
                yield job, Measured(job.subject, self.points[key], means, coverage)

    def missing(self, meeting: int, forecast: str) -> float:
        """The share of the truth's values that the forecast lacks."""
        gaps = self.sums[meeting, forecast, None]
        return float(gaps["lacking"][0].sum() / gaps["known"][0].sum())


class TileWork:
    def __init__(
        self, plan: VariablePlan, tile: slice, read: Callable[[Daily], Values], rollouts: Container[str]
    ) -> None:
        """The gaps of `rollouts` are failures, which take no day from the other forecasts."""
        self._plan, self._reader, self._rollouts = plan, _Reader(plan.series, read), rollouts
        self._weights, self._found = read_only(plan.places.weights[:, tile]), Measurements()
        self._shared: dict[Hashable, Any] = {}

    def measure(self, due: Container[Key]) -> Measurements:
        """The forecasts that are not `due` must have no gaps."""
        with np.errstate(all="ignore"):
            for number, meeting in enumerate(self._plan.meetings):
                names = [name for name in meeting.forecasts if (number, name, None) in due]
                pairs = self._pairs(number, meeting, names) if names else {}
                for job in meeting.jobs:
                    if (key := (number, job.subject.forecast, job.label)) in due:
                        self._keep(key, job.metric.measure(self._tile(job, meeting, *pairs[key[1]])))
        return self._found

    def _tile(self, job: Job, meeting: Meeting, forecast: Values, truth: Values) -> Tile:
        subject, pairing, start_error = job.subject, self._plan.pairings[job.subject.forecast], None
        if subject.has_start_error and pairing.at_start:
            analysis, observed = (self._reader.on(series, meeting.start_days) for series in pairing.at_start)
            start_error = member_mean(analysis - observed)
        history = self._reader.truth(pairing.truth, subject.history)
        return Tile(subject, forecast, truth, history, start_error, self._shared)

    def _keep(self, key: Key, arrays: Mapping[str, NDArray[Any]]) -> None:
        from wxlens.engine.series_kernels import weighted_sums

        points, sums = self._found.points.setdefault(key, {}), self._found.sums.setdefault(key, {})
        for name, values in arrays.items():
            if np.shape(values)[:1] != self._weights.shape[1:]:
                raise ValueError(f"The metric '{key[2]}' gave '{name}' the shape {np.shape(values)}, not [point, ...].")
            flat = np.reshape(values, (len(values), -1)).astype("f4" if values.dtype == "f4" else "f8", copy=False)
            sums[name] = weighted_sums(read_only(flat), self._weights).reshape(2, -1, *values.shape[1:])
            if values.ndim == 1 and key[2]:
                points[name] = values

    def _pairs(self, number: int, meeting: Meeting, names: list[str]) -> dict[str, tuple[Values, Values]]:
        """Each forecast and its truth, missing wherever any stored forecast or truth is."""
        pairs, lacking, unknown = {}, {}, {}
        for name in names:
            pairing = self._plan.pairings[name]
            forecast = self._reader.on(pairing.leads[meeting.lead_day], meeting.days.times)
            truth = self._reader.truth(pairing.truth, meeting.days)
            pairs[name], lacking[name], unknown[name] = (
                (forecast, truth),
                np.isnan(forecast).all(axis=0),
                np.isnan(truth),
            )
        joint = functools.reduce(
            np.logical_or, [*unknown.values(), *(own for name, own in lacking.items() if name not in self._rollouts)]
        )
        for name, (forecast, truth) in pairs.items():
            gaps = joint | lacking[name]
            shares = dict.fromkeys(("scored", "known"), np.ones(len(truth))) | {"lacking": np.zeros(len(truth))}
            if gaps.any():
                pairs[name] = read_only(np.where(gaps, np.nan, forecast)), read_only(np.where(gaps, np.nan, truth))
                masks = {"scored": ~gaps, "known": ~unknown[name], "lacking": lacking[name] & ~unknown[name]}
                shares = {kind: mask.mean(axis=-1) for kind, mask in masks.items()}
            self._keep((number, name, None), shares)
        return pairs


class _Reader:
    """One tile's series, each read once."""

    def __init__(self, series: Mapping[Daily, Daily], read: Callable[[Daily], Values]) -> None:
        self._series, self._read = series, read
        self._whole: dict[Daily, Values] = {}
        self._truths: dict[tuple[Daily, Days], Values] = {}

    def on(self, series: Daily, days: Seconds) -> Values:
        """`[member, point, day]`, NaN on the days that it lacks."""
        stored = self._series[series]
        if series not in self._whole:
            self._whole[series] = self._read(stored)
        values, at = self._whole[series], np.searchsorted(stored.days, days).clip(max=len(stored.days) - 1)
        if (lacking := stored.days[at] != days).any():
            return np.where(lacking, np.nan, values.take(at, axis=-1))
        in_a_row = len(at) and at[-1] - at[0] < len(at)
        return read_only(values[..., at[0] : at[-1] + 1] if in_a_row else values.take(at, axis=-1))

    def truth(self, series: Daily, days: Days) -> Values:
        """`[point, day]`. For the same days it is the same array, so that metrics share work on it."""
        if (series, days) not in self._truths:
            self._truths[series, days] = self.on(series, days.times)[0]
        return self._truths[series, days]
