"""One event loop in a thread of its own, so that sync and async clients can share a mock."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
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
    tasks: list[asyncio.Task[T]] = []  # the loop alone would not keep it alive
    ended: SimpleQueue[asyncio.Task[T]] = SimpleQueue()  # much quicker than a Future

    def begin() -> None:
        tasks.append(asyncio.create_task(work))
        tasks[0].add_done_callback(ended.put)

    _loop().call_soon_threadsafe(begin)
    if (task := ended.get()).cancelled():
        raise CancelledError
    return task.result()


def start(work: Coroutine[Any, Any, T], spawn: Spawn, report: Callable[[T | Exception], object]) -> None:
    """Run work on the mock's loop, as a task of `spawn`, and `report` its result or error from there."""

    async def run() -> None:
        try:
            outcome = await work
        except asyncio.CancelledError:
            outcome = Dropped()
        except Exception as error:
            outcome = error
        loop.call_soon(report, outcome)  # last, so that the woken thread need not wait for this one

    loop = _loop()
    loop.call_soon_threadsafe(spawn, run())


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
