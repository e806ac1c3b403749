"""The observing system: what its instruments report of the truth, as wxlens' table of observations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from intake.readers.readers import BaseReader
from pydantic import TypeAdapter, ValidationError

from wxlens.data import GRAVITY, HOUR, EndTime, Floats, InputError, Time, format_time
from wxlens_sandbox import fields, platforms
from wxlens_sandbox.platforms import Satellite
from wxlens_sandbox.radiances import Channel
from wxlens_sandbox.reader import LEVELS, checked_world
from wxlens_sandbox.runs import World
from wxlens_sandbox.sampling import TRUTH_TIMES, Episode, interpolate

# Noise is seeded by episode, and episodes are fixed, so a report is the same in any period that has it.
_EPISODE_LENGTH = 16
_MISSING_REPORTS = 0.05
_MISSING_VALUES = 0.01


class _Reports(NamedTuple):
    columns: dict[str, Any]
    """What each report's values share."""
    kinds: dict[str, Any]
    """What tells the values of one report apart."""
    exact: Floats
    """`[report, kind]`."""
    noise: Floats


@dataclass(frozen=True)
class _Network:
    instrument: str
    hours: int
    noise: Mapping[str, float]
    levels: tuple[int, ...] = (0,)

    def observe(self, episode: Episode, start: int, stop: int) -> _Reports:
        names, lat, lon = platforms.stations(self.instrument)
        times = np.arange(start, stop, self.hours * HOUR)
        site, time = np.tile(np.arange(len(names)), times.size), times.repeat(len(names))
        columns = {"time": time, "lat": lat[site], "lon": lon[site], "station": _STATIONS.get_indexer(names)[site]}
        if self.instrument == "surface":
            columns["height"] = interpolate(fields.OROGRAPHY[None], 0 * lat, lat, lon).round()[site]
        variables = [(name, level) for level in self.levels for name in self.noise]
        kinds = {
            "variable": _VARIABLES.get_indexer([name for name, _ in variables]),
            "pressure": [level or np.nan for _, level in variables],
        }
        noise = np.array([self.noise[name] for name, _ in variables])
        return _Reports(columns, kinds, episode.sample(variables, time, lat[site], lon[site]), noise)


@dataclass(frozen=True)
class _Sounder:
    instrument: str
    satellite: Satellite
    channels: tuple[Channel, ...]

    def observe(self, episode: Episode, start: int, stop: int) -> _Reports:
        spots = self.satellite.spots(start, stop)
        wet = any(channel.vapour for channel in self.channels)
        variables = [("t2m", 0), *((name, level) for name in "tq"[: 1 + wet] for level in LEVELS)]
        surface, temperature, humidity = np.hsplit(episode.sample(variables, *spots[:3]), [1, 1 + len(LEVELS)])
        air = temperature, humidity if wet else 0 * temperature, surface[:, 0]
        exact = np.column_stack([channel.brightness(*air, spots.zenith) for channel in self.channels])
        columns = spots._asdict() | {"station": _STATIONS.get_loc(self.satellite.name)}
        kinds = {"variable": _VARIABLES.get_loc("bt"), "channel": np.arange(len(self.channels)) + 1}
        return _Reports(columns, kinds, exact, np.array([channel.noise for channel in self.channels]))


NETWORKS = (
    _Network("surface", 6, {"t2m": 0.5, "msl": 50, "u10": 0.7, "v10": 0.7}),
    _Network("sonde", 12, {"z": 5 * GRAVITY, "t": 0.4, "u": 1, "v": 1}, LEVELS),
)
SOUNDERS = (
    _Sounder(
        "tsounder",
        Satellite("afternoon", 13.5),
        (Channel(0.4, dry_peak=2000), Channel(0.25, 850), Channel(0.25, 550), Channel(0.25, 300)),
    ),
    _Sounder("qsounder", Satellite("morning", 21.5), (Channel(0.5, 3000, vapour=0.1), Channel(0.5, 3000, vapour=0.6))),
)
_SYSTEM: tuple[_Network | _Sounder, ...] = (*NETWORKS, *SOUNDERS)
_INSTRUMENTS = pd.Index([each.instrument for each in _SYSTEM])
_STATIONS = pd.Index([*platforms.stations("surface").names, *(sounder.satellite.name for sounder in SOUNDERS)])
_VARIABLES = pd.Index([*(name for network in NETWORKS for name in network.noise), "bt"])
# The table's columns, with what stands where an instrument has none. Labels are held as their positions.
_EMPTY = {
    "time": 0, "lat": np.nan, "lon": np.nan, "height": np.nan, "pressure": np.nan, "station": 0, "instrument": 0,
    "variable": 0, "channel": 0, "interval": 0, "zenith": np.nan, "value": np.nan,
}  # fmt: skip


def _rows(world: World, first: int, last: int, noise: float) -> Iterator[dict[str, Any]]:
    for stored in range(0, TRUTH_TIMES.size - 1, _EPISODE_LENGTH):
        span = slice(stored, stored + _EPISODE_LENGTH + 1)
        start, stop = map(int, TRUTH_TIMES[span][[0, -1]])
        stop += stop == TRUTH_TIMES[-1]  # no later episode has the truth's last instant
        if stop <= first or start > last:
            continue
        episode = Episode(world, span)
        for number, instrument in enumerate(_SYSTEM):
            columns, kinds, exact, deviation = instrument.observe(episode, start, stop)
            random = np.random.default_rng([world.seed, stored, number, 2])
            value = exact + noise * deviation * random.standard_normal(exact.shape)
            wanted = (random.random(len(exact)) >= _MISSING_REPORTS) & (columns["time"] >= first)
            wanted &= columns["time"] <= last
            kept = wanted[:, None] & (random.random(exact.shape) >= _MISSING_VALUES)
            cells = _EMPTY | {name: np.reshape(column, (-1, 1)) for name, column in columns.items()} | kinds
            cells |= {"instrument": number, "value": value}
            yield {name: np.broadcast_to(cell, kept.shape)[kept] for name, cell in cells.items()}


def observe(world: World, first: int, last: int, noise: float = 1.0) -> pd.DataFrame:
    """All reports from `first` to `last`, in order of time."""
    parts = list(_rows(world, first, last, noise))
    columns: dict[str, Any] = {name: np.concatenate([part.pop(name) for part in parts]) for name in _EMPTY}
    order = np.argsort(columns["time"], kind="stable")
    for name, column in columns.items():
        columns[name] = column[order]
    for name, labels in (("station", _STATIONS), ("instrument", _INSTRUMENTS), ("variable", _VARIABLES)):
        columns[name] = pd.Categorical.from_codes(columns[name], labels)
    columns["time"] = columns["time"].astype("datetime64[s]")
    columns["channel"] = pd.arrays.IntegerArray(columns["channel"], columns["channel"] == 0)
    return pd.DataFrame(columns, copy=False)


def _faulty(biased: str) -> dict[str, list[Any]]:
    """The rows that `tsounder 2`, `europe-03` or `europe-03 msl` stands for, as the values of columns."""
    channels = {sounder.instrument: [str(n + 1) for n in range(len(sounder.channels))] for sounder in SOUNDERS}
    sites = {network.instrument: platforms.stations(network.instrument).names for network in NETWORKS}
    match biased.split():
        case [instrument, channel] if channel in channels.get(instrument, ()):
            return {"instrument": [instrument], "channel": [int(channel)]}
        case [station] if station in sites["surface"]:
            return {"station": [station], "variable": ["t2m", "t"]}
        case [station, name] if any(station in sites[each.instrument] and name in each.noise for each in NETWORKS):
            return {"station": [station], "variable": [name]}
    choices = ", ".join(f"'{name} 1' to '{name} {len(numbers)}'" for name, numbers in channels.items())
    raise InputError(
        f"The sandbox has no '{biased}' to bias. Name a channel ({choices}), a station such as 'europe-03' for its "
        "temperatures, or a station and a variable that it reports, such as 'europe-03 msl'."
    )


def _moment(kind: Any, name: str, text: str) -> int:
    try:
        return int(TypeAdapter(kind).validate_python(text))
    except ValidationError:
        raise InputError(f"The sandbox's {name} must be a time such as 2023-06-01, not '{text}'.") from None


class ObservationReader(BaseReader):  # type: ignore[misc]
    """Simulated stations, sondes and sounders."""

    output_instance = "pandas:DataFrame"

    def _read(
        self, seed: int, start: str, end: str, noise: float, biased: str, bias: float, bias_from: str
    ) -> pd.DataFrame:
        first, last = _moment(Time, "start", start), _moment(EndTime, "end", end)
        if max(first, TRUTH_TIMES[0]) > min(last, TRUTH_TIMES[-1]):
            raise InputError(
                f"The sandbox has no observations from {start} to {end}. Choose a start and a later end within "
                f"{format_time(TRUTH_TIMES[0])} to {format_time(TRUTH_TIMES[-1])}."
            )
        if not 0 <= noise <= 10:
            raise InputError(f"The sandbox's noise must be from 0 to 10, not {noise}.")
        if not np.isfinite(bias):
            raise InputError(f"The sandbox's bias must be a number, not {bias}.")
        faulty, onset = _faulty(biased) if biased else {}, _moment(Time, "bias_from", bias_from)
        table = observe(checked_world(seed), first, last, noise)
        if faulty:
            rows = table[list(faulty)].isin(faulty).all(axis=1) & (table["time"] >= np.datetime64(onset, "s"))
            table.loc[rows, "value"] += bias
        table.attrs["simulated"] = "true"
        return table
