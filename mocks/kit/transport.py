"""An httpx transport, sync and async, that reaches a mock in this process and really streams."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from typing import TypeVar

import httpx

from ..messages import Dropped, Request, Response
from .background import wait, wait_async
from .site import CONTROLS_PATH, Site

T = TypeVar("T")


class MockTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, site: Site) -> None:
        self._site = site

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        return wait(self._exchange(request))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        return await wait_async(self._exchange(request))

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        if not self._site.mocks:
            raise httpx.ConnectError("the mock is closed", request=request)
        path, _, query = request.url.raw_path.decode("ascii").partition("?")
        headers = {name.decode().lower(): value.decode("latin-1") for name, value in request.headers.raw}
        del headers["host"]  # the transport is the address
        call = _outcome(self._site, Request(request.method, path, query, headers, request.content))
        if not path.startswith(CONTROLS_PATH):  # as over a socket, it takes effect though the client gives up
            call = asyncio.shield(self._site.mock.spawn(call))
        response = await _within_timeout(call, request)
        if response is None:
            raise httpx.RemoteProtocolError(
                "Server disconnected without sending a response.", request=request
            )
        sent = response.wire_headers()
        stream = _Stream(response.stream, request) if response.stream else httpx.ByteStream(response.content)
        return httpx.Response(response.status, headers=sent, stream=stream)


async def _outcome(site: Site, request: Request) -> Response | None:
    try:
        return await site.handle(request)
    except Dropped:
        return None


async def _within_timeout(work: Awaitable[T], request: httpx.Request) -> T:
    try:
        async with asyncio.timeout(request.extensions.get("timeout", {}).get("read")):
            return await work
    except TimeoutError:
        raise httpx.ReadTimeout("timed out", request=request) from None


class _Stream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, chunks: AsyncGenerator[bytes, None], request: httpx.Request) -> None:
        self._chunks, self._request = chunks, request
        self._reading = asyncio.Lock()

    async def _next(self) -> bytes | None:
        try:
            async with self._reading:
                return await _within_timeout(anext(self._chunks, None), self._request)
        except Dropped:
            message = "peer closed connection without sending complete message body"
            raise httpx.RemoteProtocolError(message, request=self._request) from None

    async def _close(self) -> None:
        if not self._reading.locked():  # else the reader is being cancelled, which ends the stream
            await self._chunks.aclose()

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := wait(self._next())) is not None:
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (chunk := await wait_async(self._next())) is not None:
            yield chunk

    def close(self) -> None:
        wait(self._close())

    async def aclose(self) -> None:
        await wait_async(self._close())
