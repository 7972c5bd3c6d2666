"""A client's connection to a gateway, whatever carries its frames."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TYPE_CHECKING, Any

import orjson

from ..core.registry import rule
from . import frames
from .call import Frame, RpcError

if TYPE_CHECKING:
    from ..core.environment import Environment
    from .core import Gateway
    from .session import Session

# What may wait for a client that does not read, before it is dropped.
MAX_BACKLOG_BYTES = 8 * 1024 * 1024
MAX_BACKLOG_FRAMES = 20_000
PAUSE_READING_BYTES = 256 * 1024
NORMAL, STALLED, RESTARTING = 1000, 1011, 1012


@rule
def send_frame(connection: Connection, frame: Any) -> None:
    """Every frame that leaves a gateway: replies, batches, events and server requests."""
    connection.write(frame)


@rule
def ready_payload(connection: Connection) -> dict[str, Any]:
    """The payload of `gateway.ready`, a connection's first frame."""
    gateway = connection.gateway
    skin = {"name": str(gateway.home.default.config.get("display.skin", "default")), "colors": {}}
    payload = {"skin": skin, "change_events": True, "replay_epoch": gateway.epoch}
    return payload if connection.transport == "stdio" else payload | {"heartbeat": True}


class Connection:
    """The protocol side of a connection. A transport supplies `write`."""

    def __init__(self, gateway: Gateway, transport: str) -> None:
        self.gateway: Gateway = gateway
        self.env: Environment = gateway.env
        self.transport: str = transport  # websocket, stdio or local
        self.answers_requests: bool = False
        self.sessions: dict[Session, None] = {}
        self.pooled_calls: set[asyncio.Task[None]] = set()
        self.close_code: int | None = None

    def open(self) -> None:
        self.gateway.connections[self] = None
        params = {"type": "gateway.ready", "payload": ready_payload(self)}
        self.send({"jsonrpc": "2.0", "method": "event", "params": params})

    async def receive_text(self, text: str | bytes) -> None:
        """Take a frame from the client. Awaiting one before the next keeps inline calls in order."""
        await frames.receive_text(self, text)

    async def receive(self, frame: Any) -> None:
        """As `receive_text`, for a frame that is already parsed."""
        await frames.receive_frame(self, frame)

    def send(self, frame: Any) -> None:
        if self.close_code is None:
            send_frame(self, frame)

    def write(self, frame: Any) -> None:
        """Hand a frame to the transport, without waiting."""
        raise NotImplementedError

    def close(self, code: int = NORMAL) -> None:
        """End the connection, from either side. Its sessions start their grace period."""
        if self.close_code is None:
            self.close_code = code
            self.gateway.connections.pop(self, None)
            for session in list(self.sessions):
                session.detach(self)
            self.hang_up()

    def hang_up(self) -> None:
        """Tell the transport that the connection has ended."""


class BufferedConnection(Connection):
    """A connection to a real peer. Frames wait in a bounded backlog, so sending never blocks."""

    def __init__(self, gateway: Gateway, transport: str) -> None:
        super().__init__(gateway, transport)
        self.closed: asyncio.Event = asyncio.Event()
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()

    async def receive_text(self, text: str | bytes) -> None:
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
        self._filled.set()

    async def pump(self, transmit: Callable[[bytes], Awaitable[None]]) -> None:
        """Pass the backlog to the peer, until cancelled."""
        while True:
            await self._filled.wait()
            while self._backlog:
                data = self._backlog.popleft()
                self._backlog_bytes -= len(data)
                await transmit(data)
            self._filled.clear()
            self._emptied.set()

    async def drain(self) -> None:
        """Wait until the peer has taken all that was written."""
        if self._filled.is_set():
            self._emptied.clear()
            await self._emptied.wait()

    def hang_up(self) -> None:
        self.closed.set()


class LocalConnection(Connection):
    """A client in this process. Frames pass as dicts, which neither side may change afterwards.

    Frames go to `on_frame` if there is one, else they wait for `next_frame`.
    """

    def __init__(
        self,
        gateway: Gateway,
        on_frame: Callable[[Frame], None] | None = None,
        on_close: Callable[[int], None] | None = None,
    ) -> None:
        super().__init__(gateway, "local")
        self.inbox: deque[Frame] = deque()
        self._inbox_bytes = 0
        self._on_frame = on_frame
        self._on_close = on_close
        self._arrived = asyncio.Event()
        self._numbers = count(1)
        self._replies: dict[str, asyncio.Future[Frame | None]] = {}

    async def request(self, method: str, params: dict[str, Any] | None = None) -> Frame:
        """Call a method and return its whole reply frame, which `on_frame` does not see."""
        request_id = f"local-{next(self._numbers)}"
        waiter = self._replies[request_id] = asyncio.get_running_loop().create_future()
        try:
            self._require_open()
            await self.receive({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}})
            return await waiter or self._require_open()
        finally:
            del self._replies[request_id]

    async def call(self, method: str, params: dict[str, Any] | None = None) -> Any:
        """Call a method and return its result, or raise its `RpcError`."""
        reply = await self.request(method, params)
        if "error" in reply:
            raise RpcError(**reply["error"])
        return reply["result"]

    async def next_frame(self) -> Frame:
        while not self.inbox:
            self._require_open()
            self._arrived.clear()
            await self._arrived.wait()
        return self.take_frame()

    def take_frame(self) -> Frame:
        """The oldest waiting frame, when there is known to be one."""
        frame = self.inbox.popleft()
        self._inbox_bytes -= len(orjson.dumps(frame))
        return frame

    def write(self, frame: Any) -> None:
        request_id = frame.get("id") if isinstance(frame, dict) else None
        if isinstance(request_id, str) and (waiter := self._replies.get(request_id)):
            if not waiter.done():
                waiter.set_result(frame)
        elif self._on_frame:
            self._on_frame(frame)
        elif len(self.inbox) >= MAX_BACKLOG_FRAMES or self._inbox_bytes > MAX_BACKLOG_BYTES:
            self.close(STALLED)
        else:
            self.inbox.append(frame)
            self._inbox_bytes += len(orjson.dumps(frame))
            self._arrived.set()

    def hang_up(self) -> None:
        self._arrived.set()
        for waiter in self._replies.values():
            if not waiter.done():
                waiter.set_result(None)
        if self._on_close:
            self._on_close(self.close_code or NORMAL)

    def _require_open(self) -> Any:
        if self.close_code is not None:
            raise ConnectionError(f"the gateway connection is closed (code {self.close_code})")
