"""JSON schemas for editors, which must accept the short forms that the validators do."""

import ast
import inspect
import itertools
import textwrap
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema


def descriptions(options: type[BaseModel]) -> dict[str, str]:
    """The docstring under each option. pydantic would read them on import, at a fifth of a small command's time."""
    found: dict[str, str] = {}
    for base in reversed([each for each in options.__mro__ if getattr(each, "model_fields", None)]):
        try:
            body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body  # type: ignore[attr-defined]
        except (OSError, TypeError, SyntaxError):
            continue
        for pair in itertools.pairwise(body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return {name: field.description or found.get(name, "") for name, field in options.model_fields.items()}


class _WithShortForms(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> dict[str, Any]:
        own, texts = super().model_schema(schema), descriptions(schema["cls"])
        for name, option in own.get("properties", {}).items():
            if texts.get(name):
                option["description"] = texts[name]
        return own

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        """A list that passes through a validator first can be written as its one item."""
        own = super().function_before_schema(schema)
        choices = own.get("anyOf", [own])
        items = [choice["items"] for choice in choices if choice.get("type") == "array" and choice.get("items")]
        return {"anyOf": [own, *items]} if items else own

    def str_schema(self, schema: Any) -> dict[str, Any]:
        """Labels such as a member's are often numbers."""
        return super().str_schema(schema) | {"type": ["string", "number"]}


def json_schema(document: type[BaseModel]) -> dict[str, Any]:
    schema = document.model_json_schema(schema_generator=_WithShortForms)
    if reports := schema.get("properties", {}).get("reports"):
        reports["anyOf"].append({"enum": ["none", ["none"]]})
    # An experiment's optional keys may be left empty.
    for name, key in schema.get("properties", {}).items():
        if name not in schema["required"]:
            notes = {word: key.pop(word) for word in ("title", "description", "default") if word in key}
            schema["properties"][name] = notes | {"anyOf": [key, {"type": "null"}]}
    return {"$schema": _WithShortForms.schema_dialect} | schema
