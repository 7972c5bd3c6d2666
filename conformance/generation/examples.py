"""Fixed, safe values for every part of a request schema, placed inside a working request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...contracts import Schema, sample
from ...contracts.sampling import smallest
from .fixed_values import TEXT, Path, fixed_values

MAX_DEPTH = 8  # ends recursive schemas
MAP_KEY = "HERMES_TESTKIT"  # valid as a label, a header and an environment variable

Node = dict[str, Any]


@dataclass(frozen=True)
class Spot:
    """One position in a body: its schema, its value, and how to put another value there."""

    path: Path
    node: Node
    value: Any
    put: Callable[[Any], Any]  # gives the whole body

    @property
    def field(self) -> str:
        return ".".join(self.path) or "the body"

    def child(self, name: str, node: Node, value: Any) -> "Spot":
        return Spot((*self.path, name), node, value, lambda new: self.put({**self.value, name: new}))

    def first_item(self, node: Node) -> "Spot":
        return Spot(self.path, node, self.value[0], lambda new: self.put([new, *self.value[1:]]))


class Examples:
    """Makes safe values for one schema, and finds each position in a body."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.branches, self.part = schema.alternatives, schema.part

    def branch_of(self, node: Any, value: Any) -> Node:
        """The alternative that a value belongs to."""
        branches = self.branches(node)
        if len(branches) == 1:
            return branches[0]

        def misfit(branch: Node) -> int:  # a placeholder may break a pattern or a format
            problems = self.part(branch).problems(value)
            return sum(problem.keyword not in ("pattern", "format") for problem in problems)

        return min(branches, key=misfit)

    def properties(self, node: Node) -> dict[str, Node]:
        """The fields that a client may send."""
        flat = {name: self.schema.flatten(child) for name, child in node.get("properties", {}).items()}
        return {name: child for name, child in flat.items() if not child.get("readOnly")}

    def values(self, node: Any, path: Path = (), *, full: bool) -> list[Any]:
        """Few values that between them take every branch; if `full`, also every field and enum value."""
        if (fixed := fixed_values(path, self.schema.flatten(node))) is not None:
            return fixed if full else fixed[:1]
        return [value for branch in self.branches(node) for value in self._plain(branch, path, full)]

    def _plain(self, node: Node, path: Path, full: bool) -> list[Any]:
        kind, deep = node.get("type"), len(path) >= MAX_DEPTH
        if "enum" in node:
            return node["enum"] if full else node["enum"][:1]
        if kind == "boolean":
            return [not node.get("default", False)]
        if kind == "array" and not deep:
            items = self.values(node.get("items", {}), path, full=full)
            return [[item] * node.get("minItems", 1) for item in items]
        if (kind == "object" or "properties" in node) and not deep:
            return self._objects(node, path, full)
        part = self.part(node)
        simple = smallest(part, TEXT, 0)
        return [simple if part.is_valid(simple) else sample(part, optional=False, direction="request")]

    def _objects(self, node: Node, path: Path, full: bool) -> list[Any]:
        fields = self.properties(node)
        chosen = {name: child for name, child in fields.items() if full or name in node.get("required", ())}
        if path and not fields and (entries := node.get("additionalProperties")):
            if path[-1].endswith("Schema"):
                return [{"type": "object"}]
            # A key to each value, so that one does not merge into another when they are patched in.
            values = self.values(entries, (*path, MAP_KEY), full=full)
            return [{f"{MAP_KEY}_{index}": value} for index, value in enumerate(values)]
        options = {name: self.values(child, (*path, name), full=full) for name, child in chosen.items()}
        count = max(map(len, options.values()), default=1)
        return [{name: values[i % len(values)] for name, values in options.items()} for i in range(count)]

    def covered(self, bodies: list[Any]) -> set[Path]:
        """The fields that some of the bodies have."""
        return {spot.path for body in bodies for spot in self.spots(body)}

    def spots(self, body: Any, except_absent: set[Path] | None = None) -> Iterator[Spot]:
        """Every position in a body, outermost first.

        Given `except_absent`, also the positions of the fields that it lacks, but for those.
        """
        level = [Spot((), self.schema.flatten(self.schema.json), body, lambda new: new)]
        for _ in range(2 * MAX_DEPTH):
            yield from level
            level = [child for spot in level for child in self._inside(spot, except_absent)]

    def _inside(self, spot: Spot, except_absent: set[Path] | None) -> Iterator[Spot]:
        node = self.branch_of(spot.node, spot.value)
        if isinstance(spot.value, list) and spot.value:
            yield spot.first_item(self.schema.flatten(node.get("items", {})))
        if not isinstance(spot.value, dict):
            return
        fields = self.properties(node)
        if isinstance(entries := node.get("additionalProperties"), dict):
            extra = [name for name in spot.value if name not in fields]
            fields |= dict.fromkeys(extra[:1], self.schema.flatten(entries))
        for name, child in fields.items():
            path = (*spot.path, name)
            if name in spot.value:
                yield spot.child(name, child, spot.value[name])
            elif except_absent is not None and path not in except_absent and len(path) <= MAX_DEPTH:
                for branch in self.branches(child):
                    yield spot.child(name, branch, self.values(branch, path, full=False)[0])

    def options(self, body: Any, covered: set[Path]) -> Iterator[Spot]:
        """Each optional field that is not yet covered, filled in, once for each of its alternatives."""
        for spot in self.spots(body):
            if isinstance(spot.value, dict):
                for name, child in self.properties(self.branch_of(spot.node, spot.value)).items():
                    if (path := (*spot.path, name)) not in covered:
                        for value in self.values(child, path, full=True):
                            yield spot.child(name, child, value)
