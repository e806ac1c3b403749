"""95% intervals from a circular block bootstrap over starts.

Blocks of a few starts lose the correlation across their ends, and few starts give a noisy spread, so the plain
bootstrap covers too seldom. Each interval is widened by what both would cost if the starts' influence on the
score were an AR(1) series with its own lag-1 correlation.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from wxlens.data import Floats

LEAST_STARTS = 8
RESAMPLES = 1000
_MOST_UNITS = 400
"""Longer series are first added up in runs of consecutive starts."""
_SEED = 20240227
_SKEW = 2.0
"""(z² + 2) / (z² − 1) at 95%: how much further than the percentile bound the studentised one moves with skew."""
_CORRELATIONS = np.linspace(0, 0.95, 39)


def _block_length(starts: int) -> int:
    return round(float(starts ** (1 / 3)))


@functools.lru_cache(maxsize=32)
def _draws(starts: int) -> Floats:
    """`[sample, start]`: how often each resample holds each start, and then each start left out in turn."""
    length = _block_length(starts)
    firsts = np.random.default_rng(_SEED).integers(starts, size=(RESAMPLES, -(-starts // length), 1))
    drawn = (firsts + np.arange(length)).reshape(RESAMPLES, -1)[:, :starts] % starts
    times = np.bincount((drawn + starts * np.arange(RESAMPLES)[:, None]).ravel(), minlength=RESAMPLES * starts)
    return np.concatenate([times.reshape(RESAMPLES, starts), 1 - np.eye(starts)])


@functools.lru_cache(maxsize=32)
def _widening(starts: int) -> Floats:
    """For each of `_CORRELATIONS`, the factor that gives an interval its nominal coverage."""
    length, lags = _block_length(starts), np.arange(1, starts)
    # A dozen starts can look perfectly correlated by chance. They are never worth fewer than three independent ones.
    decay = np.minimum(_CORRELATIONS, (starts - 3) / (starts + 3))[:, None] ** lags
    true = 1 + 2 * decay @ (1 - lags / starts)
    # The bootstrap sees lags within a block only, and about the sample's own mean.
    seen = 1 + 2 * decay @ np.maximum(1 - lags / length, 0) - length * true / starts
    freedom = np.maximum(np.minimum(starts / true, 1.5 * starts / length) - 1, 3)
    # Student's 97.5% point over the normal one, by its series in 1 / freedom.
    student = 1 + 1.2104 / freedom + 1.44 / freedom**2 + 1.305 / freedom**3
    factor: Floats = np.sqrt(true / seen) * student
    return factor


@dataclass(frozen=True)
class Resampled:
    """A score `[sample, ...]` for each row of `_draws`. Those of two forecasts are paired, so they subtract."""

    values: Floats

    def __sub__(self, other: "Resampled") -> "Resampled":
        with np.errstate(invalid="ignore"):
            return Resampled(self.values - other.values)

    def interval(self, value: Floats) -> Floats:
        """The lower and upper bound `[2, ...]` about `value`. NaN if over 2% of the resamples have no score."""
        resampled, left_out = np.sort(np.moveaxis(self.values[:RESAMPLES], 0, -1)), self.values[RESAMPLES:]
        starts = len(left_out)
        with np.errstate(all="ignore"):
            influence = left_out - left_out.mean(axis=0)
            correlation = np.nan_to_num((influence[1:] * influence[:-1]).sum(axis=0) / (influence**2).sum(axis=0))
            # A short series understates its own correlation (Marriott and Pope 1954), and too low an estimate
            # costs more coverage than too high a one gains.
            correlation += (1 + 4 * correlation) / starts + 0.5 * np.sqrt((1 - correlation**2) / starts)
            low, middle, high = (resampled[..., round(share * (RESAMPLES - 1))] for share in (0.025, 0.5, 0.975))
            below, above = middle - low, high - middle
            # A skewed score's spread is least known on its long side, which percentiles alone understate.
            lean = np.clip(np.nan_to_num((above - below) / (above + below)), -0.3, 0.3)
            reach = np.stack([-below * (1 - _SKEW * np.minimum(lean, 0)), above * (1 + _SKEW * np.maximum(lean, 0))])
            bounds = value + np.interp(correlation, _CORRELATIONS, _widening(starts)) * reach
        return np.where(np.isfinite(resampled[..., round(0.98 * RESAMPLES)]), bounds, np.nan)


def resample(sums: Mapping[str, Floats], finish: Callable[[Mapping[str, Floats]], Floats]) -> Resampled:
    """`sums` are `[start, ...]` in order of time, and `finish` turns totals `[sample, ...]` into scores."""
    totals = {}
    for name, values in sums.items():
        firsts = np.linspace(0, len(values), min(len(values), _MOST_UNITS), endpoint=False).astype(int)
        units = np.add.reduceat(values, firsts)
        with np.errstate(invalid="ignore"):
            totals[name] = (_draws(len(units)) @ units.reshape(len(units), -1)).reshape(-1, *units.shape[1:])
    return Resampled(finish(totals))
