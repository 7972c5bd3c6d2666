"""Every call that the mock makes. It reaches only loopback, and the hosts that its operator allows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

import orjson

from .messages import JSON, Dropped, Request, Response, Socket
from .settings import MAX_BODY_BYTES

if TYPE_CHECKING:
    import aiohttp

    from .environment import Environment

Dispatch = Callable[[Request], Awaitable[Response]]


class OutboundError(Exception):
    """The call was not allowed, or got no answer. `status` is that of a refused WebSocket handshake."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotAllowed(OutboundError):
    """The URL is unusable, or names a host that the operator has not allowed."""


def is_loopback(host: str) -> bool:
    """Return whether a name or address is this machine's loopback."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Outbound:
    """The mock's HTTP and WebSocket client."""

    def __init__(self, env: "Environment", dispatch: Dispatch) -> None:
        self.env = env
        self._dispatch = dispatch
        self._sessions: dict[str, aiohttp.ClientSession] = {}

    def own_path(self, url: str) -> str | None:
        """The path and query of a URL that names this mock itself, else None."""
        for base in (self.env.url, self.env.public_url):
            for prefix in (base, "ws" + base.removeprefix("http")):
                if url.startswith(prefix + "/"):
                    return url.removeprefix(prefix)
        return None

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str] | None = None,
        json: Any = None,
        body: bytes = b"",
        timeout: float = 30,
    ) -> Response:
        """One call with no redirects, its whole body in `raw`. The timeout runs on the mock's clock."""
        headers = {name.lower(): value for name, value in (headers or {}).items()}
        if json is not None:
            body, headers["content-type"] = orjson.dumps(json), JSON
        try:
            async with self.env.clock.timeout(timeout):
                if own := self.own_path(url):
                    return await self._call_self(method, own, headers, body)
                return await self._call(method, self._allowed(url), headers, body)
        except TimeoutError:
            raise OutboundError(f"no answer within {timeout:g} s") from None

    async def connect(
        self, url: str, *, headers: dict[str, str] | None = None, timeout: float = 10
    ) -> Socket:
        """Open a real WebSocket. To reach one of this mock's own gateways, use it in process instead."""
        import aiohttp

        try:
            async with asyncio.timeout(timeout):
                socket = await self._client("sockets").ws_connect(
                    self._allowed(url), headers=headers, max_msg_size=MAX_BODY_BYTES
                )
        except aiohttp.WSServerHandshakeError as error:
            raise OutboundError(f"the handshake was refused with HTTP {error.status}", error.status) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise OutboundError(f"cannot connect ({type(error).__name__})") from None
        return _ClientSocket(socket)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _allowed(self, url: str) -> str:
        try:
            self._check_host(urlsplit(url).hostname or "")
        except ValueError:
            raise NotAllowed("not a usable URL") from None
        return url

    def _check_host(self, host: str) -> None:
        allowed = self.env.settings.allow_hosts
        if is_loopback(host) or host.lower() in map(str.lower, allowed):
            return
        for network in allowed:
            with suppress(ValueError):
                if ip_address(host) in ip_network(network):
                    return
        raise NotAllowed(
            f"the mock calls only loopback; start it with --allow-host {host} to reach that host"
        )

    def _client(self, use: Literal["requests", "sockets"]) -> "aiohttp.ClientSession":
        """Hermes may end a WebSocket after five seconds if its connection has just fetched the ticket."""
        import aiohttp

        async def each_hop(request: aiohttp.ClientRequest, send: Any) -> aiohttp.ClientResponse:
            self._check_host(request.url.host or "")  # a WebSocket handshake follows redirects
            return await send(request)

        if use not in self._sessions:
            self._sessions[use] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # servers commonly wait five
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                middlewares=[each_hop],
            )
        return self._sessions[use]

    async def _call(self, method: str, url: str, headers: dict[str, str], body: bytes) -> Response:
        import aiohttp

        try:
            call = self._client("requests").request(
                method, url, headers=headers, data=body or None, allow_redirects=False
            )
            async with call as reply:
                # A repeated header, such as Set-Cookie, has one value to a line.
                sent = {name.lower(): "\n".join(reply.headers.getall(name)) for name in reply.headers}
                return Response(
                    reply.status, None, reply.content_type, sent, await _read(reply.content.iter_any())
                )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise OutboundError(f"the call failed ({type(error).__name__})") from None

    async def _call_self(self, method: str, target: str, headers: dict[str, str], body: bytes) -> Response:
        path, _, query = target.partition("?")
        try:
            reply = await self._dispatch(Request(method, path, query, headers, body))
            raw = await _read(reply.stream) if reply.stream else reply.content
        except Dropped:
            raise OutboundError("the connection was dropped") from None
        return Response(reply.status, None, reply.media_type, reply.headers, raw)


async def _read(chunks: Any) -> bytes:
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > MAX_BODY_BYTES:
            raise OutboundError(f"the reply is larger than {MAX_BODY_BYTES // 2**20} MiB")
    return bytes(content)


class _ClientSocket:
    def __init__(self, socket: "aiohttp.ClientWebSocketResponse") -> None:
        self._socket = socket

    async def accept(self) -> None:
        """The handshake is already done."""

    async def receive(self) -> str | bytes | None:
        message = await self._socket.receive()
        return message.data if isinstance(message.data, str | bytes) else None

    async def send(self, text: str) -> None:
        with suppress(ConnectionError):
            await self._socket.send_str(text)

    async def close(self, code: int = 1000) -> None:
        await self._socket.close(code=code)
