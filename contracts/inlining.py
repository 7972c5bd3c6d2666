"""Putting path items, operations and methods in the place of their `$ref`s, and seeing that none is lost."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any
from urllib.parse import quote, urlsplit

from .loader import HTTP_METHODS, main_media_type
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


def unused_parts(resolver: Resolver, name: str, document: Any) -> Iterator[str]:
    """What an inlined document declares that is neither served nor checked."""
    if "openapi" not in document:
        return
    yield from (f"the webhook {hook}" for hook in document.get("webhooks", ()))
    for server in document.get("servers", ()):
        if base := urlsplit(server.get("url", "")).path.strip("/"):
            yield f"the base path /{base} of its servers"
    for path, item in document.get("paths", {}).items():
        for method in (key for key in item if key in HTTP_METHODS):
            node, where = item[method], f"{method.upper()} {path}"
            yield from (f"the callback {callback} of {where}" for callback in node.get("callbacks", ()))
            for parameter in (*item.get("parameters", ()), *node.get("parameters", ())):
                if "content" in (parameter := resolver.follow(name, parameter)[1]):
                    yield f"the content of the parameter {parameter['name']} of {where}"
            for message in (node.get("requestBody", {}), *node.get("responses", {}).values()):
                content = resolver.follow(name, message)[1].get("content") or {}
                others = [kind for kind in content if kind != main_media_type(content)]
                yield from (f"the {kind} body of {where}" for kind in others)
