"""Following `$ref`s among a set of documents. Nothing outside the set is ever read."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from .documents import InputError
from .schema import map_subschemas

INLINE_LIMIT = 2_000  # nodes; a larger target is shared, so that nested reuse cannot blow up
INLINE_CHAIN = 24  # references followed in a row before the next is shared
_DATA = ("default", "const", "enum", "example", "examples")
_SUFFIXES = re.compile(r"(\.open(api|rpc))?\.(json|ya?ml)$", re.IGNORECASE)

Place = tuple[str, str]  # document name, JSON pointer


def document_name(file_name: str) -> str:
    """Return a file's document name: `openapi/control-plane.openapi.yaml` is `control-plane`."""
    return _SUFFIXES.sub("", file_name.rsplit("/", 1)[-1]).lower()


def split_ref(ref: Any) -> tuple[str, str]:
    """Return a reference's file and its decoded JSON pointer; LookupError if it is of another kind."""
    if not isinstance(ref, str):
        raise LookupError("is not text")
    file, _, pointer = ref.partition("#")
    if "://" in file or file.startswith("//"):
        raise LookupError("is remote, and remote references are never fetched; save that file beside it")
    if (pointer := unquote(pointer))[:1] not in ("", "/"):
        raise LookupError("is an anchor; use a JSON pointer")
    return file, pointer


def node_at(node: Any, pointer: str) -> Any:
    """Return what a JSON pointer names; LookupError if there is nothing."""
    try:
        for key in pointer.split("/")[1:]:
            node = node[int(key) if isinstance(node, list) else key.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError, TypeError):
        raise LookupError("points at nothing") from None
    return node


class Resolver:
    """Follows `$ref`s. Each document keeps its own components, so equal names never collide."""

    def __init__(self, documents: dict[str, Any]) -> None:
        self.documents = documents
        self._inlined: dict[Place, tuple[Any, int, frozenset[Place]]] = {}
        self._open: list[Place] = []

    def locate(self, document: str, ref: str) -> tuple[Place, Any]:
        """The place and the node that a reference names; LookupError if there is none."""
        file, pointer = split_ref(ref)
        place = (document_name(unquote(file)) if file else document, pointer)
        if place[0] not in self.documents:
            raise LookupError("points at nothing")
        return place, node_at(self.documents[place[0]], pointer)

    def follow(self, document: str, node: Any) -> tuple[str, Any]:
        """A parameter, body or response, which may be a reference, and the document that holds it."""
        seen: set[Place] = set()
        while isinstance(node, dict) and "$ref" in node:
            place, node = self.locate(document, node["$ref"])
            if place in seen:
                raise InputError(f"{place[0]}#{place[1]}: the $ref leads only back to itself")
            seen.add(place)
            document = place[0]
        return document, node

    def standalone(self, document: str, node: Any) -> Any:
        """A schema that needs no other document."""
        root, _, pending = self._inline(document, node)
        shared: dict[str, Any] = {}
        queue = sorted(pending)
        while queue:
            place = queue.pop()
            if _key(place) not in shared:
                shared[_key(place)], _, more = self._target(place)
                queue += sorted(more)
        return root | {"$defs": shared} if shared else root

    def _target(self, place: Place) -> tuple[Any, int, frozenset[Place]]:
        if place not in self._inlined:
            self._open.append(place)
            try:
                self._inlined[place] = self._inline(place[0], self.locate(place[0], "#" + quote(place[1]))[1])
            finally:
                self._open.pop()
        return self._inlined[place]

    def _inline(self, document: str, schema: Any) -> tuple[Any, int, frozenset[Place]]:
        """The schema with references inlined, its size, and the places that it still refers to."""
        size = 0
        pending: set[Place] = set()

        def visit(node: Any) -> Any:
            nonlocal size
            size += 1
            if not isinstance(node, dict):
                return node
            rest = map_subschemas({k: v for k, v in node.items() if k not in ("$ref", "$defs")}, visit)
            if "$ref" not in node:
                return rest
            place, _ = self.locate(document, node["$ref"])
            if place not in self._open and len(self._open) < INLINE_CHAIN:
                target, target_size, more = self._target(place)
                if target_size <= INLINE_LIMIT:
                    size += target_size
                    pending.update(more)
                    if isinstance(target, dict) and rest.keys() <= {"default", "readOnly", "writeOnly"}:
                        return target | rest
                    return rest | {"allOf": [*rest.get("allOf", ()), target]}
            pending.add(place)
            return rest | {"$ref": f"#/$defs/{_key(place)}"}

        return visit(schema), size, frozenset(pending)


def _key(place: Place) -> str:
    return re.sub(r"[^\w.-]", lambda match: "." if match[0] == "/" else f"_{ord(match[0])}_", "".join(place))


def references(node: Any, pointer: str = "", parent: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object that has a `$ref`, with its JSON pointer."""
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield pointer, node
        for key, child in node.items():
            if key not in _DATA or parent in ("properties", "responses", "schemas"):
                yield from references(child, f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}", key)
    elif isinstance(node, list):
        for index, child in enumerate(node):
            yield from references(child, f"{pointer}/{index}")
