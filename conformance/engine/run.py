"""The one skeleton of a run: open a target, run the cases, close it, and report.

A command's `Runner` says only how its target is opened and described. One that only watches traffic has a
suite of invariants, and a `drive` that waits until the run is interrupted.
"""

import asyncio
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Generic, TypeVar

from ...contracts import Contracts
from ...reports import Coverage, Leftover, Redactor, Report, TargetInfo, verdict_of
from ...reports.model import Depth
from .check import Case, Check, Suite
from .known_failures import label_departures
from .options import RunOptions
from .redaction import redacted
from .results import Results
from .runner import OnDone, current_case, run_cases
from .selection import select

C = TypeVar("C")
Progress = Callable[[int], AbstractContextManager[OnDone | None]]

NOTHING_CHECKED = "nothing was checked: each selected check is unsupported or excluded on this target"
_LEFT_OUT = "left out by --only or --skip"


@dataclass
class Run(Generic[C]):
    """A run whose target is open. `context` is what each check's body is given."""

    context: C
    results: Results
    redactor: Redactor


@dataclass
class Description:
    """What a report says besides its results."""

    target: TargetInfo
    options: dict[str, Any] = field(default_factory=dict)
    depths: dict[str, Depth] = field(default_factory=dict)  # an operation or method not in it is untried
    leftovers: list[Leftover] = field(default_factory=list)
    run_id: str = ""
    seed: int = 0


class Runner(ABC, Generic[C]):
    """One suite, selected for one target. Making it contacts nothing; `run` does."""

    concurrency: int = 1
    case_timeout: float = 300

    def __init__(self, suite: Suite, contracts: Contracts, options: RunOptions) -> None:
        self.suite, self.contracts, self._options = suite, contracts, options
        self.selection = select(suite, contracts, options)
        self.command = f"hermes-testkit {suite.name}"  # repeats the run, without its selection

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[Run[C]]:
        """Reach the target, or raise `InputError`. Leaving the block cleans up."""

    @abstractmethod
    def describe(self, run: Run[C]) -> Description:
        """Describe a run that has been cleaned up."""

    async def drive(self, run: Run[C], cases: Iterable[Case], on_done: OnDone | None) -> None:
        """Run the cases. An interrupt cancels this."""
        limits = {"concurrency": self.concurrency, "timeout": self.case_timeout}
        await run_cases(cases, run.context, run.results, on_done=on_done, **limits)

    async def run(
        self, interrupt: asyncio.Event | None = None, progress: Progress = lambda total: nullcontext()
    ) -> Report:
        """Make the whole run. Setting `interrupt` ends the checks early, with cleanup and a report."""
        started, cases = datetime.now(UTC), self.selection.cases
        async with self.open() as run:
            with progress(len(cases)) as on_done:
                await self.run_until(interrupt or asyncio.Event(), run, cases, on_done)
        return self.report(run, started)

    async def run_until(
        self, interrupt: asyncio.Event, run: Run[C], cases: Iterable[Case], on_done: OnDone | None = None
    ) -> None:
        """Drive the cases until they have ended or `interrupt` is set."""
        run.results.repeat = self._repeat
        work = asyncio.create_task(self.drive(run, cases, on_done))
        stopper = asyncio.create_task(interrupt.wait())
        try:
            await asyncio.wait([work, stopper], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            stopper.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    def _repeat(self, check: Check, subject: str) -> str:
        name = subject or check.id
        if case := current_case():  # an invariant has no traffic of its own
            name = case.check.id if case.check.discover else case.name
        return f"{self.command} --only {shlex.quote(name)}"

    def report(self, run: Run[C], started: datetime, *, is_part: bool = False) -> Report:
        """Return the redacted report. A shard or another part of a run need not have shown anything."""
        about, results, options = self.describe(run), run.results, self._options
        for invariant in self.selection.muted:
            results.forget(invariant)
        for case in (*self.selection.left_out, *map(Case, self.selection.muted)):
            results.record(case.check, case.subjects, "excluded", _LEFT_OUT)
        checks = results.records()
        selection = {"only": options.only, "skip": options.skip, "shard": options.shard}
        report = Report(
            verdict=verdict_of(checks),
            runner=self.suite.name,
            tool_version=version("hermes-testkit"),
            started_at=started.isoformat(timespec="seconds"),
            seconds=round((datetime.now(UTC) - started).total_seconds(), 1),
            contracts=self.contracts.checksums,
            checks=checks,
            coverage=Coverage.of(self.contracts, about.depths),
            stopped=results.stopped,
            run_id=about.run_id,
            directory=os.getcwd(),
            seed=about.seed,
            shard=options.shard,
            options=about.options | {name: value for name, value in selection.items() if value},
            target=about.target,
            leftovers=about.leftovers,
        )
        report = redacted(report, run.redactor)
        label_departures(report)
        if options.shard and options.shard[1] > 1 and report.verdict == "conformant":
            report.verdict = "partial"
        if not (is_part or options.shard or report.stopped or self._has_evidence(report)):
            report.stopped, report.verdict = NOTHING_CHECKED, "partial"
        return report

    def why_not_made(self, report: Report) -> str:
        """Return why a command writes no report: the first checks have shown the target to be unusable."""
        return ""

    def _has_evidence(self, report: Report) -> bool:
        """Beside checks with a body an invariant is no evidence: it passes on the traffic of set-up alone."""
        ids = {case.check.id for case in self.selection.cases} or self.suite.checks.keys()
        statuses = {check.status for check in report.checks if check.id in ids}
        return bool(report.failed or statuses - {"unsupported", "excluded"})
