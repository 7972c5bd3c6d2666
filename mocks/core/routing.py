"""Finding the operation or extra route that a path belongs to."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from ...contracts import Contracts
from .environment import Environment, log
from .messages import Problem, Request, Response
from .registry import F, Handler, rule

_VARIABLE = re.compile(r"\{([^}]+)\}")
_REMEMBERED_PATHS = 256
SOCKET = "SOCKET"  # stands for the HTTP method of a WebSocket route
Part = Literal["plane", "gateway", "model"]


class Route(NamedTuple):
    """A handler of a path outside the contracts, and the part of the mock that it is given."""

    part: Part
    handler: Handler


ROUTES: dict[tuple[str, str], Route] = {}


def route(part: Part, http_method: str, *paths: str) -> Callable[[F], F]:
    """Serve paths outside the contracts: `async (part, request, path_params) -> Response`. It is a rule.

    A last segment such as `{rest...}` takes the remainder of the path.
    """

    def register(function: F) -> F:
        handler = rule(function)
        ROUTES.update({(http_method, path): Route(part, handler) for path in paths})
        return handler

    return register


def socket_route(part: Part, *paths: str) -> Callable[[F], F]:
    """Serve a WebSocket: `async (part, request, path_params, socket)`. It is a rule."""
    return route(part, SOCKET, *paths)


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
        self._recall = lru_cache(maxsize=_REMEMBERED_PATHS)(self._search)  # clients poll, and repeat calls

    def add(self, method: str, path: str, target: Any) -> None:
        self._recall.cache_clear()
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
        target, path_params, allowed = (self._recall if len(path) < 500 else self._search)(method, path)
        return target, path_params.copy(), allowed.copy()

    def _search(self, method: str, path: str) -> tuple[Any, dict[str, str], list[str]]:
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
    """Return the router of the contracts' operations and all registered routes."""
    router = Router()
    for operation in contracts.operations.values():
        for path in operation.routes:
            router.add(operation.method, path, operation)
    for (method, path), target in ROUTES.items():
        router.add(method, path, target)
    return router


@rule
def no_route(env: Environment, request: Request, allowed: list[str]) -> Response:
    """Answer a request that no route takes: 405, a redirect past a trailing slash, or 404."""
    if allow := ", ".join(method for method in allowed if method != SOCKET):
        return Problem(
            405, "Method not allowed", f"This path takes {allow}", headers={"allow": allow}
        ).response()
    bare = request.path.rstrip("/")
    if bare != request.path and any(router_for(env.contracts).find(request.method, bare)):
        query = f"?{request.query_string}" if request.query_string else ""
        return Response(307, headers={"location": urlsplit(env.url).path + bare + query})
    hint = "is a WebSocket" if allowed else "is in none of the contracts"
    return Problem(404, "Not found", f"{request.method} {request.path[:200]} {hint}").response()


@rule
def crashed(env: Environment, request: Request, error: Exception) -> Response:
    """Log and answer a fault of the mock itself, or of an override."""
    log.error("%s %r failed in the mock", request.method, request.path, exc_info=error)
    return Problem(500, "Internal server error", f"The mock failed: {type(error).__name__}").response()
