"""The JSON-RPC 2.0 frame layer: envelopes, batches, notifications and the client's replies."""

import asyncio
from typing import Any

from ....contracts import parse_json
from ...core.registry import rule
from ..messages import Frame, RpcError
from .call import MethodCall
from .connection import Connection
from .dispatch import answer_call

MAX_BATCH = 1000
# Past this many pooled calls in flight, a connection waits before it reads another frame.
MAX_POOLED = 64


@rule
async def receive_text(connection: Connection, text: str | bytes) -> None:
    """One text frame, or one line of stdio."""
    try:
        frame = parse_json(text)
    except ValueError as error:
        if text.strip():
            connection.send(RpcError(-32700, f"parse error: {error}").frame(None))
    else:
        await receive_frame(connection, frame)


@rule
async def receive_frame(connection: Connection, frame: Any) -> None:
    """One parsed frame. Inline calls are answered before this returns; pooled ones may be overtaken."""
    if isinstance(frame, list):
        await receive_batch(connection, frame)
    elif _is_pooled(connection, frame):
        while len(connection.pooled_calls) >= MAX_POOLED:
            await asyncio.wait(connection.pooled_calls, return_when=asyncio.FIRST_COMPLETED)
        task = connection.env.spawn(_answer(connection, frame))
        connection.pooled_calls.add(task)
        task.add_done_callback(connection.pooled_calls.discard)
    else:
        await _answer(connection, frame)


@rule
async def receive_batch(connection: Connection, batch: list[Any]) -> None:
    """JSON-RPC 2.0 §6: one array of replies, or nothing if every member is a notification."""
    if not 0 < len(batch) <= MAX_BATCH:
        connection.send(invalid_request(f"a batch holds 1 to {MAX_BATCH} requests").frame(None))
    elif replies := [reply for member in batch if (reply := await _reply_to(connection, member))]:
        connection.send(replies)


@rule
def check_version(connection: Connection, frame: Frame) -> None:
    if frame.get("jsonrpc") != "2.0":
        raise invalid_request('jsonrpc must be "2.0"')


@rule
def request_id(connection: Connection, frame: Frame) -> Any:
    """The id to echo."""
    value = frame.get("id")
    if isinstance(value, (bool, dict, list)):
        raise invalid_request("id must be a string, a number or null")
    return value


@rule
def wants_reply(connection: Connection, frame: Frame) -> bool:
    """JSON-RPC 2.0 §4.1: a request without an id is a notification, and is not answered."""
    return "id" in frame


def invalid_request(reason: str) -> RpcError:
    """Make the error for a frame that is not a request."""
    return RpcError(-32600, f"invalid request: {reason}")


def _is_pooled(connection: Connection, frame: Any) -> bool:
    name = frame.get("method") if isinstance(frame, dict) else None
    method = connection.env.contracts.methods.get(name) if isinstance(name, str) else None
    return method is not None and method.pooled


def _named(connection: Connection, name: str, params: Any) -> dict[str, Any]:
    """Return a call's params by name, whichever way its method takes them."""
    try:
        if method := connection.env.contracts.methods.get(name):
            return method.named(params)
        if params is None or isinstance(params, dict) or connection.env.contracts.has_foreign_catalog:
            return params if isinstance(params, dict) else {}
        raise ValueError("expected an object")
    except ValueError as error:
        raise RpcError(-32602, f"invalid params: {error}") from None


async def _answer(connection: Connection, frame: Any) -> None:
    if reply := await _reply_to(connection, frame):
        connection.send(reply)


async def _reply_to(connection: Connection, frame: Any) -> Frame | None:
    if not isinstance(frame, dict):
        return invalid_request("expected an object").frame(None)
    if "method" not in frame and "id" in frame and ("result" in frame or "error" in frame):
        connection.gateway.requests.answer(frame["id"], None if "error" in frame else frame["result"] or {})
        return None
    echoed, method, params = None, frame.get("method"), frame.get("params")
    try:
        echoed = request_id(connection, frame)
        check_version(connection, frame)
        if not isinstance(method, str) or not method:
            raise invalid_request("method must be a non-empty string")
    except RpcError as error:
        return error.frame(echoed)
    try:
        result = await answer_call(MethodCall(connection, method, _named(connection, method, params), echoed))
        reply = {"jsonrpc": "2.0", "id": echoed, "result": result}
    except RpcError as error:
        reply = error.frame(echoed)
    return reply if wants_reply(connection, frame) else None
