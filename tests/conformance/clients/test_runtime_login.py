"""Which credentials a runtime's own WebSocket is seen to accept."""

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hermes_testkit.conformance.clients.runtime_login import is_admitted


async def runtime(request):
    if request.path == "/auth/password-login":
        is_right = (await request.json())["password"] == "right"
        return (
            web.Response(headers={"Set-Cookie": "session=yes; Path=/"})
            if is_right
            else web.Response(status=401)
        )
    if request.path == "/api/auth/ws-ticket":
        return web.json_response({"ticket": "right"}) if request.cookies else web.Response(status=401)
    if not {"right", "Bearer right"} & {*request.query.values(), request.headers.get("Authorization")}:
        return web.Response(status=403)
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    await socket.send_json({"method": "event", "params": {"type": "gateway.ready"}})
    await socket.receive()
    return socket


@pytest.mark.parametrize("secret", ["right", "wrong"])
@pytest.mark.parametrize("way", ["token", "bearer", "login"])
async def test_only_the_right_secret_is_admitted(way, secret):
    credential = {way: ("user", secret) if way == "login" else secret}
    async with RawTestServer(runtime) as server:
        admitted = await is_admitted(str(server.make_url("/").origin()), "/api/ws", 5, **credential)
    assert admitted == (secret == "right")
