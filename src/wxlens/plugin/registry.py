"""Finding the installed plugins."""

import functools
import inspect
import warnings
from importlib.metadata import entry_points
from typing import Any, TypeVar, cast

import pluggy

from wxlens.data.catalog import CatalogFile
from wxlens.data.errors import InputError, listing, suggestion
from wxlens.plugin import hooks
from wxlens.plugin.base import Catalog, Plugin, Variable
from wxlens.plugin.metric import Metric
from wxlens.plugin.model import Model
from wxlens.plugin.report import Report

KINDS: dict[type[Plugin], str] = {
    Model: "model",
    Metric: "metric",
    Report: "report",
    Variable: "variable",
    Catalog: "catalog",
}

Kind = TypeVar("Kind", bound=Plugin)


class NameClash(InputError):
    """Unlike a broken package, this stops everything, as either choice could give a wrong result."""


class Registry:
    def __init__(self) -> None:
        self._classes: dict[type[Plugin], dict[str, type[Plugin]]] = {kind: {} for kind in KINDS}
        self.origins: dict[type[Plugin], str] = {}

    def add(self, module: object, origin: str, bundled: bool = False) -> None:
        """Take the classes that a module's hooks hand over: all of them, or none if one is broken."""
        manager = pluggy.PluginManager("wxlens")
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        found = [
            (kind, plugin)
            for kind, noun in KINDS.items()
            for handed in getattr(manager.hook, f"wxlens_{noun}s")()
            for plugin in handed
        ]
        # wxlens' own are checked by its tests, which spares every command the time.
        for kind, plugin in () if bundled else found:
            _check(plugin, kind)
        for kind, plugin in found:
            if (rival := self._classes[kind].setdefault(plugin.name, plugin)) is not plugin:
                named = f"a {KINDS[kind]} named '{plugin.name}'"
                raise NameClash(
                    f"{rival.__name__} and {plugin.__name__} of {origin} are both {named}. Give each its own `name`."
                    if self.origins[rival] == origin
                    else f"{self.origins[rival]} and {origin} both have {named}. Uninstall one."
                )
            self.origins[plugin] = origin

    def all(self, kind: type[Kind]) -> dict[str, type[Kind]]:
        return cast(dict[str, type[Kind]], self._classes[kind])

    def find(self, kind: type[Kind], name: str) -> type[Kind]:
        classes = self.all(kind)
        if found := classes.get(name) or classes.get(name.strip().lower().replace("-", "_")):
            return found
        raise InputError(f"unknown {KINDS[kind]} '{name}'. {suggestion(name, classes)}")


def _check(plugin: Any, kind: type[Plugin]) -> None:
    """Finds now what would later break the commands that look at every plugin."""
    if not (isinstance(plugin, type) and issubclass(plugin, kind) and isinstance(getattr(plugin, "name", None), str)):
        raise TypeError(f"{plugin!r} is not a {kind.__name__} class with a `name`")
    if inspect.isabstract(plugin):
        raise TypeError(f"{plugin.__name__} lacks {listing(sorted(plugin.__abstractmethods__))}")
    plugin.model_rebuild()
    if issubclass(plugin, Catalog) and not CatalogFile(plugin.path, trusted=True).entries:
        raise ValueError(f"{plugin.path} has no entries")


@functools.cache
def installed() -> Registry:
    """Every package's plugins, wxlens' own among them, from the entry-point group `wxlens`."""
    registry = Registry()
    for point in sorted(entry_points(group="wxlens"), key=lambda point: point.value):
        package = f"{point.dist.name} {point.dist.version}" if point.dist else ""
        origin = f"{point.module} ({package})" if package else point.module
        try:
            registry.add(point.load(), origin, bundled=package.startswith("wxlens "))
        except NameClash:
            raise
        except (Exception, SystemExit) as error:  # one broken package must not stop the others
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            warnings.warn(f"The plugin {origin} is broken and is skipped. {cause}", stacklevel=2)
    return registry
