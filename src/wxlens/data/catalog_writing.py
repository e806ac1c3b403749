"""Adding an entry to a catalog file. Its lines go into the text, so comments, anchors and layout stay as they are."""

import os
import re
import shutil
import textwrap
from pathlib import Path
from typing import Any

import filelock
import yaml

from wxlens.data.catalog import CatalogFile
from wxlens.data.errors import InputError, listing
from wxlens.data.fingerprints import digest
from wxlens.data.library import Library
from wxlens.data.options import Description
from wxlens.data.paths import cache_folder, replacing, user_path
from wxlens.data.readers.files import format_of
from wxlens.data.remote.addresses import is_url, public_url
from wxlens.data.source import Source
from wxlens.data.source_spec import SourceSpec
from wxlens.data.yaml_files import parse_yaml, read_limited

_EMPTY = "version: 2\nmetadata: {}\nuser_parameters: {}\naliases:\ndata:\nentries:\n"
_BY_FORMAT = {"zarr": "Zarr", "grib": "GRIB2"}


def add_entry(path: Path, name: str, spec: SourceSpec, facts: dict[str, str]) -> Source:
    """`facts` go into its metadata, beside what is found in the source."""
    if not re.fullmatch(r"[^\W\d][\w-]{0,63}", name):
        raise InputError(f"'{name}' cannot name an entry. Use letters, digits, - and _, with a letter first.")
    if others := spec.model_fields_set - {"source", *Description.model_fields}:
        raise InputError(f"An entry does not hold `{others.pop()}`. Give that where the entry is used.")
    path, library = path.resolve(), Library()
    if library.find_entry(spec.source):
        raise InputError(f"{spec.label} is an entry already. Name its files.")
    if is_url(spec.source) and spec.source != public_url(spec.source):
        raise InputError(
            f"{spec.label} comes with a password, a signature or a query, which a catalog would pass on to its "
            "readers. Write the entry by hand, with a `{parameter}` in that place."
        )
    source = library.open(spec)
    sections = _sections(name, spec, source, facts, path.parent)
    (locks := cache_folder("locks")).mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(locks / digest(path)):
        text = _with_sections(path, sections)
        CatalogFile(path, draft=text).resolve(name, {})
        with replacing(path) as partial:
            partial.write_bytes(text.encode())
            if path.exists():
                shutil.copymode(path, partial)
    return source


def _sections(name: str, spec: SourceSpec, source: Source, facts: dict[str, str], folder: Path) -> dict[str, Any]:
    """One item for each. Intake cannot open an entry whose data has the same name."""
    described = spec.model_dump(mode="json", include=spec.model_fields_set - {"source"})
    if spec.stations:
        described["stations"] = _from(folder, spec.stations).as_posix()
    if is_url(url := spec.source):
        url = _escaped(url)
    else:
        place = _from(folder, user_path(url.removeprefix("file://")))
        url = "{CATALOG_DIR}/" * (not place.is_absolute()) + _escaped(place.as_posix())
    files = source.provenance.files
    if source.observed:
        datatype = "Parquet" if (str(files[0]) if files else url).endswith(".parquet") else "CSV"
        reader, made = f"Pandas{datatype}", "pandas:DataFrame"
    else:
        kinds = [format_of(file) for file in files] or [kind for kind in _BY_FORMAT if f".{kind}" in url]
        datatype = next((_BY_FORMAT[kind] for kind in kinds if kind in _BY_FORMAT), "HDF5")
        reader, made = "XArrayDatasetReader", "xarray:Dataset"
    metadata = facts | _found(source) | ({"wxlens": described} if described else {})
    data = {"datatype": f"intake.readers.datatypes:{datatype}", "kwargs": {"url": url}, "metadata": {}}
    entry = {"reader": f"intake.readers.readers:{reader}", "kwargs": {"data": f"{{data({name}-files)}}"}}
    entry |= {"output_instance": made, "metadata": metadata, "user_parameters": {}}
    return {
        "aliases": {name: name},
        "data": {f"{name}-files": data | {"user_parameters": {}}},
        "entries": {name: entry},
    }


def _from(folder: Path, path: Path) -> Path:
    """Relative if it lies under the catalog's folder, so that both can move together."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)
    return whole.relative_to(folder) if whole.is_relative_to(folder) else whole


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _found(source: Source) -> dict[str, Any]:
    fields, problems = [], []
    for name in source.names:
        try:
            fields.append(source.field(name))
        except InputError as error:
            problems.append(error)
    if problems and not fields:
        raise problems[0]
    if not fields:
        return {}
    fullest = max(fields, key=lambda field: len(field.cases))
    members = max(len(field.members) for field in fields)
    variables = listing((field.name for field in fields), 100)
    found = {"coverage": fullest.coverage(), "grid": str(fullest.grid), "variables": variables}
    return found | ({"members": members} if members > 1 else {})


def _with_sections(path: Path, sections: dict[str, Any]) -> str:
    text, expected = _EMPTY, parse_yaml(_EMPTY, str(path))
    if path.exists() and (content := read_limited(path)).strip():
        try:
            text = content.decode()
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as that.") from None
        if (expected := parse_yaml(text, str(path))) is None:
            text, expected = f"{text}\n{_EMPTY}", parse_yaml(_EMPTY, str(path))
        else:
            CatalogFile(path).entries  # noqa: B018 (it must be a catalog)
    names = {key for item in sections.values() for key in item}
    if taken := sorted(key for section in sections for key in expected.get(section) or {} if key in names):
        raise InputError(f"{path} has '{taken[0]}' already. Choose another name, or take the old one out of the file.")
    for section, item in sections.items():
        if section != "aliases" or section in expected:
            text = _inserted(text, section, item)
            expected = expected | {section: (expected.get(section) or {}) | item}
    try:
        unharmed = parse_yaml(text, str(path)) == expected
    except InputError:
        unharmed = False
    if not unharmed:
        lines = _written(sections)
        raise InputError(f"{path} is laid out so that adding to it would change what it holds. Add by hand:\n{lines}")
    return text


def _written(document: Any, flow: bool = False) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1 << 20, default_flow_style=flow)


def _inserted(text: str, section: str, item: dict[str, Any]) -> str:
    """As the first of its section."""
    root: Any = yaml.compose(text, yaml.SafeLoader)
    newline = "\r\n" if "\r\n" in text else "\n"
    found: list[Any] = [pair for pair in root.value if pair[0].value == section] or [(None, root)]
    key, parent = found[0]
    item = item if key else {section: item}
    if getattr(parent, "flow_style", False) and (parent.value or not key or root.flow_style):
        at = text.index("{", parent.start_mark.index) + 1
        return f"{text[:at]}{_written(item, flow=True).strip()[1:-1]}{', ' * bool(parent.value)}{text[at:]}"
    if isinstance(parent, yaml.MappingNode) and parent.value:
        indent = parent.value[0][0].start_mark.column
    else:  # `{}`, `null` or nothing
        text, indent = text[: parent.start_mark.index] + text[parent.end_mark.index :], key.start_mark.column + 2
    after = key.end_mark if key else next(value for own, value in root.value if own.value == "version").end_mark
    text += newline * (text.find("\n", after.index) < 0)
    at = text.index("\n", after.index) + 1
    return text[:at] + textwrap.indent(_written(item), " " * indent).replace("\n", newline) + text[at:]
