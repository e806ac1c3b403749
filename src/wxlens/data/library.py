"""Opening a source by any of its names: a catalog entry, a path, a glob, a URL or an object in memory."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import xarray as xr
from pydantic import Field, PlainSerializer, PlainValidator, PositiveInt, WithJsonSchema, model_validator

from wxlens.data.catalog import CatalogFile, Location, Scalar
from wxlens.data.errors import InputError, listing, near_miss, suggestion
from wxlens.data.options import Description
from wxlens.data.paths import user_path
from wxlens.data.readers.dataset import read_dataset
from wxlens.data.readers.files import fetch, find_files, format_of, is_url, public_url, read_gridded
from wxlens.data.readers.pieces import Contents
from wxlens.data.source import GriddedSource, Provenance, Source

IN_MEMORY = (xr.Dataset, xr.DataArray, pd.DataFrame)


def _as_target(value: Any) -> Any:
    if isinstance(value, IN_MEMORY):
        return value
    many = isinstance(value, list | tuple)
    parts = value if many else [value]
    if not parts or not all(isinstance(part, str | os.PathLike) and os.fspath(part).strip() for part in parts):
        raise ValueError(
            f"a source is a catalog entry, a path, a URL, a list of paths or an xarray object, not {value!r:.60}"
        )
    return tuple(map(os.fspath, parts)) if many else os.fspath(value)


def _shown(target: Any) -> Any:
    if isinstance(target, IN_MEMORY):
        return f"<{type(target).__name__} in memory>"
    if isinstance(target, tuple):
        return [_shown(part) for part in target]
    return public_url(target) if is_url(target) else target


Target = Annotated[
    Any,
    PlainValidator(_as_target),
    PlainSerializer(_shown),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]


class SourceSpec(Description):
    """A source and what is said about it here, which adds to and overrides its catalog entry."""

    source: Target
    """A catalog entry, a file, a folder, a glob, a URL, or a list of files."""
    parameters: dict[str, Scalar] = Field(default_factory=dict)
    """Values for the catalog entry's parameters."""
    members: PositiveInt | None = None
    """Use only the first so many members, the control among them."""

    @model_validator(mode="before")
    @classmethod
    def _bare_source(cls, value: Any) -> Any:
        return value if isinstance(value, dict | SourceSpec) else {"source": _as_target(value)}

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}, handler(schema)]}

    @property
    def label(self) -> str:
        shown = _shown(self.source)
        return listing(shown, 3) if isinstance(shown, list) else str(shown)


class Library:
    """Opens each source once. Paths are relative to `folder`."""

    def __init__(
        self,
        catalogs: Sequence[CatalogFile] = (),
        installed: Sequence[CatalogFile] = (),
        folder: Path = Path(),
    ) -> None:
        self.catalogs, self.installed, self.folder = list(catalogs), list(installed), folder
        self._opened: dict[Any, tuple[SourceSpec, Source]] = {}

    @property
    def sources(self) -> list[Source]:
        return [source for _, source in self._opened.values()]

    def entry_names(self) -> list[str]:
        own = [name for catalog in self.catalogs for name in catalog.entries]
        return own + [f"{catalog.name}.{name}" for catalog in self.installed for name in catalog.entries]

    def find_entry(self, name: str) -> tuple[CatalogFile, str] | None:
        """`ENTRY` in the user's catalogs, `CATALOG.ENTRY` in any, or `FILE.yaml:ENTRY`."""
        file, _, entry = name.rpartition(":")
        if file.lower().endswith((".yaml", ".yml")):
            catalog = CatalogFile(self.folder / user_path(file))
            if entry not in catalog:
                raise InputError(f"{catalog.path} has no entry '{entry}'. {suggestion(entry, catalog.entries)}")
            return catalog, entry
        prefix, _, entry = name.partition(".")
        found = [(catalog, name) for catalog in self.catalogs if name in catalog]
        found = found or [(c, entry) for c in (*self.catalogs, *self.installed) if c.name == prefix and entry in c]
        if len(found) > 1:
            raise InputError(
                f"'{name}' is an entry of {listing(catalog.path for catalog, _ in found)}. "
                f"Name the catalog too, as in {found[0][0].path}:{found[0][1]}."
            )
        return found[0] if found else None

    def entry(self, name: str) -> tuple[CatalogFile, str]:
        if found := self.find_entry(name):
            return found
        raise InputError(f"No catalog has an entry '{name}'. {suggestion(name, self.entry_names())}")

    def open(self, spec: SourceSpec, label: str | None = None) -> Source:
        """`label` names an object in memory."""
        in_memory = isinstance(spec.source, IN_MEMORY)
        stated = {key: getattr(spec, key) for key in sorted(spec.model_fields_set) if key in Description.model_fields}
        key = (id(spec.source) if in_memory else spec.source, repr(stated), repr(spec.parameters))
        if key not in self._opened:
            provenance = Provenance(label if in_memory and label else spec.label)
            self._opened[key] = spec, self._open(spec, stated, provenance)
        return self._opened[key][1]

    def _open(self, spec: SourceSpec, stated: dict[str, Any], provenance: Provenance) -> Source:
        target, description = spec.source, Description()
        if isinstance(target, str) and (entry := self.find_entry(target)):
            catalog, name = entry
            target, description = catalog.resolve(name, spec.parameters), catalog.description(name)
            provenance.fingerprints.append(fingerprint(catalog.path) | {"entry": name, "parameters": spec.parameters})
        elif spec.parameters:
            raise InputError(f"{spec.label} is no catalog entry, so it takes no `parameters`.")
        elif isinstance(target, str | tuple):
            target = Location(tuple(map(self._located, [target] if isinstance(target, str) else target)), {})
        merged = {key: getattr(description, key) | stated[key] for key in ("rename", "units") if key in stated}
        description = description.model_copy(update=stated | merged)
        provenance.simulated, provenance.training_years = description.simulated, description.training_years

        if isinstance(target, pd.DataFrame):
            return _stations(target, description, provenance)
        if not isinstance(target, Location):
            return GriddedSource(read_dataset(target, provenance.label, description), description, provenance)
        return _open_files(target, description, provenance)

    def _located(self, name: str) -> str:
        if "://" in name:
            return name
        path = self.folder / user_path(name)
        if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
            entries = listing(CatalogFile(path).entries)
            raise InputError(f"{name} is a catalog. Name one of its entries ({entries}), as in {name}:ENTRY.")
        if not path.exists() and "*" not in name and (hint := near_miss(name, self.entry_names())):
            raise InputError(f"No file, folder or catalog entry matches '{name}'. {hint}")
        return str(path)


def _open_files(location: Location, description: Description, provenance: Provenance) -> Source:
    contents, files = Contents(), list[Path]()
    for url in location.urls:
        if not is_url(url):
            files += (local := find_files(url))
            provenance.fingerprints += map(fingerprint, local)
            continue
        provenance.fingerprints.append({"url": public_url(url)})
        if isinstance(remote := fetch(url, location.storage_options, location.group), xr.Dataset):
            contents.extend(read_dataset(remote, public_url(url), description))
        else:
            files += remote
    is_table = {file: format_of(file) == "table" for file in files}
    if files and all(is_table.values()):
        return _stations(list(is_table), description, provenance)
    if tables := list(filter(is_table.get, is_table)):
        provenance.notes += (f"left out, as they are not gridded data: {listing(tables, 5)}",)
    for file in is_table:
        if not is_table[file]:
            contents.extend(read_gridded(file, description, location.group))
    return GriddedSource(contents, description, provenance)


def _stations(data: pd.DataFrame | Sequence[Path], description: Description, provenance: Provenance) -> Source:
    from wxlens.data.observations import observations_from_frame, read_observations
    from wxlens.data.stations import StationSource

    read = observations_from_frame if isinstance(data, pd.DataFrame) else read_observations
    return StationSource(read(data, description), description.tolerance, provenance)


def fingerprint(path: Path) -> dict[str, Any]:
    status = path.stat()
    return {"path": str(path.resolve()), "size": status.st_size, "modified_ns": status.st_mtime_ns}
