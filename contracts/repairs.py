"""The repairs that an import makes. Each is recorded, by name, for the documents that it changed."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from .loader import HTTP_METHODS, STREAM_ITEM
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
    for name, change in REPAIRS.items() if "openapi" in document else ():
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
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
                node[exclusive] = node.pop(bound)
        return node

    if not str(document["openapi"]).startswith("3.0"):
        return document
    return map_schemas(document, respell) | {"openapi": "3.1.0"}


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
def session_event_items(document: Document) -> Document:
    """Only prose says that each `data:` of the session stream is a `RuntimeEvent`; this declares it."""
    if "RuntimeEvent" in document.get("components", {}).get("schemas", {}):
        for _, _, operation in _operations(document):
            if operation["operationId"] == "streamSessionEvents":
                operation[STREAM_ITEM] = {"$ref": "#/components/schemas/RuntimeEvent"}
    return document
