"""How a user names a source, and how that is shown without its secrets."""

import os
from collections.abc import Iterable
from typing import Annotated, Any

import pandas as pd
import xarray as xr
from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    PrivateAttr,
    WithJsonSchema,
    field_serializer,
    model_validator,
)

from wxlens.data.catalog_format import Scalar
from wxlens.data.errors import listing
from wxlens.data.options import Description, words_or
from wxlens.data.remote.addresses import is_url, public_url, without_secrets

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


Target = Annotated[Any, PlainValidator(_as_target), PlainSerializer(_shown), WithJsonSchema(words_or())]


class SourceSpec(Description):
    """A source and what is said about it here, which adds to and overrides its catalog entry."""

    source: Target
    """A catalog entry, a file, a folder, a glob, a URL, or a list of files."""
    parameters: dict[str, Scalar] = Field(default_factory=dict)
    """Values for the catalog entry's parameters."""
    members: PositiveInt | None = None
    """Use only the first so many members, the control among them."""

    _hidden: set[str] = PrivateAttr(default_factory=set)

    @property
    def hidden(self) -> frozenset[str]:
        return frozenset(self._hidden)

    def hide(self, parameters: Iterable[str]) -> None:
        """Keep these out of every dump. Which are secret is known once the catalog entry is resolved."""
        self._hidden.update(parameters)

    @field_serializer("parameters")
    def _without_secrets(self, parameters: dict[str, Scalar]) -> dict[str, Scalar]:
        return {key: "(hidden)" if key in self._hidden else without_secrets(value) for key, value in parameters.items()}

    @model_validator(mode="before")
    @classmethod
    def _bare_source(cls, value: Any) -> Any:
        return value if isinstance(value, dict | SourceSpec) else {"source": _as_target(value)}

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return words_or(handler(schema))

    @property
    def label(self) -> str:
        shown = _shown(self.source)
        return listing(shown, 3) if isinstance(shown, list) else str(shown)
