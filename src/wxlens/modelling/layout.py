"""What a gridded network reads and forecasts. It is stored with the weights that wxlens trains."""

from numbers import Real
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from wxlens.data import QUANTITIES, Options, RegularGrid, listing, rain_interval, split_level
from wxlens.data.options import Years
from wxlens.data.times import parse_duration


class Moments(Options):
    """One variable's statistics, in its canonical unit. `(mean, std)` can be written in its place."""

    mean: float = 0
    std: float = Field(1, gt=0)
    step_std: float = Field(1, gt=0)
    """Of its change over one time step."""

    @model_validator(mode="before")
    @classmethod
    def _in_order(cls, value: Any) -> Any:
        return dict(zip(cls.model_fields, value, strict=False)) if isinstance(value, list | tuple) else value


class Layout(Options):
    """Variables have wxlens' names and units. Rain is named with the time step, as in `tp6h`, and is in mm."""

    lat: tuple[float, ...]
    lon: tuple[float, ...]
    """Both in the order that the network wants. Points run along the longitudes first."""
    time_step: int = Field(gt=0)
    """In seconds. It can be given as `6h`."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...] = ()
    """They include every input, as they are fed back. By default they are the inputs."""
    frames: int = Field(1, ge=1)
    """How many times, one step apart, it reads."""
    statics: tuple[str, ...] = ()
    """Constant inputs, such as `orog` and `lsm`."""
    moments: dict[str, Moments] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    """Only for variables that wxlens does not know."""
    training_years: Years = ()
    """Ranges with both ends included, such as `1979-2017`."""

    @model_validator(mode="before")
    @classmethod
    def _inputs_by_default(cls, value: Any) -> Any:
        return {"outputs": value.get("inputs", ())} | value if isinstance(value, dict) else value

    @field_validator("time_step", mode="before")
    @classmethod
    def _in_seconds(cls, value: Any) -> Any:
        if isinstance(value, Real) and 0 < float(value) < 60:
            raise ValueError(f"a bare number counts seconds. For hours, write '{value}h'")
        return parse_duration(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fed_back(self) -> Self:
        if lacking := [name for name in self.inputs if name not in self.outputs]:
            raise ValueError(f"`outputs` lacks {listing(lacking)}, which the next step reads. Constants are `statics`")
        return self

    @property
    def grid(self) -> RegularGrid:
        return RegularGrid(self.lat, self.lon)

    def units_of(self, variable: str) -> str:
        known = QUANTITIES.get("tp" if rain_interval(variable) else split_level(variable)[0])
        return self.units.get(variable, known.units if known else "")
