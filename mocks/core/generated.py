"""Replies made from the contracts alone, for whatever has no stateful handler."""

from collections.abc import AsyncGenerator
from functools import lru_cache
from typing import Any

import orjson

from ...contracts import Method, Operation, Schema, sample
from ...contracts.bodies import concrete_type, is_readable, write_body
from ...contracts.media_types import accepted, essence, is_json
from ...contracts.parameters import write_text
from .environment import Environment
from .messages import EVENT_STREAM, Problem, Request, Response, event_stream, server_sent_event


@lru_cache(maxsize=4096)
def _sampled(schema: Schema, seed: str) -> bytes:
    return orjson.dumps(sample(schema, seed))


def _fresh(env: Environment, schema: Schema, name: str) -> Any:
    return orjson.loads(_sampled(schema, f"{env.settings.seed}/{name}"))


def generated_result(env: Environment, method: Method) -> Any:
    """A valid result, which the caller may change."""
    return _fresh(env, method.result, method.name)


def generated_response(
    env: Environment, operation: Operation, params: dict[str, Any], body: Any, request: Request | None = None
) -> Response:
    """The first declared success, echoing what the request said wherever that keeps it valid."""
    return generated_message(
        env, operation, request, operation.usual_status, [_said(operation, params, body)]
    )


def generated_message(
    env: Environment,
    operation: Operation,
    request: Request | None,
    status: int,
    said: list[dict[str, Any]],
    text: str | None = None,
) -> Response:
    """Return a declared response in the media type that the request accepts.

    Its fields take the values in `said` where those fit, and a body that is text is `text`.
    """
    declared = operation.response(status)
    if declared is None:
        return Response(status)
    headers = {
        item.name.lower(): write_text(item, _fresh(env, item.schema, item.name))
        for item in declared.headers
        if item.required or operation.is_foreign
    }
    if not declared.contents or status in (204, 304):
        return Response(status, headers=headers)
    offered = {concrete_type(item): item for item in reversed(declared.contents) if is_readable(item)}
    if not offered:
        return Problem(
            501, "Not implemented", f"The mock writes no {declared.media_type} from a schema"
        ).response()
    media_type = accepted([*reversed(offered)], request.headers.get("accept", "") if request else "")
    schema = offered[media_type].schema
    if essence(media_type) == EVENT_STREAM:
        item = _fresh(env, operation.stream_item, operation.id) if operation.stream_item else {}
        return event_stream(_once(server_sent_event(item)))
    data = (
        text
        if text and schema.types == {"string"} and schema.is_valid(text)
        else _fresh(env, schema, operation.id)
    )
    if isinstance(data, dict):
        for twin in map(env.contracts.operations.__getitem__, operation.twins):
            if (other := twin.response(status)) and other.schema:  # one body must fit both
                data = _fresh(env, other.schema, twin.id) | data
        for values in said:
            _echo(schema, data, values)
    if is_json(media_type) and data is not None:
        return Response(status, data, media_type, headers)
    media_type, raw = write_body(offered[media_type], data)
    return Response(status, media_type=media_type, headers=headers, raw=raw)


def _said(operation: Operation, params: dict[str, Any], body: Any) -> dict[str, Any]:
    said = (body if isinstance(body, dict) else {}) | params
    if operation.path.endswith("}"):
        said["id"] = params.get(operation.path.rpartition("{")[2][:-1])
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
