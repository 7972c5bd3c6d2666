"""One fixed, safe way to break each rule of a request schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...contracts import Operation, Parameter, Schema
from ...contracts.parameters import escape, read_fields
from .examples import Examples, Node, Spot
from .fixed_values import Path, is_count

LONGEST = 10_000  # a bound beyond this is not worth a request
_SHAPES = ("format", "pattern")  # which a placeholder may break too
WRONG_WORD = "not-one-of-these"
# Words that a server might know from a related enum, a state or Hermes, by the name of an outermost field.
_RELATED_WORDS = {
    "action": ("drain", "suspend", "resume", "pause", "delete"),
    "type": ("stop", "interrupt", "cancel", "delete"),
    "desiredState": ("ready", "suspended", "draining"),
    "status": ("running", "deleted"),
    "mode": ("queue", "interrupt"),
    "decision": ("once", "always"),
    "transport": ("http", "callback", "stdio"),
    "approvalPolicy": ("manual",),
}
_MISSHAPEN = ("not valid!", "0", "")  # for patterns and formats: the first that does not fit is used


@dataclass(frozen=True)
class InvalidRequest:
    """A body or parameter that breaks one rule of its schema."""

    field: str
    keyword: str
    what: str  # reads after the field's name
    value: Any  # the whole body, or the parameter's text
    depth: int = 1

    def __str__(self) -> str:
        return f"{self.field} {self.what}"


def _wrong_values(schema: Schema, path: Path, value: Any) -> Iterator[tuple[str, str, Any]]:
    """Keyword, description and value, for each rule that one position has."""
    node = schema.json
    if "enum" in node or "const" in node:
        yield "enum", "outside its allowed values", WRONG_WORD
    if len(path) == 1 and (words := node.get("enum")):
        for word in (*_RELATED_WORDS.get(path[0], ()), str(words[0]).upper()):
            if word not in words:
                yield "enum", f"as {word!r}, which is not among its allowed values", word
    for wrong in (7, "seven", [7]):
        if any(problem.keyword == "type" and not problem.path for problem in schema.problems(wrong)):
            yield "type", f"of the wrong type ({wrong!r})", wrong
            break
    if node.get("type") == "integer":
        yield "type", "with a fraction", node.get("minimum", 0) + 0.5
        yield "type", "as a boolean", True
    for keyword, step in (("minimum", -1), ("exclusiveMinimum", 0), ("maximum", 1), ("exclusiveMaximum", 0)):
        if keyword in node and not ("aximum" in keyword and is_count(path)):
            yield keyword, f"past its {keyword} of {node[keyword]}", node[keyword] + step
    for keyword, step in (("minLength", -1), ("maxLength", 1)):
        if 0 < node.get(keyword, 0) < LONGEST:
            size = node[keyword] + step
            yield keyword, f"{size} characters long", str(value).ljust(size, "x")[:size]
    if node.get("minItems") and isinstance(value, list):
        yield "minItems", "with too few items", value[: node["minItems"] - 1]
    if node.get("maxItems", LONGEST) < LONGEST and isinstance(value, list) and not is_count(path):
        yield "maxItems", "with too many items", value[:1] * (node["maxItems"] + 1)
    for keyword in filter(node.__contains__, _SHAPES):
        for wrong in [text for text in _MISSHAPEN if not schema.is_valid(text)][:1]:
            yield keyword, f"not in its {keyword} ({wrong!r})", wrong


def _at(examples: Examples, spot: Spot) -> Iterator[InvalidRequest]:
    def violation(path: Path, keyword: str, what: str, value: Any) -> InvalidRequest:
        return InvalidRequest(".".join(path), keyword, what, spot.put(value), len(path))

    node: Node = examples.branch_of(spot.node, spot.value)
    if spot.path:
        for schema in [node] if node is spot.node else [spot.node, node]:
            for found in _wrong_values(examples.part(schema), spot.path, spot.value):
                yield violation(spot.path, *found)
    if isinstance(spot.value, dict):
        for name in spot.value:
            rest = {key: value for key, value in spot.value.items() if key != name}
            yield violation((*spot.path, name), "required", "left out", rest)
        if node.get("additionalProperties") is False:
            path = (*spot.path, "unexpected")
            yield violation(path, "additionalProperties", "added", spot.value | {"unexpected": 7})


def body_violations(schema: Schema, bodies: list[Any]) -> list[InvalidRequest]:
    """Bodies that differ from a working one in breaking one rule, outermost fields first.

    They can hold placeholders, so whoever fills those in confirms that the result is invalid.
    """
    examples, found = Examples(schema), {}
    covered = examples.covered(bodies)
    for body in bodies:
        known = set(schema.problems(body))
        for spot in examples.spots(body, covered):
            for violation in _at(examples, spot):
                if str(violation) not in found and any(
                    problem not in known and (problem.keyword not in _SHAPES or violation.keyword in _SHAPES)
                    for problem in schema.problems(violation.value)
                ):
                    found[str(violation)] = violation
    return sorted(found.values(), key=lambda violation: violation.depth)


def shallow_violations(schema: Schema, value: Any) -> Iterator[InvalidRequest]:
    """Yield values that break one rule of what a valid one holds, outermost first and as they are needed."""
    examples = Examples(schema)
    for keyword, what, wrong in _wrong_values(schema, (), value) if not isinstance(value, dict) else ():
        yield InvalidRequest("the body", keyword, what, wrong)
    for spot in examples.spots(value):
        yield from (found for found in _at(examples, spot) if not schema.is_valid(found.value))


def parameter_violations(parameter: Parameter, working: Any) -> Iterator[InvalidRequest]:
    """Texts that break one rule of a path, query or header parameter."""
    schema = Schema(parameter.schema.flatten(parameter.schema.json))
    takes_text = "string" in parameter.schema.types or not parameter.schema.types
    for keyword, what, wrong in _wrong_values(schema, (parameter.name,), working):
        text = str(wrong).lower() if isinstance(wrong, bool) else str(wrong)
        if schema.json.get("type") == "boolean":
            text = WRONG_WORD  # servers differ on whether 7 is a boolean
        # On the wire every value is text; an empty path segment names another route.
        fits = parameter.schema.is_valid(read_fields(parameter, {parameter.name: [escape(text)]}))
        if text and not fits and not (takes_text and keyword == "type"):
            yield InvalidRequest(parameter.name, keyword, what, text)


def parameter_cases(operation: Operation, text: str = "x") -> Iterator[tuple[str, str, str | None]]:
    """Yield name, description and text for each way to break a parameter; None leaves the parameter out."""
    for parameter in operation.parameters:
        if parameter.required and parameter.location in ("query", "header"):
            yield parameter.name, f"{parameter.name} left out", None
        if parameter.location != "cookie":
            for violation in parameter_violations(parameter, text):
                yield parameter.name, str(violation), violation.value
