"""A self-contained JSON Schema that compiles on first use and explains what is wrong."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs

from .documents import InputError

MAX_PROBLEMS = 20

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_ONE += ("unevaluatedItems", "unevaluatedProperties")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def map_subschemas(node: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Copy a schema with `change` applied to each direct subschema, and never to data such as defaults."""
    copy = dict(node)
    for keyword, value in node.items():
        if keyword in _MAPS and isinstance(value, dict):
            copy[keyword] = {name: change(child) for name, child in value.items()}
        elif keyword in _LISTS and isinstance(value, list):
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

    def problems(self, value: Any) -> list[SchemaProblem]:
        """What is wrong with a value, field by field; empty if nothing is."""
        if self.is_valid(value):
            return []
        found = (problem for error in self.validator.iter_errors(value) for problem in _explain(error))
        return list(dict.fromkeys(islice(found, MAX_PROBLEMS)))

    def flatten(self, node: Any) -> dict[str, Any]:
        """A node of this schema with its own `$ref` followed and its `allOf` parts merged in."""
        if not isinstance(node, dict):
            return {} if node else {"not": {}}
        if "$ref" not in node and "allOf" not in node:
            return node
        parts = list(node.get("allOf", ()))
        if "$ref" in node:
            target = self.json
            for key in node["$ref"].split("/")[1:]:
                target = target[key]
            parts.append(target)
        merged = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        for part in parts:
            merged = merge_schemas(merged, self.flatten(part))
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
