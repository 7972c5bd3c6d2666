"""The mock as an ASGI application."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, Protocol, cast

from ..core.messages import Dropped, Request, Response, Socket
from ..core.settings import MAX_BODY_BYTES, MAX_CONNECTIONS
from .http_protocol import join_head_and_body

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Served(Protocol):
    """Anything that answers requests and serves WebSockets."""

    async def handle(self, request: Request) -> Response: ...

    async def open_socket(self, request: Request, socket: Socket) -> None: ...


class App:
    """The ASGI application of something served."""

    def __init__(self, served: Served) -> None:
        self.served = served
        self._sockets = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan":
                await self._serve(scope, receive, send)
        except asyncio.CancelledError:  # the server is closing, which uvicorn would log as a fault
            return

    async def _serve(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
        request = Request(scope.get("method", "GET"), path, query, headers)
        if scope["type"] == "websocket":
            await receive()
            return await self._serve_socket(request, _Socket(request, receive, send))
        try:
            message = await receive()
            request.body = (
                await _rest(message, receive) if message.get("more_body") else message.get("body", b"")
            )
            response = await self.served.handle(request)
            if not response.stream:
                join_head_and_body(send)
            await send(
                {"type": "http.response.start", "status": response.status, "headers": response.wire_headers()}
            )
            if response.stream:
                await _stream(response.stream, receive, send)
            else:
                await send({"type": "http.response.body", "body": response.raw})
        except Dropped:
            # ASGI cannot end a connection without a reply, so this reaches for uvicorn's transport.
            cast(Any, send).__self__.transport.close()
            while (await receive())["type"] != "http.disconnect":
                pass

    async def _serve_socket(self, request: Request, socket: Socket) -> None:
        if self._sockets >= MAX_CONNECTIONS:  # uvicorn's own limit lets an upgrade through
            return await socket.close()
        self._sockets += 1
        try:
            await self.served.open_socket(request, socket)
        finally:
            self._sockets -= 1


async def _rest(message: Message, receive: Receive) -> bytes:
    """Read the rest of a body, stopping just past the limit, which the mock then refuses."""
    body = bytearray(message["body"])
    while message.get("more_body") and len(body) <= MAX_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Dropped
        body += message["body"]
    return bytes(body)


async def _stream(chunks: AsyncGenerator[bytes, None], receive: Receive, send: Send) -> None:
    """Send chunks until they end or the client leaves."""

    async def forward() -> None:
        async with aclosing(chunks):
            async for chunk in chunks:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    sending, left = asyncio.ensure_future(forward()), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([sending, left], return_when=asyncio.FIRST_COMPLETED)
        if sending.done():
            sending.result()
    finally:
        sending.cancel()
        left.cancel()


class _Socket:
    def __init__(self, request: Request, receive: Receive, send: Send) -> None:
        self._request, self._receive, self._send = request, receive, send
        self._closed = False

    async def accept(self) -> None:
        await self._send({"type": "websocket.accept", "subprotocol": self._request.subprotocol})

    async def receive(self) -> str | bytes | None:
        if self._closed:
            return None
        message = await self._receive()
        if message["type"] == "websocket.disconnect":
            self._closed = True
            return None
        text = message.get("text")
        return message["bytes"] if text is None else text

    async def send(self, text: str) -> None:
        if not self._closed:
            try:
                await self._send({"type": "websocket.send", "text": text})
            except (OSError, RuntimeError):
                self._closed = True

    async def close(self, code: int = 1000) -> None:
        if not self._closed:
            self._closed = True
            with suppress(OSError, RuntimeError):
                await self._send({"type": "websocket.close", "code": code})
