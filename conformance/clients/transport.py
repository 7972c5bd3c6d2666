"""HTTP and WebSocket connections, bounded in time, size and rate. Only the clients use them."""

import asyncio
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

MAX_BODY_BYTES = 16 * 1024 * 1024
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_MAX_HEADER_BYTES = 256 * 1024  # for one header; a sign-in proxy sets long cookies
_ATTEMPTS = 3
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)

WebSocket = aiohttp.ClientWebSocketResponse
RawResponse = tuple[aiohttp.ClientResponse, bytes | None]


class NoAnswer(Exception):
    """The target gave no usable HTTP response. The message is the cause."""


class Unreachable(NoAnswer):
    """Not even a connection could be made."""


class Oversized(NoAnswer):
    """The target answers, but with more than is read."""


class TimedOut(NoAnswer):
    """The target took the request, and gave no whole answer in time."""


class UpgradeRefused(Exception):
    """The target answered a WebSocket upgrade with another status than 101."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self.headers = status, headers


class _Dropped(aiohttp.ClientError):
    """The connection closed before a response, under a name that aiohttp does not act on."""


class _Response(aiohttp.ClientResponse):
    """A response that ends its connection after a 5xx, as many servers do without saying so."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        protocol = connection.protocol
        await super().start(connection)
        if self.status >= 500 and protocol is not None:
            # A body that has come whole has already given the connection back.
            protocol.force_close() if self.connection else protocol.close()
        return self


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that `Retry-After` asks for. A date is read against the server's own clock."""
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    if (moment := _timestamp(value)) is None:
        return None
    return max(moment - (_timestamp(headers.get("Date", "")) or time.time()), 0)


def _timestamp(http_date: str) -> float | None:
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _explain(error: BaseException, seconds: float) -> str:
    """Why a connection failed, in words that quote nothing that the target sent."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return "the connection is neither accepted nor refused"
    if isinstance(error, TimeoutError):
        return f"no answer within {seconds:g} s"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); for a private CA, use --ca-file"
    if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name does not resolve"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "nothing accepts the connection"
    if isinstance(error, aiohttp.ClientPayloadError):
        return "the body was cut off or cannot be decoded"
    if isinstance(error, aiohttp.ClientResponseError):
        return f"the answer is not HTTP, or has a header of over {_MAX_HEADER_BYTES // 1024} KiB"
    return "the connection was closed without an answer"


def _no_answer(error: BaseException, seconds: float) -> NoAnswer:
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return Unreachable(_explain(error, seconds))
    return (TimedOut if isinstance(error, TimeoutError) else NoAnswer)(_explain(error, seconds))


class Transport:
    """Follows no redirect and uses no proxy, so a credential reaches only the URL asked for."""

    def __init__(
        self,
        timeout: float,
        tls: ssl.SSLContext | None = None,
        rate: float | None = None,
        *,
        keeps_cookies: bool = False,
    ) -> None:
        self.timeout = timeout
        self._rate = rate
        self._next_slot = 0.0
        # `unsafe` only lets it keep the cookies of an IP address.
        cookies = aiohttp.CookieJar(unsafe=True) if keeps_cookies else aiohttp.DummyCookieJar()

        def session(*middlewares: aiohttp.ClientMiddlewareType, **keeping: Any) -> aiohttp.ClientSession:
            return aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=tls or True, **keeping),
                cookie_jar=cookies,
                timeout=aiohttp.ClientTimeout(sock_connect=timeout * 0.9),
                skip_auto_headers=("Content-Type",),
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
                response_class=_Response,
                middlewares=(_send_once, *middlewares),
            )

        # Servers commonly drop an idle connection after five seconds.
        self._reads = session(keepalive_timeout=4)
        # A write is never repeated, so it must not meet a kept connection that the server is closing. It
        # takes only one that was just used, and none at all from a server that has dropped one.
        self._writes, self._lone_writes = session(keepalive_timeout=1), session(force_close=True)
        self._has_dropped = False
        self._sockets = session(_require_upgrade)

    async def pace(self) -> None:
        """Wait for the next turn under `--rate`."""
        if self._rate:
            now = asyncio.get_running_loop().time()
            slot = max(now, self._next_slot)
            self._next_slot = slot + 1 / self._rate
            await asyncio.sleep(slot - now)

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float
    ) -> RawResponse:
        """Return a response with its body, or with None for an event stream, which the caller must close."""
        await self.pace()
        try:
            async with asyncio.timeout(seconds):
                response = await self._open(method, URL(url, encoded=True), headers, body)
                if response.ok and response.content_type == "text/event-stream":
                    return response, None
                async with response:
                    return response, await _read(response)
        except (aiohttp.ClientError, OSError) as error:
            raise _no_answer(error, seconds) from None

    async def open_socket(self, url: str, headers: Mapping[str, str], origin: str | None = None) -> WebSocket:
        """Open a WebSocket, for `close_socket` to close. Raises `UpgradeRefused` or `NoAnswer`."""
        await self.pace()
        try:
            async with asyncio.timeout(self.timeout):
                return await self._sockets.ws_connect(
                    url, headers=headers, origin=origin, max_msg_size=MAX_BODY_BYTES
                )
        except (aiohttp.ClientError, OSError) as error:
            raise _no_answer(error, self.timeout) from None

    async def _open(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        writes = self._lone_writes if self._has_dropped else self._writes
        session, attempts = (self._reads, _ATTEMPTS) if method in SAFE_METHODS else (writes, 1)
        while True:
            try:
                return await session.request(method, url, headers=headers, data=body, allow_redirects=False)
            except _Dropped:  # a server may close a kept connection at any time, which is no fault
                self._has_dropped, attempts = True, attempts - 1
                if not attempts:
                    raise

    async def aclose(self) -> None:
        for session in (self._reads, self._writes, self._lone_writes, self._sockets):
            await session.close()


async def close_socket(socket: WebSocket) -> None:
    """Close a WebSocket, and give the server at most a second to agree."""
    with suppress(TimeoutError):
        await asyncio.wait_for(socket.close(), 1)


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Keep aiohttp from repeating a dropped PUT or DELETE, for which it has no option."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except _DROPPED as error:
        raise _Dropped from error


async def _require_upgrade(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Refuse before aiohttp can follow a redirect, which could hand the credential to another origin."""
    response = await send(request)
    if response.status != 101:
        response.close()
        raise UpgradeRefused(response.status, response.headers)
    return response


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise Oversized(f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB")
    return bytes(body)
