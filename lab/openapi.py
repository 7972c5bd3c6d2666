"""The pinned HTTP contracts as one OpenAPI document, for the tools that we compare ourselves with."""

from pathlib import Path
from typing import Any

import orjson

from hermes_testkit.contracts import Operation, pinned


def _described(operation: Operation) -> dict[str, Any]:
    def content(media_type: str | None, schema: Any) -> dict[str, Any]:
        return {"content": {media_type: {"schema": schema.json if schema else {}}}} if media_type else {}

    described: dict[str, Any] = {
        "operationId": operation.id,
        "parameters": [
            {"name": item.name, "in": item.location, "required": item.required, "schema": item.schema.json}
            for item in operation.parameters
        ],
        "responses": {
            status: {"description": status} | content(response.media_type, response.schema)
            for status, response in operation.responses.items()
        },
    }
    if operation.body:
        body = content(operation.body_media_type, operation.body)
        described["requestBody"] = {"required": operation.body_required} | body
    return described


def write_openapi(file: Path, *, needs_token: bool = False) -> Path:
    """Of two operations on one route, the document can hold only the first."""
    paths: dict[str, dict[str, Any]] = {}
    for operation in pinned().operations.values():
        paths.setdefault(operation.path, {}).setdefault(operation.method.lower(), _described(operation))
    document = {
        "openapi": "3.1.0",
        "info": {"title": "EDITH", "version": "0.4.0"},
        "components": {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
        "security": [{"bearer": []}] if needs_token else [],
        "paths": paths,
    }
    file.write_bytes(orjson.dumps(document))
    return file
