"""uvicorn's HTTP/1.1, mended for a client that offers an upgrade to anything but a WebSocket."""

import sys
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
    """Declines such an offer, as Java's `Upgrade: h2c`, by parsing the request again without it.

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
