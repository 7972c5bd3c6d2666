"""Requests to the endpoint, and their replies as a finding may show them."""

import asyncio
import re
import ssl
from dataclasses import dataclass, field
from typing import Any, cast

import aiohttp
import orjson

from ....contracts import parse_json
from ....reports import Redactor
from ...clients.availability import UNAVAILABLE
from ...clients.sse import EventStream
from ...clients.transport import NoAnswer, Transport, Unreachable, retry_after
from ...engine.check import Blocked, Failed, Stopped
from ...engine.options import Options
from ...safety.fields import dig
from .cases import Json, as_text
from .completion import Completion, read_chunks, read_completion

_BUSY = (429, 503)
_ATTEMPTS = 3
_LONGEST_PAUSE = 30
_STRIKES = 3  # requests in a row without an answer, after which the run ends
_MAX_UNANSWERED = 10  # in all
_SHOWN_BYTES = 32_768


class ServerFault(Failed):
    """The server's doing, not the model's. `check`, if set, is the wire check that it belongs to."""

    def __init__(self, expected: str, observed: str, *, check: str = "", **more: Any) -> None:
        super().__init__(expected, observed, **more)
        self.check = check


class Unanswered(Blocked):
    """A slow or busy server has broken no promise."""


@dataclass
class Exchange:
    url: str
    request: Json | None
    redactor: Redactor
    status: int = 0
    media_type: str = ""
    location: str = ""
    body: bytes = b""
    json: Any = None
    chunks: list[Any] | None = None  # of an event stream
    said: Completion = field(default_factory=Completion)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_page(self) -> bool:
        return self.json is None and (self.media_type == "text/html" or self.body.lstrip()[:1] == b"<")

    @property
    def error(self) -> str:
        """The server's complaint, wherever it puts it."""
        places = (("error", "message"), ("error",), ("message",), ("detail",))
        found = next(filter(None, (dig(self.json, *place) for place in places)), None)
        return (as_text(found) if found else self.body.decode(errors="replace"))[:_SHOWN_BYTES]

    @property
    def summary(self) -> str:
        if self.location:
            return f"{self.status}, a redirect to {self.quote(self.location)}"
        return f"{self.status} {'with an HTML page' if self.is_page else self.quote(self.error)}"

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.error, re.IGNORECASE))

    def quote(self, text: str, most: int = 160) -> str:
        """Outside text, masked before it is cut."""
        text = self.redactor.text(text[:_SHOWN_BYTES])
        return text if len(text) <= most else text[:most] + "…"

    def shown(self) -> Json:
        request = dict(self.request or {})
        if "tools" in request:
            request["tools"] = [tool["function"]["name"] for tool in request["tools"]]
        if "messages" in request:
            request["messages"] = [self._small(message) for message in request["messages"]]
        body = self.body.decode(errors="replace") if self.json is None else self.json
        if self.chunks is not None and self.json is None:
            # Joined, since a secret that is split over chunks could not be masked.
            calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in self.said.calls]
            body = {"chunks": len(self.chunks), "content": self.said.content, "tool_calls": calls}
        return {
            "request": {"method": "POST" if request else "GET", "url": self.url, "body": request},
            "response": {"status": self.status, "body": self._small(body)},
        }

    def _small(self, value: Any) -> Any:
        text = as_text(value)
        return value if len(text) <= _SHOWN_BYTES else self.quote(text, 1000)

    def fault(self, expected: str, observed: str = "", **more: Any) -> ServerFault:
        return ServerFault(expected, observed or self.summary, exchange=self.shown(), **more)

    def failure(self, expected: str, observed: str) -> ServerFault:
        """What a `EventStream` raises when it breaks or has no end."""
        return self.fault(
            expected, observed, cause="broken stream", fix="Look at the server's log and proxy."
        )

    def read(self) -> None:
        """Set `said`, or raise ValueError."""
        if self.chunks is None and self.json is None:
            raise ValueError("an HTML page" if self.is_page else "a body that is not JSON")
        if self.chunks and None in self.chunks:
            raise ValueError("an event that is not JSON")
        self.said = read_completion(self.json) if self.chunks is None else read_chunks(self.chunks)


class Endpoint:
    """Every URL is made from the origin of `url`, and redirects are not followed: the key stays there."""

    def __init__(self, url: str, key: str | None, timeout: float, tls: ssl.SSLContext | None) -> None:
        self.url = url
        self.timeout = timeout
        self.redactor = Redactor([key])
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._wire = Transport(Options(timeout=timeout), tls)
        self._strikes = self._unanswered = 0
        self._has_served = False

    async def send(self, url: str, request: Json | None = None) -> Exchange:
        """POST the request, or GET without one. A busy server is asked again."""
        attempts = 0
        while True:
            exchange = Exchange(url, request, self.redactor)
            try:
                pause = await self._attempt(exchange)
            except ServerFault:
                await self._rule_out_outage()
                raise
            attempts += 1
            if (
                exchange.status not in _BUSY
                or attempts == _ATTEMPTS
                or (request is None and exchange.status != 429)
            ):
                break
            await asyncio.sleep(min(attempts if pause is None else pause, _LONGEST_PAUSE))
        if exchange.status == 429 or (request and exchange.status in _BUSY):
            raise self._give_up(f"the server stays busy ({exchange.summary})")
        if exchange.status in UNAVAILABLE:
            await self._rule_out_outage()
        self._strikes = 0
        self._has_served |= exchange.ok
        return exchange

    async def _rule_out_outage(self) -> None:
        """If a server that has served is down, wait for it and raise `Unanswered`, or else `Stopped`."""
        if not (self._has_served and await self._is_down()):
            return
        try:
            async with asyncio.timeout(min(self.timeout, _LONGEST_PAUSE)):
                while await self._is_down():
                    await asyncio.sleep(0.25)
        except TimeoutError:
            raise Stopped(f"{self.url} stopped answering") from None
        raise Unanswered("the server was down for a moment")

    async def _is_down(self) -> bool:
        try:
            response, _ = await self._wire.send("GET", self.url, self._headers, None, self.timeout)
        except NoAnswer:
            return True
        response.close()
        return response.status in UNAVAILABLE

    async def _attempt(self, exchange: Exchange) -> float | None:
        """Fill in the reply, and return its Retry-After."""
        method, body = ("POST", orjson.dumps(exchange.request)) if exchange.request else ("GET", None)
        longer = 2 * self.timeout  # so that the one deadline here covers the head and the stream together
        try:
            async with asyncio.timeout(self.timeout):
                response, content = await self._wire.send(method, exchange.url, self._headers, body, longer)
                exchange.status, exchange.media_type = response.status, response.content_type
                exchange.location = response.headers.get("Location", "") if response.status >= 300 else ""
                if content is None:
                    await _read_stream(exchange, response, longer)
        except TimeoutError:
            raise self._give_up(f"no whole answer within {self.timeout:g} s", "--timeout") from None
        except Unreachable as error:
            raise Stopped(f"cannot reach {self.url}: {error}") from None
        except NoAnswer as error:
            fix = "Check the URL and its scheme, then the server's log."
            raise exchange.fault("an HTTP answer", str(error), cause=str(error), fix=fix) from None
        if content is not None:
            exchange.body = content
            try:
                exchange.json = parse_json(content)
            except ValueError:
                exchange.json = None
        return retry_after(response.headers)

    def _give_up(self, reason: str, unlock: str = "") -> Blocked:
        self._strikes += 1
        self._unanswered += 1
        is_last = self._strikes >= _STRIKES or self._unanswered >= _MAX_UNANSWERED
        return (Stopped if is_last else Unanswered)(reason, unlock)

    async def aclose(self) -> None:
        await self._wire.aclose()


async def _read_stream(exchange: Exchange, response: aiohttp.ClientResponse, seconds: float) -> None:
    exchange.chunks = []
    stream = EventStream(cast(Any, exchange), response, seconds, lambda _: None)
    try:
        while event := await stream.next():
            if event.data.strip() == "[DONE]":
                break
            if dig(event.json, "error"):
                exchange.json = event.json
                break
            if event.data.strip():
                exchange.chunks.append(event.json)
    finally:
        response.close()
