"""Intake 2 catalogs. A catalog is checked before Intake sees it, because Intake would run what it names."""

import functools
import re
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import xarray as xr
from pydantic import Field

from wxlens.data.documents import parse_yaml, read_yaml, validate, walk
from wxlens.data.errors import InputError, listing, suggestion
from wxlens.data.fingerprints import digest
from wxlens.data.locations import Location
from wxlens.data.options import Description, Options
from wxlens.data.remote.addresses import public_url, without_secrets
from wxlens.data.remote.archive import Archive

_FILE_READERS = tuple(
    f"intake.readers.readers:{name}" for name in ("XArrayDatasetReader", "PandasParquet", "PandasCSV")
)
_DATATYPES = tuple(
    f"intake.readers.datatypes:{name}" for name in ("Zarr", "HDF5", "NetCDF3", "GRIB2", "Parquet", "CSV")
)
_PARAMETERS = tuple(
    f"intake.readers.user_parameters:{name}UserParameter" for name in ("Simple", "Options", "BoundedNumber")
)
# wxlens opens files itself. These options say how to read, not what, so its results do not depend on them.
_READER_OPTIONS = (
    "data", "group", "chunks", "engine", "open_local", "backend_kwargs", "combine", "concat_dim", "consolidated",
    "decode_timedelta", "parallel", "cache", "sep", "parse_dates",
)  # fmt: skip
_STORAGE_OPTIONS = ("anon", "token", "endpoint_url")
_CODE = re.compile(r"(env|func|import|pickle64)\(")
_SET_BY_INTAKE = ("CATALOG_DIR", "CATALOG_PATH", "STORAGE_OPTIONS")

Scalar = bool | int | float | str


class _Parameter(Options):
    cls: str = _PARAMETERS[0]
    dtype: Literal["int", "float", "str", "bool", "object"] = "object"
    default: Scalar
    description: str = ""
    options: list[Scalar] | None = None
    min: float | None = None
    max: float | None = None


class _Data(Options):
    datatype: str
    kwargs: dict[Literal["url", "storage_options", "root", "path"], Any]
    metadata: dict[str, Any] = Field(default_factory=dict)
    user_parameters: dict[str, _Parameter] = Field(default_factory=dict)


class _Entry(Options):
    reader: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    output_instance: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    user_parameters: dict[str, _Parameter] = Field(default_factory=dict)


class _Described(Description):
    archive: Archive | None = None


class _Document(Options):
    metadata: dict[str, Any] = Field(default_factory=dict)
    aliases: dict[str, str] = Field(default_factory=dict)
    user_parameters: dict[str, _Parameter] = Field(default_factory=dict)
    data: dict[str, _Data] = Field(default_factory=dict)
    entries: dict[str, _Entry]


class CatalogFile:
    """`trusted` is for catalogs that come with installed code, whose readers may be that code."""

    def __init__(self, path: Path, name: str | None = None, trusted: bool = False, draft: str | None = None) -> None:
        """A `draft` stands in for the file's text."""
        self.path, self.name, self._trusted, self._draft = path, name or path.stem, trusted, draft

    @functools.cached_property
    def _document(self) -> _Document:
        raw = read_yaml(self.path) if self._draft is None else parse_yaml(self._draft, str(self.path))
        if str(raw.pop("version", None)) != "2":
            raise InputError(
                f"{self.path} is not an Intake 2 catalog: it lacks `version: 2`. "
                "Version 1 is not read, because its templates can run code."
            )
        if isinstance(raw.get("user_parameters"), dict):
            raw["user_parameters"] = {k: v for k, v in raw["user_parameters"].items() if k not in _SET_BY_INTAKE}
        raw = {
            key: {} if value is None else value for key, value in raw.items() if value is not None or key == "entries"
        }
        document = validate(_Document, raw, str(self.path))
        self._check(document)
        return document

    def _check(self, document: _Document) -> None:
        def require(kind: str, value: str, allowed: tuple[str, ...], place: str) -> None:
            if value not in allowed:
                raise InputError(
                    f"{self.path}: {place} names the {kind} '{value}'. A catalog may not run code, so only these "
                    f"are accepted: {listing(allowed, 20)}."
                )

        parts: dict[str, Any] = {"": document}
        parts |= {f"data.{name}": data for name, data in document.data.items()}
        parts |= {f"entries.{name}": entry for name, entry in document.entries.items()}
        for place, part in parts.items():
            for name, parameter in part.user_parameters.items():
                require("class", parameter.cls, _PARAMETERS, f"the parameter '{name}'")
                _refuse_code([parameter.default, parameter.options], f"{self.path}: the parameter '{name}'")
            if isinstance(part, _Data):
                require("datatype", part.datatype, _DATATYPES, place)
            if isinstance(part, _Entry) and not self._trusted:
                require("reader", part.reader, _FILE_READERS, place)
            _refuse_code(getattr(part, "kwargs", None), f"{self.path}: {place}")
        for alias, target in document.aliases.items():
            if target not in document.entries:
                raise InputError(
                    f"{self.path}: the alias '{alias}' names no entry. {suggestion(target, document.entries)}"
                )

    @property
    def entries(self) -> list[str]:
        aliases = self._document.aliases
        return [
            *aliases,
            *(name for name in self._document.entries if name not in aliases.values() and name not in aliases),
        ]

    def __contains__(self, entry: str) -> bool:
        return entry in self._document.aliases or entry in self._document.entries

    def _parts(self, name: str) -> tuple[_Entry, _Data | None]:
        entry = self._document.entries[self._document.aliases.get(name, name)]
        if entry.reader not in _FILE_READERS:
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

    def parameters(self, name: str) -> dict[str, _Parameter]:
        """Those of the catalog, and those of the entry and its data, which Intake alone would not apply."""
        entry, data = self._parts(name)
        return self._document.user_parameters | (data.user_parameters if data else {}) | entry.user_parameters

    def description(self, name: str) -> Description:
        described = self._described(name)
        return Description().model_copy(
            update={key: getattr(described, key) for key in described.model_fields_set - {"archive"}}
        )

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
        _refuse_code(dict(given), f"The parameters of '{name}'")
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
        _check_templates(entry.kwargs if data is None else data.kwargs, values, place)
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


def _refuse_code(node: Any, place: str) -> None:
    for text, _ in walk(node):
        if isinstance(text, str) and (match := _CODE.search(text)):
            raise InputError(f"{place} uses {match[1]}(...). A catalog may not run code or read environment variables.")


def _check_templates(kwargs: Any, values: Mapping[str, Any], place: str) -> None:
    """Only plain parameters: `{a.b[c]}` can walk from any value to the environment."""
    for text, _ in walk(kwargs):
        if not isinstance(text, str):
            continue
        try:
            fields = [(name, form) for _, name, form, _ in string.Formatter().parse(text) if name is not None]
            for name, form in fields:
                if name not in values or not name.isidentifier():
                    raise InputError(f"{place}: '{{{name}}}' is not a declared parameter. {suggestion(name, values)}")
                if not re.fullmatch(r"0?\d?(\.\d)?[dfs]?", form or ""):
                    raise ValueError(f"the format '{form}' is not accepted")
                format(values[name], form or "")
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{place}: in '{without_secrets(text)}', {error}.") from None
