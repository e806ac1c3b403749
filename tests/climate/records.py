"""Simulated daily records in canonical form."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from synthetic import _dataset

DAY, HOUR = np.timedelta64(24, "h"), np.timedelta64(1, "h")


def dates(first, last, every="D", months=range(1, 13)):
    times = pd.date_range(first, last, freq=every)
    return times[times.month.isin(months)]


def winters(first, last):
    """Named for the years in which they end."""
    return dates(f"{first - 1}-12-01", f"{last}-03-01", months=(12, 1, 2))


def winter_of(times):
    return np.asarray(times.year + (times.month == 12))


def red_noise(seed, shape, correlation=0.7):
    """Of variance 1, autocorrelated along the first axis."""
    white = np.random.default_rng(seed).standard_normal((shape[0] + 50, *shape[1:]))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], white, axis=0)[50:]


def record(times, values, name="t2m", units="K", lat=None, lon=None, **attrs):
    """From `values[time, lat, lon]` or `[time, member, lat, lon]`."""
    values = np.asarray(values, float)
    members = {"member": np.arange(values.shape[1])} if values.ndim == 4 else {}
    return _dataset(values, name, units, {"time": times} | members, lat, lon, attrs)[name]


def uniform(times, values, shape=(2, 3), **keys):
    """The same series at every point."""
    return record(times, np.broadcast_to(np.reshape(values, (-1, 1, 1)), (len(times), *shape)), **keys)


def issued(valid, *lead_hours):
    """Forecasts from 00 UTC that give the record `valid` at these leads. Where it ends, they are left out."""
    leads = xr.DataArray(np.array(lead_hours) * HOUR, dims="lead_time")
    days = np.unique(valid.time.dt.floor("D"))
    starts = np.unique(days[:, None] - leads.values // DAY * DAY)
    starts = starts[np.isin(starts[:, None] + leads.values, valid.time).all(axis=1)]
    starts = xr.DataArray(starts, dims="init_time")
    return valid.sel(time=starts + leads).drop_vars("time").assign_coords(init_time=starts, lead_time=leads)


def plus(values, change):
    return (values + change).rename(values.name)


def map_of(results, label, part):
    """Without the axes that have one label."""
    return figure(results, label, f"{part}_map").values.squeeze(drop=True)


def figure(results, label, name):
    return next(own for own in results.figures[label] if own.name == name)


def noted(results, words):
    return any(words in note for note in results.run.notes)
