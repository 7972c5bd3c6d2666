"""One whole run: options in, report out."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime

from ...contracts import load
from ...reports import Report, TargetInfo
from ..clients.target import Target
from ..engine.check import Case, Suite
from ..engine.options import Options
from ..engine.runner import run_cases
from ..engine.selection import Selection, select
from .contract_suite import load_suite
from .open_target import open_target
from .reporting import info_of, report_of, set_repeat

Progress = Callable[[int], AbstractContextManager[Callable[[Case], None] | None]]


async def run_check(
    options: Options,
    suite: Suite | None = None,
    *,
    progress: Progress = lambda total: nullcontext(),
    interrupt: asyncio.Event | None = None,
    command: str = "",
    describe: Callable[[Target, TargetInfo], None] | None = None,
) -> Report:
    """Run a suite and clean up. Raises `InputError` if the run cannot be made.

    Setting `interrupt` ends the checks early, with a report. `command` is the command line without its
    selection, from which each finding's repeat command is made. `describe` adds to the report's target.
    """
    started = datetime.now(UTC)
    suite = suite or load_suite()
    contracts = load(options.contracts)
    selection = select(suite, contracts, options)
    async with open_target(options, contracts) as target:
        set_repeat(target, command or f"hermes-testkit {suite.name} --seed {options.seed}")
        with progress(len(selection.cases)) as on_done:
            await _run(target, selection, on_done, interrupt or asyncio.Event())
        info = info_of(target)
        if describe:
            describe(target, info)
    return report_of(target, suite, selection, options, started, info)


async def _run(
    target: Target, selection: Selection, on_done: Callable[[Case], None] | None, interrupt: asyncio.Event
) -> None:
    checks = asyncio.create_task(
        run_cases(
            selection.cases,
            target,
            target.results,
            concurrency=target.options.concurrency,
            timeout=target.options.case_timeout,
            on_done=on_done,
        )
    )
    stopper = asyncio.create_task(interrupt.wait())
    try:
        await asyncio.wait([checks, stopper], return_when=asyncio.FIRST_COMPLETED)
    finally:
        checks.cancel()
        stopper.cancel()
        await asyncio.wait([checks])
    if not checks.cancelled():
        checks.result()
    target.results.stopped = target.results.stopped or target.wire.dead or ""
