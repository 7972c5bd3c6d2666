"""Dropping the prose of an OpenAPI or OpenRPC document, keeping its wire facts."""

from collections.abc import Callable
from typing import Any

from .schema import map_subschemas

_SCHEMA_PROSE = {"description", "title", "$comment", "externalDocs", "xml", "$schema", "$id", "discriminator"}
_DOCUMENT_PROSE = {"description", "summary", "externalDocs", "example", "examples", "links"}
# The keys of these objects are names that the author chose, so none of them is prose.
NAMED = {"paths", "parameters", "responses", "requestBodies", "headers", "variables", "securitySchemes"}
NAMED |= {"contentDescriptors", "content", "webhooks", "callbacks", "scopes", "encoding", "pathItems"}
_KEPT_EXTENSIONS = {"x-hermes-openrpc", "x-server-requests", "x-notifications", "x-stream-item"}


def is_prose(key: str) -> bool:
    """Return whether a key of a document's structure says nothing about the wire."""
    return key in _DOCUMENT_PROSE or (key[:2] == "x-" and key not in _KEPT_EXTENSIONS)


def map_schemas(node: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Copy a document with `change` applied to every schema object in it, innermost first."""

    def schema(item: Any) -> Any:
        return change(map_subschemas(item, schema)) if isinstance(item, dict) else item

    def visit(item: Any, key: str = "") -> Any:
        if key == "schema":
            return schema(item)
        if isinstance(item, list):
            return [visit(child) for child in item]
        if not isinstance(item, dict):
            return item
        if key == "schemas":
            return {name: schema(child) for name, child in item.items()}
        return {name: visit(child, "" if key in NAMED else name) for name, child in item.items()}

    return visit(node)


def without_prose(document: dict[str, Any]) -> dict[str, Any]:
    """Return a document with only its wire facts."""
    kept = _structure(map_schemas(document, _schema))
    info = document.get("info", {})
    kept["info"] = {"title": "Wire facts", "version": str(info.get("version", ""))}
    kept["info"] |= {key: value for key, value in info.items() if key in _KEPT_EXTENSIONS}
    return kept


def _schema(node: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in node.items() if key not in _SCHEMA_PROSE and key[:2] != "x-"}
    # An example such as a model name is a fact that samples need; one with spaces is prose.
    examples = kept.pop("examples", [kept["example"]] if "example" in kept else [])
    kept.pop("example", None)
    if words := [item for item in examples if isinstance(item, str) and " " not in item]:
        kept["examples"] = words[:1]
    return kept


def _structure(node: Any, key: str = "") -> Any:
    if key in ("schema", "schemas", "security"):
        return node
    if isinstance(node, list):
        return [_structure(child) for child in node]
    if not isinstance(node, dict):
        return node
    if key == "scopes":
        return dict.fromkeys(node, "")
    if key in NAMED:
        named = {
            name: _structure(child)
            for name, child in node.items()
            if name[:2] != "x-" or key not in ("paths", "responses")
        }
        if key == "responses":  # OpenAPI requires a description here
            return {
                name: item if "$ref" in item else {"description": ""} | item for name, item in named.items()
            }
        return named
    return {name: _structure(child, name) for name, child in node.items() if not is_prose(name)}
