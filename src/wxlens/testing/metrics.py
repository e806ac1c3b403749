"""The checks of metrics. Each scores simulated data in two ways that must agree."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr

from wxlens.api import run
from wxlens.data import Floats
from wxlens.engine import limits, series_store
from wxlens.plugin import Block, CaseMetric, MapMetric, Metric, ModelMetric, SeriesMetric, Subject, Sums
from wxlens.results import Results
from wxlens.testing.samples import ensemble, scattered, weather, with_gaps
from wxlens.testing.verdicts import NotConforming, numbers, require_same

_BOX = {"name": "box", "lat": [-20, 70], "lon": [10, 220]}
_LABEL = "checked"


def check_metric(metric: Metric, variables: Sequence[str] = (), stored: Sequence[str] = (), **experiment: Any) -> None:
    """Determinism, chunking and missing values, for a metric of any kind.

    `variables` are those to score, by default the metric's own or t2m. The simulated data holds them, or else
    `stored`. `experiment` adds keys such as `climatology`.
    """
    variables = list(variables or metric.variables or ["t2m"])
    stored = stored or [*variables, *(own for name in variables for own in metric.also_reads(name))]
    keys = {"variables": variables, "regions": ["global", _BOX], "reports": []} | experiment
    sample = _sample(metric.model_copy(update={"label": _LABEL}), list(dict.fromkeys(stored)), keys)
    if isinstance(metric, CaseMetric | MapMetric):
        _check_untouched(sample)
    whole = sample.numbers()
    if not any(np.isfinite(own).any() for name, own in whole.items() if name not in ("cases", "coverage", "ideal")):
        raise NotConforming(f"{metric.name} gives no finite value, so there is nothing to check.")
    require_same(sample.numbers(), whole, "Determinism: a second run gave other results.", 0)
    _check_chunking(sample, whole)
    _check_scattered_gaps(sample, whole)
    if isinstance(metric, SeriesMetric):
        _check_missing_points(sample)
    if isinstance(metric, CaseMetric):
        _check_missing_start(sample)
    if isinstance(metric, CaseMetric | MapMetric):
        _check_missing_member(sample)


@dataclass(frozen=True)
class _Sample:
    metric: Metric
    truth: xr.Dataset
    stored: Mapping[str, xr.Dataset]
    """Forecasts by name."""
    keys: Mapping[str, Any]

    def results(self, **keys: Any) -> Results:
        years = {"training_years": "2009-2016"} if isinstance(self.metric, SeriesMetric) else {}
        forecasts = {name: {"source": own} | years for name, own in self.stored.items()}
        usual = {"truth": {"source": self.truth, "simulated": True}, "forecasts": forecasts, "metrics": [self.metric]}
        return run(usual | dict(self.keys) | keys)

    def numbers(self, **keys: Any) -> dict[str, Floats]:
        return numbers(self.results(**keys), _LABEL)

    def values(self, **keys: Any) -> dict[str, Floats]:
        """Without intervals and coverage, which gaps rightly change."""
        found = self.numbers(**keys)
        return found if isinstance(self.metric, MapMetric) else {"value": found.get("value", np.empty(0))}

    def lacking(self, gaps: xr.DataArray) -> Self:
        return replace(self, stored={name: with_gaps(own, gaps) for name, own in self.stored.items()})


def _sample(metric: Metric, stored: list[str], keys: dict[str, Any]) -> _Sample:
    if isinstance(metric, ModelMetric):
        from wxlens.testing.toy import toy_model

        truth = weather(stored, end="2024-01-06")
        toy = {"toy": {"model": toy_model(truth), "initial": truth}}
        return _Sample(metric, truth, {}, {"forecasts": toy, "leads": ["48h"]} | keys | {"regions": [_BOX]})
    if isinstance(metric, SeriesMetric):
        truth = weather(stored, "2009-01-01", "2024-12-31")
        starts = pd.date_range("2022-12-01", "2024-12-29")
        return _Sample(metric, truth, {"A": ensemble(truth, starts, 2, 0.5)}, keys)
    # No two cases share a valid time, and the January before gives a climatology.
    truth, starts = weather(stored, "2023-01-01"), pd.date_range("2024-01-02", periods=4, freq="2D")
    forecasts = {"A": ensemble(truth, starts, 5, 0.5), "B": ensemble(truth, starts, 4, 0.8)}
    return _Sample(metric, truth, forecasts, {"baseline": "B", "climatology": "truth"} | keys)


@contextmanager
def _in_pieces(**sizes: Any) -> Iterator[None]:
    with (
        mock.patch.multiple(limits, BLOCK_VALUES=1, **sizes),
        mock.patch.object(series_store, "_TILE_BYTES", 1),
        mock.patch.dict(os.environ, WXLENS_THREADS="3"),
    ):
        yield


def _check_chunking(sample: _Sample, whole: Mapping[str, Floats]) -> None:
    pieces = "tiles of 16 points" if isinstance(sample.metric, SeriesMetric) else "one case at a time"
    with mock.patch.dict(os.environ, WXLENS_THREADS="1") if not sample.stored else _in_pieces():
        require_same(sample.numbers(), whole, f"Chunking: {pieces} gave other results than all at once.")
    if sample.metric.pointwise and isinstance(sample.metric, CaseMetric | MapMetric):
        with _in_pieces(WHOLE_VALUES=1, PIECE_VALUES=450):
            require_same(sample.numbers(), whole, "Chunking: it is `pointwise`, but tiles of points change it.")
    if sample.stored:
        turned = {name: _turned(own) for name, own in sample.stored.items()}
        found = replace(sample, stored=turned, truth=_turned(sample.truth)).numbers()
        require_same(found, whole, "Order: it changes when the points are stored from north to south.")


def _turned(data: xr.Dataset) -> xr.Dataset:
    return data.isel(lat=np.arange(data.sizes["lat"])[::-1])


def _check_scattered_gaps(sample: _Sample, whole: Mapping[str, Floats]) -> None:
    """A case metric may pass over cases with gaps, as a spectrum does, so half of its starts stay whole."""
    truth, whole_until = sample.truth, np.datetime64("2024-01-06" if isinstance(sample.metric, CaseMetric) else "1900")
    gaps = scattered(truth, 0.02) | ((truth.lat == truth.lat[0]) & (truth.lon == 0))
    holed = replace(sample, truth=with_gaps(truth, gaps & (truth.time > whole_until)))
    for own in list(sample.stored.values())[:1]:
        holed = holed.lacking(scattered(own, 0.02, without=["member"]) & (own.init_time >= whole_until))
    for name, found in holed.values().items():
        before = np.isfinite(whole.get(name, found))
        # Rare events, and a map's own points, can be lost with the gaps.
        if found.shape == before.shape and (lost := (before & ~np.isfinite(found)).sum()) > 0.2 * before.sum():
            raise NotConforming(
                f"Missing values: gaps in 2% of the data cost {lost} of the {before.sum()} in `{name}`."
            )


def _check_missing_start(sample: _Sample) -> None:
    """The far south keeps its values, or the engine would drop the whole case."""

    def in_box(own: _Sample, **keys: Any) -> dict[str, Floats]:
        table = own.results(regions=["global", _BOX], **keys).table
        return {"value": table["value"][table["region"] == _BOX["name"]].to_numpy()}

    forecast, truth = sample.stored["A"], sample.truth
    *earlier, last = forecast.init_time.to_numpy()
    expected, north = in_box(sample, inits=earlier), truth.lat > -60
    holed = {"forecasts lack": sample.lacking(north & (forecast.init_time == last))}
    if sample.metric.uses_truth():
        holed["truth lacks"] = replace(sample, truth=with_gaps(truth, north & (truth.time > last)))
    for who, own in holed.items():
        require_same(in_box(own), expected, f"Missing values: a start counts in a region where the {who} all of it.")


def _check_missing_member(sample: _Sample) -> None:
    """A metric may also refuse incomplete ensembles, or have a part for each member."""
    forecast = sample.stored["A"]
    absent = with_gaps(forecast, forecast.member == forecast.member[-1])
    found, expected = (
        replace(sample, stored={**sample.stored, "A": own}).values()
        for own in (absent, forecast.isel(member=slice(-1)))
    )
    for name, values in found.items():
        if values.shape == expected[name].shape:
            fault = "Missing values: a member without values gives other results than an ensemble without it."
            require_same({name: np.where(np.isfinite(values), values, expected[name])}, {name: expected[name]}, fault)


def _check_missing_points(sample: _Sample) -> None:
    truth = sample.truth
    holed = replace(sample, truth=with_gaps(truth, truth.lon > 130)).values(regions=[_BOX])
    expected = sample.values(regions=[_BOX | {"lon": [10, 130]}])
    require_same(holed, expected, "Missing values: points that never have a value count in their region.")


class _Witness(CaseMetric):
    """Adds up a block's values."""

    name = "witness"

    def sums(self, block: Block) -> Sums:
        return block.sums(total=(block.forecast.astype(float) ** 2).sum(axis=1) + block.truth)

    def finish(self, sums: Sums, subject: Subject) -> Floats:
        return sums["total"]


def _check_untouched(sample: _Sample) -> None:
    results = sample.results(metrics=[_Witness(label="before"), sample.metric, _Witness(label="after")])
    fault = "Determinism: it writes to its block's arrays, which other metrics read."
    require_same(numbers(results, "after"), numbers(results, "before"), fault, 0)
