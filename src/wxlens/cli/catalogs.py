"""The `catalog` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wxlens.cli.common import Catalogs, Settings, reporting_errors

catalog_app = typer.Typer(help="Look into data catalogs, add to them and try them.", no_args_is_help=True)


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


@catalog_app.command("add")
@reporting_errors
def add(
    name: Annotated[str, Argument(metavar="NAME", help="The new entry's name.")],
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, a folder, a quoted glob or a URL.")],
    catalog: Annotated[
        Path, Option("--catalog", "-c", metavar="FILE", help="The catalog to add to, which is made if need be.")
    ] = Path("catalog.yaml"),
    settings: Settings = None,
    description: Annotated[str, Option(metavar="TEXT", help="What the data is.")] = "",
    licence: Annotated[str, Option(metavar="TEXT", help="Its terms of use.")] = "",
) -> None:
    """Write an entry for your own files, from what `inspect` finds in them."""
    from wxlens.cli.arguments import described
    from wxlens.cli.listings import show_source
    from wxlens.cli.terminal import say
    from wxlens.data import SourceSpec, validate
    from wxlens.data.catalog_writing import add_entry
    from wxlens.data.paths import user_path

    spec = validate(SourceSpec, described(source, settings or []), "wxlens catalog add")
    facts = {key: text for key, text in (("description", description), ("licence", licence)) if text}
    show_source(add_entry(user_path(catalog), name, spec, facts))
    say(f"Added '{name}' to {catalog}. Name it as {catalog}:{name}, or as {name} with -c {catalog}.")


@catalog_app.command("check")
@reporting_errors
def check(
    names: Annotated[list[str], Argument(metavar="ENTRY...", help="Entries, or catalogs such as noaa for all theirs.")],
    day: Annotated[str | None, Option(metavar="DATE", help="The day to read; by default one it should have.")] = None,
    settings: Settings = None,
    catalog: Catalogs = None,
) -> None:
    """Open entries and read one field of each. Exits 1 if any fails."""
    from wxlens.api import library
    from wxlens.cli.arguments import described
    from wxlens.cli.terminal import say
    from wxlens.data import InputError, SourceSpec, validate
    from wxlens.data.times import parse_time
    from wxlens.data.trial import try_entry

    try:
        first = None if day is None else parse_time(day)
    except ValueError as error:
        raise InputError(f"--day: {error}.") from None
    known, failed = library(catalog or []), False
    entries = [entry for name in names for entry in known.entries_under(name)]
    for spec in [validate(SourceSpec, described(entry, settings or []), "wxlens catalog check") for entry in entries]:
        try:
            say(f"ok      {spec.label}: {try_entry(known, spec, first)}")
        except InputError as error:
            say(f"FAILED  {spec.label}: {error}", "red")
            failed = True
    if failed:
        raise typer.Exit(1)
