"""One WebSocket to a gateway: guarded on the way out, judged on the way in, and bounded."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from aiohttp import WSCloseCode, WSMsgType

from ...contracts import parse_json
from ..engine.check import Blocked, Failed, NotRun
from ..safety.fields import dig
from .credentials import TOKEN_REFUSED_CLOSE_CODES
from .link import TargetLink
from .response import json_or
from .rpc_response import Frame, RpcResponse
from .transport import WebSocket, close_socket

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
    """One open socket. `frames` holds, in order, whatever has arrived other than the responses to `call`."""

    def __init__(self, gateway: "GatewayClient", link: TargetLink, socket: WebSocket) -> None:
        self.gateway = gateway
        self.frames: list[Any] = []
        self.closed = ""  # why
        self._closed_at = 0.0
        self._link = link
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
        self.gateway.policy.admit_frame(frame)
        await self._send_raw(json.dumps(frame))

    async def send_text(self, text: str) -> None:
        """As `send`, for text that need not be JSON."""
        try:
            self.gateway.policy.admit_frame(parse_json(text))
        except ValueError:
            self.gateway.policy.admit_garbage(text)
        await self._send_raw(text)

    async def respond(self, request: Frame, **outcome: Any) -> None:
        """Answer a server request with `result=` or `error=`."""
        await self.send({"jsonrpc": "2.0", "id": request["id"], **outcome})

    async def wait(self, match: Callable[[Any], object], what: str, start: int = 0) -> Any:
        """The first frame from `start` on that matches. Fails at the deadline, or if the socket closes."""
        seconds, began = self._link.options.timeout, monotonic()
        for more in range(_MORE_DEADLINES, -1, -1):
            before = len(self.frames)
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
            # A session's first `session.info` says that the build of its agent took part of this time.
            was_built = self._informed(len(self.frames)) > self._informed(before)
            if self.closed or not more or not (was_built or await self._is_building()):
                break
        await self._link.availability.rule_out_outage(min(began, self._closed_at or began))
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
            await self.call(await self.gateway.noop_method())

    def forget(self) -> None:
        self.frames.clear()
        self._kept_bytes = 0

    async def close(self) -> None:
        self._end("the client closed the connection")
        try:
            await close_socket(self._socket)
        finally:
            self._reader.cancel()

    async def _exchange(self, method: str, params: Any) -> Frame:
        """Raises `ConnectionError` with the cause if no response comes."""
        id, seconds = next(_numbers), self._link.options.timeout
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

    def _informed(self, end: int) -> set[str]:
        """The sessions that sent `session.info` in the frames before `end`."""
        frames = self.frames[:end]
        return {str(session_of(frame)) for frame in frames if dig(frame, "params", "type") == "session.info"}

    async def _is_building(self) -> bool:
        """Whether Hermes is building an agent, behind which many calls wait. A slow host is no fault."""
        with suppress(NotRun, ConnectionError):
            self.gateway.policy.admit(_LIVE_SESSIONS, {})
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
        await self._link.transport.pace()
        try:
            await self._socket.send_str(text)
        except ConnectionError:
            await self._reader

    async def _read(self) -> None:
        for _ in range(MAX_FRAMES):
            message = await self._socket.receive()
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                too_big = getattr(message.data, "code", None) == WSCloseCode.MESSAGE_TOO_BIG
                code = f"code {message.data or 1005}" if message.type is WSMsgType.CLOSE else "no close frame"
                return self._end("a frame is too large" if too_big else f"the connection was closed ({code})")
            self._take(message.data)
            if self._kept_bytes > MAX_KEPT_BYTES:
                break
            await asyncio.sleep(0)  # a flood must not starve the deadlines
        self._end("the gateway sends without end")

    def _take(self, data: str | bytes) -> None:
        frame, gateway = json_or(data), self.gateway
        for member in frame if isinstance(frame, list) and frame else [frame]:
            gateway.invariants.frame(member)
        id = dig(frame, "id")
        if isinstance(frame, dict) and "method" not in frame:
            waiter = self._waiting.pop(id, None) if type(id) is int else None
            if waiter or not self._sent_raw:
                gateway.invariants.response(frame, was_asked_for=bool(waiter))
            if waiter:
                return None if waiter.done() else waiter.set_result(frame)
        elif isinstance(id, str) and gateway.policy.is_own(session_of(frame)):
            request_ids = (id, dig(frame, "params", "request_id"))
            gateway.policy.own.update(name for name in request_ids if isinstance(name, str))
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
    """Return the session that an event or a server request is about."""
    return dig(frame, "params", "session_id")


def is_response(frame: Any) -> bool:
    """Return whether a frame is a response, or a batch of them."""
    return isinstance(frame, list) or (isinstance(frame, dict) and "method" not in frame)
