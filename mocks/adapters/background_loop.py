"""One event loop in a thread of its own, so that sync and async clients can share a mock."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from ..core.messages import Dropped
from .server import new_loop

T = TypeVar("T")
Spawn = Callable[[Coroutine[Any, Any, None]], object]


def _loop() -> asyncio.AbstractEventLoop:
    return _loop_of(os.getpid())  # a forked child inherits the loop, but not the thread that runs it


@cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    loop = new_loop()
    threading.Thread(target=loop.run_forever, name="hermes-mock", daemon=True).start()
    return loop


def require_process(pid: int) -> None:
    """Refuse a forked child the use of a mock that process `pid` started: it has only a dead copy."""
    if pid != os.getpid():
        raise RuntimeError(
            "this mock belongs to the parent process; in a forked child, start another mock, "
            "or reach the parent's hermes_server by its URL"
        )


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Run work on the mock's loop and block until it ends."""
    return asyncio.run_coroutine_threadsafe(work, _loop()).result()


def start(work: Coroutine[Any, Any, T], spawn: Spawn) -> Future[T]:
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
    """Run work on the mock's loop and await its end."""
    return await result_of(asyncio.run_coroutine_threadsafe(work, _loop()))


async def result_of(future: Future[T]) -> T:
    """Await a future of another thread, under asyncio or trio."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return await asyncio.wrap_future(future)
    import trio  # pyright: ignore[reportMissingImports]

    done, token = trio.Event(), trio.lowlevel.current_trio_token()

    def wake(_: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()
