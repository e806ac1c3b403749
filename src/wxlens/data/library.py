"""Opening a source by any of its names: a catalog entry, a path, a glob, a URL or an object in memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wxlens.data.catalog import CatalogFile
from wxlens.data.errors import InputError, listing, near_miss, suggestion
from wxlens.data.locations import Location, open_location, open_stations
from wxlens.data.options import Description
from wxlens.data.paths import OWN_FOLDER, user_path
from wxlens.data.readers.dataset import read_dataset
from wxlens.data.remote.archive import Archive, Wanted
from wxlens.data.remote.journal import Journals
from wxlens.data.source import GriddedSource, Provenance, Source
from wxlens.data.source_spec import IN_MEMORY, SourceSpec


class Library:
    """Opens each source once. Paths are relative to `folder`. `output` is where the sums from them are kept."""

    def __init__(
        self,
        catalogs: Sequence[CatalogFile] = (),
        installed: Sequence[CatalogFile] = (),
        folder: Path = Path(),
        output: Path | None = None,
    ) -> None:
        self.catalogs, self.installed, self.folder = list(catalogs), list(installed), folder
        self._opened: dict[Any, tuple[SourceSpec, Source]] = {}
        self.journals = Journals(output and output / OWN_FOLDER / "remote")
        self.wanted = Wanted()
        """What the experiment needs of archives."""
        self.wanted_of: dict[int, Wanted] = {}
        """The same of single sources, by their specs' `id`."""

    @property
    def is_remote(self) -> bool:
        """Reading what has been opened waits for the network."""
        remote = (source.provenance.facts for source in self.sources if not source.observed)
        return any("url" in fact for facts in remote for fact in facts)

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

    def entries_under(self, name: str) -> list[str]:
        """That entry, or all those of the catalog with that name."""
        whole = [catalog for catalog in (*self.catalogs, *self.installed) if catalog.name == name]
        if whole and not self.find_entry(name):
            return [f"{name}.{entry}" for entry in whole[0].entries]
        self.entry(name)
        return [name]

    def archive(self, spec: SourceSpec) -> Archive | None:
        found = isinstance(spec.source, str) and self.find_entry(spec.source)
        return found[0].archive(found[1]) if found else None

    def open(self, spec: SourceSpec, label: str | None = None) -> Source:
        """`label` names an object in memory."""
        in_memory = isinstance(spec.source, IN_MEMORY)
        stated = {key: getattr(spec, key) for key in sorted(spec.model_fields_set) if key in Description.model_fields}
        wanted = self.wanted_of.get(id(spec), self.wanted)
        key = (id(spec.source) if in_memory else spec.source, repr(stated), repr(spec.parameters), wanted)
        if key not in self._opened:
            provenance = Provenance(label if in_memory and label else spec.label, notes=wanted.notes)
            self._opened[key] = spec, self._open(spec, stated, wanted, provenance)
        spec.hide(self._opened[key][0].hidden)
        return self._opened[key][1]

    def _open(self, spec: SourceSpec, stated: dict[str, Any], wanted: Wanted, provenance: Provenance) -> Source:
        target, description = spec.source, Description()
        if isinstance(target, str) and (entry := self.find_entry(target)):
            catalog, name = entry
            target, description = catalog.resolve(name, spec.parameters), catalog.description(name)
            if isinstance(target, Location):
                spec.hide(catalog.secret_parameters(name, spec.parameters, target))
            provenance.facts.append(catalog.fingerprint(name, spec.model_dump(include={"parameters"})["parameters"]))
        elif spec.parameters:
            raise InputError(f"{spec.label} is no catalog entry, so it takes no `parameters`.")
        elif isinstance(target, str | tuple):
            target = Location(tuple(map(self._located, [target] if isinstance(target, str) else target)))
        merged = {key: getattr(description, key) | stated[key] for key in ("rename", "units") if key in stated}
        description = description.model_copy(update=stated | merged)
        provenance.simulated, provenance.training_years = description.simulated, description.training_years

        if isinstance(target, pd.DataFrame):
            return open_stations(target, description, provenance)
        if not isinstance(target, Location):
            return GriddedSource(read_dataset(target, provenance.label, description), description, provenance)
        return open_location(target, description, wanted, self.journals, provenance)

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
