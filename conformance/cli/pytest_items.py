"""One pytest item for each case. The items of a process share one target, as the cases of a run do."""

import asyncio
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import msgspec
import pytest

from ...contracts import InputError
from ...contracts.documents import read_text
from ...reports import CheckResult, Finding, Report, printable, write_report
from ...reports.causes import cause_of
from ..engine.check import Case
from ..engine.known_failures import KnownFailures, mark_accepted, read_known
from ..engine.results import Results
from ..engine.run import NOTHING_CHECKED
from ..engine.runner import INTERRUPTED
from ..suites.contract_suite import load_suite
from ..suites.run import TargetRunner
from .applicable import refuse
from .check import command, options_of
from .interrupts import handling_interrupts
from .output import ReportingCommand, make_out, remove_report
from .pytest_plugin import NO_ARGUMENTS
from .target_options import repeat_command

_SHOWN_EXCHANGE = 4000
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|(?<!\S)#.*""")
# The options of `check` that pytest items cannot honour, and what to use in their place.
_NOT_FOR_ITEMS = {
    "listing": "pytest --collect-only",
    "plan": "hermes-testkit check --plan",
    "write_known_failures": "hermes-testkit check --write-known-failures",
    "concurrency": "pytest -n",
}


class Checks(pytest.Collector):
    """Collects the checks that `--hermes-check` asks for, and holds their run."""

    def arguments(self) -> str:
        text = str(self.config.getoption("hermes_check"))
        if not text.strip():
            raise InputError("the value of --hermes-check is empty; is a variable unset?")
        return "" if text == NO_ARGUMENTS else text

    def collect(self) -> Iterator[pytest.Item]:
        root, here = self.config.rootpath, Path.cwd()
        project = here if here.is_relative_to(root) else root  # where the search for settings starts
        words: list[str] = []
        try:
            words = _split(self.arguments())
            context = command.make_context("check", list(words), obj=project, help_option_names=[])
            for name, instead in _NOT_FOR_ITEMS.items():
                refuse(context, [name], f"the checks run as pytest items; use `{instead}`")
            self.values, self.out = context.params, context.params["out"]
            self.runner = TargetRunner(options_of(context), load_suite())
            self.runner.command = repeat_command(context)
            self.accepted = read_known(file) if (file := self.values["known_failures"]) else KnownFailures()
        except (ValueError, click.ClickException) as error:
            assert isinstance(command, ReportingCommand)
            if out := command.out_of(words, obj=project):
                self.out = out
                self.remove_hermes_reports()
            message = error.format_message() if isinstance(error, click.ClickException) else str(error)
            raise self.CollectError(printable(message)) from None
        self.reported: set[tuple[str, str, str]] = set()
        for case in sorted(self.runner.selection.cases, key=lambda case: case.check.phase):
            yield CheckItem.from_parent(self, name=case.name, case=case, checks=self)

    def remove_hermes_reports(self) -> None:
        """Remove the last run's report, and those of its xdist workers."""
        if not self.config.option.collectonly:
            for folder in (self.out, *self.out.glob("gw[0-9]*")):
                remove_report(folder)

    def setup(self) -> None:
        self.started, self.results, self.ran = datetime.now(UTC), Results(), set[Case]()
        # Each xdist worker is a run of its own, with a folder of its own.
        self.folder = self.out / getattr(self.config, "workerinput", {}).get("workerid", "")
        self.resources, self.opened = ExitStack(), AsyncExitStack()
        self.interrupts = self.resources.enter_context(handling_interrupts(self.out))
        self.loop = self.resources.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        try:
            make_out(self.folder)
            self.run = self.loop.run(self.opened.enter_async_context(self.runner.open()))
        except InputError as error:
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        self.interrupts.loop = self.loop.get_loop()

    def teardown(self) -> None:
        with self.resources:
            self.loop.run(self.opened.aclose())
        if self.interrupts.received:
            self.session.shouldstop = INTERRUPTED
        if hasattr(self, "run"):
            report = self._write_report()
            for left in report.leftovers:
                text = f"left on the target: {left.kind} {left.id}: {left.reason}"
                warnings.warn(printable(text), stacklevel=1)
            if report.stopped == NOTHING_CHECKED:
                pytest.fail(NOTHING_CHECKED, pytrace=False)

    def _write_report(self) -> Report:
        self.results.move_to(self.run.results)
        elsewhere = [case for case in self.runner.selection.cases if case not in self.ran]
        for case in elsewhere:
            self.run.results.record(case.check, case.subjects, "excluded", "not run by this pytest process")
        report = self.runner.report(self.run, self.started, is_part=bool(elsewhere))
        mark_accepted(report, self.accepted, self.runner.suite)
        report.accept_partial = self.values["accept_partial"]
        write_report(report, self.folder)
        return report

    def run_case(self, case: Case) -> list[CheckResult]:
        """Return the outcomes of one case, and of the invariants on its traffic."""
        results = self.run.results
        results.move_to(self.results)
        self.loop.run(self.runner.run_until(self.interrupts.event, self.run, [case]))
        self.ran.add(case)
        if self.interrupts.received:
            results.stopped = INTERRUPTED
            raise KeyboardInterrupt(INTERRUPTED)  # pytest tears down, which cleans up and reports
        for invariant in self.runner.selection.muted:
            results.forget(invariant)
        return results.records()

    def is_news(self, record: CheckResult, finding: Finding) -> bool:
        """Return whether a finding is new. One that an invariant makes in many items fails only the first."""
        key = (record.id, finding.subject, cause_of(finding))
        news = key not in self.reported
        self.reported.add(key)
        return news


class ChecksFile(Checks, pytest.File):
    """Collects the checks that a `.hermes-check` file asks for."""

    def arguments(self) -> str:
        return _QUOTED_OR_COMMENT.sub(r"\1", read_text(self.path))


class CheckItem(pytest.Item):
    """One case."""

    def __init__(self, *, case: Case, checks: Checks, **node: Any) -> None:
        super().__init__(**node)
        self.case, self.checks = case, checks
        self.extra_keyword_matches |= {case.check.level, *case.subjects}

    def runtest(self) -> None:
        checks, check = self.checks, self.case.check
        records = checks.run_case(self.case)
        own = [record for record in records if record.id == check.id]
        findings = [(r, f) for r in records for f in r.findings if r.id == check.id or checks.is_news(r, f)]
        fatal = [(r, f) for r, f in findings if r.level == "must" and not checks.accepted.covers(r.id, f)]
        if fatal:
            self._end(pytest.fail.Exception, "\n\n".join(self._describe(*pair) for pair in fatal))
        for record in own:
            strict = check.level == "must" and not checks.values["accept_partial"]
            if record.status == "error" or (record.status == "blocked" and strict):
                self._end(pytest.fail.Exception, _why(record))
            if record.status == "passed" and any(
                checks.accepted.lists(check.id, s) for s in record.subjects or [""]
            ):
                self._end(pytest.fail.Exception, "it now passes: remove it from the known-failures file")
        for record, finding in findings:
            self._end(pytest.xfail.Exception, f"{record.id}: expected {finding.expected}")
        for record in own:
            if record.status != "passed":
                self._end(pytest.skip.Exception, _why(record))

    def _describe(self, record: CheckResult, finding: Finding) -> str:
        exchange = msgspec.json.encode(self.checks.run.redactor.value(finding.exchange), enc_hook=repr)
        return (
            f"{record.id} {finding.subject}: {record.title}\n"
            f"expected: {finding.expected}\nobserved: {finding.observed}\n"
            f"exchange: {exchange.decode()[:_SHOWN_EXCHANGE]}"
        )

    def _end(self, outcome: type[Any], message: str) -> None:
        raise outcome(printable(self.checks.run.redactor.text(message)), pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


def _split(text: str) -> list[str]:
    """Split at white space outside quotes. A backslash or `#` is text, as in a Windows path or a header."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)


def _why(record: CheckResult) -> str:
    return f"{record.status}: {record.reason}" + (f" ({record.unlock})" if record.unlock else "")
