"""The respx patches through which any httpx client reaches a mock in this process."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import iscoroutinefunction
from itertools import count
from typing import Any, ClassVar
from unittest.mock import patch

import httpx
from respx.mocks import Mocker

from .httpx_transport import NEEDS_SERVER, MockTransport

_transports: dict[str, MockTransport] = {}
_patches = ExitStack()


class _HostMocker(Mocker):
    """Takes the mocks' own hosts, and hands any other request on untouched.

    respx's default mocker sits lower, in httpcore, where it buffers every upload and raises on a request
    through a proxy. From here we also come before the user's routers, of which a lax one would answer for us.
    """

    name = f"hermes-testkit-{len(Mocker.registry)}"  # respx refuses a name twice, as on a second import
    # With a dot for the colon, each patch would first search the disk for a module of that name.
    targets: ClassVar[list[str]] = ["httpx:HTTPTransport", "httpx:AsyncHTTPTransport"]
    target_methods: ClassVar[list[str]] = ["handle_request", "handle_async_request"]

    @classmethod
    def mock(cls, spec: Callable[..., Any]) -> Callable[..., Any]:
        def send(self: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
            ours = _transports.get(request.url.host)
            return ours.handle_request(request) if ours else spec(self, request)

        async def send_async(self: httpx.AsyncHTTPTransport, request: httpx.Request) -> httpx.Response:
            ours = _transports.get(request.url.host)
            return await (ours.handle_async_request(request) if ours else spec(self, request))

        return send_async if iscoroutinefunction(spec) else send


def _explain_lookups() -> None:
    """Make the look-up of a mock's host, by a client that wants a real socket, fail with the reason."""
    look_up = socket.getaddrinfo

    def getaddrinfo(host: Any, *args: Any, **keywords: Any) -> Any:
        if (host.decode("latin-1") if isinstance(host, bytes) else host) in _transports:
            raise socket.gaierror(socket.EAI_NONAME, NEEDS_SERVER)
        return look_up(host, *args, **keywords)

    _patches.enter_context(patch.object(socket, "getaddrinfo", getaddrinfo))


def free_host() -> str:
    """Return the first host name that no open mock has."""
    names = ("hermes.mock" if number == 1 else f"hermes-{number}.mock" for number in count(1))
    return next(name for name in names if name not in _transports)


@contextmanager
def routed(host: str, transport: MockTransport) -> Iterator[None]:
    """Send requests for `host` to `transport`. The patches last only while some host is routed."""
    _HostMocker.start()
    if not _transports:
        _explain_lookups()
    _transports[host] = transport
    try:
        yield
    finally:
        del _transports[host]
        if not _transports:
            _HostMocker.stop()
            _patches.close()
