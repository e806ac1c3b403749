"""Naming a plugin in an experiment: `rmse`, or `{prvs: {distances_km: [25, 100]}}`."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from wxlens.data.documents import validate
from wxlens.plugin.base import Plugin
from wxlens.plugin.metric import Metric
from wxlens.plugin.registry import KINDS, installed
from wxlens.plugin.report import Report


def build_plugin(kind: type[Plugin], name: object, options: Any, context: Any) -> Any:
    plugin = installed().find(kind, str(name))
    return validate(plugin, {} if options is None else options, plugin.name, context)


def refuse_class(value: object) -> None:
    if isinstance(value, type):
        raise ValueError(f"give an instance, as in `{value.__name__}()`, and not the class")


def options_schema(plugin: type[Plugin], handler: GetJsonSchemaHandler) -> dict[str, Any]:
    plugin.model_rebuild()
    return handler(plugin.__pydantic_core_schema__)


@dataclass(frozen=True)
class _ByName:
    kind: type[Plugin]

    def _validate(self, value: Any, info: core_schema.ValidationInfo) -> Any:
        if isinstance(value, self.kind):
            return value
        refuse_class(value)
        if isinstance(value, str):
            return build_plugin(self.kind, value, None, info.context)
        if isinstance(value, dict) and len(value) == 1:
            return build_plugin(self.kind, *next(iter(value.items())), info.context)
        raise ValueError(
            f"a {KINDS[self.kind]} is a name, or one name with its options below it: {{NAME: {{OPTION: VALUE}}}}"
        )

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        def dump(plugin: Plugin) -> Any:
            options = plugin.model_dump(mode="json", exclude_defaults=True)
            return {plugin.name: options} if options else plugin.name

        serializer = core_schema.plain_serializer_function_ser_schema(dump)
        return core_schema.with_info_plain_validator_function(self._validate, serialization=serializer)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        plugins = installed().all(self.kind)
        if self.kind in _being_described:
            # A metric that takes a metric as an option.
            return {"anyOf": [{"enum": list(plugins)}, {"type": "object"}]}
        _being_described.add(self.kind)
        try:
            options = {
                name: {"anyOf": [options_schema(plugin, handler), {"type": "null"}]} for name, plugin in plugins.items()
            }
        finally:
            _being_described.remove(self.kind)
        named = {"type": "object", "properties": options, "additionalProperties": False, "maxProperties": 1}
        return {"anyOf": [{"enum": list(plugins)}, named]}


_being_described: set[type[Plugin]] = set()

MetricChoice = Annotated[Metric, _ByName(Metric)]
ReportChoice = Annotated[Report, _ByName(Report)]
