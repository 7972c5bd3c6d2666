"""Serving a test's own ASGI app, such as the host of its tools."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socket import socket
from typing import Any

import uvicorn

from ...contracts import InputError
from ..adapters.server import address, bind


@contextmanager
def hosted(app: Any) -> Iterator[str]:
    """Serve an app on loopback and yield its URL. In a thread of its own, it may block or use the mock."""
    if not callable(app):
        raise InputError(f"serve takes an ASGI app, not a {type(app).__name__}")
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with bind("127.0.0.1", 0) as listener:
        url = address(listener)
        thread = threading.Thread(target=_run, args=[server, listener], name="hermes-tool-host", daemon=True)
        thread.start()
        while not server.started:
            thread.join(0.005)
            if not thread.is_alive():
                raise InputError("the ASGI app did not start; the log of `uvicorn.error` says why")
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(5)


def _run(server: uvicorn.Server, listener: socket) -> None:
    with suppress(SystemExit):  # how uvicorn ends when an app's start-up fails
        server.run([listener])
