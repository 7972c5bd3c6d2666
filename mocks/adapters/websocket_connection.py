"""One WebSocket as the core's `Socket`. The package websockets reads and writes its handshake and frames."""

import asyncio
import logging

from websockets.frames import DATA_OPCODES, CloseCode, Frame, Opcode
from websockets.http11 import Request as Handshake
from websockets.http11 import Response as HandshakeReply
from websockets.protocol import OPEN
from websockets.server import ServerProtocol

from ..core.messages import Request
from ..core.settings import MAX_BODY_BYTES, MAX_CONNECTIONS
from .server_connection import Clients, ServerConnection

CLOSING_SECONDS = 10  # how long the client has to answer our close frame
# At DEBUG, websockets would log each handshake with its token, and each frame.
_log = logging.Logger("hermes_testkit.websocket", logging.ERROR)


class WebSocketConnection(ServerConnection[str | bytes]):
    """Takes a connection over at its handshake, which `request` was read from."""

    def __init__(self, clients: Clients, request: Request) -> None:
        super().__init__(clients)
        self._request = request
        self._wire = ServerProtocol(max_size=MAX_BODY_BYTES, logger=_log)
        self._acceptance: HandshakeReply | None = None  # until the handshake is answered
        self._fragments: list[Frame] = []
        self._is_open = True
        self._closing_timer: asyncio.TimerHandle | None = None

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_open = False
        if self._closing_timer:
            self._closing_timer.cancel()
        super().connection_lost(exc)

    def abort(self) -> None:
        self._close(CloseCode.SERVICE_RESTART, 500)
        super().abort()

    def data_received(self, data: bytes) -> None:
        self._wire.receive_data(data)
        for event in self._wire.events_received():
            if isinstance(event, Frame):
                if event.opcode in DATA_OPCODES and self._is_open:  # websockets answers the others
                    self._take(event)
            elif isinstance(event, Handshake):
                self._consider(self._wire.accept(event))
        if output := self._wire.data_to_send():
            unread = self._wire.handshake_exc and not any(output)
            self._write([self._wire.reject(400, "Invalid request.\n").serialize(), b""] if unread else output)

    def _consider(self, reply: HandshakeReply) -> None:
        if reply.status_code == 101:
            self._acceptance = reply
            self.start(self._serve())
        else:
            self._wire.send_response(reply)

    def _take(self, frame: Frame) -> None:
        data = frame.data
        if self._fragments or not frame.fin:
            self._fragments.append(frame)
            if not frame.fin:
                return
            frame, data = self._fragments[0], b"".join(item.data for item in self._fragments)
            self._fragments = []
        try:
            self.deliver(str(data, "utf-8") if frame.opcode is Opcode.TEXT else bytes(data))
        except UnicodeDecodeError:
            self._is_open = False
            self._wire.fail(CloseCode.INVALID_DATA)

    def _write(self, output: list[bytes]) -> None:
        """Send what websockets has to say, where an empty piece stands for the end."""
        if output and not self.transport.is_closing():
            self.transport.write(b"".join(output))
            if not output[-1]:
                self._is_open = False
                self.transport.close()
                self.wake()

    async def _serve(self) -> None:
        self.clients.sockets += 1
        try:
            if self.clients.sockets > MAX_CONNECTIONS:
                await self.close()
            else:
                await self.clients.served.open_socket(self._request, self)
        finally:
            self.clients.sockets -= 1
            if self._acceptance:
                self._close(CloseCode.INTERNAL_ERROR, 500)
            elif not self._closing_timer:
                self.transport.close()

    async def accept(self) -> None:
        reply, self._acceptance = self._acceptance, None
        if reply and self._is_open:
            del reply.headers["Date"]
            if self._request.subprotocol:
                reply.headers["Sec-WebSocket-Protocol"] = self._request.subprotocol
            self._wire.send_response(reply)
            self._write(self._wire.data_to_send())

    async def receive(self) -> str | bytes | None:
        while not self.received:
            if not self._is_open:
                return None
            await self.arrival()
        return self.received.popleft()

    async def send(self, text: str) -> None:
        if not self.writable.is_set():
            await self.writable.wait()
        if self._is_open and not self._acceptance:
            self._wire.send_text(text.encode())
            self._write(self._wire.data_to_send())

    async def close(self, code: int = 1000) -> None:
        self._close(code, 403)

    def _close(self, code: int, status: int) -> None:
        """Send a close frame; or, if the handshake has no answer yet, refuse that with `status`."""
        was_open, self._is_open = self._is_open, False
        self.received.clear()
        self.wake()
        if was_open and self._acceptance:
            self._wire.send_response(self._wire.reject(status, ""))
        elif was_open and self._wire.state is OPEN:
            self._wire.send_close(code)
            self._closing_timer = self.loop.call_later(CLOSING_SECONDS, self.transport.close)
            self.read_on()
        self._acceptance = None
        self._write(self._wire.data_to_send())
