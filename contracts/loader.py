"""Building `Contracts` from prepared documents, such as the pinned ones."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import orjson

from .bodies import concrete_type
from .documents import InputError
from .media_types import essence, is_json
from .model import UNLABELLED, Content, Contracts, Method, Operation, Parameter, ResponseSpec, Source
from .refs import Resolver
from .schema import Schema, not_requiring

PINNED = Path(__file__).parent / "pinned"
HTTP_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
STREAM_ITEM = "x-stream-item"
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # OpenAPI 3.1, Parameter Object
_HERMES_KEYS = {"x-server-requests", "x-notifications", "x-hermes-openrpc"}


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


def _base_paths(servers: list[dict[str, Any]]) -> tuple[str, ...]:
    """Return the path of each server's URL, with its variables at their defaults."""

    def base(server: dict[str, Any]) -> str:
        url = server.get("url", "")
        for name, variable in server.get("variables", {}).items():
            url = url.replace(f"{{{name}}}", str(variable.get("default", "")))
        path = re.sub(r"^([^/]*//[^/]*|\.|\{\w+\}|[\w-]+[.:][^/]*)", "", url).strip("/")
        return path and f"/{path}"

    return tuple(dict.fromkeys(map(base, servers)))


def _preference(content: Content) -> int:
    """Rank the media types of one body: JSON is the main one, and XML only if there is no other."""
    return 0 if is_json(content.declared) else 2 if "xml" in content.declared else 1


class _Reader:
    """Turns one document into model objects."""

    def __init__(self, resolver: Resolver, source: Source) -> None:
        self.resolver = resolver
        self.name, self.file = source.name, source.file
        self.document = resolver.documents[source.name]

    def schema(self, node: Any, where: str, document: str | None = None, optional: str = "") -> Schema:
        """`optional` is the flag, `readOnly` or `writeOnly`, of the fields that do not travel this way."""

        def resolved() -> Any:
            whole = self.resolver.standalone(document or self.name, node)
            return not_requiring(whole, optional) if optional else whole

        return Schema(resolved, f"{self.file}: {where}")

    def add_operations(self, contracts: Contracts, effects: dict[str, str]) -> None:
        for path, item in self.document.get("paths", {}).items():
            for method in (key for key in item if key in HTTP_METHODS):
                node = item[method]
                name = node["operationId"]
                if name in contracts.operations:
                    other = contracts.operations[name].document
                    raise InputError(f"{self.file}: the operationId {name} is also used in {other}")
                request = node.get("requestBody", {})
                body = self.message(request, f"{name} body", "readOnly")
                servers = node.get("servers") or item.get("servers") or self.document.get("servers", [])
                contracts.operations[name] = Operation(
                    id=name,
                    document=self.name,
                    method=method.upper(),
                    path=path,
                    family=(node.get("tags") or [self.name])[0].lower().replace(" ", "-"),
                    effect=effects.get(name, UNLABELLED),
                    parameters=self.parameters(
                        [*item.get("parameters", ()), *node.get("parameters", ())], name
                    ),
                    body=body.schema,
                    body_required=self.resolver.follow(self.name, request)[1].get("required", False),
                    body_media_type=body.media_type,
                    responses={
                        status.replace("x", "X"): self.message(
                            response, f"{name} response {status}", "writeOnly"
                        )
                        for status, response in node.get("responses", {}).items()
                    },
                    stream_item=self.schema(node[STREAM_ITEM], name) if STREAM_ITEM in node else None,
                    bodies=body.contents,
                    base_paths=_base_paths(servers),
                )

    def parameters(self, nodes: list[Any], operation: str) -> tuple[Parameter, ...]:
        """A later one replaces an earlier one of its name and location."""
        found = {}
        for document, node in (self.resolver.follow(self.name, item) for item in nodes):
            name = node["name"].lower() if node["in"] == "header" else node["name"]
            if node["in"] != "header" or name not in _IGNORED_HEADERS:
                found[node["in"], name] = self.parameter(document, node, operation)
        in_path = {item.name for item in found.values() if item.location == "path"}
        by_key: dict[str, Parameter] = {}
        for item in found.values():
            if item.location != "path" and (item.name in in_path or item.name in by_key):
                item = replace(item, key=f"{item.location}:{item.name}")
            by_key[item.key] = item
        return tuple(by_key.values())

    def parameter(self, document: str, node: Any, where: str, optional: str = "readOnly") -> Parameter:
        name, location = node["name"], node["in"]
        media_type, holder = next(iter(node.get("content", {}).items()), (None, node))
        schema = self.schema(holder.get("schema", {}), f"{where} parameter {name}", document, optional)
        style = node.get("style", "form" if location in ("query", "cookie") else "simple")
        required, explode = node.get("required", location == "path"), node.get("explode", style == "form")
        allows_empty = node.get("allowEmptyValue", False)
        return Parameter(name, location, required, schema, name, style, explode, media_type, allows_empty)

    def message(self, node: Any, where: str, optional: str) -> ResponseSpec:
        """Read a request body or a response."""
        document, node = self.resolver.follow(self.name, node)
        contents = [
            Content(
                name, self.schema(item.get("schema", {}), where, document, optional), item.get("encoding", {})
            )
            for name, item in ((name, item or {}) for name, item in (node.get("content") or {}).items())
        ]
        contents.sort(key=_preference)
        headers = []
        for name, header in node.get("headers", {}).items():
            if name.lower() not in (
                "content-type",
                "content-length",
                "content-encoding",
                "transfer-encoding",
            ):
                place, header = self.resolver.follow(document, header)
                headers.append(
                    self.parameter(place, header | {"name": name, "in": "header"}, where, optional)
                )
        if not contents:
            return ResponseSpec(None, None, (), tuple(headers))
        main = contents[0]
        return ResponseSpec(essence(concrete_type(main)), main.schema, tuple(contents), tuple(headers))

    def add_catalog(self, contracts: Contracts, labels: dict[str, dict[str, Any]]) -> None:
        for node in self.document.get("methods", ()):
            contracts.methods[node["name"]] = self.method(node, labels.get(node["name"], {}))
        for node in self.document.get("x-server-requests", ()):
            contracts.server_requests[node["name"]] = self.method(node, {})
        for node in self.document.get("x-notifications", ()):
            contracts.notifications[node["name"]] = self.params(node, "payload")[0]

    @cached_property
    def is_foreign_catalog(self) -> bool:
        names = {node["name"] for node in self.document.get("methods", ())}
        marks = {*self.document, *self.document.get("info", ())}
        return _HERMES_KEYS.isdisjoint(marks) and not {"session.create", "prompt.submit"} <= names

    def method(self, node: dict[str, Any], labels: dict[str, Any]) -> Method:
        result = self.resolver.follow(self.name, node.get("result", {}))[1].get("schema", {})
        name, is_foreign = node["name"], self.is_foreign_catalog
        params, positions = self.params(node, "params")
        structure = node.get("paramStructure", "either" if is_foreign else "by-name")  # Hermes takes no list
        return Method(
            name,
            params,
            self.schema(result, f"{name} result"),
            positions=None if structure == "by-name" else positions,
            takes_names=structure != "by-position" or positions is None,
            has_result="result" in node,
            is_foreign=is_foreign,
            **labels,
        )

    def params(self, node: dict[str, Any], whole: str) -> tuple[Schema, tuple[str, ...] | None]:
        """Return the schema of the params by name, and their order if they have one.

        Hermes describes the whole object with one descriptor; plain OpenRPC has one for each key.
        """
        descriptors = [self.resolver.follow(self.name, item)[1] for item in node.get("params", ())]
        names, where = tuple(item["name"] for item in descriptors), f"{node['name']} {whole}"
        if names == (whole,) and not self.is_foreign_catalog:
            return self.schema(descriptors[0]["schema"], where), None
        schema = {
            "type": "object",
            "properties": {item["name"]: item["schema"] for item in descriptors},
            "required": [item["name"] for item in descriptors if item.get("required")],
        }
        return self.schema(schema, where), names
