"""Opening a WebSocket that goes exactly where it is told."""

import ssl
from collections.abc import Mapping
from typing import Any

from websockets.asyncio.client import connect

from .wire import MAX_BODY_BYTES


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc  # following it could hand the credential to another origin


def open_socket(
    url: str, headers: Mapping[str, str], context: ssl.SSLContext | None, seconds: float, **more: Any
) -> connect:
    """Await it, or use it as a context manager. A refused upgrade raises `InvalidStatus`."""
    settings: dict[str, Any] = {"max_size": MAX_BODY_BYTES, "compression": None, "ping_interval": None}
    if context and url.startswith("wss:"):
        settings["ssl"] = context
    return _Direct(
        url, additional_headers=headers, proxy=None, open_timeout=seconds, close_timeout=1, **settings | more
    )
