"""Running a suite from the command line: progress, signals, and the end of it."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import click

from ...contracts import InputError
from ...mocks.adapters.server import new_loop
from ...reports import Report
from ..engine.check import Case, Suite
from ..engine.options import Options
from ..suites.run import run_check
from .hangup import surviving_hangup
from .summary import progress
from .target_options import repeat_command

T = TypeVar("T")

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_async(work: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(work)


def run_suite(options: Options, suite: Suite, **more: Any) -> Report:
    """`run_check` with a progress display. A signal ends the checks and cleans up; a second one gives up.

    SIGHUP never gives up: a closing terminal sends it more than once.
    """
    context = click.get_current_context()
    command = repeat_command(context)
    interrupt = asyncio.Event()

    def hang_up() -> None:
        with suppress(RuntimeError):  # no loop runs once the report is being written
            asyncio.get_running_loop().call_soon_threadsafe(interrupt.set)

    context.with_resource(surviving_hangup(hang_up))

    @contextmanager
    def while_checking(total: int) -> Iterator[Callable[[Case], None]]:
        loop = asyncio.get_running_loop()

        def stop(*_: object) -> None:
            _on_signals(give_up)
            loop.call_soon_threadsafe(wind_down)

        _on_signals(stop)
        with progress(total) as on_done:
            yield on_done

    def wind_down() -> None:
        click.echo("Interrupted; cleaning up. Interrupt again to leave that to `cleanup`.", err=True)
        interrupt.set()

    def give_up(*_: object) -> None:
        if interrupt.is_set():
            _leave(options)
        raise KeyboardInterrupt

    before = [signal.getsignal(number) for number in _SIGNALS]
    _on_signals(give_up)
    try:
        return run_async(
            run_check(options, suite, progress=while_checking, interrupt=interrupt, command=command, **more)
        )
    except KeyboardInterrupt:
        raise InputError("interrupted before any check ran") from None
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)


def _on_signals(handler: Callable[..., None]) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)


def _leave(options: Options) -> None:
    """End at once: unwinding would start the cleanup that the user has just called off."""
    with suppress(OSError):
        os.write(2, f"Gave up. To remove what is left: hermes-testkit cleanup {options.out}\n".encode())
    os._exit(2)
