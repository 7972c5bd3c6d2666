"""Putting the pieces of one connection together into exchanges, events and WebSocket messages."""

import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Protocol

from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol as WebSocketReader
from websockets.protocol import Side

from ...contracts.sse import EventParser, ServerSentEvent
from ...mocks.core.messages import EVENT_STREAM, Request
from ..clients.transport import MAX_BODY_BYTES
from .http_stream import Head, Piece

_TOO_LARGE = f"it is larger than {MAX_BODY_BYTES // 2**20} MiB"
_ZLIB_OR_GZIP = 47


@dataclass(slots=True, eq=False)
class Exchange:
    """A request, and as much of its response as has come."""

    request: Request
    sent_whole: bool = False  # whether `request.body` is all of it
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None  # None for a stream, and for a body that was cut off or is not kept
    ended: bool = False  # whether the target finished its response
    notes: Any = None  # the watcher's own


class SocketWatcher(Protocol):
    """Hears the messages of one WebSocket. A binary one comes as bytes."""

    def from_client(self, message: str | bytes) -> None: ...

    def from_target(self, message: str | bytes) -> None: ...

    def closed(self, *, by_client: bool) -> None: ...


class Watcher(Protocol):
    """Hears the traffic of all connections, after it has been passed on."""

    def exchange(self, exchange: Exchange) -> None:
        """Take an exchange that is over, however it ended."""

    def event(self, exchange: Exchange, event: ServerSentEvent) -> None: ...

    def socket(self, request: Request) -> SocketWatcher | None:
        """Return the watcher of a WebSocket that has opened, if it is of interest."""

    def unread(self, request: Request | None, why: str) -> None:
        """Take note of traffic that was passed on and could not be read."""

    def crashed(self, error: Exception) -> None: ...


class _Body:
    """A body as it arrives, without its content coding. `fault` says why it cannot be read."""

    def __init__(self, headers: dict[str, str]) -> None:
        coding = headers.get("content-encoding", "identity").lower()
        self._inflater = zlib.decompressobj(_ZLIB_OR_GZIP) if coding in ("gzip", "deflate") else None
        self.fault = "" if self._inflater or coding == "identity" else "its coding is not gzip or deflate"
        self.parts: list[bytes] = []
        self.size = 0

    def add(self, data: bytes) -> None:
        if self._inflater and not self.fault:
            try:
                data = self._inflater.decompress(data, MAX_BODY_BYTES + 1)
            except zlib.error:
                self.fault = "it cannot be decompressed"
        self.size += len(data)
        if self.size > MAX_BODY_BYTES:
            self.fault = _TOO_LARGE
        if self.fault:
            self.parts.clear()
        elif data:
            self.parts.append(data)


class _Messages:
    """The messages in one direction of a WebSocket."""

    def __init__(self, reader: Side, headers: dict[str, str], deliver: Callable[[str | bytes], None]) -> None:
        self._reader, self._deliver = WebSocketReader(reader, max_size=MAX_BODY_BYTES), deliver
        if "permessage-deflate" in headers.get("sec-websocket-extensions", ""):
            # The largest window, kept between messages, reads whatever the two sides have agreed on.
            self._reader.extensions = [PerMessageDeflate(False, False, 15, 15)]
        self._fragments: list[Frame] = []
        self.is_closed = False

    def feed(self, data: bytes) -> bool:
        """Deliver the messages that the bytes complete. Return whether reading can go on."""
        self._reader.receive_data(data)
        self._reader.data_to_send()  # pongs and the like, which are the real peer's to send
        for frame in self._reader.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode is Opcode.CLOSE:
                self.is_closed = True
            elif frame.opcode <= Opcode.BINARY:
                self._fragments.append(frame)
                if frame.fin:
                    frames, self._fragments = self._fragments, []
                    whole = b"".join([each.data for each in frames])
                    self._deliver(
                        whole.decode(errors="replace") if frames[0].opcode is Opcode.TEXT else whole
                    )
        return self._reader.parser_exc is None


def _guarded(method: Callable[..., None]) -> Callable[..., None]:
    """Keep a fault in reading or judging from the traffic: only the watching of this connection ends."""

    @wraps(method)
    def guarded(tap: "Tap", *arguments: Any, **more: Any) -> None:
        if tap.is_watching:
            try:
                method(tap, *arguments, **more)
            except Exception as error:
                tap.is_watching = False
                tap.watcher.crashed(error)

    return guarded


class Tap:
    """Watches one connection. None of its methods raises."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.is_watching = True
        self._open: deque[Exchange] = deque()
        self._sending: tuple[Exchange, _Body] | None = None
        self._receiving: _Body | None = None
        self._events: EventParser | None = None
        self._socket: tuple[SocketWatcher, _Messages, _Messages] | None = None  # from the client, the target
        self._client_ended_first: bool | None = None

    @_guarded
    def from_client(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if isinstance(piece, Head):
                path, _, query = piece.start[1].partition("?")
                self._open.append(Exchange(Request(piece.start[0], path, query, piece.headers)))
                self._sending = self._open[-1], _Body(piece.headers)
            elif self._socket and piece:
                self._read_socket(self._socket[1], piece[1], is_client=True)
            elif self._sending and piece:
                self._sending[1].add(piece[1])
            elif self._sending:
                (exchange, body), self._sending = self._sending, None
                exchange.request.body, exchange.sent_whole = b"".join(body.parts), not body.fault
                if body.fault:
                    self.watcher.unread(exchange.request, f"a request body was not judged: {body.fault}")

    @_guarded
    def from_target(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if isinstance(piece, Head):
                self._begin(piece)
            elif self._socket and piece:
                self._read_socket(self._socket[2], piece[1], is_client=False)
            elif self._receiving and piece:
                self._receiving.add(piece[1])
                if self._events:
                    self._read_events(self._events, self._receiving)
            elif self._receiving:
                self._end(self._receiving)

    def _begin(self, head: Head) -> None:
        status = int(head.start[1])
        if status == 101:
            if watcher := self.watcher.socket(self._open.popleft().request):
                sent = _Messages(Side.SERVER, head.headers, watcher.from_client)
                self._socket = watcher, sent, _Messages(Side.CLIENT, head.headers, watcher.from_target)
        elif status >= 200 and self._open:
            self._open[0].status, self._open[0].headers = status, head.headers
            self._receiving = _Body(head.headers)
            if head.headers.get("content-type", "").lower().startswith(EVENT_STREAM):
                self._events = EventParser()

    def _read_events(self, parser: EventParser, body: _Body) -> None:
        events = parser.feed(body.parts.pop()) if body.parts else []
        for event in events:
            body.size = 0  # the limit is for one event
            self.watcher.event(self._open[0], event)
        if body.fault:
            self.watcher.unread(self._open[0].request, f"an event was not judged: {body.fault}")

    def _end(self, body: _Body) -> None:
        exchange = self._open.popleft()
        exchange.ended = True
        if body.fault:
            self.watcher.unread(exchange.request, f"a response body was not judged: {body.fault}")
        elif not self._events:
            exchange.body = b"".join(body.parts)
        self._receiving = self._events = None
        self.watcher.exchange(exchange)

    def _read_socket(self, messages: _Messages, data: bytes, *, is_client: bool) -> None:
        if not messages.feed(data):
            self.give_up(
                f"a socket was judged only until a frame that is broken or over {MAX_BODY_BYTES // 2**20} MiB"
            )
        elif messages.is_closed and self._client_ended_first is None:
            self._client_ended_first = is_client

    @_guarded
    def give_up(self, why: str) -> None:
        self.watcher.unread(None, why)
        self._client_ended_first = False
        self.closed()

    def client_ended(self) -> None:
        if self._client_ended_first is None:
            self._client_ended_first = True

    @_guarded
    def target_ended(self, *, ends_body: bool) -> None:
        if ends_body and self._receiving:
            self._end(self._receiving)
        self.closed()

    @_guarded
    def closed(self) -> None:
        if self._socket:
            self._socket[0].closed(by_client=bool(self._client_ended_first))
        while self._open:
            self.watcher.exchange(self._open.popleft())
        self._socket = self._sending = self._receiving = None
        self.is_watching = False
