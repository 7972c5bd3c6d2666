"""Passing bytes between a client and the target. Each connection of a client has its own to the target.

What arrives is written on at once, and only then shown to a `Tap`. While one side does not read, the other
is not read from, so nothing piles up.
"""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import cast

from .addresses import TargetOrigin, why_refused
from .http_stream import UNTIL_CLOSED, Head, HttpStream, NotHttp
from .tap import Tap, Watcher

CONNECT_SECONDS = 30


class Relay:
    """All connections through one proxy."""

    def __init__(
        self,
        target: TargetOrigin,
        tls: ssl.SSLContext | None,
        watcher: Watcher,
        on_outage: Callable[[str], None],
    ) -> None:
        self.target, self.tls, self.watcher, self.on_outage = target, tls, watcher, on_outage
        self.clients: set[ClientSide] = set()

    @asynccontextmanager
    async def listening(self, listener: socket.socket) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: ClientSide(self), sock=listener, backlog=socket.SOMAXCONN)
        try:
            yield
        finally:
            server.close()
            for client in list(self.clients):
                client.abort()
            await asyncio.sleep(0)  # lets each connection learn that it is closed


class _Side(asyncio.Protocol):
    transport: asyncio.Transport
    peer: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def pause_writing(self) -> None:
        if self.peer and not self.peer.is_closing():
            self.peer.pause_reading()

    def resume_writing(self) -> None:
        if self.peer and not self.peer.is_closing():
            self.peer.resume_reading()

    def forward(self, parts: list[bytes]) -> None:
        if parts and self.peer and not self.peer.is_closing():
            self.peer.write(b"".join(parts))


class ClientSide(_Side):
    """The connection from a client."""

    def __init__(self, relay: Relay) -> None:
        self.relay = relay
        self.tap = Tap(relay.watcher)
        self.requests = HttpStream()
        self.unanswered: deque[Head] = deque()
        self._early: list[bytes] = []  # what came before the target was reached
        self._connecting: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.relay.clients.add(self)

    def data_received(self, data: bytes) -> None:
        parts, pieces = [], []
        try:
            for piece in self.requests.feed(data):
                if isinstance(piece, Head):
                    if refusal := why_refused(piece):
                        return self._refuse(*refusal)
                    self.requests.length = piece.body_length(0)
                    self.unanswered.append(piece)
                    parts.append(self.relay.target.request_head(piece).encode("latin-1"))
                elif piece:
                    parts.append(piece[0])
                pieces.append(piece)
        except NotHttp as error:
            return self._refuse(400, f"The proxy cannot read the request: {error}.")
        if self.peer:
            self.forward(parts)
        elif parts:
            self._early += parts
            self.transport.pause_reading()
            self._connecting = self._connecting or asyncio.create_task(self._connect())
        self.tap.from_client(pieces)

    async def _connect(self) -> None:
        target, loop = self.relay.target, asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await loop.create_connection(
                    lambda: _TargetSide(self), target.host, target.port, ssl=self.relay.tls
                )
        except OSError as error:
            why = f"{target.url} cannot be reached: {error.strerror or 'the connection is not accepted'}"
            self.relay.on_outage(why)
            self._refuse(502, why)

    def reached(self, peer: asyncio.Transport) -> None:
        self.peer = peer
        if self.transport.is_closing():
            return peer.close()
        self.transport.resume_reading()
        self.forward(self._early)
        self._early = []

    def _refuse(self, status: int, reason: str) -> None:
        body = f"hermes-testkit proxy: {reason}\n".encode()
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: text/plain; charset=utf-8\r\n"
        if not self.transport.is_closing():
            self.transport.write(
                f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body
            )
            self.transport.close()

    def eof_received(self) -> bool:
        """A client that has finished sending may still be waiting for its reply."""
        self.tap.client_ended()
        if not (self.peer and not self.peer.is_closing() and self.peer.can_write_eof()):
            return False
        self.peer.write_eof()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.relay.clients.discard(self)
        if self._connecting and not self.peer:
            self._connecting.cancel()
        if self.peer:
            self.peer.close()
        self.tap.client_ended()
        self.tap.closed()

    def abort(self) -> None:
        self.tap.closed()
        self.transport.abort()
        if self.peer:
            self.peer.abort()


class _TargetSide(_Side):
    def __init__(self, client: ClientSide) -> None:
        self.client, self.peer = client, client.transport
        self.responses = HttpStream()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.client.reached(self.transport)

    def data_received(self, data: bytes) -> None:
        parts, pieces, fault = [], [], None
        try:
            for piece in self.responses.feed(data):
                if isinstance(piece, Head):
                    parts.append(self._begin(piece).encode("latin-1"))
                elif piece:
                    parts.append(piece[0])
                pieces.append(piece)
        except NotHttp as error:
            fault = error
            parts.append(self.responses.pass_all())
        self.forward(parts)
        self.client.tap.from_target(pieces)
        if fault:
            self.client.tap.give_up(f"a response could not be read: {fault}")

    def _begin(self, head: Head) -> str:
        """Learn how long a response's body is, and return its head for the client."""
        client, status = self.client, head.start[1]
        if not (client.unanswered and status.isascii() and status.isdigit()):
            if status == "408":  # some servers say so before they close an idle connection
                self.responses.length = head.body_length(UNTIL_CLOSED)
                return head.raw
            raise NotHttp("it answers no request")
        request = client.unanswered[0]
        if status == "101":
            self.responses.length = UNTIL_CLOSED
            client.forward([client.requests.pass_all()])
        elif status[0] == "1" or status in ("204", "304") or request.start[0] == "HEAD":
            self.responses.length = 0
        else:
            self.responses.length = head.body_length(UNTIL_CLOSED)
        if status[0] != "1":
            client.unanswered.popleft()
        return client.relay.target.response_head(head, request)

    def connection_lost(self, exc: Exception | None) -> None:
        self.forward([self.responses.pass_all()])
        self.client.tap.target_ended(ends_body=self.responses.length == UNTIL_CLOSED and exc is None)
        self.client.transport.close()
