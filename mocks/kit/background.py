"""One event loop in a thread of its own, so that sync and async clients can share a mock."""

import asyncio
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

from ..server import new_loop

T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = new_loop()
    threading.Thread(target=loop.run_forever, name="hermes-mock", daemon=True).start()
    return loop


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Run work on the mock's loop and block until it ends."""
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


async def wait_async(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _loop()))
