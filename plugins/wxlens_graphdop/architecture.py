"""The sizes of a network, and their presets."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from wxlens.data import Options

Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-360, le=360)]
Resolution = Annotated[int, Field(ge=2, le=320)]
Preset = Literal["tiny", "stations", "small", "paper"]


class Box(Options):
    """A region, with its edges."""

    lat: tuple[Latitude, Latitude] = (-90, 90)
    lon: tuple[Longitude, Longitude] = (0, 360)
    """From west to east."""

    def __str__(self) -> str:
        return f"lat {min(self.lat):g} to {max(self.lat):g}, lon {self.lon[0]:g} to {self.lon[1]:g}"


class Architecture(Options):
    resolution: Resolution
    features: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    window: PositiveInt
    mlp_ratio: PositiveInt
    width: PositiveInt
    node_features: PositiveInt

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.features % self.heads or self.width % self.heads:
            raise ValueError(
                f"`heads` ({self.heads}) must divide `features` ({self.features}) and `width` ({self.width})"
            )
        return self


PRESETS: dict[str, dict[str, int]] = {
    name: dict(zip(Architecture.model_fields, sizes, strict=True))
    for name, sizes in {
        "tiny": (8, 48, 2, 4, 96, 2, 48, 16),
        "stations": (24, 64, 3, 4, 96, 2, 64, 32),
        "small": (32, 256, 4, 8, 256, 4, 128, 16),
        "paper": (96, 1024, 4, 16, 512, 4, 224, 8),
    }.items()
}
