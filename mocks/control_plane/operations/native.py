"""Native calls passed through to a profile's gateway: one over HTTP, or a whole WebSocket."""

import asyncio
from typing import Any

import orjson

from ....contracts import parse_json
from ...core.messages import Request, Response, Socket
from ...core.registry import operation, rule
from ...core.routing import socket_route
from ...gateway import NORMAL
from ..auth import authenticate
from ..call import OperationCall, Scope
from ..core import ControlPlane
from ..link import Channel, Frame
from ..link.local import LocalChannel
from ..problems import Problem
from ..profile_runtime import ProfileRuntime

POLICY, UNREACHABLE, TRY_LATER = 1008, 1011, 1013


@operation("invokeHermesRpc")
async def invoke(call: OperationCall) -> Response:
    runtime = ProfileRuntime.of(call).ready()
    method, params = call.body["method"], call.body.get("params") or {}
    if isinstance(params, dict):
        params = runtime.with_profile(method, params)
    return Response(200, envelope(call, await runtime.link.request(method, params)))


@rule
def envelope(call: OperationCall, reply: Frame) -> Frame:
    """Return the reply as a JSON-RPC frame with the request's id."""
    return {"jsonrpc": "2.0", "id": call.body.get("id"), **reply}


@socket_route("plane", "/v1/instances/{instanceId}/profiles/{profileId}/gateway")
async def relay(plane: ControlPlane, request: Request, ids: dict[str, str], socket: Socket) -> None:
    try:
        runtime = ProfileRuntime.find(Scope(plane, authenticate(plane, request)), ids).ready()
        channel = await runtime.link.open()
    except Problem as problem:
        await socket.close({401: POLICY, 404: POLICY, 409: TRY_LATER}.get(problem.status, UNREACHABLE))
        return
    if isinstance(channel, LocalChannel):
        channel.connection.remote = True
    try:
        await socket.accept()
        downstream = plane.env.spawn(_downstream(channel, socket))
        try:
            await socket.close(await _upstream(runtime, socket, channel))
        finally:
            downstream.cancel()
    finally:
        await asyncio.shield(channel.close())


async def _downstream(channel: Channel, socket: Socket) -> None:
    frame = channel.ready
    while frame is not None:
        await socket.send(orjson.dumps(frame).decode())
        frame = await channel.receive()
    await socket.close(NORMAL)


async def _upstream(runtime: ProfileRuntime, socket: Socket, channel: Channel) -> int:
    """Forward the client's frames. Returns the code to close with."""
    while isinstance(text := await socket.receive(), str):
        try:
            frame = addressed(runtime, parse_json(text))
        except ValueError:
            break
        if frame is None:
            return POLICY
        await channel.send(frame)
    return NORMAL


@rule
def addressed(runtime: ProfileRuntime, frame: Any) -> Frame | None:
    """A client's frame with the profile put in, or None if it may not pass."""
    if not isinstance(frame, dict) or frame.get("jsonrpc") != "2.0":
        return None
    method, params = frame.get("method"), frame.get("params", {})
    if not (isinstance(method, str) and runtime.takes_profile(method)):
        return frame
    return frame | {"params": runtime.with_profile(method, params)} if isinstance(params, dict) else None
