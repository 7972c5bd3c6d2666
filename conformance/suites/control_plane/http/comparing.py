"""Comparing what was written with what is read, as far as the contract says that it can be read."""

import math
from collections.abc import Iterator
from typing import Any

from .....contracts import Schema
from ....clients.http_response import HttpResponse
from ....engine.check import Failed
from ....generation.examples import Examples
from ....generation.fixed_values import Path
from ....resources import Resource, ResourceFactory

# A server may mask these as secrets, or work them out for itself.
_NOT_COMPARED = {"authorization", "headers", "environment", "secretRefs", "secretRef", "image", "imageDigest"}
_ABSENT = object()


def read_schema(factory: ResourceFactory, kind: str) -> Schema:
    """Return the schema of an object of a kind, as it is read."""
    operation = factory.target.contracts.operations[factory.kinds[kind].read or ""]
    spec = operation.response(operation.success_statuses[0])
    return spec.schema if spec and spec.schema else Schema({})


def differences(schema: Schema, sent: Any, read: Any) -> Iterator[tuple[str, Any, Any]]:
    """Field, value sent and value read, wherever the two differ. What is read may hold more."""
    examples = Examples(schema)

    def compare(node: Any, path: Path, sent: Any, read: Any) -> Iterator[tuple[str, Any, Any]]:
        node = examples.branch_of(node, sent)
        if isinstance(sent, dict) and isinstance(read, dict):
            declared = node.get("properties", {})
            for name, value in sent.items():
                child = declared.get(name, None if declared else node.get("additionalProperties", {}))
                if child is None or (declared and name in _NOT_COMPARED):
                    continue
                if not schema.flatten(child).get("writeOnly"):
                    yield from compare(child, (*path, name), value, read.get(name, _ABSENT))
        elif isinstance(sent, list) and isinstance(read, list) and len(sent) == len(read):
            for ours, theirs in zip(sent, read, strict=True):
                yield from compare(node.get("items", {}), path, ours, theirs)
        elif not _alike(sent, read):
            yield ".".join(path), sent, None if read is _ABSENT else read

    return compare(schema.json, (), sent, read)


def _alike(sent: Any, read: Any) -> bool:
    """Equal, but for trimming, rounding, and leaving out what is empty."""
    if isinstance(sent, str) and isinstance(read, str):
        return sent.strip() == read.strip()
    if isinstance(sent, int | float) and isinstance(read, int | float):
        return math.isclose(sent, read)
    empty = not (sent.strip() if isinstance(sent, str) else sent)
    return sent == read or (empty and (read is _ABSENT or read is None))


def unkept_fields(
    factory: ResourceFactory, resource: Resource, sent: Any, reply: HttpResponse, expected: str = ""
) -> dict[str, Failed]:
    """Return a failure for each field of `sent` that `resource.doc` does not show. `reply` is the write's."""
    return {
        field: reply.failure(
            expected or f"{field} to read back as {ours!r:.80}",
            f"{field} is {'absent' if theirs is None else repr(theirs):.120}",
            cause=f"{field.partition('.')[0]} is not kept",
        )
        for field, ours, theirs in differences(read_schema(factory, resource.kind), sent, resource.doc)
    }


def require_read_back(
    factory: ResourceFactory, resource: Resource, sent: Any, reply: HttpResponse, expected: str = ""
) -> None:
    """Fail on the first of the `unkept_fields`."""
    for failure in unkept_fields(factory, resource, sent, reply, expected).values():
        raise failure
