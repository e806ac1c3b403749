"""Observing system experiments: the forecast is run again without some of its data."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from pydantic import Field, model_validator

from wxlens.data import Floats, OneOrMore, Seconds, Values, listing
from wxlens.plugin import Bars, ModelMetric, NotApplicable, Outcome, Probe, Sums, Trial
from wxlens_sensitivity.closure import Closure
from wxlens_sensitivity.labelling import by_probe
from wxlens_sensitivity.ledger import Ledger
from wxlens_sensitivity.norms import Judged
from wxlens_sensitivity.selection import Selection, weather
from wxlens_sensitivity.starts import Entry, Start


class Withheld(Selection):
    """A data type, variable or instrument by its name, or the data that meet some conditions."""

    name: str | None = None
    """Its part in the results."""

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return {"variable": value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "string"}, handler(schema)]}

    @property
    def part(self) -> str:
        return self.name or " at ".join(filter(None, [self.data_name, self.place_name(self.region)])) or "all"


class Denial(Judged):
    """The error with some data minus the error without them, beside FSOI's estimate of it. Negative values help.

    Source: wxlens' own.
    """

    name = "denial"

    withhold: Annotated[tuple[Withheld, ...] | None, OneOrMore] = Field(None, min_length=1)
    """Each is withheld in turn: `atms 6`, `sonde`, `{stations: [...]}`. By default every data type."""
    fill: Literal["nothing", "background"] = "nothing"
    """What stands in for withheld observations. Gridded inputs always take the background."""

    def starts(self, probe: Probe) -> Seconds:
        withheld = self._withheld(probe)
        if len({own.part for own in withheld}) < len(withheld):
            raise NotApplicable("withholds two things of one name. Give each its own `name`")
        for own in withheld:
            own.kinds(weather(probe))
            own.check_stations(probe)
        return super().starts(probe)

    def measure(self, probe: Probe, trial: Trial) -> Entry:
        start, values = Start(self, probe, trial), trial.inputs.values
        if not start.goals:
            return start.entry
        rows = [_rows(probe, start, own) for own in self._withheld(probe)]
        stand_in = start.background if probe.grid or self.fill == "background" else np.nan
        control = _errors(start, values)
        without = [_errors(start, np.where(own, stand_in, values)) if own.any() else control for own in rows]
        changes = dict(zip(start.goals, (control - without).T, strict=True))
        for norm, own in start.impacts():
            impacts = [own.by_row[chosen].sum(dtype=float) for chosen in rows]
            start.entry.add(norm, own, denial=changes[norm], fsoi=impacts, count=np.sum(rows, axis=1))
        return start.entry

    def gather(self, probe: Probe, measurements: Iterable[Entry]) -> Ledger:
        ledger = Ledger(self, probe, [own.part for own in self._withheld(probe)], measurements)
        counts = np.sum([ledger.estimate(norm, lambda sums: sums["count"]).value for norm in ledger.norms], axis=0)
        if idle := [part for part, number in zip(ledger.parts, counts, strict=True) if not number]:
            probe.note(f"denial withheld nothing as {listing(idle)}, since the inputs hold no such data")
        return ledger

    def conclude(self, measured: Mapping[Probe, Ledger]) -> Outcome:
        arrays = {}
        for probe, ledger in measured.items():
            both = [ledger.arrays(way, "1", "total impact", [self.norm_name(probe)]) for way in (_real, _estimated)]
            arrays[probe] = [
                xr.concat(pair, xr.DataArray(["denial", "fsoi"], dims="method", name="method")).squeeze(
                    "norm", drop=True
                )
                for pair in zip(*both, strict=True)
            ]
        value, low, high = (by_probe({probe: own[at] for probe, own in arrays.items()}) for at in range(3))
        figure = Bars(
            "beside_fsoi",
            value,
            title="The real effect of withholding data, beside FSOI's estimate",
            reading="Negative data help. Where other data can stand in for them, denial costs less than FSOI says.",
            x="data_type",
            series=("method",),
            low=low,
            high=high,
        )
        return Outcome([score for ledger in measured.values() for score in ledger.scores(_real, "1")], [figure])

    def companions(self) -> Mapping[str, ModelMetric]:
        return {"fsoi": _Estimate.like(self), "closure": Closure.like(self)}

    def _withheld(self, probe: Probe) -> list[Withheld]:
        return list(self.withhold or (Withheld(variable=(kind.name,)) for kind in weather(probe)))


class _Estimate(Denial):
    """FSOI's estimate for the same data, starts and error norm as the denial's."""

    name = "denial_fsoi"

    def conclude(self, measured: Mapping[Probe, Ledger]) -> Outcome:
        return Outcome([score for ledger in measured.values() for score in ledger.scores(_estimated, "1")])


def _real(sums: Sums) -> Floats:
    return sums["denial"]


def _estimated(sums: Sums) -> Floats:
    return sums["fsoi"]


def _rows(probe: Probe, start: Start, withheld: Withheld) -> NDArray[np.bool_]:
    sheet, kinds = start.trial.inputs, withheld.kinds(probe.inputs)
    rows, points = np.zeros(len(sheet.values), bool), withheld.points(probe, sheet, withheld.region)
    for layer in start.layers:
        if layer.kind in kinds:
            rows[layer.rows] = points[layer.points]
    return rows


def _errors(start: Start, inputs: Values) -> Floats:
    """By goal."""
    from wxlens_sensitivity.derivatives import forecasts

    goals = start.goals.values()
    found = forecasts(start.trial, inputs, [goal.targets for goal in goals])
    return np.array([goal.with_slope(own)[0] for goal, own in zip(goals, found, strict=True)])
