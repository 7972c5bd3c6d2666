"""The respx router through which any httpx client reaches a mock in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NoReturn

import httpx
import respx
from respx.models import AllMockedAssertionError, PassThrough

from .transport import MockTransport


class _Router(respx.MockRouter):
    """It takes only the mocks' own hosts. Others go to the user's routers, or else to the network."""

    def __init__(self) -> None:
        super().__init__(assert_all_called=False)
        self.transports: dict[str, MockTransport] = {}
        self.users = 0

    def handler(self, request: httpx.Request) -> httpx.Response:
        transport = self.transports.get(request.url.host) or self._decline(request)
        return transport.handle_request(request)

    async def async_handler(self, request: httpx.Request) -> httpx.Response:
        transport = self.transports.get(request.url.host) or self._decline(request)
        return await transport.handle_async_request(request)

    def _decline(self, request: httpx.Request) -> NoReturn:
        if self.Mocker and len(self.Mocker.routers) > 1:
            raise AllMockedAssertionError(f"RESPX: {request!r} not mocked!")
        raise PassThrough("not a host of the mock", request=request, origin=respx.Route())


_router = _Router()


@contextmanager
def patched() -> Iterator[None]:
    """Keep respx's patches on. Putting them on costs more than a fresh mock, so pytest does it once."""
    if not _router.users:
        _router.start()
        assert _router.Mocker
        # Ahead of the user's routers, of which a lax one would answer for us with a blank 200.
        _router.Mocker.routers.insert(0, _router.Mocker.routers.pop())
    _router.users += 1
    try:
        yield
    finally:
        _router.users -= 1
        if not _router.users:
            _router.stop()


def free_host() -> str:
    names = ("hermes.mock" if number == 1 else f"hermes-{number}.mock" for number in count(1))
    return next(name for name in names if name not in _router.transports)


@contextmanager
def routed(host: str, transport: MockTransport) -> Iterator[None]:
    with patched():
        _router.transports[host] = transport
        try:
            yield
        finally:
            del _router.transports[host]
