"""A network that forecasts observations from observations. The caller decides whether gradients are recorded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from wxlens.data import Floats, Indices, Seconds, level_name


class DataType(NamedTuple):
    """One thing that an instrument measures, with the moments that z-score it."""

    instrument: str
    variable: str
    pressure: float | None = None
    channel: int | None = None
    mean: float = 0.0
    std: float = 1.0

    @property
    def quantity(self) -> str:
        """The name that forecasts use: `t2m`, `t850`."""
        return self.variable if self.pressure is None else level_name(self.variable, self.pressure)

    @property
    def name(self) -> str:
        """`surface t2m`, `sonde t850`, `atms 6`."""
        return f"{self.instrument} {self.quantity if self.channel is None else self.channel}"


def seconds_of(rows: pd.DataFrame) -> Seconds:
    return np.asarray(rows["time"].to_numpy("datetime64[s]").view(np.int64))


def type_numbers(types: Sequence[DataType], table: pd.DataFrame) -> Indices:
    """Each row's position in `types`, or -1."""
    groups = table.groupby(["instrument", "variable", "pressure", "channel"], dropna=False, observed=True, sort=False)
    known: dict[tuple[Any, ...], int] = {kind[:4]: number for number, kind in enumerate(types)}
    keys = [tuple(None if pd.isna(part) else part for part in key) for key in groups.size().index]
    return np.asarray(np.array([known.get(key, -1) for key in keys], np.intp)[groups.ngroup().to_numpy()])


@dataclass(frozen=True, eq=False)
class Window:
    """Rows of the observation table in the window that ends at `end`. Their values may be unknown."""

    end: int
    rows: pd.DataFrame
    types: Indices
    """Each row's position in the network's `types`."""
    graphs: dict[str, Any] = field(default_factory=dict, repr=False)
    """What the network has derived from the rows' metadata. Use a window again to use these again."""

    def __len__(self) -> int:
        return len(self.types)

    def only(self, keep: NDArray[Any]) -> "Window":
        """By a mask or by positions."""
        return Window(self.end, self.rows.iloc[keep], self.types[keep])

    def later(self, seconds: int) -> "Window":
        """The same reports so much later, without values: a stand-in for an observing system yet to come."""
        rows = self.rows.assign(time=self.rows["time"] + np.timedelta64(seconds, "s"), value=np.nan)
        return Window(self.end + seconds, rows, self.types)


class ObservingNetwork(torch.nn.Module):
    """Subclasses write `advance` and `decode`. Values are z-scored, one for each row, and NaN is a withheld one."""

    precision: torch.dtype = torch.float32
    training_years: Sequence[tuple[int, int]] = ()
    """Ranges with both ends included."""

    def __init__(self, types: Sequence[DataType], time_step: int) -> None:
        super().__init__()
        self.types, self.time_step = list(types), time_step
        """A window holds the times after `end - time_step`, up to and with `end`."""
        self.means, self.stds = np.array([kind.mean for kind in types]), np.array([kind.std for kind in types])

    def advance(self, window: Window, values: Tensor) -> Tensor:
        """The latent state of the window after this one: the encoders and the processor."""
        raise NotImplementedError

    def decode(self, latent: Tensor, targets: Window) -> Tensor:
        """The values at any rows of the latent state's window. No row's value depends on which others are asked."""
        raise NotImplementedError

    def covers(self, lat: Floats, lon: Floats) -> NDArray[np.bool_]:
        """Which places lie in its region."""
        return np.ones(len(lat), bool)

    def excludes(self, window: Window) -> NDArray[np.bool_]:
        """The rows whose values `advance` ignores at the user's wish. They may still be forecast."""
        return np.zeros(len(window), bool)

    def review(self, table: pd.DataFrame) -> None:
        """Shown the table that it starts or learns from, it may warn of options that do not fit it."""

    def values(self, window: Window) -> Tensor:
        """The observed values, z-scored, on the network's device and in its number type."""
        scores = (window.rows["value"].to_numpy(np.float64) - self.means[window.types]) / self.stds[window.types]
        return torch.from_numpy(scores).to(next(self.parameters(), torch.empty(0)))

    def physical(self, window: Window, values: Tensor) -> Floats:
        """The inverse of `values`."""
        return np.asarray(values.detach().cpu().numpy() * self.stds[window.types] + self.means[window.types])

    def targets(self, kinds: ArrayLike, lat: ArrayLike, lon: ArrayLike, end: int, height: ArrayLike = np.nan) -> Window:
        """Rows from metadata alone, valid at the window's end. `kinds` are positions in `types`. All broadcast."""
        numbers, lat, lon, height = (part.ravel() for part in np.broadcast_arrays(kinds, lat, lon, height))
        rows = pd.DataFrame({"lat": lat.astype(float), "lon": lon % 360.0, "height": height.astype(float)})
        return Window(end, rows.assign(time=np.datetime64(end, "s"), station="", zenith=np.nan, value=np.nan), numbers)

    def forecast(self, window: Window, values: Tensor, targets: Window) -> Tensor:
        """The values at rows of the next window."""
        return self.decode(self.advance(window, values), targets)

    def rollout(self, windows: Sequence[Window], values: Tensor) -> Tensor:
        """The latent state of the window after the last, from the first one's values.

        Predictions are fed back at the rows of the others. Gradients keep only those: each step is run again.
        """
        for window, following in pairwise(windows):
            values = recomputed(self.forecast, window, values, following)
        return self.advance(windows[-1], values)


def recomputed(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """A call that keeps only its arguments for the backward pass, and is made again there."""
    if torch.is_grad_enabled() and any(isinstance(each, Tensor) and each.requires_grad for each in arguments):
        result: Tensor = checkpoint(function, *arguments, use_reentrant=False, preserve_rng_state=False)
        return result
    return function(*arguments)


class Windows:
    """The rows of a table that a network knows and covers, to be cut into windows."""

    def __init__(self, network: ObservingNetwork, table: pd.DataFrame) -> None:
        types, times = type_numbers(network.types, table), seconds_of(table)
        read = np.flatnonzero((types >= 0) & network.covers(table["lat"].to_numpy(), table["lon"].to_numpy()))
        self._order = read[np.argsort(times[read], kind="stable")]
        self._table, self._types, self._step = table, types, network.time_step
        self.times: Seconds = times[self._order]

    def counts(self, ends: Seconds) -> Indices:
        """How many rows each of these windows has."""
        return np.searchsorted(self.times, ends, "right") - np.searchsorted(self.times, ends - self._step, "right")

    def ending(self, end: int) -> Window:
        """In order of time. The rows keep the table's index."""
        return self._window(end, self._order[slice(*np.searchsorted(self.times, [end - self._step, end], "right"))])

    def everything(self) -> Window:
        """All the rows as one long window, for a learner that cuts its own batches."""
        return self._window(self.times.max(initial=0), self._order)

    def _window(self, end: int, positions: Indices) -> Window:
        return Window(int(end), self._table.iloc[positions], self._types[positions])
