"""Calls on a `ProfileUnderTest` that several families of checks make: RPC, the relay, tools, providers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from ...clients.gateway import GatewayClient
from ...clients.http import HttpClient
from ...clients.http_response import HttpResponse
from ...clients.rpc_connection import RpcConnection
from ...doubles.tool_host import TOOL
from ...resources import Resource
from ...resources.bodies import BODIES
from ...resources.profile_under_test import HOLD, ProfileUnderTest
from ...safety.fields import dig

DEVICE, CLI_ONLY, API_KEY = "nous", "qwen-oauth", "openrouter"  # a provider of each way to log in
ARGUMENTS = {"word": "ünï", "more": {"list": [1, None, False]}}


async def rpc(tested: ProfileUnderTest, method: str, params: Any, id: Any = 1, **more: Any) -> HttpResponse:
    """Call a gateway method through `invokeHermesRpc`."""
    body = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
    return await tested.http.call("invokeHermesRpc", tested.path, json=body, **more)


@asynccontextmanager
async def relay_to(tested: ProfileUnderTest, session: Resource | None = None) -> AsyncIterator[RpcConnection]:
    """An open relay. With a session, it gets that session's events and server requests."""
    async with GatewayClient(tested.target, path=tested.path).connect() as relay:
        await relay.wait(lambda _: True, "a first frame")
        if session:
            (await relay.call("client.capabilities", {"server_requests": True})).need()
            (
                await relay.call(
                    "session.activate", {"session_id": tested.target.allow_literal(tested.live(session).id)}
                )
            ).need()
        yield relay


async def ask_client(
    tested: ProfileUnderTest, session: Resource, relay: RpcConnection, step: dict[str, Any], method: str
) -> tuple[Resource, Any]:
    """Start a turn whose step sends a server request. Gives the turn, and the request as the relay got it.

    EDITH 0.4.0 drops its own socket when it sees such a request, and fails the calls in flight. So
    the request comes only after the turn is accepted, and the target is given time to reconnect.
    """
    turn = await tested.submit(session, HOLD, step, "Over.")
    tested.release()
    request = await relay.wait(lambda frame: dig(frame, "method") == method, f"the request {method}")
    ping = partial(
        tested.http.housekeeping().call, "invokeHermesRpc", tested.path, json=BODIES["invokeHermesRpc"]
    )
    await tested.target.poll(ping, lambda reply: reply.status < 500, "the runtime to be reachable")
    return turn, request


async def call_tool(
    tested: ProfileUnderTest, tool: str = TOOL["name"], http: HttpClient | None = None, **more: Any
) -> HttpResponse:
    """Call a tool of the profile through `executeToolCall`."""
    body = {
        "callId": tested.target.name("call"),
        "tool": tool,
        "arguments": ARGUMENTS,
        "target": tested.profile.scope,
    }
    return await (http or tested.http).call("executeToolCall", json=body, **more)


async def ask(tested: ProfileUnderTest, operation: str, provider: str = DEVICE, **path: Any) -> HttpResponse:
    """Call one provider operation. A 502 is a fair answer wherever a check has scripted the dashboard."""
    return await tested.http.call(operation, tested.path | {"providerId": provider} | path)
