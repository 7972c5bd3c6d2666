"""The client of a model endpoint, and its responses as a finding may show them."""

import asyncio
import math
import re
import ssl
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import aiohttp
import orjson

from ...contracts.sse import EventParser, ServerSentEvent
from ...reports import Redactor
from ..engine.check import Blocked, Failed, Stopped
from ..engine.waiting import poll
from ..safety.fields import dig
from .availability import UNAVAILABLE
from .response import BaseResponse, json_or
from .silence import SilenceCounter
from .sse import EventStream
from .transport import NoAnswer, Transport, Unreachable, retry_after

_BUSY = (429, 503)
_ATTEMPTS = 3
_LONGEST_PAUSE = 30
_MAX_UNANSWERED = 10  # in all, after which the run ends
_SHOWN_BYTES = 32_768


class ServerFault(Failed):
    """The server's doing, not the model's. `check`, if set, is the wire check that it belongs to."""

    def __init__(self, expected: str, observed: str, *, check: str = "", **more: Any) -> None:
        super().__init__(expected, observed, **more)
        self.check = check


class Unanswered(Blocked):
    """A slow or busy server has broken no promise."""


@dataclass
class ModelResponse(BaseResponse):
    """A request to a model endpoint and, once it is sent, the response."""

    url: str
    request: dict[str, Any] | None
    redactor: Redactor
    status: int = 0
    media_type: str = ""
    location: str = ""
    body: bytes = b""
    json: Any = None
    chunks: list[Any] | None = None  # of an event stream
    has_lost_event: bool = False  # to a byte order mark

    def take(self, event: ServerSentEvent) -> bool:
        """Add an event to `chunks` as Hermes's OpenAI client would. Return whether the stream goes on."""
        self.chunks = self.chunks or []
        if event.has_bom:
            self.has_lost_event = True
        elif event.data.strip() == "[DONE]":
            return False
        elif dig(event.json, "error"):
            self.json = event.json
            return False
        elif event.data.strip():
            self.chunks.append(event.json)
        return True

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
        return (_as_text(found) if found else self.body.decode(errors="replace"))[:_SHOWN_BYTES]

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

    @property
    def exchange(self) -> dict[str, Any]:
        request = dict(self.request or {})
        if "tools" in request:
            request["tools"] = [tool["function"]["name"] for tool in request["tools"]]
        if "messages" in request:
            request["messages"] = [self._small(message) for message in request["messages"]]
        body = self.body.decode(errors="replace") if self.json is None else self.json
        if self.chunks is not None and self.json is None:
            body = self._shown_stream()
        return {
            "request": {"method": "POST" if request else "GET", "url": self.url, "body": request},
            "response": {"status": self.status, "body": self._small(body)},
        }

    def _shown_stream(self) -> dict[str, Any]:
        return {"chunks": len(self.chunks or ())}

    def _small(self, value: Any) -> Any:
        text = _as_text(value)
        return value if len(text) <= _SHOWN_BYTES else self.quote(text, 1000)

    def failure(self, expected: str, observed: str | None = None, **more: Any) -> ServerFault:
        return ServerFault(expected, observed or self.summary, exchange=self.exchange, **more)


R = TypeVar("R", bound=ModelResponse)


class ModelClient(Generic[R]):
    """Sends requests to a model endpoint. Redirects are not followed, so the key stays at its origin."""

    response_type: type[R]

    def __init__(self, url: str, key: str | None, timeout: float, tls: ssl.SSLContext | None) -> None:
        self.url = url
        self.timeout = timeout
        self.redactor = Redactor([key])
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._transport = Transport(timeout, tls)
        self._in_a_row, self._in_all = SilenceCounter(), SilenceCounter(_MAX_UNANSWERED)
        self._has_served = False

    async def send(self, url: str, request: dict[str, Any] | None = None) -> R:
        """POST the request, or GET without one. A busy server is asked again."""
        attempts = 0
        while True:
            reply = self.response_type(url, request, self.redactor)
            try:
                pause = await self._attempt(reply)
            except ServerFault:
                await self._rule_out_outage()
                raise
            attempts += 1
            if (
                reply.status not in _BUSY
                or attempts == _ATTEMPTS
                or (request is None and reply.status != 429)
            ):
                break
            await asyncio.sleep(min(attempts if pause is None else pause, _LONGEST_PAUSE))
        if reply.status == 429 or (request and reply.status in _BUSY):
            raise self._give_up(f"the server stays busy ({reply.summary})")
        if reply.status in UNAVAILABLE:
            await self._rule_out_outage()
        self._in_a_row.answered()
        self._has_served |= reply.ok
        return reply

    async def _rule_out_outage(self) -> None:
        """If a server that has served is down, wait for it and raise `Unanswered`, or else `Stopped`."""
        if not (self._has_served and await self._is_down()):
            return
        try:
            async with asyncio.timeout(min(self.timeout, _LONGEST_PAUSE)):
                await poll(self._is_down, lambda down: not down, math.inf, every=0.25)
        except TimeoutError:
            raise Stopped(f"{self.url} stopped answering") from None
        raise Unanswered("the server was down for a moment")

    async def _is_down(self) -> bool:
        try:
            response, _ = await self._transport.send("GET", self.url, self._headers, None, self.timeout)
        except NoAnswer:
            return True
        response.close()
        return response.status in UNAVAILABLE

    async def _attempt(self, reply: ModelResponse) -> float | None:
        """Fill in the reply, and return its Retry-After."""
        method, body = ("POST", orjson.dumps(reply.request)) if reply.request else ("GET", None)
        longer = 2 * self.timeout  # so that the one deadline here covers the head and the stream together
        try:
            async with asyncio.timeout(self.timeout):
                response, content = await self._transport.send(method, reply.url, self._headers, body, longer)
                reply.status, reply.media_type = response.status, response.content_type
                reply.location = response.headers.get("Location", "") if response.status >= 300 else ""
                if content is None:
                    await _read_stream(reply, response, longer)
        except TimeoutError:
            raise self._give_up(f"no whole answer within {self.timeout:g} s", "--timeout") from None
        except Unreachable as error:
            raise Stopped(f"cannot reach {self.url}: {error}") from None
        except NoAnswer as error:
            fix = "Check the URL and its scheme, then the server's log."
            raise reply.failure("an HTTP answer", str(error), cause=str(error), fix=fix) from None
        if content is not None:
            _read_body(reply, content)
        return retry_after(response.headers)

    def _give_up(self, reason: str, unlock: str = "") -> Blocked:
        is_last = self._in_a_row.unanswered() | self._in_all.unanswered()
        return (Stopped if is_last else Unanswered)(reason, unlock)

    async def aclose(self) -> None:
        await self._transport.aclose()


def _read_body(reply: ModelResponse, body: bytes) -> None:
    reply.body, reply.json = body, json_or(body)
    if reply.ok and reply.json is None and "stream" in (reply.request or {}):
        # Hermes reads events under any media type.
        events = [event for event in EventParser().feed(body) if event.data.strip()]
        if events or body.startswith(b"data:"):
            reply.chunks = []
            for event in events:
                if not reply.take(event):
                    break


async def _read_stream(reply: ModelResponse, response: aiohttp.ClientResponse, seconds: float) -> None:
    reply.chunks = []
    stream = EventStream(reply, response, seconds, lambda _: None)
    try:
        while event := await stream.next():
            if not reply.take(event):
                break
    except ServerFault as fault:
        fault.cause, fault.fix = "broken stream", "Look at the server's log and proxy."
        raise
    finally:
        response.close()


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
