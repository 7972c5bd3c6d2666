"""HTTP requests, responses and sockets as the core sees them, whatever adapter carries them."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import parse_qsl

import orjson

from ...contracts import parse_json

JSON = "application/json"
PROBLEM_JSON = "application/problem+json"
EVENT_STREAM = "text/event-stream"


@dataclass(slots=True)
class Request:
    """An HTTP request, or a WebSocket's handshake."""

    method: str
    path: str  # still percent-encoded
    query_string: str = ""
    headers: dict[str, str] = field(default_factory=dict)  # lower-case names
    body: bytes = b""
    subprotocol: str | None = None  # set by whoever accepts a handshake, for the reply to name

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_string, keep_blank_values=True)) if self.query_string else {}

    @property
    def bearer(self) -> str | None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else None

    def json(self) -> Any:
        """The parsed body, or a 400."""
        try:
            return parse_json(self.body)
        except ValueError as error:
            raise Problem(400, "Malformed body", f"Send the body as UTF-8 JSON: {error}") from None


@dataclass(slots=True)
class Response:
    """An HTTP response, with at most one of `data` (sent as JSON), `raw` and `stream`."""

    status: int
    data: Any = None
    media_type: str = JSON
    headers: dict[str, str] = field(default_factory=dict)  # a repeated header has one value to a line
    raw: bytes | None = None
    stream: AsyncGenerator[bytes, None] | None = None

    @property
    def content(self) -> bytes:
        return self.raw if self.raw is not None else b"" if self.data is None else orjson.dumps(self.data)

    def wire_headers(self) -> list[tuple[bytes, bytes]]:
        """The headers, with those that describe the body. The body is encoded for good by now."""
        sent = []
        for name, value in self.headers.items():
            sent += [(name.encode(), line.encode()) for line in value.split("\n")]
        if self.raw is None:
            self.raw = self.content
        if self.raw or self.stream:
            sent.append((b"content-type", self.media_type.encode()))
        if self.stream is None and self.status not in (204, 304):
            sent.append((b"content-length", b"%d" % len(self.raw)))
        return sent

    def json(self) -> Any:
        """A copy of the body as JSON values; ValueError if it is not JSON."""
        return parse_json(self.content)


def event_stream(chunks: AsyncGenerator[bytes, None]) -> Response:
    """Return a response of server-sent events."""
    return Response(200, media_type=EVENT_STREAM, headers={"cache-control": "no-cache"}, stream=chunks)


def server_sent_event(data: Any, *, id: str | int | None = None, event: str | None = None) -> bytes:
    """Encode one event with JSON data."""
    head = (f"id: {id}\n" if id is not None else "") + (f"event: {event}\n" if event else "")
    return head.encode() + b"data: " + orjson.dumps(data) + b"\n\n"


class Problem(Exception):
    """Raise it anywhere under `Mock.handle` to answer with problem+json."""

    def __init__(
        self,
        status: int,
        title: str,
        detail: str = "",
        *,
        headers: dict[str, str] | None = None,
        **extra: Any,
    ) -> None:
        super().__init__(f"{title}: {detail}")
        self.status, self.title, self.detail = status, title, detail or title
        self.headers, self.extra = headers or {}, extra

    @property
    def body(self) -> dict[str, Any]:
        fields = {"title": self.title, "status": self.status, "detail": self.detail, "retryable": False}
        return {"type": "about:blank"} | fields | self.extra

    def response(self) -> Response:
        return Response(self.status, self.body, PROBLEM_JSON, dict(self.headers))


class Dropped(Exception):
    """Raise it to make the adapter cut the connection, with no reply or in mid-stream."""


class Socket(Protocol):
    """One end of a WebSocket. Closing before `accept` refuses the handshake with HTTP 403."""

    async def accept(self) -> None: ...

    async def receive(self) -> str | bytes | None:
        """The next frame, or None once the socket is closed."""
        ...

    async def send(self, text: str) -> None:
        """Waits while the peer is slow; does nothing once the socket is closed."""
        ...

    async def close(self, code: int = 1000) -> None: ...
