"""Ways of writing keys that experiments and trainings share."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BeforeValidator

from wxlens.data.errors import suggestion
from wxlens.data.options import one_or_more
from wxlens.plugin import Model
from wxlens.plugin.reference import build_plugin, options_schema, refuse_class
from wxlens.plugin.registry import installed


def as_list(value: Any) -> Any:
    """One item stands for a list of one, and words with commas for a list of them."""
    if isinstance(value, str):
        return [word.strip() for word in value.split(",")]
    return one_or_more(value)


Listed = BeforeValidator(as_list)


def with_model(keys: Mapping[str, Any], others: Collection[str], context: Any) -> dict[str, Any]:
    """`keys` with the model that they name built from its options among them. The rest must be among `others`."""
    if isinstance(keys["model"], Model):
        return dict(keys)
    refuse_class(keys["model"])
    if hasattr(keys["model"], "state_dict"):
        raise ValueError("a torch module needs its layout. Give `wxlens.modelling.wrap(module, layout)`")
    own = installed().find(Model, str(keys["model"])).model_fields
    for key in keys:
        if key not in own and key not in others:
            raise ValueError(f"unknown key '{key}'. {suggestion(str(key), [*own, *others])}")
    model = build_plugin(Model, keys["model"], {key: keys[key] for key in keys if key in own}, context)
    return {key: keys[key] for key in keys if key not in own} | {"model": model}


def schemas_with_model(shared: Mapping[str, Any], kind: type[Model], handler: Any) -> list[dict[str, Any]]:
    """For each installed model of a kind, the JSON schema `shared` with that model's options among its keys."""
    return [
        {
            "type": "object",
            "properties": shared["properties"]
            | handler.resolve_ref_schema(options_schema(model, handler))["properties"]
            | {"model": {"const": name}},
            "required": shared["required"],
            "additionalProperties": False,
        }
        for name, model in installed().all(Model).items()
        if issubclass(model, kind)
    ]


def dump_with_model(options: Any) -> dict[str, Any]:
    """The inverse of `with_model`."""
    model = getattr(options, "model", None)
    own = model.model_dump(mode="json", exclude_defaults=True) if model else {}
    return dict(options.model_dump(mode="json", exclude_defaults=True) | own)
