"""One HTTP/1.1 connection: httptools parses its requests, and one task answers them in order.

An ASGI server in this place would take as long over a request as the mock itself does.
"""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from http import HTTPStatus

import httptools

from ..core.messages import Dropped, Request, Response
from ..core.settings import MAX_BODY_BYTES, MAX_CONNECTIONS
from .server_connection import Clients, ServerConnection

IDLE_SECONDS = 120
_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")  # a line feed only parts repeated values
_header_line = b"%b: %b\r\n".__mod__


class HttpConnection(ServerConnection[tuple[Request, bool]]):
    """Receives each request with whether the connection stays open after it. httptools calls the `on_…`."""

    _request: Request  # the latest whose head has come

    def __init__(self, clients: Clients) -> None:
        super().__init__(clients)
        self._parser = self._new_parser()
        self._target = b""
        self._headers: dict[str, str] = {}
        self._body: bytearray | None = None  # None while no body is wanted
        self._keep_alive = True
        self._task: asyncio.Task[None] | None = None
        self._idle_since: float | None = None
        self._idle_timer = self.loop.call_later(IDLE_SECONDS, self._close_if_idle)
        self._is_streaming = False

    def _new_parser(self) -> httptools.HttpRequestParser:
        parser = httptools.HttpRequestParser(self)
        parser.set_dangerous_leniencies(lenient_data_after_close=True)  # ignored, so the last reply is sent
        return parser

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._idle_timer.cancel()
        del self._parser  # it refers back to us
        if self._task and self._is_streaming:  # any other request takes effect, with or without its client
            self._task.cancel()

    def _close_if_idle(self) -> None:
        left = IDLE_SECONDS - (0 if self._idle_since is None else self.loop.time() - self._idle_since)
        if left > 0:
            self._idle_timer = self.loop.call_later(left, self._close_if_idle)
        else:
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        self._idle_since = None
        while data:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as stop:
                data = self._upgrade(data[stop.args[0] :])
            except httptools.HttpParserError:
                return self._refuse(400, b"Invalid HTTP request received.")

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        key = name.decode("latin-1").lower()
        if key == "host" and key in self._headers:
            raise ValueError("two Host headers")
        self._headers[key] = value.rstrip(b" \t").decode("latin-1")

    def on_headers_complete(self) -> None:
        parser, headers, url = self._parser, self._headers, httptools.parse_url(self._target)
        version = parser.get_http_version()
        if version == "1.1" and "host" not in headers:
            raise ValueError("no Host header")
        query = url.query.decode("latin-1") if url.query else ""
        self._request = Request(parser.get_method().decode(), url.path.decode("ascii"), query, headers)
        self._keep_alive = version != "1.0" and parser.should_keep_alive()
        self._target, self._headers = b"", {}
        if not parser.should_upgrade():
            self._body = bytearray()
            if "expect" in headers and headers["expect"].lower() == "100-continue":
                self._invite_body()

    def _invite_body(self) -> None:
        if not (self._is_streaming or self.transport.is_closing()):  # it must not land inside a reply
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, piece: bytes) -> None:
        if self._body is not None:
            self._body += piece
            if len(self._body) > MAX_BODY_BYTES:  # the mock refuses it now, and the rest is skipped
                self.on_message_complete()

    def on_message_complete(self) -> None:
        self._headers.clear()  # of trailers
        if self._body is not None:
            self._request.body, self._body = bytes(self._body), None
            self.deliver((self._request, self._keep_alive))
            del self._request  # or an idle connection would hold its body
            self._task = self._task or self.start(self._serve())

    def _upgrade(self, rest: bytes) -> bytes:
        """Switch to a WebSocket, or decline an offer such as Java's h2c. Return what to parse as HTTP.

        The parser takes all that follows the head for the new protocol, so it starts again without the offer.
        """
        request, version = self._request, self._parser.get_http_version()
        if request.headers.get("upgrade", "").lower() == "websocket":
            from .websocket_connection import WebSocketConnection

            socket = WebSocketConnection(self.clients, request)
            self.received.clear()
            self.connection_lost(None)
            self.transport.set_protocol(socket)
            socket.connection_made(self.transport)
            self.read_on()
            socket.data_received(_head(request, "1.1") + rest)
            return b""
        if request.headers.pop("upgrade", None) is None:  # a CONNECT
            self._body, self._keep_alive = bytearray(), False
            self.on_message_complete()
            return b""
        self._parser = self._new_parser()
        return _head(request, version) + rest

    async def _serve(self) -> None:
        clients, received = self.clients, self.received
        try:
            while received or self in clients.connections:
                if not received:
                    await self.arrival()
                elif len(clients.connections) > MAX_CONNECTIONS or len(clients.tasks) > MAX_CONNECTIONS:
                    return self._refuse(503, b"Service Unavailable")
                else:
                    await self._answer(*received.popleft())
        except Dropped:
            pass
        finally:
            if self in clients.connections:  # or it is lost, or has become a WebSocket
                self.transport.close()

    async def _answer(self, request: Request, keep_alive: bool) -> None:
        try:
            response = await self.clients.served.handle(request)
        except BaseException as error:  # also the cancelling of work that the request waits for
            if not isinstance(error, Dropped):
                self._refuse(500, b"Internal Server Error")
            raise
        if not self.writable.is_set():
            await self.writable.wait()
        wants_body = request.method != "HEAD"
        keep_alive = self._send(response, keep_alive, wants_body)
        if response.stream:
            await self._stream(response.stream, wants_body)
        if not keep_alive or self.transport.is_closing():
            raise Dropped
        if not self.received and self._body is None:
            self._idle_since = self.loop.time()

    def _send(self, response: Response, keep_alive: bool, wants_body: bool = True) -> bool:
        """Send all of a reply but its stream, in one write. Return whether the connection stays open."""
        status = response.status
        if response.headers:
            keep_alive = _check_headers(response) and keep_alive
        parts = [b"HTTP/1.1 %d %b\r\n" % (status, _PHRASES.get(status, b""))]
        parts += map(_header_line, response.wire_headers())
        if not keep_alive:
            parts.append(b"connection: close\r\n")
        parts.append(b"transfer-encoding: chunked\r\n\r\n" if response.stream else b"\r\n")
        if wants_body and response.raw and status not in (204, 304):
            parts.append(response.raw)
        if not self.transport.is_closing():
            self.transport.write(b"".join(parts))
        return keep_alive

    async def _stream(self, chunks: AsyncGenerator[bytes, None], wants_body: bool) -> None:
        """Send chunks until they end or the client leaves."""
        self._is_streaming = True
        if self._task and self not in self.clients.connections:
            self._task.cancel()  # the stream still starts, so that it cleans up
        async with aclosing(chunks):
            async for chunk in chunks:
                await self.writable.wait()
                if self.transport.is_closing():
                    break
                if chunk and wants_body:
                    self.transport.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self._is_streaming = False
        if wants_body and not self.transport.is_closing():
            self.transport.write(b"0\r\n\r\n")

    def _refuse(self, status: int, text: bytes) -> None:
        self._send(Response(status, None, "text/plain; charset=utf-8", raw=text), keep_alive=False)
        self.transport.close()


def _check_headers(response: Response) -> bool:
    """Take out the headers about the connection, and return whether they leave it open.

    Raises ValueError for a header that would break the reply.
    """
    headers = {name.lower(): value for name, value in response.headers.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or _CONTROL_CHARACTER.search(value):
            raise ValueError(f"the header {name!r} cannot be sent")
    closes = "close" in headers.get("connection", "").lower()
    framing = ("content-length", "transfer-encoding", "connection" if closes else "")
    response.headers = {name: value for name, value in headers.items() if name not in framing}
    return not closes


def _head(request: Request, version: str) -> bytes:
    target = f"{request.path}?{request.query_string}".removesuffix("?")
    lines = [f"{request.method} {target} HTTP/{version}", *map(": ".join, request.headers.items()), "\r\n"]
    return "\r\n".join(lines).encode("latin-1")
