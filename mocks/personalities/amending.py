"""Departures that only add fields to results, written as a table."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..core.personality import Personality
from ..gateway.messages import Json
from ..gateway.rpc.call import MethodCall

# The fields to add, or a function of the call and the object that returns them.
Fields = Json | Callable[[MethodCall, Json], Json]


def add_fields(personality: Personality, name: str, table: Mapping[str, Mapping[str, Fields]]) -> None:
    """Declare a departure from a table of methods, paths in their results, and the fields to add there.

    A path has dots between its keys, and leads into each item of a list. The empty one is the result.
    """
    for index, (method, places) in enumerate(table.items()):
        wrapper = partial(_amended, places)
        wrapper.__doc__ = f"Results have the fields that {personality} added."
        personality.departure(name, of=method, suite="none", also=index > 0)(wrapper)


def _amended(places: Mapping[str, Fields], inner: Callable[[MethodCall], Json], call: MethodCall) -> Json:
    result = inner(call)
    for path, fields in places.items():
        result = _with(fields, call, result, [*filter(None, path.split("."))])
    return result


def _with(fields: Fields, call: MethodCall, node: Any, keys: list[str]) -> Any:
    if isinstance(node, list):
        return [_with(fields, call, item, keys) for item in node]
    if not isinstance(node, dict) or (keys and keys[0] not in node):
        return node
    if keys:
        return node | {keys[0]: _with(fields, call, node[keys[0]], keys[1:])}
    return node | (fields(call, node) if callable(fields) else fields)
