"""The entries of an Intake 2 catalog, and where their data lies."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from wxlens.data.catalog_format import (
    FILE_READERS,
    Data,
    Document,
    Entry,
    Parameter,
    Scalar,
    check_templates,
    checked_document,
    refuse_code,
)
from wxlens.data.documents import validate
from wxlens.data.errors import InputError, listing, suggestion
from wxlens.data.fingerprints import digest
from wxlens.data.locations import Location
from wxlens.data.options import Description
from wxlens.data.remote.addresses import public_url, without_secrets
from wxlens.data.remote.archive import Archive
from wxlens.data.yaml_files import parse_yaml, read_yaml

# wxlens opens files itself. These options say how to read, not what, so its results do not depend on them.
_READER_OPTIONS = (
    "data", "group", "chunks", "engine", "open_local", "backend_kwargs", "combine", "concat_dim", "consolidated",
    "decode_timedelta", "parallel", "cache", "sep", "parse_dates",
)  # fmt: skip
_STORAGE_OPTIONS = ("anon", "token", "endpoint_url")


class _Described(Description):
    archive: Archive | None = None


class CatalogFile:
    """`trusted` is for catalogs that come with installed code, whose readers may be that code."""

    def __init__(self, path: Path, name: str | None = None, trusted: bool = False, draft: str | None = None) -> None:
        """A `draft` stands in for the file's text."""
        self.path, self.name, self._trusted, self._draft = path, name or path.stem, trusted, draft

    @functools.cached_property
    def _document(self) -> Document:
        raw = read_yaml(self.path) if self._draft is None else parse_yaml(self._draft, str(self.path))
        return checked_document(raw, self.path, self._trusted)

    @property
    def entries(self) -> list[str]:
        aliases = self._document.aliases
        unaliased = (name for name in self._document.entries if name not in aliases.values())
        return list(dict.fromkeys([*aliases, *unaliased]))

    def __contains__(self, entry: str) -> bool:
        return entry in self._document.aliases or entry in self._document.entries

    def _parts(self, name: str) -> tuple[Entry, Data | None]:
        entry = self._document.entries[self._document.aliases.get(name, name)]
        if entry.reader not in FILE_READERS:
            return entry, None
        reference = entry.kwargs.get("data") or [*entry.kwargs.get("args", []), ""][0]
        match = re.fullmatch(r"\{?data\((.+)\)\}?", str(reference))
        if match is None or match[1] not in self._document.data:
            raise InputError(
                f'{self.path}: entries.{name}.kwargs.data must be "{{data(NAME)}}", with a name under `data`: '
                f"{listing(self._document.data)}."
            )
        return entry, self._document.data[match[1]]

    def metadata(self, name: str) -> dict[str, Any]:
        entry, data = self._parts(name)
        return (data.metadata if data else {}) | entry.metadata

    def locations(self, name: str) -> dict[str, Any]:
        """Its data's address as written, or else its reader."""
        entry, data = self._parts(name)
        return {"url": data.kwargs.get("url")} if data else {"reader": entry.reader}

    def parameters(self, name: str) -> dict[str, Parameter]:
        """Those of the catalog, and those of the entry and its data, which Intake alone would not apply."""
        entry, data = self._parts(name)
        return self._document.user_parameters | (data.user_parameters if data else {}) | entry.user_parameters

    def description(self, name: str) -> Description:
        described = self._described(name)
        stated = {key: getattr(described, key) for key in described.model_fields_set - {"archive"}}
        return Description().model_copy(update=stated)

    def archive(self, name: str) -> Archive | None:
        return self._described(name).archive

    def coverage(self, name: str) -> str:
        archive = self.archive(name)
        return str(self.metadata(name).get("coverage") or (archive.coverage if archive else ""))

    def _described(self, name: str) -> _Described:
        stated = self.metadata(name).get("wxlens") or {}
        origin = f"{self.path}, entry '{name}', metadata.wxlens"
        return validate(_Described, stated, origin, {"folder": self.path.parent})

    def secret_parameters(self, name: str, given: Mapping[str, Scalar], location: Location) -> set[str]:
        """Those given that end up in a URL's password or signature."""
        data, shown = self._parts(name)[1], " ".join(map(public_url, (*location.urls, location.endpoint or "")))
        templates = str([data.kwargs.get(key) for key in ("url", "storage_options")]) if data else ""
        return {key for key in given if re.search(rf"{{{re.escape(key)}\b", templates) and str(given[key]) not in shown}

    def fingerprint(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Of one entry, which the others in the file leave as it is."""
        parts = (*self._parts(name), *self.parameters(name).values())
        written = digest(without_secrets([part.model_dump() for part in parts if part]))
        return {"path": str(self.path.resolve()), "entry": name, "parameters": dict(given), "digest": written}

    def _values(self, name: str, given: Mapping[str, Scalar]) -> dict[str, Any]:
        from intake.readers.user_parameters import BaseUserParameter

        declared = self.parameters(name)
        for key in given:
            if key not in declared:
                raise InputError(
                    f"{self.path}: the entry '{name}' has no parameter '{key}'. {suggestion(key, declared)}"
                )
        refuse_code(dict(given), f"The parameters of '{name}'")
        values = {}
        for key, parameter in declared.items():
            value = given.get(key, parameter.default)
            try:
                values[key] = BaseUserParameter.from_dict(parameter.model_dump()).with_default(value).default
            except (TypeError, ValueError):
                wanted = f"one of {listing(parameter.options)}" if parameter.options else f"a valid {parameter.dtype}"
                raise InputError(f"{self.path}: the parameter '{key}' must be {wanted}, not {value!r}.") from None
        return values

    def resolve(self, name: str, given: Mapping[str, Scalar]) -> Location | xr.Dataset:
        """Where an entry's files are, or the data set that an installed reader makes."""
        from intake.readers.entry import DataDescription, ReaderDescription

        entry, data = self._parts(name)
        values = self._values(name, given) | {"CATALOG_DIR": str(self.path.resolve().parent)}
        place = f"{self.path}, entry '{name}'"
        check_templates(entry.kwargs if data is None else data.kwargs, values, place)
        if data is None:
            try:
                dataset: xr.Dataset = ReaderDescription(entry.reader, entry.kwargs)(user_parameters=values).read()
            except ValueError as error:
                raise InputError(f"{place}: {error}") from None
            return dataset
        for key in entry.kwargs:
            if key not in (*_READER_OPTIONS, "args"):
                raise InputError(
                    f"{place}: wxlens does not apply the reader option '{key}'. "
                    "Describe the files under metadata.wxlens."
                )
        kwargs = DataDescription(data.datatype, data.kwargs).get_kwargs(user_parameters=values)
        urls, options = kwargs.get("url"), kwargs.get("storage_options") or {}
        urls = [urls] if isinstance(urls, str) else urls
        if not isinstance(urls, list) or not urls or not all(isinstance(url, str) for url in urls):
            raise InputError(f"{place}: its data needs a `url`, or a list of them.")
        if not isinstance(options, dict) or not set(options) <= set(_STORAGE_OPTIONS):
            raise InputError(f"{place}: storage_options may hold only {listing(_STORAGE_OPTIONS)}.")
        located = (url if "://" in url else str(self.path.parent / url) for url in urls)
        archive, group = self.archive(name), entry.kwargs.get("group") or kwargs.get("root") or kwargs.get("path")
        # The stores of one archive share a description, though not every variable.
        optional = frozenset(self.description(name).units if archive else ())
        endpoint = str(options.get("endpoint_url") or "")
        return Location(tuple(located), endpoint or None, group or None, archive, values, optional)
