"""The part of a request in which generated values do no harm."""

from typing import Any

from ...contracts import Schema
from ..safety.fields import FUZZABLE
from .examples import MAX_DEPTH, Examples, Node
from .fixed_values import Path, fixed_values


def fuzzable_schema(schema: Schema, body: Any) -> Schema | None:
    """A schema for just the fuzzable fields of a working body, or None if it has none."""
    node = _around(Examples(schema), schema.json, body, ())
    return Schema(node) if node else None


def _around(examples: Examples, node: Any, value: Any, path: Path) -> Node | None:
    """An object of the working body, reduced to the fuzzable fields in and below it."""
    if not isinstance(value, dict):
        return None
    fields = {}
    for name, child in examples.properties(examples.branch_of(node, value)).items():
        # As an object, `arguments` are a tool's; as anything else they could be a command's.
        if name in FUZZABLE and (name != "arguments" or child.get("type") == "object"):
            fields[name] = _within(examples, child, (*path, name))
        else:
            fields[name] = _around(examples, child, value.get(name), (*path, name))
    fields = {name: child for name, child in fields.items() if child}
    closed = {"type": "object", "properties": fields, "additionalProperties": False, "minProperties": 1}
    return closed | {"x-around": True} if fields else None


def _within(examples: Examples, node: Any, path: Path) -> Node | None:
    """A fuzzable field, without the alternatives that hold something pinned, such as a URL."""
    kept = []
    for branch in examples.branches(node) if len(path) < MAX_DEPTH else ():
        if path[-1] not in FUZZABLE and fixed_values(path, branch) is not None:
            continue
        branch = dict(branch)
        if "items" in branch:
            branch["items"] = _within(examples, branch["items"], (*path, "[]"))
        if "properties" in branch:
            inner = {n: _within(examples, c, (*path, n)) for n, c in examples.properties(branch).items()}
            branch["properties"] = {name: child for name, child in inner.items() if child}
            branch["additionalProperties"] = False
            if not set(branch.get("required", ())) <= branch["properties"].keys():
                continue
        if branch.get("items", True):
            kept.append(branch)
    return {"anyOf": kept} if len(kept) > 1 else next(iter(kept), None)


def only_fuzzable(node: Node, value: Any) -> Any:
    """Drop whatever a generator put outside the fuzzable fields, as it does to make a value invalid."""
    if node.get("x-around"):
        value = value if isinstance(value, dict) else {}
    for branch in node.get("anyOf", [node]):
        if isinstance(value, dict) and (fields := branch.get("properties")):
            return {name: only_fuzzable(fields[name], item) for name, item in value.items() if name in fields}
        if isinstance(value, list) and "items" in branch:
            return [only_fuzzable(branch["items"], item) for item in value]
    return value


def overlay(node: Node, body: Any, part: Any) -> Any:
    """A working body with generated values in its fuzzable fields."""
    if not node.get("x-around"):
        return part
    return body | {
        name: overlay(node["properties"][name], body.get(name), item) for name, item in part.items()
    }
