"""The HTTP contracts as one OpenAPI document."""

from typing import Any

from ...contracts import Contracts, Operation, Schema
from ..core.personality import PINNED_VERSIONS


def openapi_document(
    contracts: Contracts, *, needs_token: bool, version: str = PINNED_VERSIONS["edith"]
) -> dict[str, Any]:
    """Return the OpenAPI document. Of two operations on one route, it can hold only the first."""
    paths: dict[str, dict[str, Any]] = {}
    for operation in contracts.operations.values():
        paths.setdefault(operation.path, {}).setdefault(operation.method.lower(), _described(operation))
    return {
        "openapi": "3.1.0",
        "info": {"title": "EDITH", "version": version},
        "components": {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
        "security": [{"bearer": []}] if needs_token else [],
        "paths": paths,
    }


def _described(operation: Operation) -> dict[str, Any]:
    described: dict[str, Any] = {
        "operationId": operation.id,
        "parameters": [
            {"name": item.name, "in": item.location, "required": item.required, "schema": item.schema.json}
            for item in operation.parameters
        ],
        "responses": {
            status: {"description": status} | _content(response.media_type, response.schema)
            for status, response in operation.responses.items()
        },
    }
    if operation.body:
        body = _content(operation.body_media_type, operation.body)
        described["requestBody"] = {"required": operation.body_required} | body
    return described


def _content(media_type: str | None, schema: Schema | None) -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema.json if schema else {}}}} if media_type else {}
