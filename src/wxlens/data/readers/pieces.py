"""What a reader finds in one file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wxlens.data.fields import Field
from wxlens.data.grids.base import Indices, Values
from wxlens.data.options import Description
from wxlens.data.quantities import Identity, at_height, identify, level_name, numbered_names


@dataclass(frozen=True)
class Piece:
    """One variable at one level, in the file's own units (empty if it has none)."""

    field: Field
    path: str
    stored_name: str
    identity: Identity | None
    grid_relative: bool = False
    """A wind component along a projected grid's axes, not east or north."""
    member_reader: Callable[[Sequence[int]], Callable[[Indices], Values]] | None = None
    """A `read` of only the members at these ascending positions, where that is less work."""


@dataclass
class Contents:
    pieces: list[Piece] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other variable cannot be used."""
    unreadable: set[str] = field(default_factory=set)
    """Those among `left_out` that are real fields, so that leaving them out of a source would lose data."""
    names: set[str] = field(default_factory=set)
    """Every name in the file, against which a description's keys are checked."""
    simulated: bool = False
    field_names: set[str] = field(default_factory=set)
    """By which a number that ends one is judged to be a pressure or a height."""
    on_pressures: set[str] = field(default_factory=set)
    """Those among them that are stated to be on a pressure level."""
    read_among: Callable[["Contents"], "Contents"] | None = None
    """Reads the file again, judging its names by those of the whole source."""

    def extend(self, other: "Contents") -> None:
        self.pieces += other.pieces
        self.left_out |= other.left_out
        self.unreadable |= other.unreadable
        self.names |= other.names
        self.simulated |= other.simulated
        self.field_names |= other.field_names
        self.on_pressures |= other.on_pressures

    @classmethod
    def joined(cls, files: Sequence["Contents"]) -> "Contents":
        """Of one source. `u100` is the same level in a file of its own as beside `u50` and `u150`."""
        whole, judged = cls(), cls()
        for file in files:
            whole.extend(file)
        verdicts = numbered_names(whole.field_names, whole.on_pressures)
        for file in files:
            own = numbered_names(file.field_names, file.on_pressures)
            differs = any(verdicts[name] != identity for name, identity in own.items())
            judged.extend(file.read_among(whole) if differs and file.read_among else file)
        return judged


def placed(
    name: str,
    identity: Identity | None,
    level: float | None = None,
    height: float | None = None,
    ground: bool = False,
) -> tuple[str, Identity | None]:
    """The canonical name of a variable that lies at a pressure (hPa), at a height (m) or on the ground."""
    if identity is None:
        return name if level is None else level_name(name, level), None
    quantity = identity.quantity
    if quantity.on_levels and identity.level is None:
        if level is not None:
            identity = Identity(quantity, level, implied_units=identity.implied_units)
        elif height is not None:
            near_surface = at_height(quantity, height)
            if near_surface is None:
                return f"{quantity.name}_{height:g}m", None
            identity = Identity(near_surface, implied_units=identity.implied_units)
        elif ground and quantity.name in ("z", "t"):
            return placed(name, identify({"z": "orog", "t": "skt"}[quantity.name]))
    return identity.name, identity


def disagree(one: Values, other: Values) -> bool:
    """Whether two copies of a field differ by more than packing explains, where both have values."""
    both = np.isfinite(one) & np.isfinite(other)
    if not both.any():
        return False
    one, other = one[both], other[both]
    return bool(np.abs(one - other).max() > 1e-3 * np.ptp(one) + 1e-6 * np.abs(one).max())


def stated_units(description: Description, *names: str) -> str | None:
    return next((description.units[name] for name in names if name in description.units), None)


def member_label(value: object) -> str:
    """One spelling for 3, 3.0 and `03`."""
    text = value.decode() if isinstance(value, bytes) else str(value)
    return str(int(float(text))) if re.fullmatch(r"\d+(\.0)?", text) else text
