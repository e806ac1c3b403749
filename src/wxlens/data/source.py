"""An opened source: its variables by canonical name, each assembled when it is first asked for."""

import copy
import functools
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from wxlens.data.assembly import assemble, group_pieces, unmarked, with_members
from wxlens.data.conversion import infer_units
from wxlens.data.errors import InputError, listing, near_miss, suggestion
from wxlens.data.fields import Cases, Field, combined
from wxlens.data.fingerprints import fingerprint
from wxlens.data.grids import ProjectedGrid
from wxlens.data.options import Description
from wxlens.data.quantities import level_name, split_level
from wxlens.data.readers.pieces import Contents, Piece

_WIND_COMPONENTS = ("u", "v", "u10", "v10", "u100", "v100")


@dataclass
class Provenance:
    label: str
    """How the user named it."""
    facts: list[dict[str, Any]] = field(default_factory=list)
    """The fingerprints of its catalog entry and of what is remote. A value that takes time to find is a function."""
    files: list[Path] = field(default_factory=list)
    simulated: bool = False
    notes: tuple[str, ...] = ()
    training_years: tuple[tuple[int, int], ...] = ()
    opened_ns: int = field(default_factory=time.time_ns)

    @functools.cached_property
    def fingerprints(self) -> list[dict[str, Any]]:
        """They differ whenever the data may. Taken when first asked for, since a Zarr store's looks at every chunk."""
        facts = [{key: value() if callable(value) else value for key, value in each.items()} for each in self.facts]
        for own in map(fingerprint, self.files):
            # What was opened may be the file before or after.
            facts.append(
                own | {"changed_in_use": uuid.uuid4().hex} if own.get("changed_ns", 0) > self.opened_ns else own
            )
        return facts


class Source(ABC):
    observed: ClassVar[bool] = False
    """It is a table of observations."""

    def __init__(self, provenance: Provenance, left_out: dict[str, str]) -> None:
        self.provenance, self.label, self.left_out = provenance, provenance.label, left_out
        self._fields: dict[str, Field] = {}
        self._only: Collection[str] = ()

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The variables that it stores."""

    @abstractmethod
    def _build(self, name: str) -> Field: ...

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def field(self, name: str) -> Field:
        if name not in self._fields:
            if name not in self:
                raise self.lacks(name)
            built = self._build(name).view(origin=self.label)
            places = [at for at, label in enumerate(built.members) if label in self._only]
            if 0 < len(places) < len(built.members):
                members, control = tuple(built.members[at] for at in places), built.has_control and not places[0]
                built = built.mapped(lambda values: values[:, places], members=members, has_control=control)
            self._fields[name] = built
        return self._fields[name]

    def of_members(self, labels: Collection[str]) -> "Source":
        """With only these members of its ensembles. From files it reads no others, and has only their cases."""
        other = copy.copy(self)
        other._fields, other._only = {}, frozenset(labels)
        return other

    def times_by_file(self) -> dict[str, Cases]:
        """The cases of the local files that bear on no others, by their fingerprints' `path`."""
        return {}

    def lacks(self, name: str) -> InputError:
        if name in self.left_out:
            return InputError(self.left_out[name])
        nearest = f"{hint} " if (hint := near_miss(name, self.names)) else ""
        return InputError(f"{self.label} has no variable '{name}'. {nearest}It has {listing(self.names, 30)}.")


class GriddedSource(Source):
    def __init__(self, contents: Contents, description: Description, provenance: Provenance) -> None:
        provenance.simulated |= contents.simulated
        super().__init__(provenance, contents.left_out)
        if not contents.pieces:
            reasons = list(contents.left_out.values())
            raise InputError(
                reasons[0] if reasons else f"{self.label} has no variable with a latitude and a longitude."
            )
        known = contents.names | set(description.rename.values()) | {piece.field.name for piece in contents.pieces}
        for option, keys in (("rename", description.rename), ("units", description.units)):
            for key in keys:
                if key not in known:
                    raise InputError(
                        f"{self.label} has no '{key}', which its `{option}` names. {suggestion(key, known)}"
                    )
        # A variable that cannot be read in one file must not be scored on the others as if whole.
        self._broken = {
            piece.field.name: contents.left_out[piece.stored_name]
            for piece in contents.pieces
            if piece.stored_name in contents.unreadable
        }
        self._description = description
        self._pieces = group_pieces([unmarked(piece, description) for piece in contents.pieces])
        self._inferred_units: dict[str, str] = {}

    @functools.cached_property
    def names(self) -> list[str]:
        return list(self._pieces)

    def times_by_file(self) -> dict[str, Cases]:
        fields: dict[str, list[Field]] = {}
        for pieces in self._pieces.values():
            for piece in pieces:
                fields.setdefault(piece.path, []).append(piece.field)
        local = set(map(str, self.provenance.files))
        return {
            str(Path(path).resolve()): Cases.joined(list(dict.fromkeys(each.cases for each in own)))
            for path, own in fields.items()
            if path in local and all(each.cycle is None for each in own)
        }

    def stored_names(self, name: str) -> list[str]:
        return list(dict.fromkeys(piece.stored_name for piece in self._pieces[name]))

    def has_level(self, name: str) -> bool:
        """Whether a number that ends the name is a pressure."""
        piece, level = self._pieces[name][0], split_level(name)[1]
        if piece.identity is not None:
            return piece.identity.level is not None
        return level is not None and name == level_name(piece.stored_name, level)

    def _build(self, name: str) -> Field:
        if name in self._broken:
            raise InputError(self._broken[name])
        stored = self._stored(name)
        piece = self._pieces[name][0]
        is_wind = piece.identity is not None and piece.identity.quantity.name in _WIND_COMPONENTS
        if is_wind and piece.grid_relative and isinstance(stored.grid, ProjectedGrid):
            return self._turned_to_north(name, stored.grid)
        return stored

    def _stored(self, name: str) -> Field:
        whole = assemble(self._pieces[name], self._description, self._units_by_value, self._only)
        return whole.view(origin=self.label)

    def _units_by_value(self, piece: Piece) -> str:
        """All levels of a stored variable share a unit, and the middle troposphere shows it best."""
        if piece.stored_name not in self._inferred_units:
            levels = []
            for pieces in self._pieces.values():
                alike = [each for each in pieces if each.stored_name == piece.stored_name and not each.field.units]
                levels += [
                    with_members(each, each.field.members[:1], self._description) for each in alike[:8] if each.identity
                ]
            ordered = sorted(levels, key=lambda other: abs((split_level(other.field.name)[1] or 600) - 600))
            self._inferred_units[piece.stored_name] = infer_units(ordered)
        return self._inferred_units[piece.stored_name]

    def _turned_to_north(self, name: str, grid: ProjectedGrid) -> Field:
        other = {"u": "v", "v": "u"}[name[0]] + name[1:]
        if other not in self:
            raise InputError(f"{self.label} has {name} along its grid's axes, and lacks the {other} needed to turn it.")
        angle = grid.x_axis_angle()
        cos = np.cos(angle).astype(np.float32)
        sin = np.sin(angle).astype(np.float32) * (-1 if name[0] == "u" else 1)
        note = "turned from the grid's axes to east and north"
        return combined([self._stored(name), self._stored(other)], lambda own, across: own * cos + across * sin, note)
