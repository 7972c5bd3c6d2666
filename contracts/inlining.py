"""Putting path items, operations and methods in the place of their `$ref`s, and seeing that none is lost."""

from copy import deepcopy
from typing import Any
from urllib.parse import quote

from .loader import HTTP_METHODS
from .refs import Resolver, references

_PATH_ITEM_KEYS = {*HTTP_METHODS, "summary", "description", "servers", "parameters"}
_CATALOG_LISTS = ("methods", "x-server-requests", "x-notifications")


def with_entries_inlined(resolver: Resolver, name: str) -> Any:
    """A document whose entries all stand in it. ValueError names an entry that could not be read.

    Its references must have been followed once, so that none is dangling or circular.
    """

    def inlined(node: Any) -> Any:
        if not isinstance(node, dict) or "$ref" not in node:
            return node
        place, target = resolver.locate(name, node["$ref"])
        target = deepcopy(target)
        for _, inner in references(target) if place[0] != name else ():
            if inner["$ref"].startswith("#"):
                inner["$ref"] = f"./{quote(place[0])}.json{inner['$ref']}"
        target = inlined(target)
        if both := [key for key in (*HTTP_METHODS, "parameters") if key in node and key in target]:
            raise ValueError(f"{both[0]} is given both beside the $ref {node['$ref']} and behind it")
        return target | {key: value for key, value in node.items() if key != "$ref"}

    def path_item(path: str, item: Any) -> Any:
        if not path.startswith("/"):
            raise ValueError(f"the path {path} does not start with /")
        item = inlined(item)
        if unknown := [key for key in item if key not in _PATH_ITEM_KEYS and key[:2] != "x-"]:
            raise ValueError(f"{path} has {unknown[0]!r}; the methods are {', '.join(HTTP_METHODS)}")
        return {key: inlined(value) if key in HTTP_METHODS else value for key, value in item.items()}

    document = resolver.documents[name]
    if "openapi" in document and "paths" in document:
        paths = inlined(document["paths"]).items()
        return document | {"paths": {path: path_item(path, item) for path, item in paths if path[:2] != "x-"}}
    if "openrpc" in document:
        lists = {key: [*map(inlined, document[key])] for key in _CATALOG_LISTS if key in document}
        for entries in lists.values():
            names: set[str] = set()
            for entry in entries:
                if entry["name"] in names:
                    raise ValueError(f"{entry['name']} is declared twice")
                names.add(entry["name"])
        return document | lists
    return document
