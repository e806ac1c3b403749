"""Reading YAML files, within limits."""

from pathlib import Path
from typing import Any

import yaml

from wxlens.data.errors import InputError

MOST_BYTES = 2_000_000
MOST_NODES = 200_000
MOST_CHARACTERS = 20_000_000
"""Both are counted with aliases expanded."""
MOST_DEPTH = 32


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
