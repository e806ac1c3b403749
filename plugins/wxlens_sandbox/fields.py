"""Weather on the grid, diagnosed from the model's state.

A *state* is `[..., component, wave, degree]`: spectra of the streamfunction (m²/s) at `MODEL_LEVELS`, then
of the logarithm of specific humidity at 850 hPa. Every function returns `[..., lat, lon]` in SI units, and
takes any level in hPa, through the parabola in log-pressure that joins the three model levels.
"""

import numpy as np

from wxlens_sandbox import spectral
from wxlens_sandbox.spectral import COSINE, LAPLACIAN, SINE, Array, single, to_grid

EARTH_RADIUS = 6.371e6
ROTATION_RATE = 7.292e-5
GRAVITY = 9.80665
GAS_CONSTANT = 287.05
LAPSE_RATE = 0.0065

MODEL_LEVELS = (250, 500, 850)
HUMIDITY = len(MODEL_LEVELS)
STATE_SHAPE = (len(MODEL_LEVELS) + 1, *spectral.RETAINED.shape)

_MEAN_GEOPOTENTIAL = GRAVITY * np.array([10570.0, 5640.0, 1460.0])
_PARABOLAS = np.linalg.inv(np.vander(np.log(MODEL_LEVELS), increasing=True))
_SURFACE_WIND_SHARE = 0.75
_SURFACE_WIND_TURN = np.radians(20) * np.tanh(5 * SINE)  # towards low pressure, in either hemisphere

# Height in m, latitude and longitude of the top, and half-widths in degrees of latitude and longitude.
_MOUNTAINS = {
    "Tibet": (3500, 34, 88, 10, 20),
    "Rockies": (1800, 43, 249, 16, 12),
    "Greenland": (1800, 72, 319, 8, 18),
    "Andes": (1800, -24, 292, 18, 8),
    "Antarctica": (2200, -82, 80, 12, 110),
}


def _orography() -> Array:
    height = np.zeros(spectral.GRID_SHAPE)
    for top, lat, lon, lat_width, lon_width in _MOUNTAINS.values():
        north = (spectral.LATITUDES[:, None] - lat) / lat_width
        east = ((spectral.LONGITUDES - lon + 180) % 360 - 180) / lon_width
        height += top * np.exp(-(north**2) - east**2)
    return single(height)


def _linear_balance() -> Array:
    """Matrices from ψ to Φ in ∇²Φ = ∇·(f∇ψ), which unlike Φ = fψ holds across the equator."""
    # 2∇·(μ∇ψ) = ∇²(μψ) + μ∇²ψ + 2μψ, since ∇²μ = −2μ.
    source, target = LAPLACIAN[:, :, None], LAPLACIAN[:, None, :]
    inverse = np.divide(1, target, out=np.zeros_like(target), where=target != 0)
    balance = single(ROTATION_RATE * spectral.TIMES_SINE * (target + source + 2) * inverse)
    # The global mean of ψ moves nothing, so it can hold the change in the global mean of Φ.
    balance[0, 0, 0] = ROTATION_RATE
    return balance


OROGRAPHY = _orography()
BALANCE = _linear_balance()


def _weights_at(level: float) -> Array:
    return single(np.array([1, np.log(level), np.log(level) ** 2]) @ _PARABOLAS)


def _blend(state: Array, weights: Array) -> Array:
    blended: Array = np.einsum("l,...lwd->...wd", weights, state[..., :HUMIDITY, :, :])
    return blended


def _balanced(state: Array, weights: Array) -> Array:
    anomaly = to_grid(spectral.apply_by_wave(_blend(state, weights), BALANCE))
    return anomaly + float(weights @ _MEAN_GEOPOTENTIAL)


def geopotential(state: Array, level: float) -> Array:
    return _balanced(state, _weights_at(level))


def temperature(state: Array, level: float) -> Array:
    """Hydrostatic: T = −(∂Φ/∂ln p) / R."""
    return _balanced(state, single(np.array([0, 1, 2 * np.log(level)]) @ _PARABOLAS / -GAS_CONSTANT))


def eastward_wind(state: Array, level: float) -> Array:
    return spectral.sine_derivative(_blend(state, _weights_at(level))) * (COSINE / -EARTH_RADIUS)


def northward_wind(state: Array, level: float) -> Array:
    return spectral.longitude_derivative(_blend(state, _weights_at(level))) / (COSINE * EARTH_RADIUS)


def log_saturation_humidity(kelvin: Array, level: float) -> Array:
    """Clausius–Clapeyron with a constant latent heat, from 6.11 hPa of vapour at 0 °C."""
    return single(float(np.log(0.622 * 6.11 / level)) + 5420 * (1 / 273.15 - 1 / kelvin))


def specific_humidity(state: Array, level: float) -> Array:
    """The relative humidity of 850 hPa, lessened with height and at most 100%."""
    log_relative = to_grid(state[..., HUMIDITY, :, :]) - log_saturation_humidity(temperature(state, 850), 850)
    log_relative = np.minimum(log_relative + 0.7 * float(np.log(level / 850)), 0)
    return single(np.exp(log_relative + log_saturation_humidity(temperature(state, level), level)))


def temperature_2m(state: Array) -> Array:
    polar_inversion = 8 * SINE**8
    return single(temperature(state, 1000) - polar_inversion - LAPSE_RATE * OROGRAPHY)


def sea_level_pressure(state: Array) -> Array:
    return single(1e5 * np.exp(geopotential(state, 1000) / (GAS_CONSTANT * temperature(state, 1000))))


def _wind_10m(state: Array, turn: Array) -> Array:
    u, v = eastward_wind(state, 925), northward_wind(state, 925)
    return single(_SURFACE_WIND_SHARE * (u * np.cos(turn) - v * np.sin(turn)))


def eastward_wind_10m(state: Array) -> Array:
    return _wind_10m(state, single(_SURFACE_WIND_TURN))


def northward_wind_10m(state: Array) -> Array:
    return _wind_10m(state, single(_SURFACE_WIND_TURN - np.pi / 2))
