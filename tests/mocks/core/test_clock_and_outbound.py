import asyncio
from datetime import UTC, datetime

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hermes_testkit.mocks import Mock, Settings, serve
from hermes_testkit.mocks.core.clock import Clock
from hermes_testkit.mocks.core.outbound import NotAllowed, Outbound


@pytest.mark.parametrize("time", [0, 0.0000005, 59.9999996, 1_800_000_000.000001, 1_800_000_000.9999998])
@pytest.mark.parametrize("after", [0, 300, -0.25])
def test_a_timestamp_is_the_one_that_python_writes(time, after):
    written = datetime.fromtimestamp(time + after, UTC).isoformat(timespec="microseconds")
    assert Clock(time).iso(after) == written


async def test_advancing_fires_timers_in_order_and_those_that_they_set():
    clock, fired = Clock(), []

    async def chain():
        for name in "ac":
            await clock.sleep(1000)
            fired.append(name)

    task = asyncio.create_task(chain())
    clock.call_later(1500, lambda: fired.append("b"))
    clock.call_later(9000, lambda: fired.append("late"))
    await clock.advance(2500)
    assert (fired, task.done()) == (["a", "b", "c"], True)
    clock.stop()


async def test_the_mock_reaches_a_loopback_server():
    async with serve(Mock()) as other, Mock() as mock:
        reply = await mock.env.outbound.request("GET", f"{other.url}/v1/pools")
    assert reply.json() == {"items": []}


@pytest.mark.parametrize(
    ("allowed", "host", "passes"),
    [
        ((), "tools.example", False),
        ((), "192.0.2.1", False),
        ((), "127.0.0.1.example", False),
        (("Tools.Example",), "tools.example", True),
        (("192.0.2.0/24",), "192.0.2.1", True),
    ],
)
async def test_other_hosts_need_the_operators_leave(monkeypatch, allowed, host, passes):
    dialled = []

    async def instead_of_the_network(self, method, url, headers, body):
        dialled.append(url)

    monkeypatch.setattr(Outbound, "_call", instead_of_the_network)
    call = Mock(Settings(allow_hosts=allowed)).env.outbound.request("POST", f"http://{host}/x")
    if passes:
        await call
    else:
        with pytest.raises(NotAllowed, match="--allow-host"):
            await call
    assert len(dialled) == passes


async def test_a_websocket_never_takes_over_the_connection_of_a_request():
    peers = []

    async def answer(request):
        peers.append(request.transport.get_extra_info("peername"))
        socket = web.WebSocketResponse()
        if not socket.can_prepare(request):
            return web.Response(text="ticket")
        await socket.prepare(request)
        await socket.receive()
        return socket

    async with RawTestServer(answer) as server, Mock() as mock:
        for _ in range(2):
            await mock.env.outbound.request("POST", str(server.make_url("/")))
        await (await mock.env.outbound.connect(str(server.make_url("/")))).close()
    assert peers[0] == peers[1] != peers[2]
