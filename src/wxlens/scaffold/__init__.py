"""Writing a new package of plugins. `template/` holds its files, each ending in `.in`."""

import keyword
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

from wxlens.data import InputError
from wxlens.plugin.registry import KINDS, installed

_TEMPLATE = Path(__file__).with_name("template")
_NAME = r"[a-z][a-z0-9]*([-_][a-z0-9]+)*"
_LONGEST_NAME = 32
_ENDINGS = ("", "_drift", "_large_errors", "_ranking")
"""What its plugins' names add to the package's."""


def write_package(name: str, folder: Path) -> None:
    package = name.replace("-", "_")
    if not re.fullmatch(_NAME, name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"'{name}' cannot name a package. Begin with a letter, and use up to {_LONGEST_NAME} lower-case letters, "
            "digits and single hyphens, as in my-plugins."
        )
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists and is no empty folder, so nothing was written. Choose another name.")
    if owner := _owner(package):
        raise InputError(f"The name '{name}' is taken by {owner}. Choose another.")
    for source in _TEMPLATE.rglob("*.in"):
        path = folder / source.relative_to(_TEMPLATE).with_suffix("").as_posix().replace("PACKAGE", package)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(source.read_text("utf-8")).substitute(name=name, package=package), "utf-8")


def _owner(package: str) -> str | None:
    """What the package would hide or clash with, once installed."""
    if keyword.iskeyword(package) or package in sys.stdlib_module_names:
        return "Python itself"
    # A folder without code, such as the empty one to write into, has a spec too, but no origin.
    if (spec := find_spec(package)) and spec.origin:
        return "an installed package"
    names = {package + ending for ending in _ENDINGS}
    rivals = (f"the {noun} '{own}'" for kind, noun in KINDS.items() for own in installed().all(kind) if own in names)
    return next(rivals, None)
