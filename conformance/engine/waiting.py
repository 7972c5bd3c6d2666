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
    clock: Callable[[], float] = monotonic,
    extend: Callable[[], Awaitable[bool]] | None = None,
) -> T:
    """Look until the result is as wanted or the time is over, and return the last result either way.

    Without `every`, the pause grows from 5 ms to 1 s. When the time is over, `extend` may grant another look.
    """
    deadline, pause = clock() + seconds, every or 0.005
    while not until(seen := await look()):
        if clock() >= deadline and not (extend and await extend()):
            break
        await asyncio.sleep(pause)
        pause = every or min(pause * 1.5, 1)
    return seen
