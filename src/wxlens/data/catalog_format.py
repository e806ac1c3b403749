"""What an Intake 2 catalog may hold. It is checked before Intake sees it, because Intake would run what it names."""

import re
import string
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from wxlens.data.documents import validate
from wxlens.data.errors import InputError, listing, suggestion
from wxlens.data.options import Options
from wxlens.data.remote.addresses import without_secrets

FILE_READERS = tuple(f"intake.readers.readers:{name}" for name in ("XArrayDatasetReader", "PandasParquet", "PandasCSV"))
_DATATYPES = tuple(
    f"intake.readers.datatypes:{name}" for name in ("Zarr", "HDF5", "NetCDF3", "GRIB2", "Parquet", "CSV")
)
_PARAMETERS = tuple(
    f"intake.readers.user_parameters:{name}UserParameter" for name in ("Simple", "Options", "BoundedNumber")
)
_CODE = re.compile(r"(env|func|import|pickle64)\(")
_SET_BY_INTAKE = ("CATALOG_DIR", "CATALOG_PATH", "STORAGE_OPTIONS")

Scalar = bool | int | float | str


class Parameter(Options):
    cls: str = _PARAMETERS[0]
    dtype: Literal["int", "float", "str", "bool", "object"] = "object"
    default: Scalar
    description: str = ""
    options: list[Scalar] | None = None
    min: float | None = None
    max: float | None = None


class Data(Options):
    datatype: str
    kwargs: dict[Literal["url", "storage_options", "root", "path"], Any]
    metadata: dict[str, Any] = Field(default_factory=dict)
    user_parameters: dict[str, Parameter] = Field(default_factory=dict)


class Entry(Options):
    reader: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    output_instance: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    user_parameters: dict[str, Parameter] = Field(default_factory=dict)


class Document(Options):
    metadata: dict[str, Any] = Field(default_factory=dict)
    aliases: dict[str, str] = Field(default_factory=dict)
    user_parameters: dict[str, Parameter] = Field(default_factory=dict)
    data: dict[str, Data] = Field(default_factory=dict)
    entries: dict[str, Entry]


def checked_document(raw: dict[str, Any], path: Path, trusted: bool) -> Document:
    if str(raw.pop("version", None)) != "2":
        raise InputError(
            f"{path} is not an Intake 2 catalog: it lacks `version: 2`. "
            "Version 1 is not read, because its templates can run code."
        )
    if isinstance(raw.get("user_parameters"), dict):
        raw["user_parameters"] = {k: v for k, v in raw["user_parameters"].items() if k not in _SET_BY_INTAKE}
    raw = {key: {} if value is None else value for key, value in raw.items() if value is not None or key == "entries"}
    document = validate(Document, raw, str(path))
    _check_parts(document, path, trusted)
    for alias, target in document.aliases.items():
        if target not in document.entries:
            raise InputError(f"{path}: the alias '{alias}' names no entry. {suggestion(target, document.entries)}")
    return document


def _check_parts(document: Document, path: Path, trusted: bool) -> None:
    def require(kind: str, value: str, allowed: tuple[str, ...], place: str) -> None:
        if value not in allowed:
            raise InputError(
                f"{path}: {place} names the {kind} '{value}'. A catalog may not run code, so only these "
                f"are accepted: {listing(allowed, 20)}."
            )

    parts: dict[str, Any] = {"": document}
    parts |= {f"data.{name}": data for name, data in document.data.items()}
    parts |= {f"entries.{name}": entry for name, entry in document.entries.items()}
    for place, part in parts.items():
        for name, parameter in part.user_parameters.items():
            require("class", parameter.cls, _PARAMETERS, f"the parameter '{name}'")
            refuse_code([parameter.default, parameter.options], f"{path}: the parameter '{name}'")
        if isinstance(part, Data):
            require("datatype", part.datatype, _DATATYPES, place)
        if isinstance(part, Entry) and not trusted:
            require("reader", part.reader, FILE_READERS, place)
        refuse_code(getattr(part, "kwargs", None), f"{path}: {place}")


def _texts(node: Any) -> Iterator[str]:
    """Among all its keys and values."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list | tuple | set):
        for child in node.items() if isinstance(node, dict) else node:
            yield from _texts(child)


def refuse_code(node: Any, place: str) -> None:
    for text in _texts(node):
        if match := _CODE.search(text):
            raise InputError(f"{place} uses {match[1]}(...). A catalog may not run code or read environment variables.")


def check_templates(kwargs: Any, values: Mapping[str, Any], place: str) -> None:
    """Only plain parameters: `{a.b[c]}` can walk from any value to the environment."""
    for text in _texts(kwargs):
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
