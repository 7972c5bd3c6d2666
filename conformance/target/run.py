"""One whole run: options in, report out."""

import asyncio
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ...contracts import load
from ...reports import Report, TargetInfo
from ..baseline import label_departures
from ..checks import load_suite
from ..outcome import build_report
from ..registry import Case, Check, Suite
from ..runner import current_case, run_cases
from ..selection import Selection, select
from .opening import open_target
from .options import Options
from .target import Target

Progress = Callable[[int], AbstractContextManager[Callable[[Case], None] | None]]

_UNRECORDED = {"url", "token", "other_token", "token_command", "other_token_command", "headers", "out"}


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
        target.results.repeat = partial(
            _repeat, command or f"hermes-testkit {suite.name} --seed {options.seed}"
        )
        with progress(len(selection.cases)) as on_done:
            await _run(target, selection, on_done, interrupt or asyncio.Event())
        info = _info(target)
        if describe:
            describe(target, info)
    for case in selection.left_out:
        target.results.record(case.check, case.subjects, "excluded", "left out by --only or --skip")
    for watch in selection.muted:
        target.results.forget(watch)
        target.results.record(watch, (), "excluded", "left out by --only or --skip")
    report = build_report(
        suite.name,
        target.results,
        target.redactor,
        started=started,
        contracts=contracts,
        operations=target.coverage.operations,
        methods=target.coverage.methods,
        run_id=target.run_id,
        seed=options.seed,
        shard=options.shard,
        options=_recorded(options),
        target=info,
        leftovers=target.leftovers,
    )
    label_departures(report, suite)
    if options.shard and options.shard[1] > 1 and report.verdict == "conformant":
        report.verdict = "partial"
    return report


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


def _repeat(command: str, check: Check, subject: str) -> str:
    """A watch has no traffic of its own, so its finding is repeated by the case that caused it."""
    case = current_case()
    return f"{command} --only {shlex.quote(case.name if case else subject or check.id)}"


def _info(target: Target) -> TargetInfo:
    options = target.options
    url = "" if target.embedded else str(options.url).partition("?")[0]
    return TargetInfo(
        name=url or f"embedded mock, like {options.like}",
        url=url,
        environment="gateway" if options.is_gateway else "control-plane",
        owners=[f"{owner['tenantId']}/{owner['subjectId']}" for owner in target.owners.values()],
        capabilities=target.capabilities,
        components=target.components,
        notes=["The target was the mock of hermes-testkit itself."] if target.embedded else [],
    )


def _recorded(options: Options) -> dict[str, Any]:
    """The options that differ from their defaults, without those that hold secrets."""
    defaults, recorded = Options(), {}
    for name in (field.name for field in fields(options) if field.name not in _UNRECORDED):
        if (value := getattr(options, name)) != getattr(defaults, name):
            plain = sorted(value) if isinstance(value, frozenset) else value
            recorded[name] = str(value) if name in ("ca_file", "contracts") else plain
    return recorded
