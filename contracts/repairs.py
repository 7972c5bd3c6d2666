"""The repairs that an import makes. Each is recorded, by name, for the documents that it changed."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from .loader import HTTP_METHODS, STREAM_ITEM
from .patterns import respelled
from .prose import map_schemas

Document = dict[str, Any]
REPAIRS: dict[str, Callable[[Document], Document]] = {}

INFERENCE_IDS = {
    "inference_chat_completions_post": "createChatCompletion",
    "inference_completions_post": "createCompletion",
}


def repair(change: Callable[[Document], Document]) -> Callable[[Document], Document]:
    """Register a repair under its function's name."""
    REPAIRS[change.__name__.replace("_", "-")] = change
    return change


def repaired(document: Document) -> tuple[Document, tuple[str, ...]]:
    """The repaired document, and the names of the repairs that changed it."""
    applied = []
    for name, change in REPAIRS.items():
        if "openapi" not in document and change not in (older_json_schema, older_patterns):
            continue
        before, document = document, change(deepcopy(document))
        if document != before:
            applied.append(name)
    return document, tuple(applied)


def _operations(document: Document) -> Iterator[tuple[str, str, Document]]:
    for path, item in document.get("paths", {}).items():
        yield from ((path, method, item[method]) for method in HTTP_METHODS if method in item)


@repair
def openapi_3_0_as_3_1(document: Document) -> Document:
    """A 3.0 document is read as 3.1: `nullable` and boolean exclusive bounds are respelled, and
    3.1 syntax that it already has, such as a list of types, is kept."""

    def respell(node: Document) -> Document:
        if node.pop("nullable", False) and isinstance(node.get("type"), str):
            node["type"] = [node["type"], "null"]
        return _with_numeric_bounds(node)

    if not str(document["openapi"]).startswith("3.0"):
        return document
    return map_schemas(document, respell) | {"openapi": "3.1.0"}


@repair
def older_json_schema(document: Document) -> Document:
    """Keywords of JSON Schema before 2020-12, which OpenRPC uses, get their present spelling."""

    def respell(node: Document) -> Document:
        if isinstance(node.get("items"), list):
            node["prefixItems"] = node.pop("items")
            if "additionalItems" in node:
                node["items"] = node.pop("additionalItems")
        for name, needs in node.pop("dependencies", {}).items():
            node.setdefault("dependentRequired" if isinstance(needs, list) else "dependentSchemas", {})[
                name
            ] = needs
        return _with_numeric_bounds(node)

    return map_schemas(document, respell)


@repair
def older_patterns(document: Document) -> Document:
    """A pattern that only a lenient engine takes is respelled, with the same meaning."""

    def respell(node: Document) -> Document:
        if isinstance(node.get("pattern"), str):
            node["pattern"] = respelled(node["pattern"])
        if isinstance(fields := node.get("patternProperties"), dict):
            node["patternProperties"] = {respelled(pattern): child for pattern, child in fields.items()}
        return node

    return map_schemas(document, respell)


def _with_numeric_bounds(node: Document) -> Document:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    return node


@repair
def true_as_empty_schema(document: Document) -> Document:
    """A field or item whose schema is `true` gets `{}`, which means the same to more code generators."""

    def respell(node: Document) -> Document:
        for holder, names in ((node, ["items"]), (node.get("properties", {}), node.get("properties", ()))):
            holder.update({name: {} for name in names if holder.get(name) is True})
        return node

    return map_schemas(document, respell)


@repair
def inference_names(document: Document) -> Document:
    """The two inference operations get the SDK's ids, and its `/v1/inference` path prefix."""
    for path, _, operation in list(_operations(document)):
        if operation.get("operationId") in INFERENCE_IDS:
            operation.update(operationId=INFERENCE_IDS[operation["operationId"]], tags=["Inference"])
            document["paths"]["/v1/inference" + path] = document["paths"].pop(path)
            document.pop("servers", None)
    return document


@repair
def missing_operation_ids(document: Document) -> Document:
    """An operation without an id is named after its method and path."""
    for path, method, operation in _operations(document):
        operation.setdefault("operationId", "_".join([method, *re.findall(r"\w+", path)]))
    return document


@repair
def repeated_operation_ids(document: Document) -> Document:
    """FastAPI gives one id to all the methods of a route; each after the first gets its method added."""
    first: dict[tuple[str, str], str] = {}
    for path, method, operation in _operations(document):
        if first.setdefault((path, operation["operationId"]), method) != method:
            operation["operationId"] += f"_{method}"
    return document


@repair
def undeclared_path_parameters(document: Document) -> Document:
    """A variable of a path that no parameter declares is a string."""
    for path, _, operation in _operations(document):
        declared = [*document["paths"][path].get("parameters", ()), *operation.get("parameters", ())]
        for name in re.findall(r"\{([^}]+)\}", path):
            if not any("$ref" in item or (item["in"], item["name"]) == ("path", name) for item in declared):
                added = {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                operation["parameters"] = [*operation.get("parameters", ()), added]
    return document


@repair
def session_event_items(document: Document) -> Document:
    """Only prose says that each `data:` of the session stream is a `RuntimeEvent`; this declares it."""
    if "RuntimeEvent" in document.get("components", {}).get("schemas", {}):
        for _, _, operation in _operations(document):
            if operation["operationId"] == "streamSessionEvents":
                operation[STREAM_ITEM] = {"$ref": "#/components/schemas/RuntimeEvent"}
    return document
