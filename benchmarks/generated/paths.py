"""Paths into JSON values, such as `items[].labels`, and where a schema declares a type."""

from collections.abc import Callable, Iterator
from typing import Any

from hermes_testkit.contracts import Schema


def declared(schema: Schema | None, kind: str) -> list[str]:
    """Return the paths at which a schema declares a JSON type."""

    def walk(node: Any, path: str, above: tuple[int, ...]) -> Iterator[str]:
        assert schema
        if id(node) in above:
            return
        above, node = (*above, id(node)), schema.flatten(node)
        types = node.get("type", ())
        if kind == types or (isinstance(types, list) and kind in types):
            yield path
        for branch in (*node.get("oneOf", ()), *node.get("anyOf", ())):
            yield from walk(branch, path, above)
        for name, child in node.get("properties", {}).items():
            yield from walk(child, _join(path, name), above)
        if "items" in node:
            yield from walk(node["items"], f"{path}[]", above)

    return list(dict.fromkeys(walk(schema.json, "", ()))) if schema else []


def found(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a value and all that it holds, each with its path."""
    yield path, value
    if isinstance(value, dict):
        for name, child in value.items():
            yield from found(child, _join(path, name))
    elif isinstance(value, list | tuple):
        for child in value:
            yield from found(child, f"{path}[]")


def changed(value: Any, wanted: str, change: Callable[[Any], Any], path: str = "") -> Any:
    """Return a copy of a value with `change` applied to everything at the path `wanted`."""
    if path == wanted:
        return change(value)
    if not wanted.startswith(path):
        return value
    if isinstance(value, dict):
        return {name: changed(child, wanted, change, _join(path, name)) for name, child in value.items()}
    if isinstance(value, list | tuple):
        return [changed(child, wanted, change, f"{path}[]") for child in value]
    return value


def names(path: str) -> list[str]:
    """Return the field names along a path."""
    return [name for name in path.replace("[]", "").split(".") if name]


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
