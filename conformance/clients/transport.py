"""HTTP on the socket, bounded in time, size and rate. Only the guarded client uses it."""

import asyncio
import ssl
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from yarl import URL

from ..engine.options import Options

MAX_BODY_BYTES = 16 * 1024 * 1024
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_ATTEMPTS = 3
_STRIKES = 3  # unanswered calls in a row after which an operation is given up
_MAX_TIMEOUTS = 40  # in all, after which the run is given up
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class NoAnswer(Exception):
    """The target gave no usable HTTP response. The message is the cause."""


class Unreachable(NoAnswer):
    """Not even a connection could be made."""


class Oversized(NoAnswer):
    """The target answers, but with more than is read."""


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


def explain(error: BaseException, seconds: float) -> str:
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
    if isinstance(error, aiohttp.ClientConnectorError | ConnectionRefusedError):
        return "nothing accepts the connection"
    if isinstance(error, aiohttp.ClientPayloadError):
        return "the body was cut off or cannot be decoded"
    if isinstance(error, aiohttp.ClientResponseError):
        return "the answer is not HTTP"
    return "the connection was closed without an answer"


class Transport:
    """Follows no redirect and uses no proxy or cookie, so a credential reaches only the URL asked for."""

    def __init__(self, options: Options, context: ssl.SSLContext | None) -> None:
        self.options = options
        self.dead: str | None = None  # why the target is taken to be gone
        self.strikes: Counter[str] = Counter()
        self.has_written = False
        self._timeouts = 0
        self._next_slot = 0.0
        # Servers commonly drop an idle connection after five seconds.
        self._reads = _session(options, context, keepalive_timeout=4)
        # A write is never repeated, so it must not meet a kept connection that the server is closing.
        self._writes = _session(options, context, force_close=True)

    def gave_up(self, subject: str) -> str | None:
        if self.dead:
            return self.dead
        return f"{subject} does not answer" if self.strikes[subject] >= _STRIKES else None

    def revive(self) -> None:
        self.dead, self._timeouts = None, 0
        self.strikes.clear()

    async def pace(self) -> None:
        """Wait for the next turn under `--rate`."""
        if self.options.rate:
            now = asyncio.get_running_loop().time()
            slot = max(now, self._next_slot)
            self._next_slot = slot + 1 / self.options.rate
            await asyncio.sleep(slot - now)

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float
    ) -> tuple[aiohttp.ClientResponse, bytes | None]:
        """A response with its body, or with None if it opens an event stream, which the caller must close."""
        await self.pace()
        self.has_written |= method not in SAFE_METHODS
        try:
            async with asyncio.timeout(seconds):
                response = await self._open(method, URL(url, encoded=True), headers, body)
                if response.ok and response.content_type == "text/event-stream":
                    return response, None
                async with response:
                    return response, await _read(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreachable(explain(error, seconds)) from None
        except (aiohttp.ClientError, OSError) as error:
            self._timeouts += isinstance(error, TimeoutError)
            if self._timeouts >= _MAX_TIMEOUTS:
                self.dead = f"the target has left {_MAX_TIMEOUTS} requests unanswered"
            raise NoAnswer(explain(error, seconds)) from None

    async def _open(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        # A server may close a kept connection at any time, as many do after a 500. That is no fault.
        session, attempts = (self._reads, _ATTEMPTS) if method in SAFE_METHODS else (self._writes, 1)
        while True:
            try:
                return await session.request(method, url, headers=headers, data=body, allow_redirects=False)
            except _DROPPED as error:
                attempts -= 1
                if not attempts or isinstance(error, aiohttp.ClientConnectorError):
                    raise

    async def aclose(self) -> None:
        await self._reads.close()
        await self._writes.close()


def _session(options: Options, context: ssl.SSLContext | None, **keeping: Any) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=context or True, **keeping),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=options.timeout * 0.9),
        skip_auto_headers=("Content-Type",),
    )
    session._retry_connection = False  # aiohttp would repeat a dropped PUT or DELETE, and has no option
    return session


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise Oversized(f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB")
    return bytes(body)
