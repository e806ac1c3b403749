"""The `catalog` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from wxlens.cli.common import Catalogs, reporting_errors

catalog_app = typer.Typer(help="Look into data catalogs.", no_args_is_help=True)


@catalog_app.command("list")
@reporting_errors
def list_entries(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="Your own catalogs.")] = None,
    catalog: Catalogs = None,
) -> None:
    """List the entries of the installed catalogs, and of yours."""
    from wxlens.api import library
    from wxlens.cli.listings import show_entries

    show_entries(library([*(files or []), *(catalog or [])]))


@catalog_app.command("show")
@reporting_errors
def show_entry(
    entry: Annotated[str, Argument(help="An entry's name, or FILE.yaml:ENTRY.")], catalog: Catalogs = None
) -> None:
    """Show an entry's description and parameters, without opening its data."""
    from wxlens.api import library
    from wxlens.cli import listings

    listings.show_entry(*library(catalog or []).entry(entry))
