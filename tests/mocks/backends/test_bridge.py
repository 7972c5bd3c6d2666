"""The runtime bridge, in front of the mock gateway."""

import json

import pytest
from aiohttp import WSServerHandshakeError
from aiohttp.test_utils import TestClient, TestServer

from hermes_testkit.mocks.adapters.server import serve
from hermes_testkit.mocks.backends.bridge import Bridge
from hermes_testkit.mocks.core.settings import Settings
from hermes_testkit.mocks.mock import Mock

BEARER = {"Authorization": "Bearer outer"}


@pytest.fixture
async def server():
    async with serve(Mock(Settings(tokens={"inner": ("a", "b")}))) as running:
        yield running


@pytest.fixture
async def bridge(server):
    async with TestClient(TestServer(Bridge(server.gateway_url, "inner", "outer").application())) as client:
        yield client


async def rpc(bridge, method, id=1, **params):
    frame = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
    return await (await bridge.post("/rpc", json=frame, headers=BEARER)).json()


async def test_only_health_is_open(bridge):
    assert await (await bridge.get("/health")).json() == {"ok": True}
    for path in ("/rpc", "/events", "/dashboard/api/providers/oauth"):
        assert (await bridge.get(path, headers={"Authorization": "Bearer inner"})).status == 401
    with pytest.raises(WSServerHandshakeError):
        await bridge.ws_connect("/ws")


async def test_a_gateway_that_refuses_is_unhealthy(server):
    async with TestClient(TestServer(Bridge(server.gateway_url, "wrong", "outer").application())) as bridge:
        assert (await bridge.get("/health")).status == 503
        assert (
            await bridge.post("/rpc", json={"jsonrpc": "2.0", "method": "ping"}, headers=BEARER)
        ).status == 502


async def test_calls_keep_their_id_and_their_native_error(bridge):
    assert await rpc(bridge, "ping", id="mine") == {"jsonrpc": "2.0", "id": "mine", "result": {"pong": True}}
    assert (await rpc(bridge, "no.such.method"))["error"]["code"] == -32601


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"method": "ping"}', b'{"jsonrpc": "2.0"}'])
async def test_what_is_no_call_gets_422(bridge, body):
    assert (await bridge.post("/rpc", data=body, headers=BEARER)).status == 422


async def test_calls_share_one_socket(bridge, server):
    await rpc(bridge, "ping")
    await rpc(bridge, "ping")
    assert len(server.mock.gateway.connections) == 1


async def test_events_begin_with_the_activation(bridge):
    session = (await rpc(bridge, "session.create"))["result"]["session_id"]
    async with bridge.get("/events", params={"sessionId": session}, headers=BEARER) as stream:
        frames = (json.loads(line.removeprefix(b"data: ")) async for line in stream.content if line.strip())
        reply = await anext(frame async for frame in frames if "id" in frame)
    assert (reply["id"], reply["result"]["session_id"]) == ("activate", session)


async def test_the_socket_relays_both_ways(bridge):
    async with bridge.ws_connect("/ws", headers=BEARER) as socket:
        assert (await socket.receive_json())["params"]["type"] == "gateway.ready"
        await socket.send_json({"jsonrpc": "2.0", "id": 7, "method": "ping"})
        assert (await socket.receive_json())["id"] == 7


async def test_the_dashboard_is_narrowed_and_withholds_secrets(bridge, server):
    preview = server.mock.gateway.dashboard.add_account("nous")["token_preview"]
    pool = await (await bridge.get("/dashboard/api/credentials/pool?profile=default", headers=BEARER)).text()
    assert "nous-1" in pool
    assert preview not in pool
    refused = {
        "/api/env": 404,
        "/api/credentials/pool?reveal=1": 422,
        "/api/providers/oauth?profile=none": 404,
    }
    for path, status in refused.items():
        assert (await bridge.get(f"/dashboard{path}", headers=BEARER)).status == status
