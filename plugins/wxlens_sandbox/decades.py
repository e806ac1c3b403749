"""Decades of the atmosphere with seasons and a warming trend, both in the temperature that it is relaxed towards.

Years are simulated side by side, each from its own spin-up, so the weather starts afresh on every 1 October.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wxlens_sandbox import dynamics, fields, runs, spectral
from wxlens_sandbox.dynamics import STEP_HOURS
from wxlens_sandbox.fields import HUMIDITY
from wxlens_sandbox.runs import TRUE_ATMOSPHERE
from wxlens_sandbox.spectral import RETAINED, SINE, Array, single

LAST_YEAR = 2025
Days = NDArray[np.datetime64]

_SPIN_UP_DAYS = 45
_BATCH = 12
_SAMPLE_HOURS = 6
_RELAXED_SHARE = STEP_HOURS / 24 / TRUE_ATMOSPHERE.radiation_days  # in one step
_SUMMER_WARMTH = 18.0  # K at the pole, over its winter
_POLAR_WARMING, _CONTINENTAL_WARMING = 4.0, 2.5  # in northern winter, in units of the global mean's


def _forcing_patterns() -> Array:
    """`[pattern, lat, lon]`: northern summer, southern summer, warming everywhere, and northern winter's extra."""
    lat, lon = np.meshgrid(spectral.LATITUDES, spectral.LONGITUDES, indexing="ij")
    north, south = np.maximum(SINE, 0), np.minimum(SINE, 0)
    continents = np.exp(-(((lat - 52) / 18) ** 2)) * np.cos(2 * np.radians(lon - 70))
    extra = _POLAR_WARMING * north**4 + _CONTINENTAL_WARMING * continents
    extra -= spectral.to_spectrum(single(extra))[0, 0]
    return single(np.broadcast_arrays(_SUMMER_WARMTH * north**2, _SUMMER_WARMTH * south**2, 1, extra))


def heating_step(kelvin: Array) -> Array:
    """The change in ψ over one step that raising the equilibrium temperature at every level by so much adds."""
    # Near the equator no balanced flow holds a temperature gradient: those parts of a pattern are dropped.
    unbalance = single(np.linalg.pinv(fields.BALANCE.astype(float), rcond=0.1))
    thickness = spectral.apply_by_wave(spectral.to_spectrum(kelvin), unbalance) * RETAINED
    flow = np.einsum("l,pwd->plwd", fields.GAS_CONSTANT * np.log(1000 / np.array(fields.MODEL_LEVELS)), thickness)
    change = dynamics.invert(single(np.einsum("kl,plwd->pkwd", dynamics.STRETCHING, flow)))
    change[..., 0, 0] = flow[..., 0, 0]
    return single(_RELAXED_SHARE * change)


def _first_day(years: NDArray[np.int64]) -> Days:
    """1 October before each year's January."""
    return ((years - 1970) * 12 - 3).astype("datetime64[M]").astype("datetime64[D]")


@dataclass(frozen=True)
class Decades:
    seed: int = 0
    first_year: int = 1980
    warming: float = 3.0
    """K by which the global mean equilibrium temperature rises, steadily, from the first day to the last."""

    @cached_property
    def days(self) -> Days:
        first, stop = _first_day(np.array([self.first_year, LAST_YEAR + 1]))
        return np.arange(first, stop)

    def states(self, positions: NDArray[np.intp]) -> Array:
        """The mean state of some `days`, without humidity."""
        name = f"decades-{self.seed}-{self.first_year}-{self.warming}-{runs.source_digest('decades')}"
        unpacked = np.zeros((len(positions), HUMIDITY, *RETAINED.shape), np.float32)
        unpacked[..., RETAINED] = runs.stored(name, self._simulate)[positions]
        return unpacked

    def _strengths(self, days: Days) -> Array:
        """`[day, pattern]`."""
        winter = (1 + np.cos(2 * np.pi * (days - np.datetime64("2000-01-05")).astype(float) / 365.2425)) / 2
        risen = self.warming * (days - self.days[0]).astype(float) / self.days.size
        return single(np.column_stack([1 - winter, winter, risen, risen * winter]))

    def _simulate(self) -> Array:
        years = np.arange(self.first_year, LAST_YEAR + 1)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.concatenate(list(pool.map(self._simulate_years, np.array_split(years, -(-years.size // _BATCH)))))

    def _simulate_years(self, years: NDArray[np.int64]) -> Array:
        """Daily means of 00, 06, 12 and 18 UTC."""
        firsts, patterns = _first_day(years), heating_step(_forcing_patterns())
        state = np.stack([dynamics.initial_state(np.random.default_rng([self.seed, year, 3])) for year in years])
        means = np.empty((years.size, 366, HUMIDITY, RETAINED.sum()), np.float32)
        for day in range(-_SPIN_UP_DAYS, 366):
            heating = np.tensordot(self._strengths(firsts + day), patterns, 1)
            samples = []
            for hour in range(0, 24, STEP_HOURS):
                if hour % _SAMPLE_HOURS == 0:
                    samples.append(state[:, :HUMIDITY, RETAINED])
                state, _ = TRUE_ATMOSPHERE.step(state)
                # The dynamics leave the global mean alone, so it is relaxed here.
                state[:, :HUMIDITY, 0, 0] *= 1 - _RELAXED_SHARE
                state[:, :HUMIDITY] += heating
            means[:, max(day, 0)] = np.mean(samples, axis=0)
        runs.check_finite(state)
        return means[np.arange(366) < (_first_day(years + 1) - firsts).astype(int)[:, None]]
