"""wxlens evaluates AI weather and climate models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wxlens.api import forecast, load, open_dataset, run, score, train
    from wxlens.data import InputError
    from wxlens.results import Results

__all__ = ["InputError", "Results", "forecast", "load", "open_dataset", "run", "score", "train"]

_HOMES = {"InputError": "wxlens.data", "Results": "wxlens.results"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `wxlens --help` need not wait for xarray."""
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, "wxlens.api")), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("wxlens")
    raise AttributeError(f"module 'wxlens' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
