"""How one schema differs from another, and whether that breaks a client.

A change breaks a request if the new schema refuses something that the old one allowed. In a response,
a field that is gone or has a new type breaks its readers, and whatever else the old schema ruled out
breaks only a decoder that enforces that schema.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from .discriminators import ADDED
from .renames import renamed_fields
from .schema import Schema, merge_schemas

Direction = Literal["request", "response"]
Tier = Literal["breaks", "if-read", "strict", "compatible"]
Kind = Literal["added", "removed", "renamed", "changed"]
Node = dict[str, Any]

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_OPAQUE = (
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "contains",
    "prefixItems",
    "propertyNames",
)
_OPAQUE += ("patternProperties", "dependentRequired", "dependentSchemas", "unevaluatedProperties")


@dataclass(frozen=True, slots=True)
class Difference:
    """One field's change, and which clients it breaks."""

    field: str
    kind: Kind
    detail: str
    tier: Tier
    holder: str = ""  # the `fingerprint` of the properties of the innermost object around it
    inner_field: str = ""  # its path from that object


def fingerprint(node: Any) -> str:
    """Return a text that is equal for equal JSON values."""
    return json.dumps(node, sort_keys=True)


def compare_schemas(old: Schema, new: Schema, direction: Direction) -> list[Difference]:
    """List how the new schema differs from the old."""
    if old.json == new.json:
        return []
    return list(dict.fromkeys(_Comparison(old, new, direction).nodes(old.json, new.json, "")))


class _Comparison:
    def __init__(self, old: Schema, new: Schema, direction: Direction) -> None:
        self.old, self.new, self.request = old, new, direction == "request"
        self.recursive = "$defs" in old.json or "$defs" in new.json
        self.seen: set[tuple[str, str]] = set()

    def tier(self, narrower: bool, wider: bool, of_reader: Tier = "strict") -> Tier:
        if self.request:
            return "breaks" if narrower else "compatible"
        return of_reader if wider else "compatible"

    def changed(
        self, field: str, detail: str, *, narrower: bool = False, wider: bool = False, tier: Tier = "strict"
    ) -> Difference:
        """`tier` is that of a wider response."""
        return Difference(field, "changed", detail, self.tier(narrower, wider, tier))

    def nodes(self, old: Any, new: Any, field: str) -> Iterator[Difference]:
        if old == new and not self.recursive:
            return
        if any(isinstance(node, dict) and "$ref" in node for node in (old, new)):
            if (pair := (repr(old), repr(new))) in self.seen:
                return
            self.seen.add(pair)
        was, now = _branches(self.old, old), _branches(self.new, new)
        before, after = _named(self.old, was, now), _named(self.new, now, was)
        if before.keys() == {"any"} and after.keys() != {"any"}:
            yield self.changed(field, f"any value became {' or '.join(after)}", narrower=True)
            return
        if after.keys() == {"any"} and before.keys() != {"any"}:
            yield self.changed(field, f"{' or '.join(before)} became any value", wider=True, tier="if-read")
            return
        for one, other in (("integer", "number"), ("number", "integer")):
            if one in before and other in after and one not in after and other not in before:
                yield self.changed(
                    field,
                    f"{one} became {other}",
                    narrower=one == "number",
                    wider=one == "integer",
                    tier="if-read",
                )
                after[one] = after.pop(other)
        for name in before | after:
            if name in before and name in after:
                yield from self.branch(before[name], after[name], field)
            elif name in before:
                yield self.changed(
                    field, f"can no longer be {name}", narrower=name != "integer" or "number" not in after
                )
            else:
                yield self.changed(
                    field,
                    f"can now be {name}",
                    wider=name != "integer" or "number" not in before,
                    tier="if-read",
                )

    def branch(self, old: Node, new: Node, field: str) -> Iterator[Difference]:
        yield from self.values(old, new, field)
        for keyword in (*_LOWER, *_UPPER, *_OPAQUE):
            was, now = old.get(keyword), new.get(keyword)
            if was != now:
                narrower, wider = now is not None, was is not None
                if narrower and wider and keyword not in _OPAQUE:
                    narrower = (new[keyword] > old[keyword]) == (keyword in _LOWER)
                    wider = not narrower
                detail = f"{keyword} {_show(was)} became {_show(now)}"
                tier = "if-read" if keyword in ("format", "prefixItems") else "strict"
                yield self.changed(field, detail, narrower=narrower, wider=wider, tier=tier)
        if "items" in old or "items" in new:
            yield from self.nodes(old.get("items", {}), new.get("items", {}), f"{field}[]")
        differences = list(self.fields(old, new, field))
        holder = fingerprint(new.get("properties", {})) if differences else ""
        for item in differences:
            inner = item.field.removeprefix(field).removeprefix(".")
            yield item if item.holder else replace(item, holder=holder, inner_field=inner)
        was, now = old["conditions"], new["conditions"]
        if was != now:
            yield self.changed(
                field, "its if/then rules changed", narrower=bool(now - was), wider=bool(was - now)
            )
        if self.request and old.get("default") != new.get("default"):
            detail = f"default {_show(old.get('default'))} became {_show(new.get('default'))}"
            yield self.changed(field, detail)

    def values(self, old: Node, new: Node, field: str) -> Iterator[Difference]:
        was, now = _allowed(old), _allowed(new)
        if was is None and now is not None:
            yield self.changed(field, f"is now limited to {', '.join(now)}", narrower=True)
        elif was is not None and now is None:
            yield self.changed(field, "is no longer limited to fixed values", wider=True)
        elif was is not None and now is not None:
            if gone := [value for value in was if value not in now]:
                yield self.changed(field, f"can no longer be {', '.join(gone)}", narrower=True)
            if added := [value for value in now if value not in was]:
                yield self.changed(field, f"can now be {', '.join(added)}", wider=True)

    def fields(self, old: Node, new: Node, field: str) -> Iterator[Difference]:
        was, now = _fields(old), _fields(new)
        was_closed, now_closed = (node.get("additionalProperties") is False for node in (old, new))
        gone, added = (
            {k: _shape(v) for k, v in a.items() if k not in b} for a, b in ((was, now), (now, was))
        )
        renamed = renamed_fields(gone, added)
        heirs = {heir for names in renamed.values() for heir in names}
        for name in (name for name in was | now if name not in heirs):
            path = f"{field}.{name}" if field else name
            needed, needs = name in old.get("required", ()), name in new.get("required", ())
            if name in added:
                yield Difference(path, "added", _need(needs), self.tier(needs, was_closed))
            elif name in renamed:  # an open object takes the old name, and ignores it
                yield Difference(
                    path, "renamed", f"to {' and '.join(renamed[name])}", self.tier(True, True, "if-read")
                )
                yield from self.nodes(was[name], now[renamed[name][0]], path)
            elif name in gone:
                yield Difference(
                    path, "removed", f"was {_need(needed)}", self.tier(now_closed, True, "if-read")
                )
            else:
                if needed != needs:
                    detail = f"is now {_need(needs)}"
                    yield self.changed(path, detail, narrower=needs, wider=needed, tier="if-read")
                yield from self.nodes(was[name], now[name], path)
        if was_closed != now_closed:
            detail = f"is now {'closed to' if now_closed else 'open to'} unknown fields"
            yield self.changed(field, detail, narrower=now_closed, wider=was_closed)
        elif not now_closed and ("additionalProperties" in old or "additionalProperties" in new):
            others = (node.get("additionalProperties", {}) for node in (old, new))
            yield from self.nodes(next(others), next(others), f"{field}.*" if field else "*")


def _branches(schema: Schema, node: Any) -> dict[str, list[Node]]:
    """The alternatives of a node, by type. Several lists of fixed values count as one."""
    by_type: dict[str, list[Node]] = {}
    for kind, branch in _alternatives(schema, node):
        by_type.setdefault(kind, []).append(branch)
    for kind, branches in by_type.items():
        if len(branches) > 1 and all(map(_allowed, branches)):
            values = [json.loads(value) for branch in branches for value in _allowed(branch) or ()]
            by_type[kind] = [{"enum": values, "conditions": frozenset()}]
    return by_type


def _named(schema: Schema, ours: dict[str, list[Node]], theirs: dict[str, list[Node]]) -> dict[str, Node]:
    """Name alternatives by type; where either side has several of one, also by what tells them apart."""
    named: dict[str, Node] = {}
    for kind, branches in ours.items():
        several = len(branches) > 1 or len(theirs.get(kind, ())) > 1
        for index, branch in enumerate(branches):
            name = f"{kind} with {_tag(schema, branch)}" if several else kind
            named[name if name not in named else f"{name} ({index})"] = branch
    return named


def _alternatives(schema: Schema, node: Any) -> Iterator[tuple[str, Node]]:
    flat = schema.flatten(node)
    if union := next((keyword for keyword in ("oneOf", "anyOf") if keyword in flat), None):
        rest = {key: value for key, value in flat.items() if key != union}
        for branch in flat[union]:
            if not (isinstance(branch, dict) and ADDED in branch):
                yield from _alternatives(schema, merge_schemas(schema.flatten(branch), rest))
        return
    kinds = flat.get("type") or ("object" if "properties" in flat or "required" in flat else "any")
    if kinds == "any" and all(value.startswith('"') for value in _allowed(flat) or ["none"]):
        kinds = "string"
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield kind, ({} if kind == "null" else flat) | {"conditions": frozenset(_conditions(node))}


def _conditions(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if "if" in node:
            yield json.dumps([node.get(keyword) for keyword in ("if", "then", "else")], sort_keys=True)
        for part in node.get("allOf", ()):
            yield from _conditions(part)


def _tag(schema: Schema, branch: Node) -> str:
    for name in branch.get("required", ()):
        if values := _allowed(schema.flatten(_fields(branch)[name])):
            return f"{name} {values[0]}"
    return ", ".join(branch.get("required", ())) or "other rules"


def _need(required: bool) -> str:
    return "required" if required else "optional"


def _shape(node: Any) -> str:
    return fingerprint(node | {"default": None} if isinstance(node, dict) else node)


def _fields(node: Node) -> Node:
    return {name: {} for name in node.get("required", ())} | node.get("properties", {})


def _allowed(node: Node) -> list[str] | None:
    values = [node["const"]] if "const" in node else node.get("enum")
    return None if values is None else [json.dumps(value) for value in values if value is not None]


def _show(value: Any) -> str:
    return "none" if value is None else json.dumps(value)[:60]
