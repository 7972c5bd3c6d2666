"""Spelling out OpenAPI's `discriminator` in JSON Schema, so that samples name their type rightly.

No value that was valid becomes invalid. A value that fits several branches of a `oneOf` becomes valid if its
discriminator names one of them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .prose import map_schemas
from .refs import node_at, split_ref

Node = dict[str, Any]
_COMPONENTS = "#/components/schemas/"
ADDED = "discriminated"  # marks an alternative that the author did not write
_UNIONS = ("oneOf", "anyOf")


def with_discriminators_spelled_out(document: Node) -> Node:
    """Return a document in which each union and each subtype says what its discriminator holds."""
    return _Speller(_without_circles(document)).spelled() if "openapi" in document else document


def _name(ref: Any) -> str:
    """Return the schema name in a reference, to a file too, or in a mapping's value."""
    return re.sub(r"\.(json|ya?ml)$", "", str(ref).rpartition("/")[2])


def _discriminator(node: Node) -> tuple[str, Node] | None:
    """Return the property and the mapping of a schema's own discriminator."""
    given = node.get("discriminator")
    if isinstance(given, dict) and isinstance(given.get("propertyName"), str):
        return given["propertyName"], given.get("mapping") or {}
    return None


def _union(node: Node) -> str:
    """Return the keyword of a schema's one union, if it has exactly one."""
    found = [keyword for keyword in _UNIONS if isinstance(node.get(keyword), list)]
    return found[0] if len(found) == 1 else ""


def _refs(nodes: Any) -> list[str]:
    return [node["$ref"] for node in nodes if isinstance(node, dict) and "$ref" in node]


def _tagged(field: str, tags: list[str]) -> Node:
    return {ADDED: True, "required": [field], "properties": {field: {"enum": tags}}}


def _without(node: Node, keyword: str) -> Node:
    return {key: value for key, value in node.items() if key != keyword}


def _without_circles(document: Node) -> Node:
    """A parent may list its subtypes, which extend it. They then extend it without that list."""
    schemas: Node = document.get("components", {}).get("schemas", {})
    bases = {
        (_COMPONENTS + name, _name(child)): _without(parent, keyword)
        for name, parent in schemas.items()
        if isinstance(parent, dict) and _discriminator(parent) and (keyword := _union(parent))
        for child in _refs(parent[keyword])
    }

    def freed(name: str, schema: Any) -> Any:
        if not isinstance(schema, dict) or "allOf" not in schema:
            return schema
        parts = [bases.get(("".join(_refs([part])), name), part) for part in schema["allOf"]]
        return schema | {"allOf": parts}

    if not bases:
        return document
    changed = {name: freed(name, schema) for name, schema in schemas.items()}
    return document | {"components": document["components"] | {"schemas": changed}}


class _Speller:
    def __init__(self, document: Node) -> None:
        self.document = document
        self.schemas: Node = document.get("components", {}).get("schemas", {})

    def _parts(self, node: Any, followed: tuple[str, ...] = ()) -> Iterator[tuple[str, Node]]:
        """Yield a schema and all that it extends, each with the reference that led to it."""
        if not isinstance(node, dict):
            return
        yield followed[-1] if followed else "", node
        for part in node.get("allOf", ()):
            yield from self._parts(part, followed)
        if (ref := node.get("$ref")) and ref not in followed:
            with suppress(LookupError):
                file, pointer = split_ref(ref)
                yield from () if file else self._parts(node_at(self.document, pointer), (*followed, ref))

    def _allowed(self, ref: str, field: str) -> list[Any] | None:
        """Return the values that a schema lists for a field, if it lists any."""
        for _, part in self._parts({"$ref": ref}):
            for _, rule in self._parts(part.get("properties", {}).get(field)):
                if "const" in rule or "enum" in rule:
                    return [rule["const"]] if "const" in rule else rule["enum"]
        return None

    def _tags(self, ref: str, field: str, mapping: Node) -> list[str]:
        """Return the values that select a schema; none if it fixes the value itself, or rules them out."""
        tags = [str(tag) for tag, target in mapping.items() if _name(target) == _name(ref)] or [_name(ref)]
        allowed = self._allowed(ref, field)
        return tags if allowed is None else [tag for tag in tags if tag in allowed and len(allowed) > 1]

    def _inherited(self, node: Node) -> tuple[str, tuple[str, Node]] | None:
        """Return the reference to the nearest parent with a discriminator, and that discriminator."""
        found = ((ref, _discriminator(part)) for ref, part in self._parts(node) if part is not node)
        return next(((ref, its) for ref, its in found if its), None)

    def _with_tagged_branches(self, node: Node) -> Node:
        keyword, tagged = _union(node), []
        for ref in _refs(node.get(keyword, ())):
            inherited = self._inherited({"$ref": ref})
            found = _discriminator(node) or (inherited[1] if inherited and inherited[0] != ref else None)
            if found and (tags := self._tags(ref, *found)):
                tagged.append({"$ref": ref} | _tagged(found[0], tags))
        if not tagged:
            return node
        return _without(node, keyword) | {"anyOf": [*tagged, {keyword: node[keyword]}]}

    def _subtypes(self) -> Iterator[tuple[str, str, str, str]]:
        """Yield the name, the parent, the field and the tag of each schema that inherits a discriminator."""
        for name, schema in self.schemas.items():
            if isinstance(schema, dict) and "allOf" in schema and (inherited := self._inherited(schema)):
                parent, (field, mapping) = inherited
                for tag in self._tags(_COMPONENTS + name, field, mapping)[:1]:
                    yield name, parent, field, tag

    def spelled(self) -> Node:
        subtypes = [*self._subtypes()]
        # Validation stops at the empty branch, and a sample takes the other.
        steering = {
            parent: [{}, {"$ref": _COMPONENTS + name, ADDED: True}]
            for name, parent, _, _ in reversed(subtypes)
            if parent and not _union(self.schemas.get(_name(parent), {}))
        }

        def unsteered(part: Any) -> Any:
            is_steered = any(part["anyOf"] == steering[ref] for ref in _refs([part]) if ref in steering)
            return _without(part, "anyOf") if is_steered else part

        def spell(node: Node) -> Node:
            if node.get("$ref") in steering:
                return {"anyOf": steering[node["$ref"]]} | node
            if "allOf" in node:  # what extends the parent is not another of its subtypes
                node = node | {"allOf": [*map(unsteered, node["allOf"])]}
            return self._with_tagged_branches(node)

        document = map_schemas(self.document, spell)
        for name, _, field, tag in subtypes:
            schema = document["components"]["schemas"][name]
            if self._allowed(_COMPONENTS + name, field):  # a sample takes the first of a list, not an example
                schema.setdefault("anyOf", [{}, _tagged(field, [tag])])
            else:
                fields = schema.get("properties", {})
                schema["properties"] = fields | {field: {"examples": [tag]} | fields.get(field, {})}
        return document
