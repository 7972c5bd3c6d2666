"""A self-contained JSON Schema that compiles on first use and explains what is wrong."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs
import orjson

from .documents import InputError

MAX_PROBLEMS = 20
_MAX_UNIONS = 6  # nested in one another; it ends a union that contains itself
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_ONE += ("unevaluatedItems", "unevaluatedProperties", "additionalItems", "contentSchema")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "dependencies")
# How the messages of problems begin, and how each reads as a demand. The first match holds.
_TURNED_ROUND = {
    "is required": "to be present",
    "is not a known field; leave it out": "to be absent",
    "is not ": "to be ",
    "is ": "not to be ",
    "must ": "to ",
    "does not ": "to ",
    "has ": "not to have ",
}


def map_subschemas(node: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Copy a schema with `change` applied to each direct subschema, and never to data such as defaults."""
    copy = dict(node)
    for keyword, value in node.items():
        if keyword in _MAPS and isinstance(value, dict):
            copy[keyword] = {name: change(child) for name, child in value.items()}
        elif keyword in (*_LISTS, "items") and isinstance(value, list):
            copy[keyword] = [change(child) for child in value]
        elif keyword in _ONE:
            copy[keyword] = change(value)
    return copy


@dataclass(frozen=True, slots=True)
class SchemaProblem:
    """One way in which a value breaks a schema. The message never quotes the value."""

    path: tuple[str | int, ...]
    keyword: str
    message: str

    @property
    def field(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def pointer(self) -> str:
        return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in self.path)

    @property
    def wanted(self) -> str:
        """The message turned round, as what was expected of the value: "to be present"."""
        for start, instead in _TURNED_ROUND.items():
            if self.message.startswith(start):
                return instead + self.message.removeprefix(start)
        if self.message.endswith(" was expected"):
            return f"to be {self.message.removesuffix(' was expected')}"
        return f"to satisfy `{self.keyword}`"

    def __str__(self) -> str:
        return f"{self.field or 'the value'} {self.message}"


class Schema:
    """A JSON Schema that validates values and explains their faults.

    `json` has every `$ref` inlined, except recursive or very large ones, which point into its `$defs`.
    """

    def __init__(self, source: Any, where: str = "schema") -> None:
        """`source` is a JSON Schema, or a function that makes one when it is first needed."""
        self._source = source
        self.where = where
        self._children: dict[str | int | None, Schema] = {}

    @cached_property
    def json(self) -> dict[str, Any]:
        node: Any = self._source() if callable(self._source) else self._source
        return {} if node is True else {"not": {}} if node is False else node

    @cached_property
    def validator(self) -> jsonschema_rs.Draft202012Validator:
        try:
            return jsonschema_rs.Draft202012Validator(
                self.json, validate_formats=True, mask="the value", retriever=_never_fetch
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise InputError(
                f"{self.where}: not a usable JSON Schema: {str(error).splitlines()[0]}"
            ) from None

    @cached_property
    def is_valid(self) -> Callable[[Any], bool]:
        return self.validator.is_valid

    @cached_property
    def properties(self) -> dict[str, Any]:
        """The top-level properties, those of `allOf` parts included."""
        return self.flatten(self.json).get("properties", {})

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(self.flatten(self.json).get("required", ()))

    @cached_property
    def closed(self) -> bool:
        """Whether an unknown top-level key is forbidden."""
        return self.flatten(self.json).get("additionalProperties") is False

    @cached_property
    def branches(self) -> list[dict[str, Any]]:
        """Its alternatives, with no `oneOf` or `anyOf` at the top."""
        return self.alternatives(self.json)

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that its alternatives name or imply; none if it says nothing of them."""
        return frozenset(kind for branch in self.branches for kind in _types_of(branch))

    def alternatives(self, node: Any, depth: int = 0) -> list[dict[str, Any]]:
        """Return a node of this schema as plain alternatives."""
        node = self.flatten(node)
        for keyword in ("oneOf", "anyOf"):
            if keyword in node and depth < _MAX_UNIONS:
                rest = {key: value for key, value in node.items() if key != keyword}
                leaves = (leaf for part in node[keyword] for leaf in self.alternatives(part, depth + 1))
                return [merge_schemas(leaf, rest) for leaf in leaves]
        return [node]

    def part(self, node: dict[str, Any]) -> "Schema":
        """Return a node of this schema as a schema of its own."""
        return Schema(node | {"$defs": self.json.get("$defs", {})}, self.where)

    def child(self, key: str | int) -> "Schema":
        """Return the schema of a property or an item, in whichever alternative."""
        if isinstance(key, int):
            key = min(key, max(len(branch.get("prefixItems", ())) for branch in self.branches))
        name = (
            key
            if isinstance(key, int) or any(key in b.get("properties", ()) for b in self.branches)
            else None
        )
        if name not in self._children:
            nodes = [node for branch in self.branches if isinstance(node := _child(branch, name), dict)]
            self._children[name] = self.part(
                {"anyOf": nodes} if len(nodes) > 1 else nodes[0] if nodes else {}
            )
        return self._children[name]

    def problems(self, value: Any) -> list[SchemaProblem]:
        """What is wrong with a value, field by field; empty if nothing is."""
        if self.is_valid(value):
            return []
        found = (problem for error in self.validator.iter_errors(value) for problem in _explain(error))
        return list(dict.fromkeys(islice(found, MAX_PROBLEMS)))

    def flatten(self, node: Any, followed: tuple[str, ...] = ()) -> dict[str, Any]:
        """A node of this schema with its own `$ref` followed and its `allOf` parts merged in."""
        if not isinstance(node, dict):
            return {} if node else {"not": {}}
        if "$ref" not in node and "allOf" not in node:
            return node
        parts = list(node.get("allOf", ()))
        if "$ref" in node and node["$ref"] not in followed:
            followed += (node["$ref"],)
            target = self.json
            for key in node["$ref"].split("/")[1:]:
                target = target[key]
            parts.append(target)
        merged = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        for part in parts:
            merged = merge_schemas(merged, self.flatten(part, followed))
        return merged


def merge_schemas(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """One node with the properties and requirements of both. On other keywords the first wins."""
    merged = second | first
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
        merged["properties"] = ours | theirs | both
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    return merged


def _types_of(node: dict[str, Any]) -> list[str]:
    if kinds := node.get("type"):
        return [kinds] if isinstance(kinds, str) else kinds
    if values := [node["const"]] if "const" in node else node.get("enum"):
        return [_JSON_TYPES.get(type(value), "null") for value in values]
    return ["object"] if "properties" in node else ["array"] if "items" in node else []


def _child(node: dict[str, Any], key: str | int | None) -> Any:
    if isinstance(key, int):
        return node["prefixItems"][key] if key < len(node.get("prefixItems", ())) else node.get("items")
    return node.get("additionalProperties") if key is None else node.get("properties", {}).get(key)


def not_requiring(root: Any, flag: str) -> Any:
    """Return a schema in which no property with the flag `readOnly` or `writeOnly` is required."""
    if f'"{flag}":true'.encode() not in orjson.dumps(root):
        return root
    schema = Schema(root)

    def relaxed(node: Any, flagged: frozenset[str] = frozenset()) -> Any:
        if not isinstance(node, dict):
            return node
        fields = schema.flatten(node).get("properties", {})
        flagged |= {name for name, child in fields.items() if schema.flatten(child).get(flag) is True}
        parts = {
            key: node[key] for key in ("allOf", "anyOf", "oneOf") if key in node
        }  # about the same object
        copy = map_subschemas({key: item for key, item in node.items() if key not in parts}, relaxed)
        copy |= {key: [relaxed(part, flagged) for part in items] for key, items in parts.items()}
        if isinstance(copy.get("required"), list):
            copy["required"] = [name for name in copy["required"] if name not in flagged]
        return copy

    return relaxed(root)


def _never_fetch(uri: str, /) -> Any:
    raise ValueError(f"remote $ref {uri} is not fetched")


def _explain(error: Any) -> Iterator[SchemaProblem]:
    path, keyword, detail = tuple(error.instance_path), error.kind.name, error.kind.value
    if keyword == "required":
        yield SchemaProblem((*path, detail), keyword, "is required")
    elif keyword == "additionalProperties":
        for key in detail:
            yield SchemaProblem((*path, key), keyword, "is not a known field; leave it out")
    elif keyword == "type":
        yield SchemaProblem(path, keyword, f"must be of type {_types(detail)}")
    elif keyword == "enum":
        yield SchemaProblem(path, keyword, f"must be one of: {', '.join(map(str, detail))}")
    elif keyword in ("anyOf", "oneOf") and detail and all(detail):
        yield from _explain_nearest_branch(path, detail)
    else:
        yield SchemaProblem(path, keyword, error.message.removeprefix("the value "))


def _explain_nearest_branch(
    path: tuple[str | int, ...], branches: list[list[Any]]
) -> Iterator[SchemaProblem]:
    """Of a union that nothing matched, report the branch that the sender most likely meant."""

    def wrong_type(errors: list[Any]) -> list[Any]:
        return [e.kind.value for e in errors if e.kind.name == "type" and tuple(e.instance_path) == path]

    def tag(error: Any) -> tuple[str | int, ...] | None:
        return tuple(error.instance_path) if error.kind.name in ("const", "enum") else None

    # A fixed value that several branches disagree on is what tells them apart.
    tags = Counter(tag(error) for errors in branches for error in errors)

    def distance(errors: list[Any]) -> int:
        return sum(10 * tags[tag(error)] if tag(error) is not None else 1 for error in errors)

    if candidates := [errors for errors in branches if not wrong_type(errors)]:
        for error in min(candidates, key=distance):
            yield from _explain(error)
    else:
        wanted = dict.fromkeys(_types(kind) for errors in branches for kind in wrong_type(errors))
        yield SchemaProblem(path, "type", f"must be of type {' or '.join(wanted)}")


def _types(names: str | list[str]) -> str:
    return names if isinstance(names, str) else " or ".join(names)
