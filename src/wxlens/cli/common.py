"""The options, their completion and the handling of errors that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option


def plugin_names(noun: str) -> Callable[[], list[str]]:
    def names() -> list[str]:
        from wxlens.plugin.registry import KINDS, installed

        return [name for kind, own in KINDS.items() if own == noun for name in installed().all(kind)]

    return names


def demo_names() -> list[str]:
    from wxlens.experiment.schema import demos

    return sorted(demos())


Output = Annotated[
    Path | None, Option("--output", "-o", metavar="DIR", help="Folder for the results; by default wxlens-output/NAME.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be read, converted and left out, and stop.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Catalogs = Annotated[
    list[Path] | None, Option("--catalog", "-c", metavar="FILE", help="An Intake catalog whose entries can be named.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Describe the source, as in units.day=days.")
]
Reports = Annotated[
    list[str] | None,
    Option(
        "--report",
        metavar="NAME|none",
        help="A report to write; by default html.",
        autocompletion=plugin_names("report"),
    ),
]


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Bad input ends in one message and exit status 2."""

    @functools.wraps(command)
    def guarded(**options: Any) -> None:
        from wxlens.data import InputError

        try:
            command(**options)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.filename is None:
                raise
            from wxlens.cli.terminal import show_error

            show_error(f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error))
            raise typer.Exit(2) from None

    return guarded
