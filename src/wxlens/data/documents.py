"""Checking what users wrote against its schema, and telling them what is wrong in it."""

import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from wxlens.data.errors import InputError, suggestion
from wxlens.data.remote.addresses import without_secrets

Schema = TypeVar("Schema", bound=BaseModel)


def validate(schema: type[Schema], document: Any, origin: str, context: Mapping[str, Any] | None = None) -> Schema:
    """`document` as `schema`, or an error that gives each wrong key with the nearest valid name."""
    try:
        return schema.model_validate(document, context=context)
    except ValidationError as error:
        found = error.errors()
        # A misspelt key is also a missing one, and saying so twice helps nobody.
        misspelt = {problem["loc"][:-1] for problem in found if problem["type"] == "extra_forbidden"}
        found = [problem for problem in found if problem["type"] != "missing" or problem["loc"][:-1] not in misspelt]
        # Likewise a list that is too short only because its items are wrong.
        wrong_inside = {problem["loc"][:depth] for problem in found for depth in range(len(problem["loc"]))}
        found = [problem for problem in found if problem["type"] != "too_short" or problem["loc"] not in wrong_inside]
        problems = dict.fromkeys(line for problem in found for line in _explain(schema, problem))
        raise InputError("\n".join(f"{origin}: {problem}" if origin else problem for problem in problems)) from None


def _explain(schema: type[BaseModel], problem: Any) -> list[str]:
    # Users wrote neither the names of a union's types, which pydantic puts among the keys, nor a plain list's `only`.
    keys = [key for key in problem["loc"] if isinstance(key, int) or not (key.endswith("]") or key == "only")]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if problem["type"] == "extra_forbidden":
        valid = _valid_keys(schema, keys[:-1])
        return [f"unknown key '{place}'. {suggestion(str(keys[-1]), valid) if valid else 'It takes no options.'}"]
    if problem["type"] == "missing":
        return [f"the key '{place}' is missing."]
    message = (
        problem["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list").replace("Tuple", "The list")
    )
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float | None):
        message += f", not {without_secrets(problem['input'])!r}"
    return [f"{place}{': ' if place else ''}{line}{'' if line[-1] in '.?' else '.'}" for line in message.splitlines()]


def _valid_keys(schema: Any, keys: list[Any]) -> list[str]:
    """The field names of the models that lie at `keys` below `schema`."""
    origin, arguments = typing.get_origin(schema), typing.get_args(schema)
    if origin is typing.Annotated:
        return _valid_keys(arguments[0], keys)
    if origin in (typing.Union, types.UnionType):
        return [name for choice in arguments for name in _valid_keys(choice, keys)]
    if origin in (dict, list, tuple):
        return _valid_keys(arguments[1 if origin is dict else 0], keys[1:])
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return []
    if not keys:
        return list(schema.model_fields)
    field = schema.model_fields.get(keys[0])
    return _valid_keys(field.annotation, keys[1:]) if field else []
