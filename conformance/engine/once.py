"""Work that several checks share: it runs once, when the first of them needs it."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from .check import Blocked
from .scope import unscoped

T = TypeVar("T")
P = ParamSpec("P")


class Once:
    """Keeps the result, or the exception, of each piece of work by its key.

    Shielded work outlives a check that is cancelled. Other work ends with it, and blocks whoever asks next.
    """

    def __init__(self, *, shielded: bool = True) -> None:
        self._shielded = shielded
        self._tasks: dict[Hashable, asyncio.Task[Any]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tasks

    async def get(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Return the result of `work()`, which is started only if the key is new."""
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(work(), context=unscoped())
        task = self._tasks[key]
        if task.cancelled():
            raise Blocked("an earlier step did not finish", "--timeout")
        return await (asyncio.shield(task) if self._shielded else task)

    def forget(self, key: Hashable) -> None:
        """Let the next check that needs this work start it again."""
        del self._tasks[key]

    async def close(self) -> None:
        """Cancel what still runs, and wait for it to end."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)


class _HasOnce(Protocol):
    shared: Once


S = TypeVar("S", bound=_HasOnce)


def once(
    method: Callable[Concatenate[S, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """Run a method once for each set of arguments, through the `shared` of its object."""

    @wraps(method)
    async def run(owner: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await owner.shared.get((run, *args, *kwargs.items()), lambda: method(owner, *args, **kwargs))

    return run
