"""Running cases, and recording how each one ended."""

import asyncio
import math
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, groupby
from pathlib import Path
from time import monotonic
from typing import Any

from ...contracts import InputError
from .check import Blocked, Case, Excluded, Failed, NotRun, Stopped, Unsupported
from .results import Results
from .scope import current_scope, scoped

INTERRUPTED = "the run was interrupted"

OnDone = Callable[[Case], None]

_running: ContextVar[tuple[Case, Results]] = ContextVar("running")


def current_case() -> Case | None:
    """Return the case whose body is running here, if any."""
    running = _running.get(None)
    return running[0] if running else None


@contextmanager
def keep_going() -> Iterator[None]:
    """In a check's body: record a failure or a skip, and go on to the next part."""
    try:
        yield
    except Stopped:
        raise
    except (Failed, NotRun) as ending:
        _record(*_running.get(), ending)


def evidence(text: str) -> None:
    """In a check's body: put what was seen into the report."""
    case, results = _running.get()
    results.note(case.check, text)


async def run_cases(
    cases: Iterable[Case],
    context: Any,
    results: Results,
    *,
    concurrency: int = 1,
    timeout: float = 300,
    on_done: OnDone | None = None,
) -> None:
    """Run each case as `body(context)`, phase by phase, in the order given. `timeout` is for one case.

    If this is cancelled, the cases that had not ended are recorded as blocked.
    """
    waiting = dict.fromkeys(sorted(cases, key=_turn))

    async def work(lanes: Iterator[list[Case]]) -> None:
        for case in chain.from_iterable(lanes):
            if results.stopped:
                return
            await _run_check(case, context, results, timeout)
            del waiting[case]
            if on_done:
                on_done(case)

    try:
        for _, group in groupby(list(waiting), _turn):
            queue = iter(due := _lanes(group))
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(concurrency, len(due))):
                    workers.create_task(work(queue))
    finally:
        for case in waiting:
            results.stopped = results.stopped or INTERRUPTED
            results.record(case.check, case.subjects, "blocked", results.stopped)


async def _run_check(case: Case, context: Any, results: Results, timeout: float) -> None:
    """Run a case, or one for each subject that its check discovers."""
    subjects: Iterable[str] = ()
    if case.check.discover:
        with suppress(Exception):  # the case without a subject meets it again, and records it
            subjects = await case.check.discover(context)
    async with asyncio.TaskGroup() as group:
        for each in [Case(case.check, subject) for subject in subjects] or [case]:
            group.create_task(_run_case(each, context, results, timeout))


async def _run_case(case: Case, context: Any, results: Results, timeout: float) -> None:
    check = case.check
    assert check.body
    _running.set((case, results))
    limit = max(check.timeout or 0, timeout)
    deadline, started = asyncio.timeout(limit), monotonic()
    async with scoped(context):
        try:
            async with deadline:
                await (check.body(context, case.subject) if case.subject else check.body(context))
        except Exception as ending:
            late = Blocked(f"it did not finish within {limit:g} s", "--timeout")
            _record(case, results, late if deadline.expired() else ending)
        else:
            results.passed(check, *case.subjects)
    results.add_time(check, monotonic() - started)


def _turn(case: Case) -> tuple[int, bool, float]:
    check = case.check
    return check.phase, check.alone, check.wave(case.subject) if check.wave and case.subject else math.inf


def _lanes(cases: Iterable[Case]) -> list[list[Case]]:
    """Split the cases of one turn into lanes. Those in a lane run one after another."""
    lanes: dict[object, list[Case]] = {}
    for case in cases:
        lane = (case.check.wave and case.subject) if case.check.alone else case
        lanes.setdefault(lane, []).append(case)
    return list(lanes.values())


def _record(case: Case, results: Results, ending: BaseException) -> None:
    if (scope := current_scope()) and not isinstance(ending, Excluded | Unsupported):
        scope.is_sound = False
    if isinstance(ending, BaseExceptionGroup):
        for inner in ending.exceptions:
            _record(case, results, inner)
    elif isinstance(ending, Failed):
        results.failed(case.check, ending, *case.subjects)
    elif isinstance(ending, NotRun):
        results.record(case.check, case.subjects, ending.status, ending.reason, ending.unlock)
        if isinstance(ending, Stopped):
            results.stopped = results.stopped or ending.reason
    elif isinstance(ending, InputError):  # a bad option that shows only once it is used
        results.record(case.check, case.subjects, "error", str(ending))
    elif isinstance(ending, AssertionError) and _is_outside(case.check.body, ending):
        line = traceback.extract_tb(ending.__traceback__)[-1].line or "an assertion to hold"
        failure = Failed(line.removeprefix("assert "), str(ending) or "it is false", cause=line)
        results.failed(case.check, failure, *case.subjects)
    else:
        frames = traceback.extract_tb(ending.__traceback__)[-3:]
        place = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
        results.record(
            case.check, case.subjects, "error", f"{type(ending).__name__}: {ending!s:.300} ({place})"
        )


def _is_outside(body: object, error: BaseException) -> bool:
    """Return whether another package's check made an assertion. One of our own is a fault of ours."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    modules = getattr(body, "func", body).__module__, frame.f_globals.get("__name__", "")
    return not any(name.startswith("hermes_testkit.") for name in modules)
