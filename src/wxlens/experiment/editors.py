"""JSON schemas for editors, which must accept the short forms that the validators do."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema


class _WithShortForms(GenerateJsonSchema):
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
    return {"$schema": _WithShortForms.schema_dialect} | schema
