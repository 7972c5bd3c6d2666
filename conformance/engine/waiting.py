"""Waiting for something by looking again."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

T = TypeVar("T")


async def poll(
    look: Callable[[], Awaitable[T]],
    until: Callable[[T], object],
    seconds: float,
    *,
    every: float | None = None,
    pause: float = 0,
    clock: Callable[[], float] = monotonic,
    extend: Callable[[], Awaitable[bool]] | None = None,
) -> T:
    """Look until the result is as wanted or the time is over, and return the last result either way.

    Without `every`, the pause doubles, up to 2 s. At the end, `extend` may grant another look.
    """
    deadline, pause = clock() + seconds, every or max(pause, 0.02)
    while not until(seen := await look()):
        if clock() >= deadline and not (extend and await extend()):
            break
        await asyncio.sleep(every or min(pause, max(deadline - clock(), 0.01)))
        pause = every or min(pause * 2, 2)
    return seen
