"""The mock's time: the wall clock, or a fixed start, plus whatever a test has added."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import lru_cache
from math import modf
from typing import Any

LAST_SECOND = 253_402_300_799  # 9999-12-31T23:59:59Z
ROUNDING = 1e-5  # so that two waits of 0.1 s end within an advance of 0.2 s


@lru_cache(maxsize=16)
def _iso_second(second: float) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat().removesuffix("+00:00")


class Timer:
    """A callback that is due at a time of the mock's clock."""

    def __init__(self, clock: "Clock", due: float, callback: Callable[[], Any]) -> None:
        self.clock, self.due, self.callback = clock, due, callback
        self.handle = self.schedule()
        clock.timers[self] = None

    def schedule(self) -> asyncio.TimerHandle | None:
        """Have the loop fire it when it is due. On a clock that stands still, only `advance` gets there."""
        left = self.due - self.clock.now()
        return (
            None
            if self.clock.stands_still and left > 0
            else asyncio.get_running_loop().call_later(left, self.fire)
        )

    def cancel(self) -> None:
        if self.handle:
            self.handle.cancel()
        self.clock.timers.pop(self, None)

    def fire(self) -> None:
        self.cancel()
        self.callback()


class Clock:
    """Tells the time and runs timers; a test can advance it."""

    def __init__(self, start: float | None = None) -> None:
        """With a `start`, it stands there until it is advanced."""
        self.stands_still = start is not None
        self._base = time.time if start is None else lambda: start
        self.offset = 0.0
        self.timers: dict[Timer, None] = {}

    def now(self) -> float:
        return self._base() + self.offset

    def iso(self, after: float = 0) -> str:
        """An RFC 3339 timestamp, `after` seconds from now. Its text sorts as time does."""
        fraction, whole = modf(min(self._base() + self.offset + after, LAST_SECOND))
        carried, microseconds = divmod(round(fraction * 1e6), 1_000_000)
        return f"{_iso_second(whole + carried)}.{microseconds:06}+00:00"

    def call_later(self, seconds: float, callback: Callable[[], Any]) -> Timer:
        return Timer(self, self.now() + seconds, callback)

    async def sleep(self, seconds: float) -> None:
        woken = asyncio.Event()
        timer = self.call_later(seconds, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """`asyncio.timeout`, on this clock."""
        async with asyncio.timeout(None) as scope:
            timer = self.call_later(seconds, lambda: scope.reschedule(0))
            try:
                yield
            finally:
                timer.cancel()

    async def advance(self, seconds: float) -> None:
        """Move on, firing each timer at its own time, so that those it sets in turn fire too."""
        end = self.offset + seconds
        await settle()
        while self.timers:
            first = min(self.timers, key=lambda timer: timer.due)
            if first.due > self._base() + end + ROUNDING:
                break
            self.offset = max(self.offset, first.due - self._base())
            first.fire()
            await settle()
        self.offset = max(self.offset, end)
        for timer in self.timers:
            if timer.handle:
                timer.handle.cancel()
            timer.handle = timer.schedule()

    def stop(self) -> None:
        for timer in list(self.timers):
            timer.cancel()


async def settle() -> None:
    """Let work that needs no I/O run until it waits."""
    for _ in range(25):
        await asyncio.sleep(0)
