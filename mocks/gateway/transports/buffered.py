"""The connection of a peer outside this process, on a WebSocket or on stdio."""

import asyncio
from collections import deque
from typing import Any

import orjson

from ...core.messages import Socket
from ..live.client import MAX_BACKLOG_BYTES, STALLED
from ..live.state import GatewayState
from ..rpc import frames
from ..rpc.connection import Connection

PAUSE_READING_BYTES = 256 * 1024


class BufferedConnection(Connection):
    """A connection to a real peer. Frames wait in a bounded backlog, so sending never blocks."""

    def __init__(self, gateway: GatewayState, transport: str) -> None:
        super().__init__(gateway, transport)
        self.closed: asyncio.Event = asyncio.Event()
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._is_sending = False
        self._filled: asyncio.Future[None] | None = None  # while the pump waits; an Event is much slower
        self._emptied = asyncio.Event()

    async def receive_text(self, text: str | bytes) -> None:
        """Take a frame from the peer. Awaiting one before the next keeps inline calls in order."""
        await frames.receive_text(self, text)
        if self._backlog_bytes > PAUSE_READING_BYTES:
            await self.drain()

    def write(self, frame: Any) -> None:
        if self._backlog_bytes > MAX_BACKLOG_BYTES:
            self._backlog.clear()
            self.close(STALLED)
            return
        data = orjson.dumps(frame)
        self._backlog.append(data)
        self._backlog_bytes += len(data)
        self._is_sending = True
        if self._filled and not self._filled.done():
            self._filled.set_result(None)

    async def pump(self, socket: Socket) -> None:
        """Pass the backlog to the peer, until cancelled."""
        loop = asyncio.get_running_loop()
        while True:
            while self._backlog:
                data = self._backlog.popleft()
                self._backlog_bytes -= len(data)
                await socket.send(data.decode())
            self._is_sending = False
            self._emptied.set()
            self._filled = loop.create_future()
            await self._filled

    async def drain(self) -> None:
        """Wait until the peer has taken all that was written."""
        if self._is_sending:
            self._emptied.clear()
            await self._emptied.wait()

    def hang_up(self) -> None:
        self.closed.set()
