"""The mock on a real socket."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ...contracts import InputError
from ..core.outbound import is_loopback
from ..core.settings import MAX_CONNECTIONS, Settings
from ..mock import Mock
from .http_connection import HttpConnection
from .server_connection import Clients, Served


@dataclass(frozen=True)
class Server:
    """A running mock and its address."""

    mock: Mock
    url: str
    port: int

    @property
    def gateway_url(self) -> str:
        return f"ws{self.url.removeprefix('http')}/api/ws"


@asynccontextmanager
async def serve(mock: Mock, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[Server]:
    """Start the mock, serve it on the running loop, and close it afterwards."""
    require_token(mock.env.settings, host)
    with bind(host, port) as listener:
        mock.env.url = address(listener)
        async with mock, listening(mock, listener):
            yield Server(mock, mock.env.url, listener.getsockname()[1])


def require_token(settings: Settings, host: str) -> None:
    """Refuse to listen beyond loopback with no authentication."""
    if not is_loopback(host) and settings.authentication == "none":
        raise InputError(f"listening on {host} needs a token: add --token TOKEN=TENANT/SUBJECT")


def new_loop() -> asyncio.AbstractEventLoop:
    """Return a new event loop of the fastest kind that the platform has."""
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def allow_many_files() -> None:
    """Raise the limit of open files, as the usual 1,024 would end connections before our own limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(2 * MAX_CONNECTIONS, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def bind(host: str, port: int) -> socket.socket:
    """Return a listening socket."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host} port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host) or str(host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def listening(served: Served, listener: socket.socket) -> AsyncIterator[None]:
    """Serve anything with `handle` and `open_socket` on a listening socket."""
    clients, loop = Clients(served), asyncio.get_running_loop()
    server = await loop.create_server(lambda: HttpConnection(clients), sock=listener, backlog=MAX_CONNECTIONS)
    try:
        yield
    finally:
        server.close()
        await clients.close()
