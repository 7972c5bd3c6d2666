"""The report on a client: what it exercised and violated on any number of mocks."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from ...contracts import Contracts, InputError
from ...reports import CheckResult, Coverage, Finding, Redactor, Report, TargetInfo, verdict_of
from ...reports.model import Depth
from .client_rules import RULES, ClientViolations

SHOWN_FINDINGS = 20
NO_CALL = "the client made no call"


def read_least(text: str | None, option: str) -> dict[str, float]:
    """Return the least percentages of operations and of methods that an option asks for."""
    try:
        least = [float(part) for part in (text or "0").split(",")]
        if not all(0 <= percent <= 100 for percent in least):
            raise ValueError
        return dict(zip(("operations", "methods"), least * (2 // len(least)), strict=True))
    except ValueError:
        raise InputError(f"write {option} as 80, or as 80,25 for operations and methods") from None


def coverage_lines(coverage: Coverage, least: Mapping[str, float]) -> tuple[list[str], bool]:
    """Return a line for operations and one for methods, and whether both reach their least percentage."""
    lines, enough = [], True
    for kind, wanted in least.items():
        depths = list(getattr(coverage, kind).values())
        done, refused = depths.count("succeeded"), depths.count("probed")
        percent = 100 * done / len(depths) if depths else 100
        line = f"{kind}: {done} of {len(depths)} succeeded ({int(percent)}%), {refused} only refused"
        lines.append(line + f": FAILED, below {wanted:g}%" * (percent < wanted))
        enough &= percent >= wanted
    return lines, enough


def depths_of(exercised: Mapping[str, bool]) -> dict[str, Depth]:
    """Return how far a client got with each operation and method that it called."""
    return {name: "succeeded" if ok else "probed" for name, ok in exercised.items()}


class ClientTally:
    """Adds up what several mocks saw of one client."""

    def __init__(self) -> None:
        self.started = datetime.now(UTC)
        self.exercised: dict[str, bool] = {}
        self.findings: dict[tuple[str, ...], str] = {}  # rule, subject and detail: the first test with it

    def add(self, client: ClientViolations, redactor: Redactor, test: str = "") -> None:
        mask = redactor.text
        self.merge(
            client.exercised, [(it.rule, mask(it.subject), mask(it.detail), test) for it in client.findings]
        )

    def merge(self, exercised: Mapping[str, bool], findings: Iterable[Any]) -> None:
        for name, succeeded in exercised.items():
            self.exercised[name] = succeeded or self.exercised.get(name, False)
        for *finding, test in findings:
            self.findings.setdefault(tuple(finding), test)

    def lines(self) -> Iterator[str]:
        """Yield the violations, and then the advice if there is any."""
        for level, heading in (("must", "contract violations"), ("should", "advice on conduct")):
            found = [(*item, test) for item, test in self.findings.items() if RULES[item[0]].level == level]
            if found or level == "must":
                yield f"{heading}: {len(found)}"
            for rule, subject, detail, test in found[:SHOWN_FINDINGS]:
                yield f"  [{rule}] {subject}: {detail}" + f" ({test})" * bool(test)

    def report(self, contracts: Contracts, name: str, options: dict[str, Any]) -> Report:
        checks = [self._check(rule) for rule in RULES]
        return Report(
            verdict=verdict_of(checks),
            runner="client",
            tool_version=version("hermes-testkit"),
            started_at=self.started.isoformat(timespec="seconds"),
            seconds=round((datetime.now(UTC) - self.started).total_seconds(), 1),
            options=options,
            contracts=contracts.checksums,
            target=TargetInfo(name, environment="client", notes=["The server was the mock."]),
            checks=checks,
            coverage=Coverage.of(contracts, depths_of(self.exercised)),
        )

    def _check(self, name: str) -> CheckResult:
        rule = RULES[name]
        findings = [
            Finding(subject, rule.title, detail, repeat=test and f"pytest {test}")
            for (broken, subject, detail), test in self.findings.items()
            if broken == name
        ]
        status = "failed" if findings else "passed" if self.exercised else "blocked"
        subjects = sorted({finding.subject for finding in findings})
        reason = NO_CALL if status == "blocked" else ""
        return CheckResult(
            f"client.{name}", rule.level, status, subjects, rule.title, reason=reason, findings=findings
        )
