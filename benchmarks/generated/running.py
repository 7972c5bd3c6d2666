"""Running cases on a mock whose handlers are wrapped."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import cache

from hermes_testkit.conformance.engine.check import Case, Check
from hermes_testkit.conformance.engine.options import Options
from hermes_testkit.conformance.engine.runner import run_cases
from hermes_testkit.conformance.suites.contract_suite import load_suite
from hermes_testkit.conformance.suites.open_target import open_target
from hermes_testkit.contracts import pinned
from hermes_testkit.mocks.core.registry import SEEDED, Handler, Override
from hermes_testkit.reports.model import Status


@cache
def cases_of(side: str) -> dict[str, Case]:
    """Return, by name, the cases that test `http` or `gateway`."""
    cases = load_suite().cases(pinned())
    return {case.name: case for case in cases if (case.check.applies_to == "gateway") == (side == "gateway")}


async def first_failure(
    wrappers: list[tuple[Handler | str, Handler]],
    cases: Iterable[Case],
    timeout: float,
    on_done: Callable[[Case], None] = lambda case: None,
) -> tuple[str, str] | None:
    """Run cases one by one until a check fails. Return that case's name and the check's id."""
    logging.disable(logging.CRITICAL)  # a seeded crash is not news
    SEEDED["generated"] = Override("generated", "defect", "", (), "check", wrappers)
    try:
        async with open_target(Options(defects=("generated",), timeout=timeout)) as target:
            results, failed, record = target.state.results, asyncio.Future[str](), target.state.results.record

            def notice(check: Check, subjects: Iterable[str], status: Status, *more: str) -> None:
                if status == "failed" and not failed.done():
                    failed.set_result(check.id)
                record(check, subjects, status, *more)

            results.record = notice  # pyright: ignore[reportAttributeAccessIssue]
            for case in cases:
                run = asyncio.create_task(run_cases([case], target, results, timeout=10 * timeout))
                await asyncio.wait([run, failed], return_when=asyncio.FIRST_COMPLETED)
                if failed.done():
                    run.cancel()
                    await asyncio.wait([run])
                    return case.name, failed.result()
                on_done(case)
    finally:
        del SEEDED["generated"]
    return None
