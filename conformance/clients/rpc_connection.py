"""One WebSocket to a gateway: guarded on the way out, watched on the way in, and bounded."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from ...contracts import parse_json
from ..engine.check import Blocked, Failed, NotRun
from ..safety.fields import dig
from .rpc_response import Frame, RpcResponse
from .websocket import TOKEN_REFUSED_CLOSE_CODES

if TYPE_CHECKING:
    from .gateway import GatewayClient

MAX_KEPT_BYTES = 32 * 1024 * 1024
MAX_FRAMES = 50_000
_LIVE_SESSIONS = "session.active_list"
_MORE_DEADLINES = 3
_numbers = itertools.count(1)  # across connections, so that a response on the wrong one shows


class Refused(Blocked):
    """The WebSocket did not open. `http_status` is None if there was no response."""

    def __init__(self, why: str, http_status: int | None = None) -> None:
        super().__init__(f"the gateway's WebSocket did not open: {why}")
        self.http_status = http_status


class RpcConnection:
    """`frames` holds, in order, whatever has arrived other than the responses to `call`."""

    def __init__(self, gateway: "GatewayClient", socket: ClientConnection) -> None:
        self.gateway = gateway
        self.frames: list[Any] = []
        self.closed = ""  # why
        self._closed_at = 0.0
        self._socket = socket
        self._kept_bytes = 0
        self._sent_raw = False
        self._waiting: dict[int, asyncio.Future[Frame | None]] = {}
        self._arrived = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def call(self, method: str, params: Any = None) -> RpcResponse:
        return await self.gateway.guarded(self._exchange, method, {} if params is None else params)

    async def send(self, frame: Any) -> None:
        """Send any JSON value as it is. What comes back for it lands in `frames`."""
        self.gateway.rules.admit_frame(frame)
        await self._send_raw(json.dumps(frame))

    async def send_text(self, text: str) -> None:
        """As `send`, for text that need not be JSON."""
        try:
            self.gateway.rules.admit_frame(parse_json(text))
        except ValueError:
            self.gateway.rules.admit_garbage(text)
        await self._send_raw(text)

    async def respond(self, request: Frame, **outcome: Any) -> None:
        """Answer a server request with `result=` or `error=`."""
        await self.send({"jsonrpc": "2.0", "id": request["id"], **outcome})

    async def wait(self, match: Callable[[Any], object], what: str, start: int = 0) -> Any:
        """The first frame from `start` on that matches. Fails at the deadline, or if the socket closes."""
        seconds, began = self.gateway.target.timeout, monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    for frame in self.frames[start:]:
                        if match(frame):
                            return frame
                    if self.closed:
                        break
                    start = max(start, len(self.frames))
                    self._arrived.clear()
                    await self._arrived.wait()
        await self.gateway.target.availability.rule_out_outage(min(began, self._closed_at or began))
        raise Failed(what, self.closed or f"none within {seconds:g} s")

    async def refuses_token(self) -> bool:
        """Whether the gateway, having accepted the upgrade, closes the socket because of the token."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), 1)
        return self._socket.close_code in TOKEN_REFUSED_CLOSE_CODES

    async def event(self, kind: str, session_id: str | None = None, start: int = 0) -> Frame:
        """Wait for an event, and give its params."""

        def match(frame: Any) -> bool:
            return dig(frame, "params", "type") == kind and session_id in (None, session_of(frame))

        return (await self.wait(match, f"the event {kind}", start))["params"]

    def events(self, session_id: str, start: int = 0) -> list[Frame]:
        """The params of a session's events so far."""
        return [
            frame["params"]
            for frame in self.frames[start:]
            if dig(frame, "method") == "event" and session_of(frame) == session_id
        ]

    def responses(self, start: int = 0) -> list[Any]:
        """What has come back for `send` and `send_text`."""
        return [frame for frame in self.frames[start:] if is_response(frame)]

    async def settle(self) -> None:
        """Wait for evidence that what was sent so far has been dealt with."""
        for _ in range(2):
            await self.call(await self.gateway.harmless())

    def forget(self) -> None:
        self.frames.clear()
        self._kept_bytes = 0

    async def close(self) -> None:
        self._end("the client closed the connection")
        self._reader.cancel()
        await self._socket.close()

    async def _exchange(self, method: str, params: Any) -> Frame:
        """Raises `ConnectionError` with the cause if no response comes."""
        id, seconds = next(_numbers), self.gateway.target.timeout
        response = self._waiting[id] = asyncio.get_running_loop().create_future()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._write(
                    json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
                )
                await asyncio.wait([response])
        for _ in range(0 if method == _LIVE_SESSIONS else _MORE_DEADLINES):
            if response.done() or not await self._is_building():
                break
            await asyncio.wait([response], timeout=seconds)
        if not response.done():
            # A stuck handler holds up its connection, so later calls would be blamed in its place.
            self._end(f"no answer within {seconds:g} s")
        elif answered := response.result():
            return answered
        raise ConnectionError(self.closed)

    async def _is_building(self) -> bool:
        """Whether Hermes is building an agent, behind which many calls wait. A slow host is no fault."""
        with suppress(NotRun, ConnectionError):
            self.gateway.rules.admit(_LIVE_SESSIONS, {})
            async with self.gateway.connect() as other:
                rows = dig(await other._exchange(_LIVE_SESSIONS, {}), "result", "sessions")
                return isinstance(rows, list) and any(dig(row, "status") == "starting" for row in rows)
        return False

    async def _send_raw(self, text: str) -> None:
        self._sent_raw = True
        await self._write(text)

    async def _write(self, text: str) -> None:
        if self.closed:
            raise Blocked(f"the connection is lost: {self.closed}")
        await self.gateway.target.wire.pace()
        try:
            await self._socket.send(text)
        except ConnectionClosed:
            await self._reader

    async def _read(self) -> None:
        try:
            for _ in range(MAX_FRAMES):
                self._take(await self._socket.recv())
                if self._kept_bytes > MAX_KEPT_BYTES:
                    break
                await asyncio.sleep(0)  # a flood must not starve the deadlines
            self._end("the gateway sends without end")
        except ConnectionClosed as closed:
            too_big = closed.sent and closed.sent.code == 1009
            code = f"code {closed.rcvd.code}" if closed.rcvd else "no close frame"
            self._end("a frame is too large" if too_big else f"the connection was closed ({code})")

    def _take(self, data: str | bytes) -> None:
        try:
            frame = parse_json(data)
        except ValueError:
            frame = None
        gateway = self.gateway
        for member in frame if isinstance(frame, list) and frame else [frame]:
            gateway.watcher.frame(member)
        id = dig(frame, "id")
        if isinstance(frame, dict) and "method" not in frame:
            waiter = self._waiting.pop(id, None) if type(id) is int else None
            if waiter or not self._sent_raw:
                gateway.watcher.response(frame, was_asked_for=bool(waiter))
            if waiter:
                return None if waiter.done() else waiter.set_result(frame)
        elif isinstance(id, str) and gateway.rules.is_own(session_of(frame)):
            request_ids = (id, dig(frame, "params", "request_id"))
            gateway.rules.own.update(name for name in request_ids if isinstance(name, str))
        self.frames.append(frame)
        self._kept_bytes += len(data)
        self._arrived.set()

    def _end(self, why: str) -> None:
        self.closed, self._closed_at = self.closed or why, self._closed_at or monotonic()
        self._arrived.set()
        for waiter in self._waiting.values():
            if not waiter.done():
                waiter.set_result(None)


def session_of(frame: Any) -> Any:
    return dig(frame, "params", "session_id")


def is_response(frame: Any) -> bool:
    return isinstance(frame, list) or (isinstance(frame, dict) and "method" not in frame)
