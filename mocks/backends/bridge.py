"""The runtime bridge: the sidecar through which a control plane reaches the gateway in a pod.

Run it with `python -m hermes_testkit.mocks.backends.bridge`. It reads HERMES_GATEWAY_URL,
HERMES_SESSION_TOKEN and EDITH_BRIDGE_TOKEN.
"""

import asyncio
import contextlib
import hmac
import json
import os
import re
import uuid
from collections.abc import AsyncGenerator
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

PORT = 8081
READY_SECONDS, CALL_SECONDS, KEEPALIVE_SECONDS = 10, 300, 15
LARGEST_FRAME = 16 * 2**20
_NAME = "{%s:[A-Za-z0-9][A-Za-z0-9_.-]*}"
_OAUTH, _POOL, _PROVIDER = "/api/providers/oauth", "/api/credentials/pool", _NAME % "provider"
DASHBOARD_ROUTES = (
    ("GET", _OAUTH),
    ("POST", f"{_OAUTH}/{_PROVIDER}/start"),
    ("GET", f"{_OAUTH}/{_PROVIDER}/poll/{{session:[A-Za-z0-9_-]+}}"),
    ("DELETE", f"{_OAUTH}/sessions/{{session:[A-Za-z0-9_-]+}}"),
    ("DELETE", f"{_OAUTH}/{_PROVIDER}"),
    ("GET", _POOL),
    ("DELETE", f"{_POOL}/{_PROVIDER}/{{index:[1-9][0-9]*}}"),
)
SECRET_FIELD = re.compile(
    r"(access_|refresh_|id_)?token|token_preview|api_key|device_code|.*secret|error_message"
)
UNREACHABLE = (aiohttp.ClientError, ConnectionError)

Socket = aiohttp.ClientWebSocketResponse


def _error(status: int, detail: str) -> web.Response:
    return web.json_response({"detail": detail}, status=status)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items() if not SECRET_FIELD.fullmatch(key)}
    return [_without_secrets(item) for item in value] if isinstance(value, list) else value


async def _relay(source: Socket | web.WebSocketResponse, sink: Socket | web.WebSocketResponse) -> None:
    with contextlib.suppress(ConnectionError):
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
    await sink.close()


class Calls:
    """Calls from many callers over one socket. It stays open, since sessions end with their socket."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self.waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self.reader = asyncio.create_task(self._read())

    async def _read(self) -> None:
        try:
            async for message in self.socket:
                frame = json.loads(message.data)
                reply = None if "method" in frame else self.waiting.get(frame.get("id"))
                if reply and not reply.done():
                    reply.set_result(frame)
        finally:
            for reply in self.waiting.values():
                if not reply.done():
                    reply.set_exception(ConnectionError())

    async def call(self, request: dict[str, Any]) -> dict[str, Any]:
        id = uuid.uuid4().hex
        self.waiting[id] = asyncio.get_running_loop().create_future()
        try:
            await self.socket.send_json(request | {"id": id})
            return await asyncio.wait_for(self.waiting[id], CALL_SECONDS) | {"id": request.get("id")}
        finally:
            del self.waiting[id]


class Bridge:
    """The HTTP application in front of one gateway."""

    def __init__(self, gateway_url: str, gateway_token: str, token: str) -> None:
        self.gateway = URL(gateway_url)
        self.gateway_token = gateway_token
        self.token = token
        self._calls: Calls | None = None
        self._connecting = asyncio.Lock()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=LARGEST_FRAME)
        app.cleanup_ctx.append(self._client)
        app.router.add_get("/health", self.health)
        app.router.add_post("/rpc", self.rpc)
        app.router.add_get("/events", self.events)
        app.router.add_get("/ws", self.duplex)
        for method, path in DASHBOARD_ROUTES:
            app.router.add_route(method, f"/dashboard{path}", self.dashboard)
        return app

    async def _client(self, app: web.Application) -> AsyncGenerator[None]:
        async with aiohttp.ClientSession() as self.http:
            yield

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        accepted = not self.token or hmac.compare_digest(given, f"Bearer {self.token}".encode())
        if request.path != "/health" and not accepted:
            return _error(401, "A bearer token is required")
        try:
            return await handler(request)
        except TimeoutError:
            return _error(504, "The gateway did not answer in time")
        except UNREACHABLE:
            return _error(502, "The gateway cannot be reached")

    async def _dial(self) -> tuple[Socket, str]:
        """A new socket to the gateway, and its first frame."""
        async with asyncio.timeout(READY_SECONDS):
            url = self.gateway.update_query(token=self.gateway_token)
            socket = await self.http.ws_connect(url, max_msg_size=LARGEST_FRAME)
            first = await socket.receive()
        if (
            first.type is not aiohttp.WSMsgType.TEXT
            or first.json().get("params", {}).get("type") != "gateway.ready"
        ):
            await socket.close()
            raise ConnectionError
        return socket, first.data

    async def health(self, request: web.Request) -> web.Response:
        try:
            socket, _ = await self._dial()
        except (TimeoutError, *UNREACHABLE):
            return _error(503, "The gateway is not ready")
        await socket.close()
        return web.json_response({"ok": True})

    async def rpc(self, request: web.Request) -> web.Response:
        try:
            call = json.loads(await request.read())
        except ValueError:
            call = None
        if not (
            isinstance(call, dict) and call.get("jsonrpc") == "2.0" and isinstance(call.get("method"), str)
        ):
            return _error(422, 'The body must be a JSON-RPC call, with "jsonrpc": "2.0" and a method')
        async with self._connecting:
            if self._calls is None or self._calls.reader.done():
                self._calls = Calls((await self._dial())[0])
        return web.json_response(await self._calls.call(call))

    async def events(self, request: web.Request) -> web.StreamResponse:
        if "sessionId" not in request.query:
            return _error(422, "sessionId is required")
        socket, _ = await self._dial()
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        async with socket:
            params = {"session_id": request.query["sessionId"]}
            await socket.send_json(
                {"jsonrpc": "2.0", "id": "activate", "method": "session.activate", "params": params}
            )
            await stream.prepare(request)
            with contextlib.suppress(ConnectionError, aiohttp.WSMessageTypeError):
                while True:
                    try:
                        text = f"data: {(await socket.receive_str(timeout=KEEPALIVE_SECONDS)).strip()}"
                    except TimeoutError:
                        text = ": keepalive"
                    await stream.write(f"{text}\n\n".encode())
        return stream

    async def duplex(self, request: web.Request) -> web.StreamResponse:
        socket, ready = await self._dial()
        client = web.WebSocketResponse(max_msg_size=LARGEST_FRAME)
        async with socket:
            await client.prepare(request)
            await client.send_str(ready)
            await asyncio.gather(_relay(client, socket), _relay(socket, client))
        return client

    async def dashboard(self, request: web.Request) -> web.Response:
        if set(request.query) - {"profile"}:
            return _error(422, "The only query parameter is profile")
        origin = self.gateway.origin().with_scheme(self.gateway.scheme.replace("ws", "http"))
        url = origin.with_path(request.path.removeprefix("/dashboard")).with_query(request.query)
        headers = {"Authorization": f"Bearer {self.gateway_token}"}
        async with self.http.request(request.method, url, headers=headers, allow_redirects=False) as response:
            if response.status != 200:
                return _error(
                    response.status if response.status >= 400 else 502, "The dashboard refused the request"
                )
            return web.json_response(_without_secrets(await response.json()))


if __name__ == "__main__":
    names = ("HERMES_GATEWAY_URL", "HERMES_SESSION_TOKEN", "EDITH_BRIDGE_TOKEN")
    web.run_app(Bridge(*(os.environ[name] for name in names)).application(), port=PORT, shutdown_timeout=0.1)
