"""The guarded call of a method of a foreign catalog, which assumes nothing of Hermes."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson
from aiohttp import WSMsgType

from ..engine.check import Blocked, Unsupported
from ..safety.fields import dig
from ..safety.foreign_policy import admit_foreign
from ..safety.privacy import shape
from .response import json_or
from .rpc_invariants import ENVELOPE, RpcInvariants, envelope_fault
from .rpc_response import RpcResponse
from .target import Target, link_of
from .transport import NoAnswer, UpgradeRefused, close_socket


async def call_foreign(target: Target, name: str, params: Any) -> RpcResponse:
    """Call a method on a connection of its own, and judge the response."""
    state, method = target.state, target.contracts.methods[name]
    if state.gateway_url is None:
        raise Unsupported("a catalog is checked by a ws:// URL or with --stdio")
    admit_foreign(state.guard, name, method.effect, changes=method.effect != "read")
    view = (lambda value: value) if state.embedded else shape
    invariants = RpcInvariants(state.contracts, state.results, state.redactor, view)
    link, id, frame = link_of(target), target.name("call"), None
    try:
        socket = await (
            link.transport.open_socket(state.gateway_url, {}, None) if state.embedded else link.open_gateway()
        )
    except (NoAnswer, UpgradeRefused) as error:
        raise Blocked(f"the socket does not open: {error}") from None
    try:
        await socket.send_str(
            orjson.dumps({"jsonrpc": "2.0", "id": id, "method": name, "params": params}).decode()
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(target.timeout):
                while frame is None and (message := await socket.receive()).type in (
                    WSMsgType.TEXT,
                    WSMsgType.BINARY,
                ):
                    if envelope_fault(received := json_or(message.data)):
                        invariants.frame(received)
                    frame = received if dig(received, "id") == id else None
    finally:
        await close_socket(socket)
    if frame is None:
        invariants.silence(name, params, "no response")
        raise Blocked(f"{name} got no response")
    state.results.passed(ENVELOPE)
    answer = RpcResponse(name, params, frame, view)
    invariants.answer(replace(answer, params=method.named(params)))
    state.coverage.method(name, succeeded=answer.ok)
    return answer
