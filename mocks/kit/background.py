"""One event loop in a thread of its own, so that sync and async clients can share a mock."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from ..messages import Dropped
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


def start(work: Coroutine[Any, Any, T], spawn: Callable[[Coroutine[Any, Any, None]], object]) -> Future[T]:
    """Run work on the mock's loop, as a task of `spawn`. It goes on even if nobody waits for it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    async def run() -> None:
        try:
            outcome.set_result(await work)
        except asyncio.CancelledError:
            outcome.set_exception(Dropped())
        except Exception as error:
            outcome.set_exception(error)

    _loop().call_soon_threadsafe(spawn, run())
    return outcome


async def wait_async(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _loop()))
