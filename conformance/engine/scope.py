"""What lasts as long as one case: the things to undo when it ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field

from .check import Failed, NotRun


@dataclass(eq=False)
class CaseScope:
    """The lifetime of a case, or of a piece of work that is cleared away like one."""

    context: object  # what the body was given
    is_sound: bool = True  # nothing has failed or been cut short, so what it used can be used again
    is_awaited: bool = False  # cases wait for it, so it must not wait for them
    endings: list[Callable[[], Awaitable[object]]] = field(default_factory=list)  # run last in, first out


_scope: ContextVar[CaseScope | None] = ContextVar("scope", default=None)


def current_scope() -> CaseScope | None:
    """Return the scope of the running case. Work that checks share has none: it lasts for the run."""
    return _scope.get()


@asynccontextmanager
async def scoped(context: object, *, is_awaited: bool = False) -> AsyncIterator[CaseScope]:
    """Run a block in a new scope. If the run is interrupted, its endings are left to the run's cleanup."""
    token = _scope.set(scope := CaseScope(context, is_awaited=is_awaited))
    try:
        yield scope
    except asyncio.CancelledError:
        scope.endings.clear()
        raise
    except Exception:
        scope.is_sound = False
        raise
    finally:
        _scope.reset(token)
        while scope.endings:
            with suppress(NotRun, Failed):
                await scope.endings.pop()()


def unscoped() -> Context:
    """Return a copy of the current context, for a task that outlives the case that starts it."""
    context = copy_context()
    context.run(_scope.set, None)
    return context
