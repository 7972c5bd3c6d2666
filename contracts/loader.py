"""Building `Contracts` from prepared documents, such as the pinned ones."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import orjson

from .documents import InputError
from .model import UNLABELLED, Contracts, Method, Operation, Parameter, ResponseSpec, Source
from .refs import Resolver
from .schema import Schema

PINNED = Path(__file__).parent / "pinned"
HTTP_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
STREAM_ITEM = "x-stream-item"


def read_pinned(name: str) -> Any:
    """Read one of the JSON files that ship with this package."""
    return orjson.loads((PINNED / f"{name}.json").read_bytes())


@cache
def pinned() -> Contracts:
    """The contracts that ship with this package."""
    sources = [
        Source(**entry | {"repairs": tuple(entry["repairs"])}) for entry in read_pinned("sources")["sources"]
    ]
    return build(
        {source.name: read_pinned(source.name) for source in sources}, sources, read_pinned("effects")
    )


def build(documents: dict[str, Any], sources: list[Source], effects: dict[str, Any]) -> Contracts:
    """Index the documents. Schemas are resolved and compiled only when first used."""
    resolver = Resolver(documents)
    contracts = Contracts(sources=tuple(sources), documents=documents)
    for source in sources:
        reader = _Reader(resolver, source)
        if "openrpc" in reader.document:
            reader.add_catalog(contracts, effects["methods"])
        elif "openapi" in reader.document:
            reader.add_operations(contracts, effects["operations"])
    routes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for operation in contracts.operations.values():
        routes[operation.method, re.sub(r"\{[^}]*\}", "{}", operation.path)].append(operation.id)
    for ids in routes.values():
        for name in ids if len(ids) > 1 else ():
            twins = tuple(other for other in ids if other != name)
            contracts.operations[name] = replace(contracts.operations[name], twins=twins)
    return contracts


def main_media_type(content: dict[str, Any]) -> str:
    """The one media type of a body that is served and checked."""
    return next((name for name in content if "json" in name), next(iter(content)))


class _Reader:
    """Turns one document into model objects."""

    def __init__(self, resolver: Resolver, source: Source) -> None:
        self.resolver = resolver
        self.name, self.file = source.name, source.file
        self.document = resolver.documents[source.name]

    def schema(self, node: Any, where: str, document: str | None = None) -> Schema:
        return Schema(partial(self.resolver.standalone, document or self.name, node), f"{self.file}: {where}")

    def add_operations(self, contracts: Contracts, effects: dict[str, str]) -> None:
        for path, item in self.document.get("paths", {}).items():
            for method in (key for key in item if key in HTTP_METHODS):
                node = item[method]
                name = node["operationId"]
                if name in contracts.operations:
                    other = contracts.operations[name].document
                    raise InputError(f"{self.file}: the operationId {name} is also used in {other}")
                declared = [*item.get("parameters", ()), *node.get("parameters", ())]
                parameters = {(p.location, p.name): p for p in (self.parameter(p, name) for p in declared)}
                request = node.get("requestBody", {})
                body = self.content(request, f"{name} body")
                contracts.operations[name] = Operation(
                    id=name,
                    document=self.name,
                    method=method.upper(),
                    path=path,
                    family=(node.get("tags") or [self.name])[0].lower().replace(" ", "-"),
                    effect=effects.get(name, UNLABELLED),
                    parameters=tuple(parameters.values()),
                    body=body.schema,
                    body_required=self.resolver.follow(self.name, request)[1].get("required", False),
                    body_media_type=body.media_type,
                    responses={
                        status: self.content(response, f"{name} response {status}")
                        for status, response in node.get("responses", {}).items()
                    },
                    stream_item=self.schema(node[STREAM_ITEM], name) if STREAM_ITEM in node else None,
                )

    def parameter(self, node: Any, operation: str) -> Parameter:
        document, node = self.resolver.follow(self.name, node)
        schema = self.schema(node.get("schema", {}), f"{operation} parameter {node['name']}", document)
        return Parameter(node["name"], node["in"], node.get("required", False), schema)

    def content(self, node: Any, where: str) -> ResponseSpec:
        document, node = self.resolver.follow(self.name, node)
        content = node.get("content")
        if not content:
            return ResponseSpec(None, None)
        media_type = main_media_type(content)
        return ResponseSpec(media_type, self.schema(content[media_type].get("schema", {}), where, document))

    def add_catalog(self, contracts: Contracts, labels: dict[str, dict[str, Any]]) -> None:
        for node in self.document.get("methods", ()):
            contracts.methods[node["name"]] = self.method(node, labels.get(node["name"], {}))
        for node in self.document.get("x-server-requests", ()):
            contracts.server_requests[node["name"]] = self.method(node, {})
        for node in self.document.get("x-notifications", ()):
            contracts.notifications[node["name"]] = self.params(node, "payload")

    def method(self, node: dict[str, Any], labels: dict[str, Any]) -> Method:
        result = self.resolver.follow(self.name, node.get("result", {}))[1].get("schema", {})
        name = node["name"]
        return Method(name, self.params(node, "params"), self.schema(result, f"{name} result"), **labels)

    def params(self, node: dict[str, Any], whole: str) -> Schema:
        """Hermes describes the whole object with one descriptor; plain OpenRPC has one for each key."""
        descriptors = [self.resolver.follow(self.name, item)[1] for item in node.get("params", ())]
        if [item["name"] for item in descriptors] == [whole]:
            schema = descriptors[0]["schema"]
        else:
            schema = {
                "type": "object",
                "properties": {item["name"]: item["schema"] for item in descriptors},
                "required": [item["name"] for item in descriptors if item.get("required")],
            }
        return self.schema(schema, f"{node['name']} {whole}")
