"""`pytest --hermes-coverage`: what a client exercised and violated, over all tests and xdist workers."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pytest

from ...contracts import load
from ...reports import CheckResult, Coverage, Finding, Report, TargetInfo, printable, verdict_of, write_report
from .client_rules import RULES
from .controlled_mock import ControlledMock

SHOWN_VIOLATIONS = 20


class CoveragePlugin:
    """Gathers each test's coverage and violations, and reports them at the end."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.started = datetime.now(UTC)
        self.exercised: dict[str, bool] = {}
        self.violations: dict[tuple[str, ...], str] = {}  # rule, subject and detail: the first test with it
        self.lines: list[str] = []
        try:
            least = [float(part) for part in (config.option.hermes_fail_under or "0").split(",")]
            if not all(0 <= percent <= 100 for percent in least):
                raise ValueError
            self.least = dict(zip(("operations", "methods"), least * (2 // len(least)), strict=True))
        except ValueError:
            raise pytest.UsageError(
                "write --hermes-fail-under as 80, or as 80,25 for operations and methods"
            ) from None

    def add(self, test: str, mock: ControlledMock) -> None:
        mask = mock.journal.redactor().text
        found = [(item.rule, mask(item.subject), mask(item.detail), test) for item in mock.client.violations]
        self._merge(mock.client.exercised, found)

    def _merge(self, exercised: dict[str, bool], violations: list[Any]) -> None:
        for name, succeeded in exercised.items():
            self.exercised[name] = succeeded or self.exercised.get(name, False)
        for *violation, test in violations:
            self.violations.setdefault(tuple(violation), test)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._merge(*getattr(node, "workeroutput", {}).get("hermes", ({}, [])))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(self.config, "workeroutput", None)) is not None:
            output["hermes"] = (self.exercised, [(*item, test) for item, test in self.violations.items()])
            return
        report = self._report()
        for kind, least in self.least.items():
            depths = list(getattr(report.coverage, kind).values())
            done, refused = depths.count("succeeded"), depths.count("probed")
            percent = 100 * done / len(depths) if depths else 100
            line = f"{kind}: {done} of {len(depths)} succeeded ({int(percent)}%), {refused} only refused"
            self.lines.append(line + f": FAILED, below {least:g}%" * (percent < least))
            if percent < least and not session.exitstatus:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self.lines.append(f"contract violations: {len(self.violations)}")
        for (rule, subject, detail), test in list(self.violations.items())[:SHOWN_VIOLATIONS]:
            self.lines.append(f"  [{rule}] {subject}: {detail} ({test})")
        out = self.config.option.hermes_coverage_out or "hermes-coverage"
        files = write_report(report, self.config.invocation_params.dir / out)
        self.lines.append(f"report: {files[0]}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("hermes coverage")
        for line in self.lines:
            terminalreporter.write_line(printable(line))

    def _report(self) -> Report:
        contracts = load(self.config.option.hermes_contracts)
        coverage = Coverage.of(
            contracts, {name: "succeeded" if ok else "probed" for name, ok in self.exercised.items()}
        )
        checks = [self._check(rule) for rule in RULES]
        return Report(
            verdict=verdict_of(checks),
            runner="client",
            tool_version=version("hermes-testkit"),
            started_at=self.started.isoformat(timespec="seconds"),
            seconds=round((datetime.now(UTC) - self.started).total_seconds(), 1),
            options={"like": self.config.option.hermes_like, "waived": self.config.getini("hermes_waive")},
            contracts=contracts.checksums,
            target=TargetInfo(
                self.config.rootpath.name, environment="client", notes=["The server was the mock."]
            ),
            checks=checks,
            coverage=coverage,
        )

    def _check(self, rule: str) -> CheckResult:
        findings = [
            Finding(subject, RULES[rule], detail, repeat=f"pytest {test}")
            for (broken, subject, detail), test in self.violations.items()
            if broken == rule
        ]
        status = "failed" if findings else "passed" if self.exercised else "blocked"
        subjects = sorted({finding.subject for finding in findings})
        reason = "" if status != "blocked" else "the client made no call"
        return CheckResult(
            f"client.{rule}", "must", status, subjects, RULES[rule], reason=reason, findings=findings
        )
