"""What a gridded network reads and forecasts. It is stored with the weights that wxlens trains."""

from pydantic import Field

from wxlens.data import QUANTITIES, Options, RegularGrid, rain_interval, split_level


class Moments(Options):
    """One variable's statistics, in its canonical unit."""

    mean: float = 0
    std: float = Field(1, gt=0)
    step_std: float = Field(1, gt=0)
    """Of its change over one time step."""


class Layout(Options):
    """Variables have wxlens' names and units. Rain is named with the time step, as in `tp6h`, and is in mm."""

    lat: tuple[float, ...]
    lon: tuple[float, ...]
    """Both in the order that the network wants. Points run along the longitudes first."""
    time_step: int = Field(gt=0)
    """In seconds."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    """They include every input, as they are fed back."""
    frames: int = Field(1, ge=1)
    """How many times, one step apart, it reads."""
    statics: tuple[str, ...] = ()
    """Constant inputs, such as `orog` and `lsm`."""
    moments: dict[str, Moments] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    """Only for variables that wxlens does not know."""
    training_years: tuple[tuple[int, int], ...] = ()
    """Ranges with both ends included."""

    @property
    def grid(self) -> RegularGrid:
        return RegularGrid(self.lat, self.lon)

    def units_of(self, variable: str) -> str:
        known = QUANTITIES.get("tp" if rain_interval(variable) else split_level(variable)[0])
        return self.units.get(variable, known.units if known else "")
