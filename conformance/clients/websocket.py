"""Opening a WebSocket that goes exactly where it is told."""

import ssl
from collections.abc import Mapping
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from .transport import MAX_BODY_BYTES

TOKEN_REFUSED = (401, 403)  # a server that closes before it accepts answers 403
TOKEN_REFUSED_CLOSE_CODES = (1008, 4401, 4403)


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc  # following it could hand the credential to another origin


def refusal_headers(refusal: InvalidStatus) -> dict[str, str]:
    """The headers of a refused upgrade, named as in `Retry-After`. Of a repeated one, the last counts."""
    return {name.title(): value for name, value in refusal.response.headers.raw_items()}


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
