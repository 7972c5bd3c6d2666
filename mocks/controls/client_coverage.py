"""`pytest --hermes-coverage`: what a client exercised and violated, over all tests and xdist workers."""

from typing import Any

import pytest

from ...contracts import RELEASES, InputError, load
from ...reports import printable, write_report
from .client_report import ClientTally, coverage_lines, read_least
from .controlled_mock import ControlledMock


class CoveragePlugin:
    """Gathers each test's coverage and violations, and reports them at the end."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.tally = ClientTally()
        self.lines: list[str] = []
        try:
            self.least = read_least(config.option.hermes_fail_under, "--hermes-fail-under")
        except InputError as error:
            raise pytest.UsageError(str(error)) from None

    def add(self, test: str, mock: ControlledMock) -> None:
        self.tally.add(mock.client, mock.journal.redactor(), test)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.tally.merge(*getattr(node, "workeroutput", {}).get("hermes", ({}, [])))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config, tally = self.config, self.tally
        if (output := getattr(config, "workeroutput", None)) is not None:
            output["hermes"] = (tally.exercised, [(*item, test) for item, test in tally.findings.items()])
            return
        likes = ",".join(config.option.hermes_like or ()).lower()
        options = {"like": likes or None, "waived": config.getini("hermes_waive")}
        newest = next((name for name in reversed(RELEASES) if name in likes), None)
        report = tally.report(load(config.option.hermes_contracts or newest), config.rootpath.name, options)
        lines, enough = coverage_lines(report.coverage, self.least)
        if not (enough or session.exitstatus):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        out = config.option.hermes_coverage_out or "hermes-coverage"
        files = write_report(report, config.invocation_params.dir / out)
        self.lines = [*lines, *tally.lines(), f"report: {files[0]}"]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("hermes coverage")
        for line in self.lines:
            terminalreporter.write_line(printable(line))
