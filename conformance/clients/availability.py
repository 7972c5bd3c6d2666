"""Whether the target as a whole is up, which tells an outage from a fault in one answer."""

import asyncio
from time import monotonic
from typing import TYPE_CHECKING

from websockets.exceptions import InvalidStatus, WebSocketException

from ..engine.check import Blocked, Stopped
from .transport import NoAnswer, explain
from .websocket import TOKEN_REFUSED, open_socket

if TYPE_CHECKING:
    from .target import Target

UNAVAILABLE = (502, 503, 504)
_PROBE_PAUSE = 0.25
_LEAST_GAP, _MOST_GAP = 0.01, 1.0  # seconds between requests under a rate limit


class Interrupted(Blocked):
    """An outage cut an exchange short, and the target is back."""


class Availability:
    """Probes with the simplest request that has worked: a GET, or a gateway's WebSocket upgrade."""

    def __init__(self, target: "Target") -> None:
        self.target = target
        self.downtime = 0.0  # seconds, in all
        self.limited_at = 0.0  # when a rate limit last showed
        self._probing = asyncio.Lock()
        self._is_down = False
        self._was_given_up = False
        self._seen_up_at = self._back_at = 0.0
        self._gap = self._next_turn = self._slowed_at = 0.0

    async def turn(self) -> None:
        """Wait until a request may go: after an outage, and at the pace that rate limits have taught."""
        if self._is_down:
            await self.was_down(monotonic())
        if self._gap:
            now = monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._gap
            self._gap = self._gap * 0.98 if self._gap > _LEAST_GAP / 4 else 0
            await asyncio.sleep(turn - now)

    def slow_down(self, sent_at: float) -> None:
        """Note a 429. Requests that were under way together count as one."""
        self.limited_at = monotonic()
        if sent_at > self._slowed_at:
            self._slowed_at = self.limited_at
            self._gap = min(max(self._gap * 1.5, _LEAST_GAP), _MOST_GAP)

    async def was_down(self, since: float) -> bool:
        """Whether the target has been down since a moment. Waits for its return, or raises `Stopped`."""
        asked_at, wire = monotonic(), self.target.wire
        async with self._probing:
            if not wire.dead and self._seen_up_at < asked_at:
                await self._wait_until_up()
        if wire.dead:
            raise Stopped(wire.dead)
        return self._back_at > since

    async def rule_out_outage(self, since: float) -> None:
        """Raise `Interrupted` or `Stopped` if an outage explains what went missing since a moment."""
        if await self.was_down(since):
            raise Interrupted("the target was down for a moment")

    async def _wait_until_up(self) -> None:
        options, began = self.target.options, monotonic()
        # Cleanup does not sit out the whole wait again.
        patience = 0 if self._was_given_up else max(options.timeout, options.wait)
        while True:
            probed_at = monotonic()
            if not (why := await self._why_down()):
                break
            self._is_down = True
            if monotonic() - began >= patience:
                self._was_given_up = True
                self.target.wire.dead = f"the target stopped answering: {why}"
                return
            await asyncio.sleep(_PROBE_PAUSE)
        self._seen_up_at = probed_at
        if self._is_down:
            self._back_at = monotonic()
            self.downtime += self._back_at - began
        self._is_down = self._was_given_up = False

    async def _why_down(self) -> str:
        target = self.target
        sent_at, token = monotonic(), target.credential.token
        refused = TOKEN_REFUSED if target.options.is_gateway else (401,)
        try:
            status = await self._probe()
            if status in refused and await target.renew(target.credential, token):
                status = await self._probe()
        except NoAnswer as silence:
            return str(silence)
        if status in refused:
            target.lose_token()
        if status == 429:
            self.slow_down(sent_at)
        # A proxy's rate limit says nothing of what is behind it, so it does not end an outage.
        return f"it answers {status}" if status in UNAVAILABLE or (status == 429 and self._is_down) else ""

    async def _probe(self) -> int:
        target = self.target
        if not target.options.is_gateway:
            return await target.http.heartbeat()
        try:
            async with open_socket(str(target.gateway_url), target.headers, target.ssl, target.timeout):
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code
        except (OSError, WebSocketException) as error:
            raise NoAnswer(explain(error, target.timeout)) from None
