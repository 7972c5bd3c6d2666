"""Reading server-sent events, within a deadline and a size."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Generic, TypeVar

import aiohttp

from ...contracts.sse import EventParser, ServerSentEvent
from .response import BaseResponse
from .transport import MAX_BODY_BYTES

R = TypeVar("R", bound=BaseResponse)

MAX_EVENTS = 20_000


class EventStream(Generic[R]):
    """An open event stream. One that was refused has a `reply` that says so, and no events."""

    def __init__(
        self,
        reply: R,
        response: aiohttp.ClientResponse | None,
        seconds: float,
        seen: Callable[[ServerSentEvent], None],
        rule_out_outage: Callable[[float], Awaitable[None]] | None = None,
    ) -> None:
        """`rule_out_outage` raises if the server has been down since a moment of `monotonic`."""
        self.reply = reply
        self.events: list[ServerSentEvent] = []  # all that have been read
        self._response = response
        self._seconds = seconds
        self._seen = seen
        self._rule_out_outage = rule_out_outage
        self._opened_at = monotonic()
        self._parser = EventParser()
        self._ready: deque[ServerSentEvent] = deque()
        self._bytes = 0

    async def next(self, timeout: float | None = None) -> ServerSentEvent | None:
        """The next event, or None once the stream has ended."""
        return await self._read(lambda _: True, "another event", timeout)

    async def until(
        self,
        wanted: Callable[[ServerSentEvent], object],
        what: str = "the awaited event",
        timeout: float | None = None,
    ) -> list[ServerSentEvent]:
        """The events up to and including the first wanted one."""
        start = len(self.events)
        if await self._read(wanted, what, timeout) is None:
            raise self.reply.failure(what, f"the stream ended after {len(self.events)} events")
        return self.events[start:]

    async def rest(self, timeout: float | None = None) -> list[ServerSentEvent]:
        """The remaining events of a stream that must end."""
        start = len(self.events)
        await self._read(lambda _: False, "the end of the stream", timeout)
        return self.events[start:]

    async def _read(
        self, wanted: Callable[[ServerSentEvent], object], what: str, timeout: float | None
    ) -> ServerSentEvent | None:
        seconds = timeout or self._seconds
        try:
            async with asyncio.timeout(seconds):
                while self._ready or await self._fill(what):
                    event = self._ready.popleft()
                    self.events.append(event)
                    self._seen(event)
                    if wanted(event):
                        return event
        except TimeoutError:
            fault = f"{len(self.events)} events, and not that, in {seconds:g} s"
        except aiohttp.ClientError:
            fault = f"the stream broke after {len(self.events)} events"
        else:
            fault = ""
        if self._rule_out_outage and self._response:
            # A server that shuts down may also end its streams in good order.
            await self._rule_out_outage(self._opened_at if fault else monotonic())
        if fault:
            raise self.reply.failure(what, fault)
        return None

    async def _fill(self, what: str) -> bool:
        while self._response and not self._ready and (chunk := await self._response.content.readany()):
            self._bytes += len(chunk)
            if self._bytes > MAX_BODY_BYTES or len(self.events) > MAX_EVENTS:
                raise self.reply.failure(what, f"an endless stream: {self._bytes:,} bytes so far")
            self._ready.extend(self._parser.feed(chunk))
        return bool(self._ready)
