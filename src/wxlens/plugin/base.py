"""What all plugins share, and the two simplest kinds."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from wxlens.data import Options, Values


class Plugin(Options):
    """A frozen pydantic class. Its fields are its options, and its docstring's first line is its summary."""

    name: ClassVar[str]

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())


class Catalog(Plugin):
    """An Intake 2 catalog that comes with a package. Its entries are named `NAME.ENTRY`."""

    path: ClassVar[Path]


class Stock(Protocol):
    """What one source can supply."""

    @property
    def observed(self) -> bool:
        """It is a table of observations."""

    @property
    def against_observations(self) -> bool:
        """Some source of the experiment is."""

    def stores(self, variable: str) -> bool: ...

    def has(self, variable: str) -> bool:
        """It is stored, or can be derived."""

    def all_have(self, variable: str) -> bool:
        """This source has it, and so has every stored forecast."""

    def shared_levels(self, *quantities: str) -> list[float]:
        """The pressures (hPa, ascending) at which every forecast stores any of `quantities`."""


@dataclass(frozen=True)
class Recipe:
    inputs: tuple[str, ...]
    units: str
    compute: Callable[..., Values]
    """Takes each input as `[case, member, point]`, so that it works on each member by itself."""
    spatial: bool = False
    """It depends on the resolution. The inputs are first put on the common grid, which `compute` gets as `grid`."""


class Variable(Plugin):
    """Derives variables that a source does not store from those that it does."""

    @abstractmethod
    def recipe(self, variable: str, stock: Stock) -> Recipe | None:
        """How to make `variable`, or None if it is not this plugin's. The engine checks that the inputs exist."""
