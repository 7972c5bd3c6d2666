"""uvicorn's HTTP/1.1, with a reply sent in one write, and an upgrade to anything but a WebSocket declined."""

import asyncio
import sys
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle


def join_head_and_body(send: Any) -> None:
    """Make the ASGI reply that follows, whose body is one message, leave in one write.

    uvicorn makes two, which costs a system call here and often a second wake-up of the client.
    """
    cycle: Any = getattr(send, "__self__", None)
    if type(cycle) is RequestResponseCycle and cycle.scope["method"] != "HEAD":
        cycle.transport = _HeadHolder(cycle.transport)  # pyright: ignore[reportAttributeAccessIssue]


class _HeadHolder:
    """The transport of one reply, which keeps the first write for the second."""

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.write(self._head + data)
        else:
            self._head = data

    def close(self) -> None:
        self._transport.close()


class HttpProtocol(HttpToolsProtocol):
    """Declines an offer such as Java's `Upgrade: h2c`, by parsing the request again without it.

    The parser takes all that follows the headers for the new protocol, so uvicorn alone loses the body.
    """

    _unparsed = b""

    def data_received(self, data: Any) -> None:
        while data:
            self._received, self._unparsed = data, b""
            super().data_received(data)
            data = self._unparsed

    def _should_upgrade(self) -> bool:
        return any(name == b"upgrade" for name, _ in self.headers)  # uvicorn then does not serve it

    def handle_websocket_upgrade(self) -> None:
        if self._get_upgrade() == b"websocket":
            return super().handle_websocket_upgrade()
        stopped: Any = sys.exception()  # the parser's, which says where the headers end
        scope: Any = self.scope
        head = [b"%s %s HTTP/%s" % (scope["method"].encode(), self.url, scope["http_version"].encode())]
        head += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self._unparsed = b"\r\n".join([*head, b"", self._received[stopped.args[0] :]])
        self.parser = httptools.HttpRequestParser(self)
