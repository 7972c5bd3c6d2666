"""What the HTTP and WebSocket connections of one listener share."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from typing import Any, Generic, Protocol, TypeVar, cast

from ..core.environment import log
from ..core.messages import Request, Response, Socket

T = TypeVar("T")


class Served(Protocol):
    """Anything that answers requests and serves WebSockets."""

    async def handle(self, request: Request) -> Response: ...

    async def open_socket(self, request: Request, socket: Socket) -> None: ...


class Clients:
    """The open connections of one listener, and the tasks that serve them, which may outlast them."""

    def __init__(self, served: Served) -> None:
        self.served = served
        self.connections: set[ServerConnection[Any]] = set()
        self.tasks: set[asyncio.Task[None]] = set()
        self.sockets = 0  # how many WebSockets are being served

    async def close(self) -> None:
        for connection in list(self.connections):
            connection.abort()
        await asyncio.sleep(0)  # lets each connection learn that it is closed
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)


class ServerConnection(asyncio.Protocol, Generic[T]):
    """Hands what a client sends to one task. It reads no further ahead of that task than one more read."""

    transport: asyncio.Transport

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self.loop = asyncio.get_running_loop()
        self.received: deque[T] = deque()
        self.writable = asyncio.Event()
        self.writable.set()
        self._arrival: asyncio.Future[None] | None = None
        self._is_paused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.clients.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.clients.connections.discard(self)
        self.writable.set()
        self.wake()

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def abort(self) -> None:
        """End the connection now, as the listener closes."""
        self.transport.abort()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run the connection's task."""
        task = self.loop.create_task(work)
        self.clients.tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self.clients.tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("serving a connection failed", exc_info=task.exception())

    def deliver(self, item: T) -> None:
        """Put a request or message in `received`."""
        if self.received and not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()
        self.received.append(item)
        self.wake()

    def wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    def arrival(self) -> asyncio.Future[None]:
        """Read on, and return what to await until something is delivered or the connection ends."""
        if self._is_paused:
            self.read_on()
        self._arrival = self.loop.create_future()
        return self._arrival

    def read_on(self) -> None:
        if self._is_paused and not self.transport.is_closing():
            self._is_paused = False
            self.transport.resume_reading()
