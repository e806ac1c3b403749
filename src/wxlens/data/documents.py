"""Reading YAML files, and telling users what is wrong in them."""

import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from wxlens.data.errors import InputError, suggestion
from wxlens.data.remote.addresses import without_secrets

MOST_BYTES = 2_000_000
MOST_NODES = 200_000
MOST_CHARACTERS = 20_000_000
"""Both are counted with aliases expanded."""
MOST_DEPTH = 32

Schema = TypeVar("Schema", bound=BaseModel)


class _PastLimitError(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Stops at the limits as it reads, and refuses a key given twice, of which YAML libraries keep the last."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = self._deepest = self._nodes = self._characters = 0
        self._extents: dict[yaml.Node | None, tuple[int, int, int]] = {}
        """What an alias of each finished node adds: values, characters and depth."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        nodes, characters, deepest = self._nodes, self._characters, self._deepest
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            # An unfinished node holds its own alias, and so has no end.
            self._count(*self._extents.get(node, (MOST_NODES + 1, 0, 0)))
            return node
        self._deepest = 0
        self._count(1, len(getattr(event, "value", "")), 0)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor is not None:
            self._extents[node] = self._nodes - nodes, self._characters - characters, self._deepest - self._depth
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, nodes: int, characters: int, depth: int) -> None:
        self._nodes, self._characters = self._nodes + nodes, self._characters + characters
        self._deepest = max(self._deepest, self._depth + depth)
        if self._nodes > MOST_NODES or self._characters > MOST_CHARACTERS or self._deepest > MOST_DEPTH:
            raise _PastLimitError

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key '{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """YAML 1.1 reads 010 as 8 and 12:00 as 720. Such values stay text, for the schema to judge."""
        digits = node.value.lstrip("+-")
        odd = ":" in digits or (len(digits) > 1 and digits[0] == "0")
        return node.value if odd else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{origin}{line}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not YAML text. Save it as UTF-8.") from None
    except (ValueError, LookupError, AttributeError) as error:  # as from `!!int x`
        raise InputError(f"{origin} has a value that is not of the type that it is marked as: {error!s:.80}.") from None
    except _PastLimitError:
        raise InputError(
            f"{origin} is past the limit of {MOST_NODES:,} values and {MOST_CHARACTERS:,} characters nested "
            f"{MOST_DEPTH} deep, counting aliases."
        ) from None


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes for a YAML file.")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    document = parse_yaml(read_limited(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold keys with values, one `key: value` to a line.")
    return document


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
