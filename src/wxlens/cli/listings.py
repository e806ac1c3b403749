"""What the terminal shows of sources and catalogs."""

from typing import Any

from wxlens.cli.terminal import say, show_table
from wxlens.data import Cases, Field, InputError, format_duration, format_time, split_level
from wxlens.data.catalog import CatalogFile
from wxlens.data.errors import count, listing
from wxlens.data.library import Library
from wxlens.data.remote.addresses import without_secrets
from wxlens.data.source import GriddedSource, Source
from wxlens.data.spans import with_known_spans
from wxlens.data.stations import StationSource
from wxlens.data.times import to_seconds
from wxlens.engine.notes import Notes


def _members(field: Field) -> str:
    if len(field.members) == 1:
        return f"one (number {field.members[0]})" if field.members[0] not in ("", "0") else "one"
    control = f"control {field.members[0]}" if field.has_control else "no control"
    labels = field.members if len(field.members) <= 8 else (*field.members[:3], "...", field.members[-1])
    return f"{len(field.members)} ({listing(labels)}), {control}"


def _levels(levels: list[float | None]) -> str:
    return listing((f"{level:g}" for level in sorted(filter(None, levels))), 40) if any(levels) else ""


def _kind_of_values(field: Field) -> str:
    cases = field.cases
    if field.period in ("day", "month"):
        return {"day": "daily", "month": "monthly"}[field.period]
    if not cases.span.any():
        return "totals over an unstated interval" if field.name == "tp" else ""
    if cases.has_leads and (cases.span == cases.lead).all() and len(set(cases.lead.tolist())) > 1:
        return "running totals"
    return f"totals over {listing(map(format_duration, sorted(set(cases.span.tolist()) - {0})), 4)}"


def show_source(source: Source) -> None:
    files = len(source.provenance.files) + sum("size" in each for each in source.provenance.facts)
    title = [source.label, *[count(files, "file")] * bool(files), *["simulated data"] * source.provenance.simulated]
    say(", ".join(title) + "\n", "bold")
    notes, problems = Notes(), list(source.left_out.values())
    notes.add("", None, *source.provenance.notes)
    layouts: dict[tuple[str, str, str], dict[tuple[str, ...], list[float | None]]] = {}
    # Each variable of a table has gaps of its own, which would make a layout of each.
    table = source.table if isinstance(source, StationSource) else None
    table_times = "" if table is None else str(Cases.at(to_seconds(table["time"].to_numpy())))
    for name in source.names:
        try:
            field = source.field(name)
            field = with_known_spans(field) if name == "tp" else field
        except InputError as error:
            problems.append(str(error))
            continue
        stored, (quantity, level) = "", split_level(name)
        if isinstance(source, GriddedSource):
            stored = listing(source.stored_names(name))
            quantity, level = (quantity, level) if source.has_level(name) else (name, None)
        layout = layouts.setdefault((table_times or field.coverage(), _members(field), str(field.grid)), {})
        layout.setdefault((quantity, stored, field.units, _kind_of_values(field)), []).append(level)
        notes.add("", quantity, *field.notes)
    for layout_key, variables in layouts.items():
        for heading, text in zip(("Times", "Members", "Grid"), layout_key, strict=True):
            say(f"{heading + ':':9}{text}")
        rows = ((name, _levels(at), units, stored, kind) for (name, stored, units, kind), at in variables.items())
        show_table(("variable", "levels (hPa)", "units", "stored as", "values"), rows)
    if table is not None:
        counts = table.groupby(["instrument", "variable"], observed=True).size()
        counted = ((*key, f"{number:,}") for key, number in counts.items())
        show_table(("instrument", "variable", "observations"), counted, numbers_from=2)
    for note in notes:
        say(f"- {note}")
    for problem in dict.fromkeys(problems):
        say(f"! {problem}", "yellow")


def _overview(catalog: CatalogFile, entry: str) -> dict[str, str]:
    metadata = catalog.metadata(entry)
    years = (f"{first}-{last}" if last > first else first for first, last in catalog.description(entry).training_years)
    return {
        "description": str(metadata.get("description", "")),
        "coverage": catalog.coverage(entry),
        "training years": ", ".join(map(str, years)),
        "licence": str(metadata.get("licence") or metadata.get("license") or ""),
    }


def show_entries(library: Library) -> None:
    rows = ((name, *_overview(*library.entry(name)).values()) for name in library.entry_names())
    show_table(("entry", "description", "coverage", "training years", "licence"), rows)


def show_entry(catalog: CatalogFile, entry: str) -> None:
    say(f"{entry} in {catalog.path}", "bold")
    facts: dict[str, Any] = {key: value for key, value in _overview(catalog, entry).items() if value}
    facts |= {key: each for key, each in catalog.metadata(entry).items() if key not in (*facts, "wxlens", "license")}
    facts |= catalog.locations(entry)
    if archive := catalog.archive(entry):
        if archive.files:
            facts["files"] = "".join(f"\n  {path}" for path in dict.fromkeys(files.path for files in archive.files))
        if archive.usual:
            facts["starts scored unless named"] = " to ".join(format_time(each)[:10] for each in archive.usual)
    facts |= catalog.description(entry).model_dump(mode="json", exclude_defaults=True, exclude={"training_years"})
    for key, value in without_secrets(facts).items():
        say(f"{key}: {value}")
    if parameters := catalog.parameters(entry):
        say("")
        rows = (
            (name, listing(each.options) if each.options else each.dtype, each.default, each.description)
            for name, each in parameters.items()
        )
        show_table(("parameter", "type", "default", "description"), rows)
