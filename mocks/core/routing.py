"""Finding the operation or extra route that a path belongs to."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from ...contracts import Contracts
from .registry import ROUTES

_VARIABLE = re.compile(r"\{([^}]+)\}")


@dataclass(slots=True)
class _Node:
    literals: dict[str, "_Node"] = field(default_factory=dict)
    mixed: dict[re.Pattern[str], "_Node"] = field(default_factory=dict)  # such as `{id}:cancel`
    variable: "_Node | None" = None
    rest: "_Node | None" = None
    targets: dict[str, tuple[Any, list[str]]] = field(default_factory=dict)  # by HTTP method


class Router:
    """A tree of path segments. A literal wins over a variable, and the first of two equal routes wins."""

    def __init__(self) -> None:
        self._root = _Node()

    def add(self, method: str, path: str, target: Any) -> None:
        node = self._root
        for segment in path.split("/")[1:]:
            if segment.endswith("...}"):
                node.rest = node.rest or _Node()
                node = node.rest
            elif _VARIABLE.fullmatch(segment):
                node.variable = node.variable or _Node()
                node = node.variable
            elif "{" in segment:
                pattern = "(.+?)".join(map(re.escape, _VARIABLE.split(segment)[::2]))
                node = node.mixed.setdefault(re.compile(pattern), _Node())
            else:
                node = node.literals.setdefault(segment, _Node())
        node.targets.setdefault(method, (target, [name.rstrip(".") for name in _VARIABLE.findall(path)]))

    def find(self, method: str, path: str) -> tuple[Any, dict[str, str], list[str]]:
        """The target and its path parameters; or None and the methods that the path does allow."""
        found = _descend(self._root, path.split("/"), 1, [])
        if found is None:
            return None, {}, []
        node, values = found
        if method not in node.targets:
            return None, {}, list(node.targets)
        target, names = node.targets[method]
        return target, dict(zip(names, map(unquote, values) if "%" in path else values, strict=True)), []


def _descend(node: _Node, segments: list[str], at: int, values: list[str]) -> tuple[_Node, list[str]] | None:
    if at == len(segments):
        return (node, values) if node.targets else None
    segment = segments[at]
    if segment in node.literals and (found := _descend(node.literals[segment], segments, at + 1, values)):
        return found
    for pattern, child in node.mixed.items():
        match = pattern.fullmatch(segment)
        if match and (found := _descend(child, segments, at + 1, [*values, *match.groups()])):
            return found
    if node.variable and segment and (found := _descend(node.variable, segments, at + 1, [*values, segment])):
        return found
    return (node.rest, [*values, "/".join(segments[at:])]) if node.rest else None


@lru_cache(maxsize=8)
def router_for(contracts: Contracts) -> Router:
    router = Router()
    for operation in contracts.operations.values():
        router.add(operation.method, operation.path, operation)
    for (method, path), handler in ROUTES.items():
        router.add(method, path, handler)
    return router
