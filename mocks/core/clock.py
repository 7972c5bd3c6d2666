"""The mock's time: the wall clock plus whatever a test has added."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

LAST_SECOND = 253_402_300_799  # 9999-12-31T23:59:59Z


class Timer:
    """A callback that is due at a time of the mock's clock."""

    def __init__(self, clock: "Clock", due: float, callback: Callable[[], Any]) -> None:
        self.clock, self.due, self.callback = clock, due, callback
        self.handle = asyncio.get_running_loop().call_later(due - clock.now(), self.fire)
        clock.timers[self] = None

    def cancel(self) -> None:
        self.handle.cancel()
        self.clock.timers.pop(self, None)

    def fire(self) -> None:
        self.cancel()
        self.callback()


class Clock:
    """Tells the time and runs timers; a test can advance it."""

    def __init__(self) -> None:
        self.offset = 0.0
        self.timers: dict[Timer, None] = {}

    def now(self) -> float:
        return time.time() + self.offset

    def iso(self, after: float = 0) -> str:
        """An RFC 3339 timestamp, `after` seconds from now. Its text sorts as time does."""
        return datetime.fromtimestamp(min(self.now() + after, LAST_SECOND), UTC).isoformat(
            timespec="microseconds"
        )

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
            if first.due > time.time() + end:
                break
            self.offset = max(self.offset, first.due - time.time())
            first.fire()
            await settle()
        self.offset = max(self.offset, end)
        for timer in self.timers:
            timer.handle.cancel()
            timer.handle = asyncio.get_running_loop().call_later(timer.due - self.now(), timer.fire)

    def stop(self) -> None:
        for timer in list(self.timers):
            timer.cancel()


async def settle() -> None:
    """Let work that needs no I/O run until it waits."""
    for _ in range(25):
        await asyncio.sleep(0)
