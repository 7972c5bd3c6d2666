"""An httpx transport, sync and async, that reaches a mock in this process and really streams."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Protocol

import anyio
import httpx

from ..core.messages import Dropped, Request, Response
from .background_loop import Spawn, require_process, result_of, start, wait, wait_async

NEEDS_SERVER = (
    "hermes_mock has no socket, and answers only HTTP requests of httpx; "
    "for a WebSocket or another client, use the fixture hermes_server, or HermesServer"
)


class InProcess(Protocol):
    """What a transport needs of whatever it serves."""

    async def handle(self, request: Request) -> Response: ...

    def spawner(self, request: Request) -> Spawn | None: ...


class MockTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Hands httpx's requests to a mock on the background loop."""

    def __init__(self, served: InProcess) -> None:
        self._served, self._pid = served, os.getpid()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        outcomes: SimpleQueue[Response | Exception] = SimpleQueue()  # much quicker than a Future
        self._send(request, request.read(), outcomes.put)
        try:
            return _converted(outcomes.get(timeout=_timeout(request)), request)
        except Empty:
            raise _as_httpx(TimeoutError(), request) from None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        outcome: Future[Response | Exception] = Future()
        outcome.set_running_or_notify_cancel()
        self._send(request, await request.aread(), outcome.set_result)
        try:
            with anyio.fail_after(_timeout(request)):
                return _converted(await result_of(outcome), request)
        except TimeoutError as error:
            raise _as_httpx(error, request) from None

    def _send(
        self, request: httpx.Request, body: bytes, report: Callable[[Response | Exception], object]
    ) -> None:
        """Start a request. As over a socket, a call that the client gives up on still takes effect."""
        require_process(self._pid)
        path, _, query = request.url.raw_path.decode("ascii").partition("?")
        headers = {name.decode().lower(): value.decode("latin-1") for name, value in request.headers.raw}
        headers.pop("host", None)  # the transport is the address
        if headers.get("upgrade", "").lower() == "websocket":
            raise httpx.ConnectError(NEEDS_SERVER, request=request)
        sent = Request(request.method, path, query, headers, body)
        if not (spawn := self._served.spawner(sent)):
            raise httpx.ConnectError("the mock is closed", request=request)
        start(self._served.handle(sent), spawn, report)


def _converted(response: Response | Exception, request: httpx.Request) -> httpx.Response:
    if isinstance(response, Exception):
        raise _as_httpx(response, request) if isinstance(response, Dropped | TimeoutError) else response
    headers = response.wire_headers()
    stream = _Stream(response.stream, request) if response.stream else httpx.ByteStream(response.content)
    return httpx.Response(response.status, headers=headers, stream=stream)


def _timeout(request: httpx.Request) -> float | None:
    return request.extensions.get("timeout", {}).get("read")


def _as_httpx(error: Exception, request: httpx.Request) -> httpx.TransportError:
    """Return what httpx raises when the same happens on a socket."""
    if isinstance(error, TimeoutError):
        return httpx.ReadTimeout("timed out", request=request)
    return httpx.RemoteProtocolError(
        "the server closed the connection before the reply ended", request=request
    )


class _Stream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, chunks: AsyncGenerator[bytes, None], request: httpx.Request) -> None:
        self._chunks, self._request = chunks, request
        self._reading = asyncio.Lock()

    async def _next(self) -> bytes | None:
        try:
            async with self._reading, asyncio.timeout(_timeout(self._request)):
                return await anext(self._chunks, None)
        except (Dropped, TimeoutError) as error:
            raise _as_httpx(error, self._request) from None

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
