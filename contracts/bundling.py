"""Making one document of a contract that is spread over many files."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from .documents import InputError, read_document
from .prose import NAMED, is_prose
from .refs import node_at, split_ref
from .schema import map_subschemas

MAX_NODES = 2_000_000
_MAX_NESTED_REFS = 40
_Place = tuple[Path, str]  # file and JSON pointer


class Bundler:
    """Brings into one contract what it takes from files that are no contracts themselves.

    Schemas move to its components, and all else to the place of its `$ref`. Repairs then reach all of it.
    """

    def __init__(
        self, root: Path, files: dict[Path, Any], names: Mapping[Path, str], folders: list[Path]
    ) -> None:
        """`files` has what was read so far, `names` the contracts, and `folders` all that may be read."""
        self._root, self._files, self._names, self._folders = root, files, names, folders
        self.parts: list[Path] = []  # the other files that it took from
        self._moved: dict[_Place, str] = {}
        self._waiting: list[tuple[_Place, Any]] = []
        self._open: list[_Place] = []
        self._taken = set(files[root].get("components", {}).get("schemas", ()))
        self._nodes = 0

    def bundled(self) -> Any:
        document = self._structure(self._files[self._root], self._root, "", "")
        while self._waiting:
            place, node = self._waiting.pop(0)
            schemas = document.setdefault("components", {}).setdefault("schemas", {})
            schemas[self._moved[place]] = self._schema(node, *place)
        return document

    def _structure(self, node: Any, file: Path, at: str, key: str) -> Any:
        if key in ("schema", "x-stream-item"):
            return self._schema(node, file, at)
        self._nodes += 1
        if self._nodes > MAX_NODES or len(self._open) > _MAX_NESTED_REFS:
            raise InputError(f"{self._root}: its $refs nest or expand past the limit")
        if isinstance(node, list):
            return [self._structure(item, file, f"{at}/{index}", "") for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        if key == "callbacks":  # they are only named, and may refer to themselves
            return {name: {} for name in node}
        is_named = key in NAMED or key == "schemas"
        own = {
            name: self._structure(
                child, file, f"{at}/{name}", "schema" if key == "schemas" else "" if is_named else name
            )
            for name, child in node.items()
            if name != "$ref" and (is_named or not is_prose(name))
        }
        if "$ref" not in node:
            return own

        def inlined(place: _Place, target: Any) -> Any:
            if place in self._open:
                raise InputError(f"{file}#{at}: the $ref leads only back to itself")
            self._open.append(place)
            target = self._structure(target, *place, key)
            self._open.pop()
            return target | own if own else target

        return self._referred(node["$ref"], file, at, own, inlined)

    def _schema(self, node: Any, file: Path, at: str) -> Any:
        if not isinstance(node, dict):
            return node
        steps = {id(child): f"/{key}" for key, child in node.items()}
        own = map_subschemas(node, lambda child: self._schema(child, file, at + steps.get(id(child), "")))
        if "$ref" not in node:
            return own

        def moved(place: _Place, target: Any) -> Any:
            if place not in self._moved:
                name = re.sub(r"[^\w.-]", "_", place[1].rpartition("/")[2] or place[0].stem)
                while name in self._taken:
                    name += "_"
                self._taken.add(name)
                self._moved[place] = name
                self._waiting.append((place, target))
            return own | {"$ref": f"#/components/schemas/{self._moved[place]}"}

        return self._referred(node["$ref"], file, at, own, moved)

    def _referred(self, ref: Any, file: Path, at: str, own: Any, take: Callable[[_Place, Any], Any]) -> Any:
        """Return a reference to a contract under its new name, or what `take` makes of any other."""
        try:
            name, pointer = split_ref(ref)
            target = (file.parent / unquote(name)).resolve() if name else file
            document = self._read(target)
            if target in self._names and pointer:
                if target != self._root or not _passes_a_ref(document, pointer):
                    node_at(document, pointer)
                other = "" if target == self._root else f"./{quote(self._names[target])}.json"
                return own | {"$ref": f"{other}#{ref.partition('#')[2]}"}
            node = node_at(document, pointer)
        except LookupError as error:
            raise InputError(f"{file}#{at}: the $ref {ref} {error}") from None
        return take((target, pointer), node)

    def _read(self, file: Path) -> Any:
        if file not in self._files:
            if not any(map(file.is_relative_to, self._folders)):
                raise LookupError("is outside the given folder; name a folder that holds both files")
            if not file.is_file():
                raise LookupError("points at nothing")
            self._files[file] = read_document(file)
        if file not in self._names and file not in self.parts:
            self.parts.append(file)
        return self._files[file]


def _passes_a_ref(document: Any, pointer: str) -> bool:
    """Return whether a pointer leads through a `$ref`, so that its target is there only once bundled."""
    while pointer := pointer.rpartition("/")[0]:
        with suppress(LookupError):
            return isinstance(node := node_at(document, pointer), dict) and "$ref" in node
    return False
