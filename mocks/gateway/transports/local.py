"""The connection of a client in this process."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

import orjson

from ..live.client import MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES, NORMAL, STALLED
from ..live.state import GatewayState
from ..messages import Frame, RpcError
from ..rpc import frames
from ..rpc.connection import Connection


class LocalConnection(Connection):
    """A client in this process. Frames pass as dicts, which neither side may change afterwards.

    Frames go to `on_frame` if there is one, else they wait for `next_frame`.
    """

    def __init__(
        self,
        gateway: GatewayState,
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

    async def receive(self, frame: Any) -> None:
        """Take a frame from the client. Awaiting one before the next keeps inline calls in order."""
        await frames.receive_frame(self, frame)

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
