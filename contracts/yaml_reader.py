"""YAML as JSON's superset: no dates, no `on`/`off` booleans, no alias bombs."""

import re
from typing import Any, ClassVar

import orjson
import yaml

MAX_ALIAS_EXPANSION = 4_000_000  # characters that aliases may add, counting 16 for each node
_TAG = "tag:yaml.org,2002:"
_CORE_SCALARS = [
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", r"[-+]?(0|[1-9][0-9]*)", "-+0123456789"),
    ("float", r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)", "-+.0123456789"),
    ("merge", r"<<", "<"),
]


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # pyright: ignore[reportIncompatibleVariableOverride]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: set[str] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1}: the key {key.value!r} is given twice")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _name, _pattern, _first in _CORE_SCALARS:
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"^({_pattern})$"), list(_first))


def parse_yaml(text: str, max_depth: int) -> Any:
    """Parse one YAML document into JSON values, raising ValueError with the place of a fault."""
    try:
        _check_limits(text, max_depth)
        return orjson.loads(orjson.dumps(yaml.load(text, _Loader), option=orjson.OPT_NON_STR_KEYS))
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(place + " ".join(filter(None, [error.context, error.problem]))) from None
    except (yaml.YAMLError, TypeError, LookupError, AttributeError) as error:  # also a misused !!tag
        raise ValueError(f"not usable as YAML: {' '.join(str(error).split())}") from None


def _check_limits(text: str, max_depth: int) -> None:
    """Measure the document from its events, before anything recursive or expanded is built."""
    anchored: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    size = added = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            size += 16
            if len(open_nodes) > max_depth:
                raise ValueError(f"nested more than {max_depth} levels deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            anchored[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 16 + len(event.value)
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise ValueError(f"the alias *{event.anchor} is unknown or refers to itself")
            size += anchored[event.anchor]
            added += anchored[event.anchor]
            if added > MAX_ALIAS_EXPANSION:
                raise ValueError(f"aliases expand to more than {MAX_ALIAS_EXPANSION:,} characters")
