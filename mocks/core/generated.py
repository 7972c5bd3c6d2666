"""Replies made from the contracts alone, for whatever has no stateful handler."""

from collections.abc import AsyncGenerator
from functools import lru_cache
from typing import Any

import orjson

from ...contracts import Method, Operation, Schema, sample
from .environment import Environment
from .messages import EVENT_STREAM, Response, event_stream, server_sent_event


@lru_cache(maxsize=4096)
def _sampled(schema: Schema, seed: str) -> bytes:
    return orjson.dumps(sample(schema, seed))


def _fresh(env: Environment, schema: Schema, name: str) -> Any:
    return orjson.loads(_sampled(schema, f"{env.settings.seed}/{name}"))


def generated_result(env: Environment, method: Method) -> Any:
    """A valid result, which the caller may change."""
    return _fresh(env, method.result, method.name)


def generated_response(env: Environment, operation: Operation, params: dict[str, Any], body: Any) -> Response:
    """The first declared success, echoing what the request said wherever that keeps it valid."""
    status = (operation.success_statuses or [200])[0]
    declared = operation.response(status)
    if declared is None or declared.schema is None or declared.media_type is None:
        return Response(status)
    if declared.media_type == EVENT_STREAM:
        item = _fresh(env, operation.stream_item, operation.id) if operation.stream_item else {}
        return event_stream(_once(server_sent_event(item)))
    data = _fresh(env, declared.schema, operation.id)
    if isinstance(data, dict):
        for twin in map(env.contracts.operations.__getitem__, operation.twins):
            if (other := twin.response(status)) and other.schema:  # one body must fit both
                data = _fresh(env, other.schema, twin.id) | data
        _echo(declared.schema, data, _said(operation, params, body))
    if "json" not in declared.media_type:
        return Response(status, media_type=declared.media_type, raw=str(data).encode())
    return Response(status, data, declared.media_type)


def _said(operation: Operation, params: dict[str, Any], body: Any) -> dict[str, Any]:
    said = (body if isinstance(body, dict) else {}) | params
    if operation.path.endswith("}"):
        said["id"] = params[operation.path.rpartition("{")[2][:-1]]
    return said


def _echo(schema: Schema, data: dict[str, Any], said: dict[str, Any]) -> None:
    for name in list(data):
        if name in said:
            echoed = _readable(schema, schema.properties.get(name, {}), said[name])
            if schema.is_valid(data | {name: echoed}):
                data[name] = echoed


def _readable(schema: Schema, node: Any, value: Any) -> Any:
    """A value without its write-only fields."""
    node = schema.flatten(node)
    if isinstance(value, list):
        return [_readable(schema, node.get("items", {}), item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {name: schema.flatten(node.get("properties", {}).get(name, {})) for name in value}
    return {
        name: _readable(schema, fields[name], value[name])
        for name in value
        if not fields[name].get("writeOnly")
    }


async def _once(chunk: bytes) -> AsyncGenerator[bytes, None]:
    yield chunk
