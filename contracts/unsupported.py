"""Naming what a document declares that is refused, or is neither served nor checked."""

import codecs
from collections.abc import Iterator
from typing import Any

from .bodies import is_readable
from .media_types import is_json, options
from .model import Contracts, Operation
from .prose import map_schemas
from .sampling import has_sample

STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_DYNAMIC = ("$dynamicRef", "$recursiveRef")


def refused_in_document(document: dict[str, Any]) -> list[str]:
    """Return what keeps a document from being read rightly."""
    found = []

    def look(node: dict[str, Any]) -> dict[str, Any]:
        found.extend(f"the keyword {keyword}" for keyword in _DYNAMIC if keyword in node)
        return node

    map_schemas(document, look)
    if "openapi" in document and not f"{document['openapi']}.".startswith(("3.0.", "3.1.")):
        found.append(f"OpenAPI {document['openapi']} (3.0 and 3.1 are)")
    if "openrpc" in document and not str(document["openrpc"]).startswith("1."):
        found.append(f"OpenRPC {document['openrpc']} (1.x is)")
    return found


def refused_in_operation(operation: Operation) -> Iterator[str]:
    """Yield what keeps an operation from being served rightly."""
    if "?" in operation.path or "#" in operation.path:
        yield f"the query or fragment in the path {operation.path}"
    for item in operation.parameters:
        where = f"the parameter {item.name} of {operation.id}"
        if item.style not in STYLES.get(item.location, ()):
            yield f"{where}, in {item.location} with the style {item.style}"
        elif item.media_type and not is_json(item.media_type) and item.schema.types & {"object", "array"}:
            yield f"{where}, in {item.media_type}"
    for content in (*operation.bodies, *(c for spec in operation.responses.values() for c in spec.contents)):
        try:
            codecs.lookup(options(content.declared).get("charset", "utf-8"))
        except LookupError:
            yield f"the charset of {content.declared} in {operation.id}"


def left_out(contracts: Contracts, name: str) -> Iterator[str]:
    """Yield the parts of a document that are neither served nor checked, while the rest of it is."""
    document = contracts.documents[name]
    yield from (f"the webhook {hook}" for hook in document.get("webhooks", ()))
    operations = [operation for operation in contracts.operations.values() if operation.document == name]
    opaque: dict[str, list[str]] = {}
    for operation in operations:
        node = document["paths"][operation.path][operation.method.lower()]
        yield from (f"the callback {callback} of {operation.id}" for callback in node.get("callbacks", ()))
        for content in (
            *operation.bodies,
            *(c for spec in operation.responses.values() for c in spec.contents),
        ):
            if not is_readable(content):
                opaque.setdefault(content.declared, []).append(operation.id)
            for field in (field for field, encoding in content.encoding.items() if "headers" in encoding):
                yield f"the headers of the part {field} of {operation.id}"
        for status, spec in operation.responses.items() if operation.is_foreign else ():
            if spec.schema and not has_sample(spec.schema):
                yield f"the response {status} of {operation.id}, since no value was found that fits it"
    for media_type, ids in opaque.items():
        yield f"the schemas of {media_type} bodies ({', '.join(dict.fromkeys(ids))})"
    if any(operation.is_foreign for operation in operations):
        schemes = document.get("components", {}).get("securitySchemes", {})
        yield from (f"the security scheme {scheme}" for scheme in schemes)
