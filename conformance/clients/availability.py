"""Whether the target as a whole is up, which tells an outage from a fault in one answer."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic

from ..engine.check import Blocked, Stopped
from ..engine.waiting import poll
from .run_state import RunState

UNAVAILABLE = (502, 503, 504)
_PROBE_PAUSE = 0.25
_LEAST_GAP, _MOST_GAP = 0.01, 1.0  # seconds between requests under a rate limit


class Interrupted(Blocked):
    """An outage cut an exchange short, and the target is back."""


class Availability:
    """Holds requests back in an outage or under a rate limit. `why_down` probes; "" means up."""

    def __init__(self, state: RunState, why_down: Callable[[], Awaitable[str]]) -> None:
        self._state = state
        self._why_down = why_down
        self._downtime = 0.0  # seconds, in all
        self.limited_at = 0.0  # when a rate limit last showed
        self._probing = asyncio.Lock()
        self.is_down = False
        self._was_given_up = False
        self._seen_up_at = self._back_at = 0.0
        self._gap = self._next_turn = self._slowed_at = 0.0

    def uptime(self) -> float:
        """Return the time on a clock that stands still while the target is down."""
        return monotonic() - self._downtime

    async def turn(self) -> None:
        """Wait until a request may go: after an outage, and at the pace that rate limits have taught."""
        if self.is_down:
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
        asked_at, state = monotonic(), self._state
        async with self._probing:
            if not state.stopped and self._seen_up_at < asked_at:
                await self._wait_until_up()
        if state.stopped:
            raise Stopped(state.stopped)
        return self._back_at > since

    async def rule_out_outage(self, since: float) -> None:
        """Raise `Interrupted` or `Stopped` if an outage explains what went missing since a moment."""
        if await self.was_down(since):
            raise Interrupted("the target was down for a moment")

    async def _wait_until_up(self) -> None:
        options, began = self._state.options, monotonic()

        async def probe() -> str:
            probed_at = monotonic()
            if why := await self._why_down():
                self.is_down = True
            else:
                self._seen_up_at = probed_at
            return why

        # Cleanup does not sit out the whole wait again.
        patience = 0 if self._was_given_up else max(options.timeout, options.wait)
        if why := await poll(probe, lambda why: not why, patience, every=_PROBE_PAUSE):
            self._was_given_up = True
            self._state.stop(f"the target stopped answering: {why}")
        if self.is_down:
            self._back_at = monotonic()
            self._downtime += self._back_at - began
        self.is_down = self._was_given_up = False
