"""Which variables an experiment scores, and how each source supplies them: stored, or derived by a plugin."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from wxlens.data import QUANTITIES, Field, Grid, InputError, on_grid, rain_interval, split_level
from wxlens.data.fields import combined
from wxlens.data.quantities import identify, near_surface_names
from wxlens.data.regridding import Method
from wxlens.data.source import Source
from wxlens.plugin import Recipe, Variable
from wxlens.plugin.registry import installed


@dataclass(frozen=True)
class _Stock:
    supply: "Supply"
    source: Source
    making: tuple[str, ...]

    @property
    def observed(self) -> bool:
        return self.source.observed

    @property
    def against_observations(self) -> bool:
        return self.supply.against_observations

    def stores(self, variable: str) -> bool:
        return self.supply.stored_as(self.source, variable) is not None

    def has(self, variable: str) -> bool:
        return self.supply.has(self.source, variable, self.making)

    def all_have(self, variable: str) -> bool:
        return all(self.supply.has(source, variable, self.making) for source in (*self.supply.forecasts, self.source))

    def shared_levels(self, *quantities: str) -> list[float]:
        levels = [
            {level for name, level in map(split_level, source.names) if name in quantities and level is not None}
            for source in {*self.supply.forecasts, self.source}
        ]
        return sorted(set.intersection(*levels))


class Supply:
    def __init__(
        self,
        forecasts: Sequence[Source],
        others: Sequence[Source],
        regrid: Method = "conservative",
        against_observations: bool = False,
    ) -> None:
        self.against_observations = against_observations
        self.forecasts, self._sources, self._regrid = list(forecasts), [*forecasts, *others], regrid
        self._family = functools.cache(self._find_family)
        self._plugins = [plugin() for plugin in installed().all(Variable).values()]

    def stored_as(self, source: Source, variable: str) -> str | None:
        if variable in source:
            return variable
        if rain_interval(variable) and "tp" in source:
            return "tp"
        # A temperature at no stated level is the one temperature that the other sources have.
        for bare in source.names:
            if bare in QUANTITIES and QUANTITIES[bare].on_levels and self._family(bare) == {variable}:
                return bare
        return None

    def _find_family(self, bare: str) -> set[str]:
        names = {name for source in self._sources for name in source.names} - {bare}
        return {name for name in names if split_level(name)[0] == bare or name in near_surface_names(bare)}

    def _recipe(self, source: Source, variable: str, making: tuple[str, ...]) -> Recipe | None:
        if variable in making:
            return None
        stock = _Stock(self, source, (*making, variable))
        recipes = (plugin.recipe(variable, stock) for plugin in self._plugins)
        return next((recipe for recipe in recipes if recipe and all(map(stock.has, recipe.inputs))), None)

    def has(self, source: Source, variable: str, making: tuple[str, ...] = ()) -> bool:
        return bool(self.stored_as(source, variable) or self._recipe(source, variable, making))

    def ingredients(self, source: Source, variable: str, making: tuple[str, ...] = ()) -> list[str]:
        """The variables that need not be derived, from which this one is."""
        recipe = None if self.stored_as(source, variable) else self._recipe(source, variable, making)
        if recipe is None:
            return [variable]
        return [name for each in recipe.inputs for name in self.ingredients(source, each, (*making, variable))]

    def field(self, source: Source, variable: str, grid: Grid | None = None, making: tuple[str, ...] = ()) -> Field:
        """On its own grid, unless it is made from neighbouring points and a common `grid` is given."""
        if stored := self.stored_as(source, variable):
            field = source.field(stored)
            if stored in (variable, "tp"):
                return field
            return field.view(
                f"its {QUANTITIES[stored].description} has no level, and is taken to be this", name=variable
            )
        recipe = self._recipe(source, variable, making)
        if recipe is None:
            raise source.lacks(variable)
        inputs = [self.field(source, name, grid, (*making, variable)) for name in recipe.inputs]
        compute = recipe.compute
        if recipe.spatial:
            inputs = [on_grid(field, grid or field.grid, self._regrid) for field in inputs]
            compute = functools.partial(compute, grid=inputs[0].grid)
        return combined(inputs, compute, f"derived from {', '.join(recipe.inputs)}", name=variable, units=recipe.units)

    def spelled_out(self, asked: str) -> list[str]:
        """The variables that a user's name stands for: `2m_temperature` is `t2m`, and `z` is every level of it."""
        identity = identify(asked)
        known = [asked, asked.lower(), *([identity.name] if identity and not identity.interval else [])]
        known += [f"tp{identity.interval // 3600}h"] if identity and identity.interval else []
        for name in known:
            if any(self.has(source, name) for source in self._sources):
                return [name]
        levels = [name for name in self.shared() if split_level(name)[0] in known]
        if levels:
            return levels
        raise self._sources[0].lacks(asked)

    def shared(self) -> list[str]:
        """The variables that some source stores and all can supply."""
        stored = dict.fromkeys(name for source in self._sources for name in source.names)
        return [name for name in stored if all(self.has(source, name) for source in self._sources)]

    def nothing_shared(self) -> InputError:
        lines = ["Nothing to compare: the sources share no variable."]
        for source in dict.fromkeys(self._sources):
            lines.append(f"  {source.label} has {', '.join(source.names[:30]) or 'none'}")
            lines += [f"    left out: {reason}" for reason in list(source.left_out.values())[:3]]
        return InputError("\n".join([*lines, "If a name differs, give that source `rename: {OLD: NEW}`."]))
