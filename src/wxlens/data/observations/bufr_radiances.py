"""Satellite sounders in BUFR: the instrument, its own channel numbers, and scaled radiances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wxlens.data.grids.base import Floats
from wxlens.data.observations.bufr_stack import Stack
from wxlens.data.observations.form import Readings
from wxlens.data.observations.notes import Notes

RADIANCES = {"brightnessTemperature": "bt", "scaledIasiRadiance": "radiance", "scaledRadiance": "radiance"}
_TOVS_CHANNEL = "tovsOrAtovsOrAvhrrInstrumentationChannelNumber"
SOUNDER_COORDINATES = (
    *(_TOVS_CHANNEL, "channelNumber", "satelliteInstruments", "satelliteSensorIndicator"),
    *("startChannel", "endChannel", "channelScaleFactor"),
)
# WMO code table 0 02 150 numbers the channels of several instruments in one run. These are the first ones.
_TOVS_STARTS = {1: "hirs", 21: "msu", 25: "ssu", 28: "amsua", 43: "amsub", 48: "avhrr"}
# WMO code table 0 02 019.
_INSTRUMENTS = {203: "mhs", 221: "iasi", 570: "amsua", 574: "amsub", 621: "atms", 908: "ssmis"}


def sounder(stack: Stack) -> tuple[Any, Floats]:
    """Each report's instrument, and the number that BUFR gives to its first channel."""
    if _TOVS_CHANNEL in stack.places:
        starts = np.array(list(_TOVS_STARTS))
        index = (np.searchsorted(starts, stack.first(_TOVS_CHANNEL), side="right") - 1).clip(0)
        names = np.array(list(_TOVS_STARTS.values()), object)[index]
        # MHS took AMSU-B's place, and its channel numbers.
        return np.where(stack.first("satelliteSensorIndicator") == 11, "mhs", names), starts[index]
    numbers, index = np.unique(stack.first("satelliteInstruments"), return_inverse=True)
    known = [_INSTRUMENTS.get(n, "satellite" if np.isnan(n) else f"instrument{n:.0f}") for n in numbers]
    return np.array(known, object)[index], np.ones(stack.size)


def radiances(stack: Stack, first_channel: Floats, notes: Notes) -> Iterator[Readings]:
    numbering = _TOVS_CHANNEL if _TOVS_CHANNEL in stack.places else "channelNumber"
    for name, variable in RADIANCES.items():
        report, values, channel = stack.report(name), stack.every(name), stack.in_force(numbering, name)
        if variable == "radiance" and values.size:
            astray = _out_of_order(report, channel) & ~np.isnan(values)
            notes.tally("Left out {} from where the channel numbers stop ascending.", astray.sum(), "radiance")
            values = np.where(astray, np.nan, values)
            values = values / 10 ** _band_exponent(stack, report, channel)
        own_number = np.nan_to_num(channel - first_channel[report] + 1).clip(0).astype(np.int64).ravel()
        yield Readings(variable, report.ravel(), values.ravel(), channel=own_number).only(own_number > 0)


def _out_of_order(report: Any, channel: Floats) -> Any:
    """In some files channel numbers and radiances change places partway, in all reports at one point."""
    falls = np.diff(channel, prepend=0) <= 0
    subset = report[0]
    falls = falls.any(axis=0) & (np.diff(subset, prepend=-1) == 0)
    return pd.Series(falls).groupby(subset).cummax().to_numpy()


def _band_exponent(stack: Stack, report: Any, channel: Floats) -> Floats:
    """IASI's radiances are whole numbers, scaled by a power of ten that each band of channels states."""
    exponent = np.full(channel.shape, np.nan)
    given = stack.every("channelScaleFactor")
    # Further scale factors, for the imager's channels, follow those of the bands.
    places = stack.places_of("channelScaleFactor")
    of_bands = np.searchsorted(places, stack.places_of("endChannel"))
    first, last, owner = stack.every("startChannel"), stack.every("endChannel"), stack.report("endChannel")
    for band, factor in enumerate(of_bands[of_bands < places.size]):
        inside = (first[:, [band]] <= channel) & (channel <= last[:, [band]]) & (owner[:, [band]] == report)
        exponent = np.where(inside, given[:, [factor]], exponent)
    return exponent
