"""Seeded, shrinking Hypothesis tests and state machines whose bodies are coroutines.

Hypothesis cannot re-enter a running event loop, so it runs in a worker thread and hands each
coroutine back to the caller's loop. Importing this module imports Hypothesis.
"""

import asyncio
import contextvars
import functools
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar
from unittest.mock import patch

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.errors import HypothesisException
from hypothesis.internal import charmap
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test
from hypothesis.strategies import SearchStrategy

from ..engine.check import Failed
from .alphabets import characters_of

T = TypeVar("T")
M = TypeVar("M", bound="Machine")
P = ParamSpec("P")

SHRINK_SECONDS = 30

_THREADS = ThreadPoolExecutor(max_workers=32, thread_name_prefix="hypothesis")
# Held by the one search that is computing: `ast.parse`, which Hypothesis calls, is not
# thread-safe on Python 3.11.
_computing = threading.Lock()
_searches: set["_Search"] = set()
_isolation = ExitStack()


class _Stop(BaseException):
    """Ends a search at once: Hypothesis lets anything that is not an `Exception` through."""


class _Search:
    """One Hypothesis run: the bridge to the caller's loop, and the simplest failure so far."""

    def __init__(self, shrinks: int) -> None:
        self.loop = asyncio.get_running_loop()
        self.shrinks = shrinks
        self.failure: Failed | None = None
        self.error: BaseException | None = None
        self.cancelled = False
        self.give_up_at: float | None = None
        self.pending: Future[Any] | None = None

    def begin_example(self) -> None:
        """Count an attempt to shrink; each costs real requests, so their number and time are bounded."""
        if self.failure:
            self.shrinks -= 1
            self.give_up_at = self.give_up_at or time.monotonic() + SHRINK_SECONDS
        if self.shrinks < 0 or self.cancelled or (self.give_up_at and time.monotonic() > self.give_up_at):
            raise _Stop

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the caller's loop. Only `Failed` is worth shrinking."""
        self.pending = asyncio.run_coroutine_threadsafe(coroutine, self.loop)
        if self.cancelled:
            self.pending.cancel()
        _computing.release()
        try:
            return self.pending.result()
        except Failed as failure:
            self.failure = failure
            raise
        except HypothesisException:  # `assume(False)`
            raise
        except BaseException as error:
            self.error = self.error or error
            raise _Stop from error
        finally:
            _computing.acquire()

    async def run(self, test: Callable[[], None]) -> None:
        def in_thread() -> None:
            try:
                with _computing:
                    test()
            except _Stop:
                pass
            except Exception:
                # A live target may answer a repeat differently, which Hypothesis calls flaky.
                # The failure that was seen still stands.
                if not self.failure:
                    raise

        with _isolated(self):
            done = self.loop.run_in_executor(_THREADS, contextvars.copy_context().run, in_thread)
            try:
                await asyncio.shield(done)
            except asyncio.CancelledError:
                self.cancelled = True
                if self.pending:
                    self.pending.cancel()
                await asyncio.wait([done])
                raise
        if outcome := self.failure or self.error:
            raise outcome


@contextmanager
def _isolated(search: _Search) -> Generator[None]:
    """Keep Hypothesis out of the user's folder and source while any search runs.

    It would write its caches to `./.hypothesis`, and mix the literals of every loaded local
    module into what it generates: that breaks seeds, and could send a user's secret to a target.
    """
    if not _searches:
        home = configuration.storage_directory(intent_to_write=False).home_directory
        _isolation.callback(configuration.set_hypothesis_home_dir, home)
        configuration.set_hypothesis_home_dir(
            _isolation.enter_context(tempfile.TemporaryDirectory(prefix="hermes-testkit-"))
        )
        _isolation.enter_context(patch.object(providers, "_get_local_constants", Constants))
        _isolation.enter_context(patch.object(charmap, "intervals_from_codec", characters_of))
    _searches.add(search)
    try:
        yield
    finally:
        _searches.remove(search)
        if not _searches:
            _isolation.close()


def _settings(examples: int, steps: int = 1) -> hypothesis.settings:
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        print_blob=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),  # pyright: ignore[reportArgumentType]
    )


async def for_all(
    strategy: SearchStrategy[T],
    test: Callable[[T], Awaitable[object]],
    *,
    seed: int,
    examples: int = 10,
    shrinks: int = 40,
) -> None:
    """Await `test` on generated values, and raise the `Failed` of the simplest one that fails.

    Any other exception ends the search at once and is raised as it is.
    """
    search = _Search(shrinks)

    async def call(value: T) -> None:
        await test(value)

    @hypothesis.seed(seed)
    @_settings(examples)
    @hypothesis.given(strategy)
    def holds(value: T) -> None:
        search.begin_example()
        search.wait(call(value))

    await search.run(holds)  # pyright: ignore[reportArgumentType]


class Machine(RuleBasedStateMachine):
    """A state machine with async rules. Put `@step` under each `@rule` or `@initialize`, and
    `@blocking` under each `@invariant`. Every sequence gets a new machine."""

    search: _Search

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[str] = []

    async def close(self) -> None:
        """Remove what this sequence made."""

    def teardown(self) -> None:
        failure = self.search.failure
        try:
            self.search.wait(self.close())
        except Failed:
            if failure is None:
                raise
            self.search.failure = failure


def blocking(method: Callable[Concatenate[M, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[M, P], T]:
    """Let Hypothesis call an async method of a `Machine`. A failure names the steps before it."""

    @functools.wraps(method)
    def call(machine: M, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return machine.search.wait(method(machine, *args, **kwargs))
        except Failed as failure:
            failure.cause = failure.cause or failure.expected
            failure.observed += f", after: {'; '.join(machine.steps) or 'no steps'}"
            raise

    return call


def step(method: Callable[Concatenate[M, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[M, P], T]:
    """`blocking`, and the call is recorded in `machine.steps`."""
    run = blocking(method)

    @functools.wraps(method)
    def call(machine: M, /, *args: P.args, **kwargs: P.kwargs) -> T:
        shown = ", ".join(f"{name}={value!r:.60}" for name, value in kwargs.items())
        machine.steps.append(f"{method.__name__}({shown})")
        return run(machine, *args, **kwargs)

    return call


async def run_machine(
    make: Callable[[], Machine], *, seed: int, examples: int = 5, steps: int = 12, shrinks: int = 40
) -> None:
    """Run sequences on machines from `make`, and raise the `Failed` of the shortest that fails."""
    search = _Search(shrinks)

    @hypothesis.seed(seed)
    def machine() -> Machine:
        search.begin_example()
        made = make()
        made.search = search
        return made

    settings = _settings(examples, steps)
    await search.run(lambda: run_state_machine_as_test(machine, settings=settings))  # pyright: ignore[reportArgumentType]
